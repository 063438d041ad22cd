//! Why DNS does not answer, as Kubernetes tells it, and how long that must last to be believed.

use std::time::Duration;

use serde_json::{Value, json};

use super::lab::{PODS, REPLICA_SETS};
use crate::support::{Api, objects};

const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets";
/// States in which the kubelet has tried to start a container, and would only try the same again.
const STUCK: [&str; 6] = [
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerError",
];

pub struct Evidence {
    /// The time counts from when evidence of this stage was first seen.
    pub stage: &'static str,
    pub reason: String,
    pub must_last: Duration,
    /// A slow node could look the same, so the write is made again.
    pub doubtful: bool,
}

fn certain(stage: &'static str, seconds: u64, detail: &str) -> Evidence {
    let reason = format!("{stage}: {detail}");
    Evidence { stage, reason, must_last: Duration::from_secs(seconds), doubtful: false }
}

pub fn doubtful(stage: &'static str, seconds: u64, detail: &str) -> Evidence {
    Evidence { doubtful: true, ..certain(stage, seconds, detail) }
}

pub fn gather(api: &Api, is_new: impl Fn(&Value) -> bool, query_error: &str) -> Evidence {
    let pods = api.list(PODS);
    let live = || pods.iter().filter(|pod| is_new(pod) && pod["metadata"]["deletionTimestamp"].is_null());
    if let Some(pod) = live().find(|pod| pod["status"]["phase"] == "Failed") {
        return certain("rejected by the kubelet", 0, text(&pod["status"]["message"]));
    }
    // Of two pods, the one that got further decides.
    if let Some(pod) = live().max_by_key(|pod| pod["status"]["startTime"].is_string()) {
        return of_pod(api, pod, query_error);
    }
    let (sets, daemon_sets) = (api.list(REPLICA_SETS), api.list(DAEMON_SETS));
    let refusal = if let Some(set) = daemon_sets.iter().find(|it| it["status"]["desiredNumberScheduled"] != 0)
    {
        // A DaemonSet has no condition for this, and its events are limited in rate, so its pod is sent as a dry run.
        let pod = json!({"spec": set["spec"]["template"]["spec"]});
        api.dry()
            .create(&objects::with(objects::named("v1", "Pod", "next"), pod))
            .result()
            .err()
            .map(|it| it.errors)
    } else if sets.iter().any(|set| set["spec"]["replicas"] != 0) {
        sets.iter().find_map(|set| Some(condition(set, "ReplicaFailure")["message"].as_str()?.to_owned()))
    } else {
        return doubtful("no pod", 2, "none is wanted");
    };
    match refusal.as_deref() {
        // The pod that was just deleted may still be counted.
        Some(message) if message.contains("quota") && !message.contains("must specify") => {
            doubtful("refused", 4, message)
        }
        Some(message) => certain("refused", 1, message),
        None => doubtful("no pod yet", 30, "none was made"),
    }
}

fn of_pod(api: &Api, pod: &Value, query_error: &str) -> Evidence {
    let scheduled = condition(pod, "PodScheduled");
    if scheduled["status"] == "False" {
        let message = text(&scheduled["message"]).split(". ").next().unwrap();
        // The scheduler may not have heard yet that the old pod is gone.
        let seconds = if message.contains("anti-affinity") || message.contains("ports") { 12 } else { 3 };
        return certain("not scheduled", seconds, message);
    }
    if pod["status"]["startTime"].is_null() {
        return doubtful("not taken up", 8, "no scheduler or no kubelet took the pod");
    }
    for container in containers(pod) {
        let (waiting, restarts) =
            (&container["state"]["waiting"], container["restartCount"].as_u64().unwrap());
        if STUCK.contains(&text(&waiting["reason"])) {
            let is_pull = text(&waiting["reason"]).contains("Pull");
            let detail = if is_pull { &container["image"] } else { &waiting["message"] };
            return certain("not started", 1, &format!("{} {}", text(&waiting["reason"]), text(detail)));
        }
        let failed = container["state"]["terminated"]["exitCode"] != 0 || pod["status"]["phase"] == "Running";
        let is_done = container["ready"] == true || !container["state"]["running"].is_null() || !failed;
        if (restarts > 0 || waiting["reason"] == "CrashLoopBackOff") && !is_done {
            return of_crash(api, pod, container);
        }
    }
    let ready = condition(pod, "Ready");
    if ready["status"] == "True" {
        return doubtful("Ready, but no answer", 4, query_error);
    }
    if ready["reason"] == "ReadinessGatesNotReady" {
        return doubtful("gated", 3, text(&ready["message"]));
    }
    let warnings = warnings(api, pod);
    let latest = |reason: &str| warnings.iter().rfind(|event| event["reason"] == reason);
    if let Some(event) = latest("FailedMount").filter(|event| event["count"].as_u64() > Some(2)) {
        return certain("not mounted", 2, text(&event["message"]));
    }
    if let Some(event) = latest("FailedCreatePodSandBox") {
        return doubtful("no sandbox", 15, text(&event["message"]));
    }
    match latest("Unhealthy").filter(|event| event["count"].as_u64() > Some(2)) {
        Some(event) => doubtful("not Ready", 5, text(&event["message"])),
        None => doubtful("never Ready", 25, text(&ready["message"])),
    }
}

fn of_crash(api: &Api, pod: &Value, container: &Value) -> Evidence {
    let warnings = warnings(api, pod);
    if let Some(event) =
        warnings.iter().find(|event| is_fatal_probe(event) && event["count"].as_u64() > Some(3))
    {
        return doubtful("killed", 0, text(&event["message"]));
    }
    if let Some(event) = warnings.iter().find(|event| event["reason"] == "FailedPostStartHook") {
        return doubtful("killed", 0, text(&event["message"]));
    }
    let end = container["state"].get("terminated").unwrap_or(&container["lastState"]["terminated"]);
    let last_words = end["message"].as_str().map_or_else(|| last_log_line(pod, container), str::to_owned);
    certain("crashes", 1, &format!("{} {last_words}", text(&end["reason"])))
}

/// A pod that answers may be about to be killed by a probe, or have been already. Gives that probe's failures.
pub fn fatal_probe_failures(api: &Api) -> Option<(u64, String)> {
    let events = api.list(PODS).iter().flat_map(|pod| warnings(api, pod)).collect::<Vec<_>>();
    let failures = events.iter().filter(|event| is_fatal_probe(event));
    failures.map(|event| (event["count"].as_u64().unwrap_or(1), text(&event["message"]).to_owned())).max()
}

fn is_fatal_probe(event: &Value) -> bool {
    ["Liveness probe failed", "Startup probe failed"]
        .iter()
        .any(|start| text(&event["message"]).starts_with(start))
}

fn warnings(api: &Api, object: &Value) -> Vec<Value> {
    let selector = format!("type=Warning,involvedObject.uid={}", text(&object["metadata"]["uid"]));
    api.list(&format!("/api/v1/namespaces/kube-system/events?fieldSelector={selector}"))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .filter_map(|list| pod["status"][list].as_array())
        .flatten()
}

fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn last_log_line(pod: &Value, container: &Value) -> String {
    let [name, uid] = ["name", "uid"].map(|field| text(&pod["metadata"][field]));
    let folder = format!("/var/log/pods/kube-system_{name}_{uid}/{}", text(&container["name"]));
    let log =
        std::fs::read_to_string(format!("{folder}/{}.log", container["restartCount"])).unwrap_or_default();
    // Each line begins with a time, a stream and a flag.
    log.lines().last().and_then(|line| line.splitn(4, ' ').nth(3)).unwrap_or_default().to_owned()
}

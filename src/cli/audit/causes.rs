//! Reads why DNS pods are not Ready, in Kubernetes' own words, and what was changed last. None of it is a finding.

use futures_util::future::join_all;
use kube::Client;
use serde_json::Value;

use crate::cli::causes::{Causes, Change, Obstacle};
use crate::cli::options::reason;
use crate::cluster::raw_objects;
use crate::dns::DnsPath;
use crate::history::History;
use crate::history::Timeline;
use crate::objects::{Key, Kind, Object};
use crate::text::shorten;

const MAX_PODS: usize = 5;
const MAX_CHANGES: usize = 5;
const MAX_REASON: usize = 1000;

pub async fn find(client: &Client, path: &DnsPath<'_>) -> Causes {
    let of_pod = async |pod: &Object| {
        let json = raw_objects::get(client, &pod.key).await.ok()??;
        Some((pod.key.clone(), why_not_ready(&serde_json::from_str::<Value>(&json).ok()?["status"])?))
    };
    let of_pods = join_all(unready_pods(path).into_iter().map(of_pod)).await;
    let obstacles = replica_failures(path).into_iter().chain(of_pods.into_iter().flatten());
    let obstacle = |(object, reason): (Key, String)| Obstacle {
        object,
        reason: shorten(reason, MAX_REASON).into_owned(),
    };
    let (listing, history_error) = match History::find(client, None).await.list().await {
        Ok(listing) => (listing, None),
        Err(error) => (Default::default(), Some(reason(error))),
    };
    // A busy autoscaler's changes must not hide the latest change made by hand.
    let timeline = Timeline::of(&listing.records);
    let by_hand = timeline.undoable().next().map(|set| set.0).unwrap_or_default();
    let latest = listing.changes().enumerate().filter(|(at, it)| *at < MAX_CHANGES || by_hand.contains(it));
    Causes {
        obstacles: obstacles.map(obstacle).collect(),
        changes: latest.map(|(_, record)| Change::of(record, &timeline)).collect(),
        history_error,
    }
}

/// The pods that are not Ready. Pods that have ended come last, and are included only if no pod is Ready.
fn unready_pods<'a>(path: &DnsPath<'a>) -> Vec<&'a Object> {
    let mut pods = Vec::new();
    for service in path.services.iter().filter(|service| !service.selector.is_empty()) {
        let is_of_interest = |object: &&Object| {
            !object.terminating
                && object.pod().is_some_and(|pod| !pod.ready && (!pod.finished || service.endpoints() == 0))
        };
        pods.extend(path.store.pods(&service.key.namespace, service.selector).filter(is_of_interest));
    }
    pods.sort_by_key(|object| (object.live_pod().is_none(), &object.key));
    pods.dedup_by_key(|object| &object.key);
    pods.truncate(MAX_PODS);
    pods
}

/// A Deployment repeats the message of its ReplicaSet.
fn replica_failures(path: &DnsPath<'_>) -> Vec<(Key, String)> {
    let failure = |object: &Object| {
        let message = object.workload()?.status.replica_failure.as_ref()?;
        Some((object.key.clone(), format!("cannot create a pod: {message}")))
    };
    let of_provider = path.providers().filter_map(|provider| {
        let sets = path.store.in_namespace(Kind::ReplicaSet, &provider.object.key.namespace);
        sets.filter(|set| provider.owns(path.store, set)).chain([provider.object]).find_map(failure)
    });
    let mut failures: Vec<_> = of_provider.collect();
    failures.dedup();
    failures
}

/// Reads from a pod's `status` why the pod is not Ready.
fn why_not_ready(status: &Value) -> Option<String> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let said = |state: &Value| {
        let parts: Vec<_> =
            ["reason", "message"].iter().filter_map(|field| Some(state[field].as_str()?.trim())).collect();
        Some(parts.join(": ")).filter(|text| !text.is_empty())
    };
    let exit = |state: &Value| {
        let code = state["terminated"]["exitCode"].as_i64()?;
        Some(format!(
            "last exited with code {code}{}",
            said(&state["terminated"]).map(|it| format!(" ({it})")).unwrap_or_default()
        ))
    };
    let of_container = |container: &Value| {
        let waiting = said(&container["state"]["waiting"]).map(|why| format!("is waiting ({why})"));
        let parts: Vec<_> = waiting
            .into_iter()
            .chain(exit(&container["state"]).or_else(|| exit(&container["lastState"])))
            .collect();
        let name = container["name"].as_str()?;
        (!parts.is_empty()).then(|| format!("container {name} {}", parts.join(", and ")))
    };
    let unmet = |name: &str| {
        said(items(&status["conditions"]).find(|it| it["type"] == name && it["status"] == "False")?)
    };
    let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let of_containers: Vec<_> =
        containers.filter(|it| it["ready"] != true).filter_map(of_container).collect();
    let of_containers = Some(of_containers.join("; ")).filter(|text| !text.is_empty());
    said(status).or_else(|| unmet("PodScheduled")).or(of_containers).or_else(|| unmet("Ready"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::Cluster;

    #[test]
    fn a_pods_reason_is_that_of_the_first_step_that_failed() {
        let unready = json!({"type": "Ready", "status": "False", "reason": "ContainersNotReady"});
        let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes"});
        let crashing = json!({
            "name": "coredns", "ready": false, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
        });
        let done = json!({"name": "setup", "ready": true, "state": {"terminated": {"exitCode": 0}}});
        let running = json!({"name": "coredns", "ready": false, "state": {"running": {}}});
        for (status, expected) in [
            (json!({"conditions": [unready, unscheduled]}), Some("Unschedulable: 0/3 nodes")),
            (
                json!({"conditions": [unready], "initContainerStatuses": [done], "containerStatuses": [crashing]}),
                Some(
                    "container coredns is waiting (CrashLoopBackOff), and last exited with code 137 (OOMKilled)",
                ),
            ),
            (json!({"conditions": [unready], "containerStatuses": [running]}), Some("ContainersNotReady")),
            (json!({"reason": "Evicted", "message": "low on memory"}), Some("Evicted: low on memory")),
            (json!({"phase": "Pending"}), None),
        ] {
            assert_eq!(why_not_ready(&status).as_deref(), expected);
        }
    }

    #[test]
    fn a_replica_sets_failure_is_given_once() {
        let failing = json!({"status": {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"}]}});
        let cluster = Cluster::healthy().with_revision("coredns-a", 0);
        assert_eq!(replica_failures(&DnsPath::new(&cluster.store(), &cluster.policy)), []);
        let cluster = cluster.patched("ReplicaSet", "coredns-a", failing.clone()).patched(
            "Deployment",
            "coredns",
            failing,
        );
        assert_eq!(
            replica_failures(&DnsPath::new(&cluster.store(), &cluster.policy)),
            [(
                Key::new(Kind::ReplicaSet, "kube-system", "coredns-a"),
                "cannot create a pod: exceeded quota".to_owned()
            )]
        );
    }
}

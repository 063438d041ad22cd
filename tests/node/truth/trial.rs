//! One write's trial: make it, restart the DNS pods, ask, and put the healthy stack back.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::evidence::{self, Evidence};
use super::lab::{Lab, PODS, POLL};
use super::query;
use super::write::{Write, create};
use crate::support::{eventually, objects};

/// The stack's `failureThreshold`: so many failed probes, a second apart, and the container is killed.
const FATAL_FAILURES: u64 = 7;
/// A probe that times out is reported only after its period and its timeout.
const SLOWEST_PROBE: Duration = Duration::from_secs(9);
/// For evidence that keeps changing.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// By then a server that may list and not watch has backed off to one list in several seconds.
const BACK_OFF: Duration = Duration::from_secs(15);
const PROPAGATION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dns {
    Up,
    /// No new pod serves, and DNS lives on an old one that the rollout has not stopped.
    Stalled,
    Down,
}

pub struct Verdict {
    pub dns: Dns,
    pub reason: String,
}

/// The pods from before the write, and their processes.
struct Old {
    pods: Vec<Value>,
    servers: Vec<PathBuf>,
}

impl Old {
    fn has(&self, pod: &Value) -> bool {
        self.pods.iter().any(|old| old["metadata"]["uid"] == pod["metadata"]["uid"])
    }

    fn is_serving(&self) -> bool {
        self.servers.iter().any(|process| process.exists())
    }

    /// Removes at once those that are told to stop, and counts the others.
    fn hasten(&self, lab: &Lab) -> usize {
        let pods = lab.node.api.list(PODS).into_iter().filter(|pod| self.has(pod));
        let (staying, leaving): (Vec<_>, _) =
            pods.partition(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        leaving.iter().for_each(|pod| lab.delete_pod(pod));
        staying.len()
    }
}

pub fn judge(lab: &Lab, write: &Write, healthy: &[Value]) -> Verdict {
    match attempt(lab, write, healthy, 1) {
        (_, true) => attempt(lab, write, healthy, 2).0,
        (verdict, false) => verdict,
    }
}

/// The verdict, and whether it is doubtful. `patience` multiplies every wait.
fn attempt(lab: &Lab, write: &Write, healthy: &[Value], patience: u32) -> (Verdict, bool) {
    let old = write_and_restart(lab, write);
    let (dns, reason, is_doubtful) = match watch(lab, write, &old, patience) {
        Ok(()) => (Dns::Up, if query::tcp_is_answered() { "" } else { "over UDP only" }.to_owned(), false),
        Err(Evidence { reason, doubtful, .. }) => {
            let is_stalled = old.hasten(lab) > 0 && (0..3).all(|_| query::both_names().is_ok());
            (if is_stalled { Dns::Stalled } else { Dns::Down }, reason, doubtful)
        }
    };
    write.take_back(&lab.node.api, healthy);
    if dns != Dns::Up {
        lab.start_afresh();
    }
    lab.wait_until_healthy();
    (Verdict { dns, reason }, is_doubtful)
}

fn write_and_restart(lab: &Lab, write: &Write) -> Old {
    let api = &lab.node.api;
    let old = Old { pods: api.list(PODS), servers: lab.servers() };
    write.send(api).succeeded();
    if write.replaces_pods() {
        // An old pod that is deleted by hand would be made again from the old template.
        eventually("an old pod is told to stop", || old.hasten(lab) < old.pods.len());
    } else {
        if write.object["kind"] == "ResourceQuota" {
            let quota = objects::path(&write.object);
            eventually("the quota is counted", || api.get(&quota).json()["status"]["used"].is_object());
        }
        // Nothing shows when the caches of admission and of the scheduler have heard of a write.
        sleep(Duration::from_secs(1));
        old.pods.iter().for_each(|pod| lab.delete_pod(pod));
    }
    old
}

fn watch(lab: &Lab, write: &Write, old: &Old, patience: u32) -> Result<(), Evidence> {
    let start = Instant::now();
    let mut stage = ("", start);
    loop {
        if old.hasten(lab) == 0 {
            eventually("the old servers have ended", || !old.is_serving());
        }
        let answer =
            if old.is_serving() { Err("an old pod is left".to_owned()) } else { query::both_names() };
        let error = match answer {
            Ok(()) => match survives_its_probes(lab, write)? {
                true => return follows_the_cluster(lab, write),
                false => "it answered only for a moment".to_owned(),
            },
            Err(error) => error,
        };
        let evidence = evidence::gather(&lab.node.api, |pod| !old.has(pod), &error);
        if evidence.stage != stage.0 {
            stage = (evidence.stage, Instant::now());
        }
        if stage.1.elapsed() >= evidence.must_last * patience {
            return Err(evidence);
        }
        if start.elapsed() > LONGEST_WAIT * patience {
            return Err(Evidence { doubtful: true, ..evidence });
        }
        sleep(POLL);
    }
}

/// Waits for as long as a liveness probe keeps failing, then asks again.
fn survives_its_probes(lab: &Lab, write: &Write) -> Result<bool, Evidence> {
    let bears_on_liveness = ["livenessProbe", "health", "ports"].iter().any(|word| write.name.contains(word));
    sleep(if bears_on_liveness { SLOWEST_PROBE } else { Duration::from_secs(1) });
    let mut seen = 0;
    while let Some((failures, message)) = evidence::fatal_probe_failures(&lab.node.api) {
        if failures >= FATAL_FAILURES {
            return Err(evidence::doubtful("killed", 0, &message));
        }
        if failures == seen {
            break;
        }
        seen = failures;
        sleep(SLOWEST_PROBE);
    }
    Ok(query::both_names().is_ok())
}

/// A server that has lost a right can go on answering from what it listed at its start. So ask for new Services.
fn follows_the_cluster(lab: &Lab, write: &Write) -> Result<(), Evidence> {
    if write.object["apiVersion"] != "rbac.authorization.k8s.io/v1" {
        return Ok(());
    }
    sleep(BACK_OFF);
    let resolves = |number: u8| {
        let (name, address) = (format!("new-{number}"), format!("192.0.2.{number}"));
        let labels = json!({"kubernetes.io/service-name": name});
        let metadata = json!({"namespace": "default", "name": name, "labels": labels});
        let new = [
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}}),
            json!({
                "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata,
                "addressType": "IPv4", "endpoints": [{"addresses": [address]}],
            }),
        ];
        new.iter().for_each(|object| drop(create(&lab.node.api, object).succeeded()));
        sleep(PROPAGATION);
        let resolves = query::resolves(&format!("{name}.default.svc.cluster.local."), &address);
        new.iter().rev().for_each(|object| drop(lab.node.api.delete(&objects::path(object))));
        resolves
    };
    match (1..=3).all(resolves) {
        true => Ok(()),
        false => Err(evidence::doubtful("stale", 0, "a new Service does not resolve")),
    }
}

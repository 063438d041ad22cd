//! One write's trial: make it, restart the DNS pods, ask, and put the healthy stack back.

use std::thread::sleep;
use std::time::{Duration, Instant};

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

pub struct Verdict {
    pub up: bool,
    pub reason: String,
}

pub fn judge(lab: &Lab, write: &Write, healthy: &[Value]) -> Verdict {
    let outcome = match attempt(lab, write, healthy, 1) {
        Err(evidence) if evidence.doubtful => attempt(lab, write, healthy, 2),
        outcome => outcome,
    };
    match outcome {
        Ok(remark) => Verdict { up: true, reason: remark.to_owned() },
        Err(evidence) => Verdict { up: false, reason: evidence.reason },
    }
}

/// `patience` multiplies every wait.
fn attempt(lab: &Lab, write: &Write, healthy: &[Value], patience: u32) -> Result<&'static str, Evidence> {
    write_and_restart(lab, write);
    let outcome =
        watch(lab, write, patience).map(|()| if query::tcp_is_answered() { "" } else { "over UDP only" });
    write.take_back(&lab.node.api, healthy);
    if outcome.is_err() {
        lab.start_afresh();
    }
    lab.wait_until_healthy();
    outcome
}

fn write_and_restart(lab: &Lab, write: &Write) {
    let api = &lab.node.api;
    let (pods, servers) = (api.list(PODS), lab.servers());
    write.send(api).succeeded();
    if write.replaces_pods() {
        // Deleted any sooner, an old pod would be made again from the old template.
        let is_old = |pod: &Value| pods.iter().any(|old| old["metadata"]["uid"] == pod["metadata"]["uid"]);
        let stays = |pod: &Value| is_old(pod) && pod["metadata"]["deletionTimestamp"].is_null();
        eventually("the old pod is told to stop", || !api.list(PODS).iter().any(stays));
    } else {
        if write.object["kind"] == "ResourceQuota" {
            let quota = objects::path(&write.object);
            eventually("the quota is counted", || api.get(&quota).json()["status"]["used"].is_object());
        }
        // Nothing shows when the caches of admission and of the scheduler have heard of a write.
        sleep(Duration::from_secs(1));
    }
    pods.iter().for_each(|pod| lab.delete_pod(pod));
    eventually("the old servers have ended", || !servers.iter().any(|process| process.exists()));
}

fn watch(lab: &Lab, write: &Write, patience: u32) -> Result<(), Evidence> {
    let start = Instant::now();
    let mut stage = ("", start);
    loop {
        let error = match query::both_names() {
            Ok(()) => match survives_its_probes(lab, write)? {
                true => return follows_the_cluster(lab, write),
                false => "it answered only for a moment".to_owned(),
            },
            Err(error) => error,
        };
        let evidence = evidence::gather(&lab.node.api, &error);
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

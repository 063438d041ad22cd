//! Where the real scheduler puts DNS pods under each placement.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::objects::{DNS_DEPLOYMENT, DNS_PODS};
use crate::support::{Cluster, Guard, eventually, wait_for};

fn placing(control_plane: &str) -> Value {
    json!({"placement": {"controlPlane": control_plane}})
}

fn set_tolerations(cluster: &Cluster, tolerations: Value) {
    cluster
        .api
        .patch(DNS_DEPLOYMENT, &json!({"spec": {"template": {"spec": {"tolerations": tolerations}}}}))
        .succeeded();
}

/// Starts the DNS pods afresh, and gives the roles of the nodes that they land on.
fn roles(cluster: &Cluster) -> Vec<String> {
    let old: Vec<_> =
        cluster.api.list(DNS_PODS).into_iter().map(|mut pod| pod["metadata"]["name"].take()).collect();
    cluster.api.delete(DNS_PODS).succeeded();
    let replicas = cluster.api.get(DNS_DEPLOYMENT).json()["spec"]["replicas"].take();
    wait_for("new pods are scheduled", || {
        let mut pods = cluster.api.list(DNS_PODS);
        pods.retain(|pod| !old.contains(&pod["metadata"]["name"]));
        let roles: Vec<_> = pods
            .iter()
            .filter_map(|pod| Some(pod["spec"]["nodeName"].as_str()?.rsplit_once('-')?.0))
            .collect();
        if replicas != roles.len() {
            return Err(format!("{roles:?}"));
        }
        Ok(roles.into_iter().map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect())
    })
}

fn without_workers(role: &str) -> Cluster {
    let cluster = Cluster::start();
    cluster.add_nodes(role, 2);
    cluster.kubeadm_addon().succeeded();
    cluster
}

#[test]
fn allow_and_fallback_keep_dns_running_with_no_worker() {
    let cluster = without_workers("master");
    let guard = Guard::install(&cluster, placing("Allow"));
    assert_eq!(roles(&cluster), ["master"]);

    guard.upgrade(json!({"policy": placing("Fallback")}));
    eventually("the policy is reloaded", || {
        guard.metric("dnsguard_policy_reloads_total", &[("outcome", "success")]) > 0.0
    });
    assert_eq!(roles(&cluster), ["master"]);
    cluster.add_nodes("worker", 2);
    assert_eq!(roles(&cluster), ["worker"]);
}

#[test]
fn forbid_keeps_dns_off_the_control_plane_once_there_is_a_worker() {
    let cluster = without_workers("control-plane");
    let guard = Guard::install(&cluster, placing("Forbid"));
    assert_eq!(roles(&cluster), ["control-plane"]);

    let misplaced = || guard.metric("dnsguard_standing_faults", &[("rule", "misplaced-pod")]);
    cluster.add_nodes("worker", 1);
    eventually("the pods on the control plane are misplaced", || misplaced() > 0.0);
    cluster.kubectl("scale deployment coredns --replicas 4").quiet();
    set_tolerations(&cluster, json!([{"operator": "Exists"}]));
    cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
    assert_eq!(roles(&cluster), ["worker"]);
    eventually("no pod is misplaced", || misplaced() == 0.0);
}

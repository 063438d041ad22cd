//! The ways in which Kubernetes' controllers stop pods.

use super::*;

fn spec(patch: Value) -> Value {
    json!({"spec": patch})
}

fn unschedulable() -> Value {
    template(spec(json!({"nodeSelector": {"pool": "dns"}})))
}

fn recreate() -> Value {
    spec(json!({"strategy": {"type": "Recreate"}}))
}

/// The Deployment as another kind of workload, with one Ready pod on each of these nodes.
fn as_set(kind: &str, patch: Value, nodes: &[&str]) -> Cluster {
    let cluster = Cluster::healthy();
    let status = json!({"desiredNumberScheduled": nodes.len()});
    let set = merged(
        cluster.get("Deployment", "coredns"),
        json!({"kind": kind, "spec": {"replicas": null}, "status": status}),
    );
    let set = merged(set, patch);
    nodes.iter().fold(cluster.without("Deployment", "coredns").with(set.clone()), |cluster, node| {
        let pod = merged(owned_by(named("Pod", node), kind, "coredns"), set["spec"]["template"].clone());
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        cluster.with(merged(pod, json!({"spec": {"nodeName": node}, "status": ready})))
    })
}

#[test]
fn a_change_to_any_field_of_the_template_is_a_restart() {
    let broken =
        running().patched("Deployment", "coredns", recreate()).after(|it| it.corefile("loop", "lopo"));
    let unread_field = template(spec(json!({"terminationGracePeriodSeconds": 40})));
    broken.patch("Deployment", "coredns", unread_field).denied(NO_PROVIDER).saying("lopo");
    broken.patch("Deployment", "coredns", spec(json!({"revisionHistoryLimit": 3}))).quiet();
}

#[test]
fn resuming_a_rollout_sets_off_what_was_stored_while_it_was_paused() {
    let paused =
        || running().patched("Deployment", "coredns", merged(recreate(), spec(json!({"paused": true}))));
    let resume = || spec(json!({"paused": false}));
    paused().patch("Deployment", "coredns", unschedulable()).warned("unschedulable-provider");
    paused()
        .patched("Deployment", "coredns", unschedulable())
        .patch("Deployment", "coredns", resume())
        .denied(NO_PROVIDER);
    paused().after(|it| it.corefile("loop", "lopo")).patch("Deployment", "coredns", resume()).quiet();
}

#[test]
fn while_a_rollout_is_paused_the_old_replica_set_makes_the_next_pod() {
    let limited =
        || running().after(|it| it.deployment(json!({"resources": {"limits": {"cpu": "1"}}}), json!({})));
    let quota = || merged(named("ResourceQuota", "team"), spec(json!({"hard": {"limits.cpu": "100"}})));
    limited().write(quota()).quiet();
    limited()
        .patched("Deployment", "coredns", spec(json!({"paused": true})))
        .write(quota())
        .denied("refused-pod");
}

#[test]
fn a_stuck_rollout_may_not_be_let_to_stop_its_last_old_pod_whatever_it_is_stuck_on() {
    let unknown_cause = template(spec(json!({"terminationGracePeriodSeconds": 40})));
    let one_at_a_time = spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}));
    for cause in [unschedulable(), unknown_cause] {
        let settled = || running().patched("Deployment", "coredns", one_at_a_time.clone());
        let stuck = settled().without("Pod", "dns-2").patched("Deployment", "coredns", cause);
        let looser = spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 2}}}));
        for patch in [spec(json!({"replicas": 1})), recreate(), looser] {
            stuck.patch("Deployment", "coredns", patch.clone()).denied(NO_PROVIDER);
            settled().patch("Deployment", "coredns", patch).allowed();
        }
        stuck.patch("Deployment", "coredns", spec(json!({"replicas": 3}))).quiet();
        stuck.write(merged(settled().get("Deployment", "coredns"), recreate())).allowed();
    }
}

#[test]
fn the_pod_of_an_old_replica_set_comes_back_as_it_was() {
    let stuck = || {
        running()
            .without("Pod", "dns-2")
            .after(|it| it.deployment(json!({}), json!({"serviceAccountName": "absent"})))
    };
    stuck().delete("Pod", "dns-1").warned(NO_PROVIDER);
    stuck().after(|it| it.corefile("loop", "lopo")).delete("Pod", "dns-1").denied(NO_PROVIDER).saying("lopo");
}

#[test]
fn a_daemon_set_takes_every_pod_from_nodes_whose_taint_it_no_longer_tolerates() {
    let (taint, tolerations) =
        (json!([{"key": "pool", "effect": "NoSchedule"}]), json!([{"operator": "Exists"}]));
    let cluster = |strategy: &str| {
        let patch = merged(
            template(spec(json!({"tolerations": tolerations}))),
            spec(json!({"updateStrategy": {"type": strategy}})),
        );
        let nodes = ["control-plane-1", "worker-1", "worker-2"];
        nodes.iter().fold(as_set("DaemonSet", patch, &nodes), |it, node| {
            it.patched("Node", node, spec(json!({"taints": taint})))
        })
    };
    let intolerant = || template(spec(json!({"tolerations": null})));
    cluster("RollingUpdate").patch("DaemonSet", "coredns", intolerant()).denied("unschedulable-provider");
    cluster("OnDelete").patch("DaemonSet", "coredns", intolerant()).warned("unschedulable-provider");
    cluster("OnDelete").patch("DaemonSet", "coredns", unschedulable()).denied("unschedulable-provider");
}

#[test]
fn a_stateful_sets_partition_holds_a_rollout_back_until_it_is_lowered() {
    let partition = |ordinal: u32| {
        spec(json!({"replicas": 1, "updateStrategy": {"rollingUpdate": {"partition": ordinal}}}))
    };
    let cluster = |ordinal| as_set("StatefulSet", partition(ordinal), &["worker-1"]);
    cluster(0).patch("StatefulSet", "coredns", unschedulable()).denied("unschedulable-provider");
    cluster(1).patch("StatefulSet", "coredns", unschedulable()).warned("unschedulable-provider");
    let held = cluster(1).patched(
        "StatefulSet",
        "coredns",
        merged(unschedulable(), json!({"status": {"updateRevision": "new"}})),
    );
    held.patch("StatefulSet", "coredns", partition(0)).denied(NO_PROVIDER);
}

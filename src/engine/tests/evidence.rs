//! What the running pods prove outranks the model.

use super::*;
use crate::fixtures::path::kubelet_config;

const NOON: &str = "2029-12-31T12:00:00Z";

/// Two Ready pods of a vendor's image were created at noon, and the Corefile was written at `time`.
fn vendors_build(time: &str, container: Value) -> Cluster {
    let written = json!({"metadata": {"managedFields": [{"time": time, "fieldsV1": {"f:data": {}}}]}});
    let container = merged(json!({"image": "example.test/vendor/coredns:v1.12.1-7"}), container);
    let cluster =
        Cluster::healthy().after(|it| merged(it.corefile("loop", "loop\nkubeapi"), written.clone()));
    let cluster = cluster.after(|it| it.deployment(container.clone(), json!({}))).with_revision("dns", 2);
    let created = || json!({"metadata": {"creationTimestamp": NOON}});
    cluster.patched("Pod", "dns-1", created()).patched("Pod", "dns-2", created())
}

fn restart() -> Value {
    template(json!({"metadata": {"annotations": {"restarted": "now"}}}))
}

#[test]
fn a_ready_pod_shows_the_plugins_of_its_build_and_of_no_other() {
    for container in [json!({}), json!({"args": null})] {
        let cluster = vendors_build("2029-12-31T11:00:00Z", container);
        cluster.patch("Deployment", "coredns", restart()).quiet();
        cluster.edits("cache 30", "cache 20").quiet();
        cluster.edits("loadbalance", "loadbalanse").denied("broken-config");
        cluster.edits("kubernetes cluster.local in-addr.arpa ip6.arpa {\n        fallthrough in-addr.arpa ip6.arpa\n    }", "").denied("broken-config");
    }
    let cluster = vendors_build("2029-12-31T11:00:00Z", json!({}));
    cluster
        .write(cluster.deployment(json!({"image": "coredns/coredns:1.12.1"}), json!({})))
        .denied("broken-config");
}

#[test]
fn a_pod_that_is_older_than_the_corefile_proves_nothing() {
    vendors_build("2029-12-31T13:00:00Z", json!({})).standing(Source::Cluster).denied("broken-config");
}

#[test]
fn a_limit_that_a_webhook_adds_counts_and_one_from_a_limit_range_does_not() {
    let quota = || merged(named("ResourceQuota", "team"), json!({"spec": {"hard": {"limits.cpu": "100"}}}));
    let with_limit = |annotations: Value| {
        let cluster = Cluster::healthy().with_revision("dns", 1);
        let mut pod = merged(cluster.get("Pod", "dns-1"), json!({"metadata": {"annotations": annotations}}));
        pod["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "1"}});
        cluster.with(pod)
    };
    with_limit(json!({})).write(quota()).quiet();
    let defaulted =
        json!({"kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu limit for container coredns"});
    with_limit(defaulted).write(quota()).denied("refused-pod");
}

#[test]
fn a_server_that_no_pod_is_sent_to_is_not_guarded() {
    let spec = json!({"spec": {"clusterIP": "10.96.0.77", "selector": {"k8s-app": "lan"}}});
    let service = merged(merged(running().get("Service", "kube-dns"), named("Service", "lan")), spec);
    let with_lan = || running().with(service.clone()).with(workload("Deployment", "lan", "lan"));
    with_lan().delete("Service", "lan").denied("service-deletion");
    with_lan()
        .with(kubelet_config("10.96.0.10, 10.96.0.77", "cluster.local"))
        .delete("Service", "lan")
        .denied("service-deletion");
    let cluster = with_lan().with(kubelet_config("10.96.0.10", "cluster.local"));
    cluster.delete("Service", "lan").quiet();
    cluster.delete("Deployment", "lan").quiet();
    cluster.delete("Service", "kube-dns").denied("service-deletion");
}

#[test]
fn dns_may_go_once_every_node_answers_by_itself() {
    let label = |cluster: Cluster, node: &&str| {
        cluster.patched(
            "Node",
            node,
            json!({"metadata": {"labels": {"eks.amazonaws.com/compute-type": "auto"}}}),
        )
    };
    let nodes = ["worker-1", "worker-2", "control-plane-1"];
    nodes[..2].iter().fold(running(), label).delete("Deployment", "coredns").denied(NO_PROVIDER);
    let cluster = nodes.iter().fold(running(), label);
    cluster.delete("Service", "kube-dns").quiet();
    cluster.without("Service", "kube-dns").standing(Source::Cluster).quiet();
}

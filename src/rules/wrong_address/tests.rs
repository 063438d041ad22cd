use serde_json::{Value, json};

use super::*;
use crate::fixtures::path::kubelet_config;
use crate::fixtures::{Cluster, merged};

fn given() -> Cluster {
    Cluster::healthy().with_given("10.96.0.10", "cluster.local")
}

fn service_at(address: &str) -> Value {
    merged(Cluster::healthy().get("Service", "kube-dns"), json!({"spec": {"clusterIP": address}}))
}

#[test]
fn a_service_that_comes_back_with_another_address_is_warned_of_and_then_a_fault() {
    let gone = given().without("Service", "kube-dns");
    assert!(gone.standing(Source::Cluster).text().contains("`clusterIP: 10.96.0.10`"));
    gone.write(service_at("10.96.0.10")).quiet();
    gone.write(service_at("10.96.0.77")).warned(ID).saying("`clusterIP: 10.96.0.10`");
    gone.with(service_at("10.96.0.77")).standing(Source::Cluster).denied(ID);
}

#[test]
fn with_no_word_from_the_kubelets_the_address_that_was_seen_counts() {
    let gone = || Cluster::healthy().having_lost("Service", "kube-dns");
    gone().standing(Source::Cluster).denied("service-deletion").saying("`clusterIP: 10.96.0.10`");
    gone().write(service_at("10.96.0.10")).quiet();
    gone().write(service_at("10.96.0.77")).warned(ID).saying("`clusterIP: 10.96.0.10`");
    let renamed = |address| merged(service_at(address), json!({"metadata": {"name": "resolver"}}));
    gone().write(renamed("10.96.0.10")).quiet();
    gone().write(renamed("10.96.0.77")).warned(ID);

    let moved = gone().with(service_at("10.96.0.77"));
    moved.standing(Source::Cluster).warned(ID);
    moved.edits("cache 30", "cache 60").quiet();
    moved.with_given("10.96.0.77", "cluster.local").standing(Source::Cluster).quiet();
}

#[test]
fn a_cache_tells_which_address_the_lost_service_had() {
    for cluster in [Cluster::healthy().with_plain_cache(), Cluster::healthy().with_cache()] {
        let gone = cluster.with_given("169.254.20.10", "cluster.local").without("Service", "kube-dns");
        gone.standing(Source::Cluster).denied("service-deletion").saying("`clusterIP: 10.96.0.10`");
    }
}

#[test]
fn a_write_to_the_kubelets_configuration_is_only_warned_of() {
    given().write(kubelet_config("10.96.0.3", "cluster.local")).warned(ID).saying("10.96.0.3");
    given().write(kubelet_config("10.96.0.10", "k8s.test")).warned(ID).saying("`k8s.test`");
    given()
        .write(kubelet_config("169.254.20.10, 10.96.0.10", "cluster.local"))
        .warned(ID)
        .saying("other name server");
    given().write(kubelet_config("10.96.0.10", "Cluster.Local.")).quiet();
    given().with_cache().write(kubelet_config("169.254.20.10", "cluster.local")).quiet();
    given().delete("ConfigMap", "kubelet-config").quiet();
}

#[test]
fn a_configuration_that_cannot_be_read_says_nothing() {
    for text in ["", "[", "clusterDNS: 10.96.0.3", "clusterDNS: [name]"] {
        given().patch("ConfigMap", "kubelet-config", json!({"data": {"kubelet": text}})).quiet();
    }
}

#[test]
fn the_corefile_must_serve_the_given_domain() {
    given().edits("cluster.local", "cluster.locl").denied(ID).saying("`cluster.locl`");
    given().edits("cluster.local", "k8s.test cluster.local").quiet();
    let other = Cluster::healthy().with_given("10.96.0.10", "k8s.test");
    other.standing(Source::Cluster).denied(ID);
    other.edits("cluster.local", "k8s.test").quiet();
}

#[test]
fn with_no_given_domain_a_change_is_warned_of_and_the_repair_is_not() {
    Cluster::healthy().edits("cluster.local", "k8s.test").warned(ID).saying("no longer for `cluster.local`");
    let serving = |domain| Cluster::healthy().after(|it| it.corefile("cluster.local", domain));
    serving("cluster.locl").standing(Source::Cluster).warned(ID).saying("misspelling");
    serving("cluster.locl").edits("cluster.locl", "cluster.local").quiet();
    serving("k8s.test").standing(Source::Cluster).quiet();
    serving("cluster2.local").standing(Source::Cluster).quiet();
}

#[test]
fn a_cache_must_hand_the_domain_on() {
    let cluster = given().with_cache();
    cluster
        .tries(|it| it.cache_corefile("cluster.local", "cluster.locl"))
        .denied(ID)
        .saying("/etc/resolv.conf");
    cluster.tries(|it| it.cache_corefile("__PILLAR__CLUSTER__DNS__", "10.96.0.99")).warned(ID);
    cluster.tries(|it| it.cache_corefile("__PILLAR__CLUSTER__DNS__", "10.96.7.7:54")).warned(ID);
    cluster.tries(|it| it.cache_corefile("__PILLAR__CLUSTER__DNS__", "10.96.7.7:53")).quiet();
    let unused = given().with_plain_cache();
    unused.tries(|it| it.cache_corefile("cluster.local", "cluster.locl")).quiet();
}

#[test]
fn a_cache_must_keep_the_address_that_pods_are_given() {
    let cluster = || {
        let cluster =
            Cluster::healthy().with_plain_cache().after(|it| it.cache_corefile("bind 169.254.20.10", ""));
        let cluster = cluster.after(|it| it.cache_corefile("health 169.254.20.10:8080", ""));
        cluster.after(|it| it.cache(json!({"livenessProbe": null}), json!({})))
    };
    let moving = |it: &Cluster| it.cache_with_args(&["-localip", "169.254.20.11"]);
    cluster().tries(moving).warned(ID).saying("no longer holds 169.254.20.10");
    cluster().with_given("169.254.20.10", "cluster.local").tries(moving).denied(ID);
    cluster().tries(|it| it.cache_with_args(&["-localip", "169.254.20.11,169.254.20.10"])).quiet();
}

#[test]
fn a_caches_service_that_comes_back_elsewhere_is_warned_of() {
    let upstream = Cluster::healthy().with_cache().get("Service", "dns-upstream");
    let gone = Cluster::healthy().with_cache().having_lost("Service", "dns-upstream");
    gone.write(upstream.clone()).quiet();
    gone.write(merged(upstream, json!({"spec": {"clusterIP": "10.96.7.8"}})))
        .warned(ID)
        .saying("rollout restart");
}

#[test]
fn a_node_needs_a_cache_only_where_no_service_stands_in_for_it() {
    let workers_only = |it: &Cluster| it.cache(json!({}), json!({"tolerations": null}));
    Cluster::healthy().with_plain_cache().tries(workers_only).warned(ID).saying("Node control-plane-1");
    Cluster::healthy().with_cache().tries(workers_only).quiet();
}

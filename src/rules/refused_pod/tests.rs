use serde_json::{Value, json};

use super::ID;
use crate::fixtures::{Cluster, Found, merged, named, owned_by, workload};
use crate::rules::Source;

/// Two pods that request 100m of CPU and 70Mi of memory, and are limited to 170Mi.
fn cluster() -> Cluster {
    let resources = json!({"requests": {"cpu": "100m", "memory": "70Mi"}, "limits": {"memory": "170Mi"}});
    let pod = json!({"priorityClassName": "system-cluster-critical"});
    Cluster::healthy()
        .after(|it| it.deployment(json!({"resources": resources}), pod.clone()))
        .with_revision("dns", 2)
}

fn quota(spec: Value) -> Value {
    merged(named("ResourceQuota", "team"), json!({"spec": spec}))
}

fn range(item: Value) -> Value {
    merged(named("LimitRange", "team"), json!({"spec": {"limits": [item]}}))
}

fn namespace(labels: Value) -> Value {
    json!({"kind": "Namespace", "metadata": {"name": "kube-system", "labels": labels}})
}

fn with_pod(cluster: &Cluster, pod: Value) -> Found {
    cluster.tries(|it| it.deployment(json!({}), pod.clone()))
}

#[test]
fn a_quota_makes_every_container_set_what_it_counts() {
    let counting = quota(json!({"hard": {"limits.cpu": "64"}}));
    cluster().write(counting.clone()).denied(ID).saying("does not set");
    cluster().with(range(json!({"type": "Container", "default": {"cpu": "1"}}))).write(counting).quiet();
    cluster().write(quota(json!({"hard": {"requests.ephemeral-storage": "0", "services": "0"}}))).quiet();

    let counted = cluster().with(quota(json!({"hard": {"cpu": "64"}})));
    counted.tries(|it| it.deployment(json!({"resources": null}), json!({}))).denied(ID);
}

#[test]
fn taking_away_the_default_that_a_quota_relies_on_is_denied() {
    let cluster = cluster().with(range(json!({"type": "Container", "max": {"cpu": "1"}})));
    cluster.with(quota(json!({"hard": {"limits.cpu": "64"}}))).delete("LimitRange", "team").denied(ID);
}

#[test]
fn a_quota_needs_room_for_every_pod_and_a_replacement() {
    let allowing = |cluster: Cluster, cpu| cluster.write(quota(json!({"hard": {"requests.cpu": cpu}})));
    allowing(cluster(), "99m").denied(ID).saying("at least 300m");
    allowing(cluster(), "299m").warned(ID).saying("no room");
    allowing(cluster(), "300m").quiet();

    let spec = json!({"containers": [{"resources": {"limits": {"cpu": "250m"}}}]});
    let neighbour = merged(workload("Pod", "proxy", "proxy"), json!({"spec": spec}));
    allowing(cluster().with(neighbour.clone()), "300m").denied(ID).saying("other pods use 250m");
    allowing(cluster().with(merged(neighbour, json!({"status": {"phase": "Failed"}}))), "300m").quiet();
}

#[test]
fn a_quota_counts_every_pod_of_a_neighbours_revision() {
    let neighbour = |name, app| {
        let pod = merged(workload("Pod", name, app), json!({"spec": {"containers": [{"image": "proxy"}]}}));
        owned_by(pod, "DaemonSet", "proxy")
    };
    let cluster =
        cluster().with(neighbour("a", "proxy")).with(neighbour("b", "proxy")).with(neighbour("c", "canary"));
    cluster.write(quota(json!({"hard": {"pods": "3"}}))).denied(ID).saying("other pods use 3");
}

#[test]
fn a_quota_counts_only_the_pods_in_its_scopes() {
    let closed = |scope: Value| cluster().write(quota(merged(scope, json!({"hard": {"pods": "0"}}))));
    let class = |operator| {
        let scope = json!({"scopeName": "PriorityClass", "operator": operator, "values": ["system-cluster-critical"]});
        json!({"scopeSelector": {"matchExpressions": [scope]}})
    };
    for scope in [json!({}), json!({"scopes": ["NotBestEffort", "NotTerminating"]}), class("In")] {
        closed(scope).denied(ID);
    }
    for scope in [json!({"scopes": ["BestEffort"]}), json!({"scopes": ["Terminating"]}), class("NotIn")] {
        closed(scope).quiet();
    }
}

#[test]
fn a_limit_range_is_met_with_its_defaults_filled_in() {
    for (scope, bound, resource, refused, met) in [
        ("Container", "min", "memory", "71Mi", "70Mi"),
        ("Container", "max", "memory", "169Mi", "170Mi"),
        ("Container", "max", "cpu", "99m", "100m"),
        ("Container", "default", "cpu", "50m", "1"),
        ("Container", "maxLimitRequestRatio", "memory", "2", "2.5"),
        ("Pod", "min", "cpu", "101m", "100m"),
        ("Pod", "max", "memory", "100Mi", "1Gi"),
    ] {
        let setting = |amount| cluster().write(range(json!({"type": scope, bound: {resource: amount}})));
        setting(refused).denied(ID).saying(resource);
        setting(met).quiet();
    }
    cluster().write(range(json!({"type": "Pod", "max": {"cpu": "8"}}))).denied(ID).saying("sets no limit");
    cluster().write(range(json!({"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}}))).quiet();
}

#[test]
fn of_many_limit_ranges_the_tightest_bound_and_the_first_default_count() {
    let called =
        |name, item| merged(range(merged(json!({"type": "Container"}), item)), named("LimitRange", name));
    let cluster = cluster()
        .with(called("a", json!({"max": {"memory": "1Gi"}})))
        .with(called("b", json!({"max": {"memory": "200Mi"}})))
        .with(called("c", json!({"max": {"memory": "500Mi"}})))
        .with(called("d", json!({"default": {"cpu": "1"}})))
        .with(called("e", json!({"default": {"cpu": "50m"}})));
    let limited = |memory| {
        cluster.tries(|it| it.deployment(json!({"resources": {"limits": {"memory": memory}}}), json!({})))
    };
    limited("200Mi").quiet();
    limited("300Mi").denied(ID).saying("LimitRange kube-system/b");
    cluster.delete("LimitRange", "d").denied(ID).saying("default limit of 50m");
    cluster.delete("LimitRange", "e").quiet();
}

#[test]
fn pod_security_is_a_warning_whichever_side_is_written() {
    let level = |level| namespace(json!({"pod-security.kubernetes.io/enforce": level}));
    let open = cluster().with(namespace(json!({})));
    open.write(level("restricted")).warned(ID).saying("runAsNonRoot");
    open.write(level("baseline")).quiet();
    open.write(namespace(json!({"pod-security.kubernetes.io/warn": "restricted"}))).quiet();

    let baseline = cluster().with(level("baseline"));
    with_pod(&baseline, json!({"hostPID": true})).warned(ID);
    let recreating =
        baseline.patched("Deployment", "coredns", json!({"spec": {"strategy": {"type": "Recreate"}}}));
    with_pod(&recreating, json!({"hostPID": true})).denied(ID);
}

#[test]
fn pod_security_goes_by_the_version_that_the_namespace_names() {
    let container = json!({"securityContext": {"allowPrivilegeEscalation": false}});
    let pod = json!({"securityContext": {"runAsNonRoot": true, "runAsUser": 1000}});
    let cluster =
        cluster().with(namespace(json!({}))).after(|it| it.deployment(container.clone(), pod.clone()));
    let at = |version| {
        let prefix = "pod-security.kubernetes.io/enforce";
        cluster.write(namespace(json!({prefix: "restricted", format!("{prefix}-version"): version})))
    };
    at("v1.18").quiet();
    at("v1.19").warned(ID).saying("seccompProfile");
    at("latest").warned(ID).saying("drop ALL");
}

#[test]
fn a_template_may_state_only_what_its_classes_give() {
    for pod in
        [json!({"priority": 7}), json!({"preemptionPolicy": "Never"}), json!({"overhead": {"cpu": "1m"}})]
    {
        with_pod(&cluster(), pod).denied(ID);
    }
    with_pod(&cluster(), json!({"priority": 2_000_000_000, "preemptionPolicy": "PreemptLowerPriority"}))
        .quiet();
}

#[test]
fn a_replica_failure_stands_and_does_not_hold_back_its_repair() {
    let condition = json!({"type": "ReplicaFailure", "status": "True", "message": "the mesh says no"});
    let failing = cluster().patched("Deployment", "coredns", json!({"status": {"conditions": [condition]}}));
    failing.standing(Source::Cluster).denied(ID).saying("the mesh says no");
    failing.delete("Pod", "dns-1").warned("no-provider").saying("the mesh says no");
    with_pod(&failing, json!({"hostname": "dns"})).quiet();
}

#[test]
fn the_last_pod_is_kept_while_no_new_one_would_be_admitted() {
    let closed = cluster().without("Pod", "dns-2").with(quota(json!({"hard": {"pods": "0"}})));
    closed.delete("Pod", "dns-1").denied("no-provider").saying(ID);
    closed.delete("ResourceQuota", "team").quiet();
}

#[test]
fn count_pods_counts_pods_that_have_ended() {
    let ended = merged(workload("Pod", "done", "done"), json!({"status": {"phase": "Succeeded"}}));
    let allowing = |name: &str| cluster().with(ended.clone()).write(quota(json!({"hard": {name: "1"}})));
    allowing("count/pods").denied(ID);
    allowing("pods").warned(ID);
}

#[test]
fn a_preferred_term_that_names_namespaces_puts_the_pod_in_that_scope() {
    let term = json!({"weight": 1, "podAffinityTerm": {"namespaces": ["a"], "topologyKey": "zone"}});
    let affinity = json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}});
    let scope = json!({"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"});
    let none = quota(json!({"hard": {"pods": "0"}, "scopeSelector": {"matchExpressions": [scope]}}));
    cluster().write(none.clone()).quiet();
    with_pod(&cluster().with(none), json!({"affinity": affinity})).denied(ID);
}

#[test]
fn a_default_must_suit_whichever_limit_range_gives_it_and_the_pods_own_limit() {
    let default = |cpu| range(json!({"type": "Container", "default": {"cpu": cpu}}));
    let cluster = cluster().with(merged(default("1"), json!({"metadata": {"name": "first"}})));
    cluster.write(default("50m")).warned(ID).saying("whenever its default");
    cluster.write(default("200m")).quiet();
    with_pod(&cluster, json!({"resources": {"limits": {"cpu": "500m"}}})).denied(ID).saying("the pod's own");
}

#[test]
fn a_rollout_needs_room_for_a_replica_set() {
    let full = || cluster().with(quota(json!({"hard": {"count/replicasets.apps": "1"}})));
    let change =
        json!({"terminationGracePeriodSeconds": 40, "serviceAccountName": "coredns", "hostname": "a"});
    with_pod(&full(), change.clone()).warned(ID).saying("no room for the ReplicaSet");
    let recreated =
        full().patched("Deployment", "coredns", json!({"spec": {"strategy": {"type": "Recreate"}}}));
    with_pod(&recreated, change).denied(ID);
}

#[test]
fn pod_security_follows_the_clusters_release() {
    let at = |version: &str| {
        let status = json!({"nodeInfo": {"kubeletVersion": version}, "conditions": [{"type": "Ready", "status": "True"}]});
        let probe = json!({"livenessProbe": {"httpGet": {"host": "localhost"}}});
        let cluster = cluster().patched("Node", "worker-1", json!({"status": status}));
        let cluster = cluster.after(|it| it.deployment(probe.clone(), json!({}))).with(namespace(json!({})));
        cluster.write(namespace(json!({"pod-security.kubernetes.io/enforce": "baseline"})))
    };
    at("v1.33.4").quiet();
    at("v1.34.3").warned(ID).saying("a probe with a `host`");
}

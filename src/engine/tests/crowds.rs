//! A path with more of something than is examined.

use super::*;
use crate::fixtures::path::autoscaler;

/// Twenty rivals, each with a fault of its own: it mounts a ConfigMap that is not there.
fn crowded() -> Cluster {
    let rival = |number: u32| {
        let spec = json!({
            "containers": [{"name": "main", "image": "resolver", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}],
            "volumes": [{"name": "v", "configMap": {"name": format!("absent-{number}")}}],
        });
        merged(workload("Deployment", &format!("a-{number}"), "kube-dns"), template(json!({"spec": spec})))
    };
    (10..30).map(rival).fold(running(), Cluster::with)
}

#[test]
fn in_a_crowd_the_provider_that_serves_is_examined_and_no_other_may_join() {
    let cluster = crowded();
    cluster.delete("ConfigMap", "coredns").denied("missing-dependency");
    cluster.write(workload("Deployment", "z", "kube-dns")).denied("second-provider");
}

#[test]
fn to_thin_a_crowd_is_not_blamed_for_the_faults_of_those_who_move_up() {
    let cluster = crowded();
    let verdict = cluster.verdict(deletion(&cluster, "Deployment", "a-10"), |_| ());
    assert!(!verdict.is_denied(), "{:?}", verdict.findings);
    assert!(verdict.notices[0].contains("16 or more"), "{:?}", verdict.notices);

    // The provider that has lost its last pod falls behind, and another takes its place.
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    let pod = merged(workload("Pod", "last", "kube-dns"), ready);
    let cluster = cluster.with(owned_by(pod, "DaemonSet", "z")).with(workload("DaemonSet", "z", "other"));
    let verdict = cluster.verdict(deletion(&cluster, "Pod", "last"), |_| ());
    assert!(!verdict.is_denied(), "{:?}", verdict.findings);
}

#[test]
fn a_crowd_of_services_hides_neither_the_named_one_nor_one_that_is_deleted() {
    let cluster = running();
    let service = cluster.get("Service", "kube-dns");
    let alias = |number: u32| {
        let spec = json!({"clusterIP": format!("10.96.1.{number}"), "selector": {"k8s-app": "other"}});
        merged(merged(service.clone(), named("Service", &format!("a-{number}"))), json!({"spec": spec}))
    };
    let cluster = (10..30).map(alias).fold(cluster, Cluster::with);
    cluster.delete("Deployment", "coredns").denied(NO_PROVIDER);
    cluster.delete("Service", "a-29").denied("service-deletion");
}

#[test]
fn a_crowd_of_static_pods_is_still_examined() {
    let cluster = Cluster::healthy();
    let template = cluster.get("Deployment", "coredns")["spec"]["template"].take();
    let pod = |number: u32| {
        let pod = merged(named("Pod", &format!("dns-{number}")), template.clone());
        owned_by(pod, "Node", &format!("node-{number}"))
    };
    let cluster = (0..20).map(pod).fold(cluster.without("Deployment", "coredns"), Cluster::with);
    cluster.delete("ConfigMap", "coredns").denied("missing-dependency");
}

#[test]
fn a_write_to_a_path_with_a_sixteenth_cache_autoscaler_or_revision_says_so() {
    type Member = fn(&Cluster, &str) -> Value;
    let members: [Member; 3] = [
        |_, name| merged(Cluster::healthy().with_cache().get("DaemonSet", "cache"), named("DaemonSet", name)),
        |_, name| autoscaler(name, &[]),
        |cluster, name| {
            let spec = json!({"spec": {"containers": [{"name": "main", "image": name}]}});
            merged(merged(cluster.get("Pod", "dns-1"), named("Pod", name)), spec)
        },
    ];
    for (index, member) in members.into_iter().enumerate() {
        let notices = |count: u32| {
            let add = |cluster: Cluster, number| cluster.after(|it| member(it, &format!("other-{number}")));
            // Whether or not a rule asks for them.
            let cluster = (0..count).fold(running(), add).under("rules: {broken-autoscaler: Disabled}");
            let verdict = cluster.verdict(deletion(&cluster, "ConfigMap", "coredns"), |_| ());
            assert!(verdict.denials().any(|it| it.rule == "missing-dependency"), "member {index}");
            verdict.notices.len()
        };
        assert_eq!([15, 16].map(notices), [0, 1], "member {index}");
    }
}

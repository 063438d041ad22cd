use std::cmp::Reverse;

use super::{DnsService, Finding, Provider, Rule, Scene, service_or_workload};

const ID: &str = "second-provider";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A second workload comes behind the DNS Service",
    explanation: "\
A Service spreads queries over every pod that it selects. With two DNS workloads behind it, or a stray pod that carries its labels,
answers differ at random, and the fault is hard to see because most look-ups work.

A write is denied when it brings another provider behind the Service: by creating one (even with zero replicas), relabelling one,
waking one from zero, or widening the Service's selector. Providers that are already there may be updated and removed. The
ReplicaSets of a rolling update are one provider, and so is an orphan together with the workload that would adopt it.

For a planned move, create the new provider with the annotation `dnsguard.dev/allow: second-provider`, wait until its pods are
Ready, delete the old one, and take the annotation off.",
    reads: service_or_workload,
    check,
};

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    for service in scene.services.iter().filter(|service| service.providers.len() > 1) {
        crowded(scene, service, "selected", service.providers.iter().collect(), findings);
        crowded(scene, service, "running", service.running().collect(), findings);
    }
}

/// One finding for each provider that has company. That is new exactly when some pair is new, and
/// there are not as many as there are pairs.
fn crowded(
    scene: &Scene<'_>,
    service: &DnsService<'_>,
    cause: &str,
    mut crowd: Vec<&Provider<'_>>,
    findings: &mut Vec<Finding>,
) {
    let Some(first) = crowd.iter().copied().min_by_key(|provider| seniority(scene, service, provider)) else {
        return;
    };
    crowd.dedup_by_key(|provider| &provider.identity);
    if crowd.len() < 2 {
        return;
    }
    let (key, selector, incumbent) = (service.key, service.selector, &first.identity);
    findings.extend(crowd.iter().map(|provider| {
        let other = &provider.identity;
        Finding::error(ID, other, format!("{cause} by {}", key.name)).implied_if(other == incumbent).says(
            format!("{other} is behind {key} beside {incumbent}, so DNS answers differ at random."),
            format!(
                "Keep one of them behind the Service: the other's pods must not match {selector}. To replace the provider, \
                 let both run until the new one is Ready, then delete the old one."
            ),
        )
    }));
}

/// Least for the provider that was there first, as far as that can be told.
fn seniority(scene: &Scene<'_>, service: &DnsService<'_>, provider: &Provider<'_>) -> impl Ord + use<> {
    let old_service = scene.write_to(service.key).and_then(|write| write.old.as_ref()?.service());
    let selector = old_service.map_or(service.selector, |old| &old.selector);
    let old = match scene.write_to(&provider.object.key) {
        Some(write) => write.old.as_ref().and_then(|old| old.as_provider()),
        None => Some(provider.workload),
    };
    let old = old.filter(|old| !selector.is_empty() && old.pod_labels.includes(selector));
    let announced = provider.object.allowed_rules().any(|rule| rule == ID);
    (old.is_none(), old.is_none_or(|old| old.replicas == 0), announced, Reverse(provider.workload.ready))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::fixtures::{Cluster, merged, owned_by, workload};
    use crate::rules::Source;

    fn idle(name: &str) -> serde_json::Value {
        merged(workload("Deployment", name, "kube-dns"), json!({"spec": {"replicas": 0}}))
    }

    fn orphan(kind: &str, name: &str, labels: serde_json::Value) -> serde_json::Value {
        merged(workload(kind, name, "kube-dns"), json!({"metadata": {"labels": labels}}))
    }

    #[test]
    fn a_second_workload_of_any_kind_is_denied_once_and_by_name() {
        for kind in ["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Pod"] {
            let found = Cluster::healthy().write(workload(kind, "another", "kube-dns")).denied(ID);
            assert_eq!(found.0.iter().map(|it| it.subject.name.as_str()).collect::<Vec<_>>(), ["another"]);
        }
    }

    #[test]
    fn the_usual_selector_is_assumed_until_there_is_a_service() {
        Cluster::healthy()
            .without("Service", "kube-dns")
            .write(workload("Deployment", "two", "kube-dns"))
            .denied(ID);
    }

    #[test]
    fn a_workloads_own_labels_do_not_count() {
        let cache = merged(
            workload("DaemonSet", "cache", "cache"),
            json!({"metadata": {"labels": {"k8s-app": "kube-dns"}}}),
        );
        Cluster::healthy().write(cache).quiet();
    }

    #[test]
    fn an_idle_copy_is_denied_and_so_is_waking_one() {
        Cluster::healthy().write(idle("copy")).denied(ID);
        Cluster::healthy()
            .with(idle("copy"))
            .patch("Deployment", "copy", json!({"spec": {"replicas": 1}}))
            .denied(ID);
    }

    #[test]
    fn a_third_is_denied_and_any_of_three_may_go() {
        let two = Cluster::healthy().with(workload("Deployment", "b", "kube-dns"));
        let ready = merged(workload("Deployment", "a", "kube-dns"), json!({"status": {"readyReplicas": 1}}));
        two.write(ready.clone()).denied(ID);
        let three = two.with(ready);
        for name in ["a", "b", "coredns"] {
            three.delete("Deployment", name).quiet();
        }
    }

    #[test]
    fn a_wider_selector_that_catches_another_workload_is_denied() {
        let labels = json!({"spec": {"template": {"metadata": {"labels": {"track": "main"}}}}});
        let cluster = Cluster::healthy()
            .patched("Deployment", "coredns", labels)
            .patched("Service", "kube-dns", json!({"spec": {"selector": {"track": "main"}}}))
            .with(merged(
                workload("Deployment", "canary", "kube-dns"),
                json!({"status": {"readyReplicas": 9}}),
            ));
        let wider = json!({"spec": {"selector": {"track": null}}});
        cluster.patch("Service", "kube-dns", wider).denied(ID).saying("canary is behind");
    }

    #[test]
    fn parts_of_a_provider_and_what_is_over_do_not_count() {
        let cluster = Cluster::healthy();
        cluster
            .write(owned_by(workload("ReplicaSet", "coredns-1", "kube-dns"), "Deployment", "coredns"))
            .quiet();
        cluster
            .write(owned_by(workload("Pod", "coredns-1-a", "kube-dns"), "ReplicaSet", "coredns-1"))
            .quiet();
        let leaving = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
        let done = merged(workload("Pod", "done", "kube-dns"), json!({"status": {"phase": "Succeeded"}}));
        let cluster = cluster.patched("Deployment", "coredns", leaving).with(done);
        cluster.write(workload("Deployment", "next", "kube-dns")).quiet();
    }

    #[test]
    fn a_deployment_that_an_operator_controls_is_a_provider() {
        Cluster::healthy()
            .write(owned_by(workload("Deployment", "two", "kube-dns"), "Resolver", "main"))
            .denied(ID);
    }

    #[test]
    fn a_deployment_may_come_back_for_the_replica_set_that_it_would_adopt() {
        let orphaned = |labels| {
            Cluster::healthy().without("Deployment", "coredns").with(orphan("ReplicaSet", "old", labels))
        };
        let deployment = Cluster::healthy().get("Deployment", "coredns");
        orphaned(json!({"k8s-app": "kube-dns"})).write(deployment.clone()).quiet();
        orphaned(json!({"k8s-app": "other"})).write(deployment).denied(ID);
    }

    #[test]
    fn a_pod_belongs_to_a_deployment_only_through_a_replica_set() {
        let pod = orphan("Pod", "stray", json!({"workload": "coredns-1"}));
        Cluster::healthy().write(pod.clone()).denied(ID);
        let replica_set = owned_by(workload("ReplicaSet", "coredns-1", "kube-dns"), "Deployment", "coredns");
        Cluster::healthy().with(replica_set).write(pod).quiet();
    }

    #[test]
    fn a_controller_may_release_its_replica_set() {
        let cluster = Cluster::healthy().with(owned_by(
            workload("ReplicaSet", "part", "kube-dns"),
            "Deployment",
            "coredns",
        ));
        cluster.patch("ReplicaSet", "part", json!({"metadata": {"ownerReferences": null}})).quiet();
    }

    #[test]
    fn a_new_service_is_only_warned_of_what_it_selects() {
        let cluster =
            Cluster::healthy().with(workload("Deployment", "a", "x")).with(workload("Deployment", "b", "x"));
        let patch = json!({"metadata": {"name": "more"}, "spec": {"selector": {"k8s-app": "x"}}});
        cluster.patch("Service", "kube-dns", patch).allowed().saying("[second-provider]");
    }

    #[test]
    fn an_audit_blames_the_provider_that_was_announced() {
        let announced =
            json!({"metadata": {"annotations": {"dnsguard.dev/allow": ID}}, "status": {"readyReplicas": 9}});
        let cluster = Cluster::healthy().with(merged(workload("Deployment", "a", "kube-dns"), announced));
        assert_eq!(cluster.standing(Source::Cluster).denied(ID).0[0].subject.name, "a");
    }
}

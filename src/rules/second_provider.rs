use std::cmp::Reverse;

use super::example::{Example, Step};
use super::{Context, Fault, Rule, Source};
use crate::dns::{DnsService, Provider};
use crate::objects::Object;

pub const ID: &str = "second-provider";

const EXAMPLE: Example = Example::new(
    Step::Create(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: debug, labels: {k8s-app: kube-dns}}\nspec: {containers: [{name: shell, image: busybox}]}",
    ),
    Step::Create(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: debug}\nspec: {containers: [{name: shell, image: busybox}]}",
    ),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A second workload is added behind the DNS Service",
    explanation: "\
A Service spreads queries over all the pods that it selects. If it selects two DNS workloads, or an unrelated pod that has the
same labels, some lookups fail or get different answers. This is hard to diagnose, because most lookups still work.

This rule denies a write that adds a provider behind the Service by:

- creating one, even with zero replicas
- changing a workload's pod labels, or scaling it up from zero
- widening the Service's selector

You can still update and delete the providers that already exist. The ReplicaSets of one Deployment count as one provider. So do
an orphaned ReplicaSet or pod and the workload that would adopt it, and all the pods of one Job or third-party controller.

In `audit` and `check`, two providers with the same image and configuration, or a standby with zero replicas, are only a warning.

To run several providers on purpose, list them in the policy's `providers`. To replace a provider, approve the change with
`dnsguard approve`. For no gap in service, wait until the new one's pods are Ready before you delete the old one.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for service in context.services.iter().filter(|service| service.providers.len() > 1) {
        let running = service.providers.iter().filter(|provider| provider.replicas > 0);
        crowded(context, service, "running", running.collect(), faults);
        crowded(context, service, "selected", service.providers.iter().collect(), faults);
    }
}

/// Reports one fault for each provider in an unwanted pair, since a fault for each pair would be quadratic. The senior
/// provider's fault is worded like a newcomer's, so that the two are shown once.
fn crowded(
    context: &Context<'_>,
    service: &DnsService<'_>,
    cause: &'static str,
    mut crowd: Vec<&Provider<'_>>,
    faults: &mut Vec<Fault>,
) {
    let Some(first) = crowd.iter().copied().min_by_key(|provider| seniority(context, service, provider))
    else {
        return;
    };
    crowd.dedup_by_key(|provider| &provider.identity);
    let is_listed =
        |provider: &Provider<'_>| context.policy.lists_provider(&service.key.namespace, provider.name());
    let is_unwanted = |provider: &Provider<'_>| {
        provider.identity != first.identity && !(is_listed(first) && is_listed(provider))
    };
    let Some(newcomer) = crowd.iter().copied().find(|provider| is_unwanted(provider)) else { return };
    faults.extend(crowd.iter().copied().map(|provider| {
        let blamed = if is_unwanted(provider) { provider } else { newcomer };
        let (harm, is_harmless) = harm(context, first, blamed);
        let mut fault = Fault::new(ID, &blamed.object.key, cause).detail(format!("{cause} by {}", service.key.name));
        fault.owner = provider.identity.clone();
        fault.likely_if(is_harmless && context.writes.is_empty()).says(
            format!("{blamed} is behind {} beside {first}{harm}.", service.key),
            format!(
                "Keep one of them behind the Service: the other's pods must not match {}. To replace the provider, let both \
                 run until the new one is Ready, then delete the old one. To keep both, list them in the policy's `providers`.",
                service.selector
            ),
        )
    }));
}

/// The end of the sentence, and whether every query gets the same answer for now.
fn harm(context: &Context<'_>, first: &Provider<'_>, second: &Provider<'_>) -> (&'static str, bool) {
    let config = |provider: &Provider<'_>| {
        let containers: Vec<_> =
            provider.next.spec.containers.iter().map(|it| (it.image.clone(), it.args.clone())).collect();
        let files = provider
            .next
            .config_maps()
            .map(|key| context.store.get(&key).and_then(Object::config_map).ok_or(key));
        (containers, files.collect::<Vec<_>>())
    };
    if first.replicas == 0 || second.replicas == 0 {
        (", so queries are split between them once both have replicas", true)
    } else if config(first) == config(second) {
        (". They answer alike, but only while every change is made to both", true)
    } else if first.ready() == 0 && context.source == Source::Cluster {
        (", which has no Ready pod now. Once both have, queries are split between them", false)
    } else {
        (", so DNS answers differ at random", false)
    }
}

/// Least for the provider that was there first, as far as that can be told.
fn seniority(context: &Context<'_>, service: &DnsService<'_>, provider: &Provider<'_>) -> impl Ord + use<> {
    let old_service = context.write_to(service.key).and_then(|write| write.old.as_ref()?.service());
    let selector = old_service.map_or(service.selector, |old| &old.selector);
    let old = match context.write_to(&provider.object.key) {
        Some(write) => write.old.as_ref().and_then(|old| old.as_provider()),
        None => provider.object.as_provider(),
    };
    let old = old.filter(|old| !selector.is_empty() && old.labels.includes(selector));
    let announced = provider.object.allowed_rules().any(|rule| rule == ID);
    (old.is_none(), old.is_none_or(|old| old.replicas == 0), announced, Reverse(provider.ready()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, merged, owned_by, workload};

    fn idle(name: &str) -> serde_json::Value {
        merged(workload("Deployment", name, "kube-dns"), json!({"spec": {"replicas": 0}}))
    }

    fn orphan(kind: &str, name: &str, labels: serde_json::Value) -> serde_json::Value {
        merged(workload(kind, name, "kube-dns"), json!({"metadata": {"labels": labels}}))
    }

    #[test]
    fn a_second_workload_of_any_kind_is_denied_once_and_by_name() {
        for kind in ["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "Pod"] {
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
    fn a_cron_job_is_a_provider_and_a_finished_job_is_none() {
        let job = workload("Job", "once", "kube-dns");
        Cluster::healthy()
            .write(merged(job.clone(), json!({"kind": "CronJob", "spec": {"jobTemplate": job}})))
            .denied(ID);
        let done = merged(job, json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}));
        Cluster::healthy().with(done).standing(Source::Cluster).quiet();
    }

    #[test]
    fn a_twin_is_denied_unless_the_policy_lists_both_and_once_there_is_a_warning() {
        let twin =
            merged(Cluster::healthy().get("Deployment", "coredns"), json!({"metadata": {"name": "twin"}}));
        Cluster::healthy().write(twin.clone()).denied(ID).saying("answer alike");
        Cluster::healthy().under("providers: [kube-system/twin]").write(twin.clone()).denied(ID);
        let listed = Cluster::healthy().under("providers: [kube-system/coredns, kube-system/twin]");
        listed.write(twin.clone()).quiet();
        assert_eq!(
            listed.with(twin.clone()).write(workload("Deployment", "third", "kube-dns")).denied(ID).0.len(),
            1
        );
        for other in [twin, idle("standby")] {
            Cluster::healthy().with(other).standing(Source::Cluster).warned(ID);
        }
    }

    #[test]
    fn a_rescue_is_not_said_to_make_answers_differ() {
        let down = Cluster::healthy().patched("Deployment", "coredns", json!({"status": null}));
        down.write(workload("Deployment", "rescue", "kube-dns"))
            .denied(ID)
            .saying("which has no Ready pod now");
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
        let cluster = Cluster::healthy().with_revision("dns", 1);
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

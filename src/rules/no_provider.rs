use super::{DnsService, Finding, Rule, Scene, Source, service_or_workload};
use crate::objects::Kind;

const ID: &str = "no-provider";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The last provider, or the last one with Ready pods, goes away",
    explanation: "\
With no Ready pod behind the DNS Service, no name resolves.

A write is denied when it deletes the last provider, scales it to zero (through the `scale` subresource too) or relabels its pods
away from the Service. The same holds for the last provider with Ready pods, while its successor has none yet. Deleting single pods
passes, and so does `--cascade=orphan`, which leaves the pods running.

To restart DNS, use `kubectl rollout restart`. To replace the provider, start the new one first (see `second-provider`).",
    reads: service_or_workload,
    check,
};

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    // Where the Service is what is written, this is a fault of `broken-service`.
    for service in scene.services.iter().filter(|service| scene.write_to(service.key).is_none()) {
        let fix = "Keep a provider running. To restart it, use `kubectl rollout restart`; to replace it, start the new one \
                   first and wait until its pods are Ready.";
        findings.extend(unserved(scene, service, ID, fix));
    }
}

pub(super) fn unserved(
    scene: &Scene<'_>,
    service: &DnsService<'_>,
    rule: &'static str,
    fix: &str,
) -> Vec<Finding> {
    let none = service.running().next().is_none();
    let none_ready = service.running().all(|provider| provider.workload.ready == 0);
    let known = || Kind::ALL.iter().all(|kind| !kind.is_workload() || scene.view.knows(*kind));
    // With no Service, that is the fault; what matters then is only whether a write takes a provider away.
    let assumed = service.spec.is_none() && scene.writes.is_empty();
    if !none_ready || assumed || !known() {
        return Vec::new();
    }
    let (key, selector) = (service.key, service.selector);
    let finding = |cause, summary: String| {
        Finding::error(rule, key, cause).absence_of(cause).at_field("spec.selector").says(summary, fix)
    };
    let mut findings = Vec::new();
    if none {
        let why = match service.providers.first() {
            _ if selector.is_empty() => "it has no selector".to_owned(),
            Some(idle) => format!("{} is scaled to zero", idle.identity),
            None => match scene.writes.iter().find(|write| write.key.kind.is_workload()) {
                Some(write) => format!("without {}, no workload's pods match {selector}", write.key),
                None => format!("no workload's pods match {selector}"),
            },
        };
        findings
            .push(finding("none", format!("{key} has no provider, so no pod can resolve a name: {why}.")));
    }
    if scene.source == Source::Cluster {
        let waiting =
            service.running().next().map(|provider| provider.identity.to_string()).unwrap_or_default();
        let summary = format!(
            "{key} has no Ready pod behind it, so no pod can resolve a name: {waiting} has none yet."
        );
        findings.push(finding("none ready", summary).implied_if(none));
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::fixtures::{Cluster, merged, workload};

    #[test]
    fn the_last_provider_may_not_be_deleted_scaled_to_zero_or_relabelled() {
        let cluster = Cluster::healthy();
        let relabelled = json!({"spec": {"template": {"metadata": {"labels": {"k8s-app": "elsewhere"}}}}});
        assert_eq!(cluster.delete("Deployment", "coredns").denied(ID).0.len(), 1);
        cluster
            .patch("Deployment", "coredns", json!({"spec": {"replicas": 0}}))
            .denied(ID)
            .saying("scaled to zero");
        cluster.patch("Deployment", "coredns", relabelled).denied(ID);
        cluster.patch("Deployment", "coredns", json!({"spec": {"replicas": 1}})).quiet();
    }

    #[test]
    fn the_old_provider_may_go_only_once_the_new_one_is_ready() {
        let next = workload("Deployment", "next", "kube-dns");
        Cluster::healthy()
            .with(next.clone())
            .delete("Deployment", "coredns")
            .denied(ID)
            .saying("no Ready pod");
        let ready = merged(next, json!({"status": {"readyReplicas": 1}}));
        Cluster::healthy().with(ready).delete("Deployment", "coredns").quiet();
    }

    #[test]
    fn the_last_provider_is_kept_even_while_it_is_not_ready() {
        Cluster::healthy()
            .patched("Deployment", "coredns", json!({"status": null}))
            .delete("Deployment", "coredns")
            .denied(ID);
    }

    #[test]
    fn the_status_in_a_request_is_not_believed() {
        Cluster::healthy()
            .patch("Deployment", "coredns", json!({"spec": {"replicas": 3}, "status": null}))
            .quiet();
    }

    #[test]
    fn an_outage_that_is_there_blocks_neither_repair_nor_clearing_up() {
        let idle = Cluster::healthy().patched(
            "Deployment",
            "coredns",
            json!({"spec": {"replicas": 0}, "status": null}),
        );
        idle.patch("Deployment", "coredns", json!({"spec": {"replicas": 2}})).quiet();
        idle.delete("Deployment", "coredns").quiet();
        idle.without("Deployment", "coredns").write(Cluster::healthy().get("Deployment", "coredns")).quiet();
    }

    #[test]
    fn once_the_service_is_gone_its_provider_may_follow() {
        Cluster::healthy().without("Service", "kube-dns").delete("Deployment", "coredns").warned(ID);
    }

    #[test]
    fn it_counts_in_full_in_a_cluster_and_is_a_warning_among_manifests() {
        let cluster = Cluster::healthy().without("Deployment", "coredns");
        cluster.standing(Source::Cluster).denied(ID);
        cluster.standing(Source::Manifests).warned(ID);
        Cluster::healthy()
            .patched("Deployment", "coredns", json!({"status": null}))
            .standing(Source::Manifests)
            .quiet();
    }
}

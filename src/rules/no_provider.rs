use jiff::SignedDuration;

use super::common::unserved;
use super::example::{Example, Step};
use super::{Basis, Context, Fault, Rule};
use crate::dns::{DnsService, NodeCache, Provider, Stop, Trigger};
use crate::objects::{Kind, Write};

pub const ID: &str = "no-provider";
/// How long an eviction is refused for at most.
pub const MAX_HOLD: SignedDuration = SignedDuration::from_mins(5);

const EXAMPLE: Example = Example::new(
    Step::Set(Kind::Deployment, "coredns", "/spec/replicas", "0"),
    Step::Set(Kind::Deployment, "coredns", "/spec/replicas", "3"),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The last DNS workload, or its last Ready pod, is removed",
    explanation: "\
If there is no Ready pod behind the DNS Service, no name resolves.

This rule denies a write that:

- deletes the last provider, scales it to zero, or changes its pod labels so that the Service no longer selects them
- does the same to the last provider that has Ready pods, while its replacement has none yet
- stops every Ready pod while new pods cannot start, such as a restart while the Corefile does not load. Any change to the pod
  template is a restart, and so is resuming a paused rollout
- restarts the provider while a move is unfinished, so that its account has no rights or its image cannot load the Corefile
- lets a stuck rollout stop its last old pod, by fewer replicas, `Recreate` or a larger `maxUnavailable`
- deletes the DaemonSet of NodeLocal DNSCache, unless another cache remains

It warns when you restart or delete only some pods while new ones cannot start, and when you delete the last Ready pod of a
healthy provider. Deleting a workload with `--cascade=orphan` is allowed, because its pods keep running.

Evicting the last Ready pod gets the response 429, as with a PodDisruptionBudget, so that a drain waits for the replacement. This
lasts for at most five minutes, or until you annotate the provider. If the provider has only one replica, it is a warning instead.

To replace a provider, start the new one first (see `second-provider`). To remove NodeLocal DNSCache, allow this rule on its
DaemonSet and delete that first. You can then delete its ConfigMap, ServiceAccount and Service.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    // If the Service itself is written, `broken-service` reports the fault.
    for service in context.services.iter().filter(|service| context.write_to(service.key).is_none()) {
        let removal = service
            .running()
            .find_map(|provider| Some((provider, provider.removed_part(context.store, context.writes)?)));
        if let Some((provider, write)) = removal.filter(|_| context.writes.len() == 1) {
            faults.extend(last_ready_pod(context, service, provider, write));
        } else {
            let fix = "Keep a provider running. To replace it, start the new one first and wait until its pods are Ready. If \
                       its pods do not become Ready, `dnsguard audit` says why.";
            faults.extend(unserved::faults(ID, context, service, fix));
        }
    }
    faults.extend(context.transition.stops.iter().filter_map(|stop| stuck_rollout(context, stop)));
    let old_caches = context.before.iter().flat_map(|before| &before.caches);
    for key in
        old_caches.map(NodeCache::key).filter(|key| context.caches.iter().all(|cache| cache.key() != *key))
    {
        faults.push(Fault::new(ID, key, "no-cache").basis(Basis::Loss).likely_if(!context.caches.is_empty()).says(
            format!("The node cache, {key}, is gone, so look-ups fail in the pods that send their queries to it."),
            "Keep it, or first give the pods the DNS Service's address (the kubelets' `clusterDNS`) and restart them. Then \
             delete the DaemonSet before its ConfigMap and Service.",
        ));
    }
}

fn last_ready_pod(
    context: &Context<'_>,
    service: &DnsService<'_>,
    provider: &Provider<'_>,
    write: &Write,
) -> Option<Fault> {
    let (key, removed) = (service.key, &write.key);
    let fault = Fault::new(ID, key, "no-ready-pod");
    unserved::has_no_endpoint(context, service).then(|| {
        let summary = format!("Without {removed}, {key} has no Ready pod, so no name resolves until {provider} has a new one.");
        if write.is_eviction && provider.wanted() > 1 {
            fault.says(summary, "Wait until another DNS pod is Ready. A drain retries by itself, and the hold ends after five minutes.")
        } else {
            fault.likely().says(summary, "Run two replicas or more, and replace them one at a time.")
        }
    })
}

/// Whatever keeps the new pods from being Ready, the Service has no endpoint once the last old one stops.
fn stuck_rollout(context: &Context<'_>, stop: &Stop) -> Option<Fault> {
    let is_outage = context.before.is_some() && stop.trigger == Trigger::LooserRollout && stop.survivors == 0;
    is_outage.then(|| {
        Fault::new(ID, &stop.object, "stuck-rollout").at_field("spec").says(
            format!("The rollout of {} has no new pod Ready, and this lets it stop the last old one, so no pod can resolve a name.", stop.name),
            "First finish the rollout, or take it back with `kubectl rollout undo`. `dnsguard audit` says why the new pods are not Ready.",
        )
    })
}

/// The fault of a write that stops pods which `obstacle` has spared so far, and keeps from coming back.
pub fn stored_fault(stop: &Stop, obstacle: &Fault) -> Fault {
    let pods = if stop.survivors == 0 { "every Ready pod" } else { "Ready pods" };
    let fault = Fault::new(ID, &stop.object, "stored-fault").basis(Basis::Mismatch).says(
        format!(
            "This stops {pods} of {}, and no new one can serve ({}): {}",
            stop.name, obstacle.rule, obstacle.summary
        ),
        format!("Repair that first. {}", obstacle.fix),
    );
    fault.at(&obstacle.reference.object, obstacle.reference.field_path.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, merged, workload};
    use crate::rules::Source;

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
        cluster.patch("Deployment", "coredns", json!({"spec": {"replicas": 3}})).quiet();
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

    #[test]
    fn a_node_cache_goes_with_one_override_and_the_rest_may_follow() {
        let cluster = Cluster::healthy().with_cache().with_given("169.254.20.10", "cluster.local");
        cluster.delete("DaemonSet", "cache").denied(ID).saying("node cache");
        let cluster = cluster.without("DaemonSet", "cache");
        cluster.delete("ConfigMap", "cache").quiet();
        cluster.delete("Service", "dns-upstream").quiet();
    }

    #[test]
    fn a_node_cache_is_guarded_against_a_restart_that_it_would_not_survive() {
        let cluster = Cluster::healthy().with_cache();
        let restart = json!({"spec": {"template": {"metadata": {"annotations": {"restartedAt": "now"}}}}});
        cluster.patch("DaemonSet", "cache", restart.clone()).quiet();
        let broken = cluster.after(|it| it.cache_corefile("cache 30", "cahce 30"));
        broken.patch("DaemonSet", "cache", restart).warned(ID).saying("cahce");
    }
}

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

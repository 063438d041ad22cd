//! A DNS Service with nothing behind it.

use crate::dns::DnsService;
use crate::objects::Kind;
use crate::rules::{Basis, Context, Fault, Source};

/// Whether the Service is known to have no endpoint.
pub fn has_no_endpoint(context: &Context<'_>, service: &DnsService<'_>) -> bool {
    let is_known = || {
        Kind::ALL.iter().all(|kind| !kind.is_workload() || kind.is_optional() || context.store.knows(*kind))
    };
    service.endpoints() == 0 && is_known()
}

/// A Service with no provider has no Ready pod either, so it gets two faults. They read alike, and are shown once.
pub fn faults(rule: &'static str, context: &Context<'_>, service: &DnsService<'_>, fix: &str) -> Vec<Fault> {
    let (key, selector) = (service.key, service.selector);
    let old_selector =
        context.write_to(key).and_then(|write| write.old.as_ref()?.service()).map(|old| &old.selector);
    // A missing Service is a fault of its own, so then it only matters whether a write takes a provider away.
    let is_assumed = service.spec.is_none() && context.writes.is_empty();
    if is_assumed
        || (old_selector.is_none_or(|old| old.is_empty()) && service.has_manual_endpoints(context.store))
    {
        return Vec::new();
    }
    let is_empty = has_no_endpoint(context, service);
    let (causes, summary) = match service.running().next() {
        None if is_empty || service.endpoints() > 0 => {
            let why = match service.providers.first() {
                _ if selector.is_empty() => "it has no selector".to_owned(),
                Some(idle) if idle.is_selected => format!("{idle} is scaled to zero"),
                Some(leaving) => format!("the next pods of {leaving} do not match {selector}"),
                None => match context.writes.iter().find(|write| write.key.kind.is_workload()) {
                    Some(write) => format!("without {}, no workload's pods match {selector}", write.key),
                    None => format!("no workload's pods match {selector}"),
                },
            };
            let harm = if is_empty { "no pod can resolve a name" } else { "DNS ends with its present pods" };
            (
                &["no-provider", "no-ready-pod"][..1 + usize::from(is_empty)],
                format!("{key} has no provider, so {harm}: {why}."),
            )
        }
        Some(waiting) if is_empty && context.source == Source::Cluster => (
            &["no-ready-pod"][..],
            format!(
                "{key} has no Ready pod behind it, so no pod can resolve a name: {waiting} has none that matches {selector}."
            ),
        ),
        _ => return Vec::new(),
    };
    let fault = |cause: &&'static str| {
        Fault::new(rule, key, cause).basis(Basis::Absence).at_field("spec.selector").says(&summary, fix)
    };
    causes.iter().map(fault).collect()
}

//! Whether some of the cluster's Services are hidden, though the rest resolve.

use super::{Expectations, keys_on};
use crate::corefile::block::{Block, Kubernetes, ServiceFilter};
use crate::corefile::chain::Action;
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::lexer::Span;
use crate::corefile::zone::Zone;

/// Only this many cluster domains are checked, because each costs a pass over all the blocks.
const MAX_DOMAINS: usize = 8;

pub fn check(blocks: &[Block], cluster: &Expectations, faults: &mut Faults) {
    let served = || blocks.iter().filter(|block| keys_on(block, cluster.port).next().is_some());
    // A plugin with its own `kubeconfig` or `endpoint` may serve another cluster, so it is left out.
    let plugins = || served().filter_map(|block| block.kubernetes.as_ref()).filter(|it| it.watches.is_some());
    if plugins().all(|plugin| plugin.filter.is_some())
        && let Some(ServiceFilter { option, span, .. }) = plugins().find_map(|plugin| plugin.filter)
    {
        let summary = format_args!("with `{option}`, the names of all other Services do not resolve");
        let fix = "Remove it, unless they are meant to be hidden. Pods need `kubernetes.default` too.";
        // A name that falls through may be answered by another plugin.
        let hides_api_server =
            |it: &Kubernetes| it.filter.is_some_and(|it| it.hides_api_server) && !it.falls_through;
        let is_certain = plugins().all(|it| hides_api_server(it))
            && served().all(|block| !block.has_unknown_part && !block.responds);
        let draft = Draft::new(format_args!("kubernetes {option}"), summary, fix).topic(Topic::Answers);
        faults.at(span, draft.certainty(if is_certain { Certainty::Certain } else { Certainty::Likely }));
    }
    for domain in served().flat_map(Block::cluster_zones).filter(|zone| zone.is_domain()).take(MAX_DOMAINS) {
        for block in served().filter(|block| !block.has_view && !block.has_unknown_part && !block.renames) {
            if block.kubernetes.is_some() {
                let ahead = block.steps.iter().take_while(|step| !matches!(step.action, Action::Kubernetes));
                // An `acl` for one namespace is meant to hide it.
                for step in ahead.filter(|step| step.link.plugin != "acl") {
                    let is_taken =
                        |zone: &&Zone| depth(zone, domain) == Some(1) && step.ends(&zone.0, cluster.family());
                    if let Some(zone) = step.zones.iter().find(is_taken) {
                        report(zone, step.span, &format!("`{}`", step.link.plugin), step.link.fix, faults);
                    }
                }
            } else if let Some(key) =
                keys_on(block, cluster.port).find(|key| depth(&key.zone, domain).is_some())
                && !block.has_custom_plugin
                && !block.forwards_within_pod(cluster.port)
            {
                let fix = "Remove the block, or give it a zone outside the cluster's domain.";
                report(&key.zone, key.span, "this server block", fix, faults);
            }
        }
    }
}

/// Returns 1 for a namespace's zone and 2 for a Service's. Deeper zones get only names that the search path made up.
fn depth(zone: &Zone, domain: &Zone) -> Option<usize> {
    let head = zone.0.get(..zone.0.len().checked_sub(domain.0.len())?).filter(|_| domain.covers(&zone.0))?;
    let labels = head.strip_suffix(".svc.")?.split('.').count();
    (labels <= 2).then_some(labels)
}

fn report(zone: &Zone, span: Span, culprit: &str, fix: &str, faults: &mut Faults) {
    faults.defer(span, || {
        let summary =
            format_args!("{culprit} takes {zone} away from `kubernetes`, so Services there do not resolve");
        Draft::new(format_args!("{zone} hidden by {culprit}"), summary, fix)
    });
}

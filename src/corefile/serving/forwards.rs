//! `forward` lines that no query reaches, and server blocks that answer nothing.

use super::{Expectations, keys_on};
use crate::corefile::block::{Block, Forward};
use crate::corefile::chain::Action;
use crate::corefile::fault::{Draft, Faults};
use crate::corefile::zone::{MAX_COMPARED, Zone};

/// A `forward` is compared with only this many earlier lines, zones or plugins, which keeps the time linear.
const MAX_SCANNED: usize = 16;

pub fn check<'a>(blocks: &[Block<'a>], cluster: &Expectations, faults: &mut Faults<'a>) {
    for block in blocks {
        let Some(first) = block.keys.first() else { continue };
        faults.scope = first.zone.0.clone();
        let reachable = block.reachable_forwards().len();
        for (index, forward) in block.forwards.iter().enumerate() {
            let Some(zone) = &forward.from else { continue };
            let above = &block.forwards[..index.min(MAX_SCANNED)];
            let (reason, fix) = if index >= reachable || above.iter().any(|it| takes_all_of(it, zone)) {
                (
                    "an earlier `forward` takes them all",
                    "Put the narrower zone's line first, or give it a server block.",
                )
            } else if let Some(found) = obstacle(block, zone, cluster) {
                found
            } else {
                continue;
            };
            faults.defer(forward.span, || {
                let summary = format_args!("no query for {zone} reaches this `forward`: {reason}");
                Draft::new(format_args!("forward {zone} unreached"), summary, fix)
            });
        }
        check_silent(block, cluster, faults);
    }
}

fn takes_all_of(forward: &Forward, zone: &Zone) -> bool {
    let overlaps = |other: &Zone| other.covers(&zone.0) || zone.covers(&other.0);
    forward.from.as_ref().is_some_and(|from| from.covers(&zone.0))
        && !forward.passes_on
        && forward.except.len() <= MAX_SCANNED
        && !forward.except.iter().any(overlaps)
}

/// Any reason besides an earlier `forward` why a zone's queries never reach this one, with the fix.
fn obstacle(block: &Block, zone: &Zone, cluster: &Expectations) -> Option<(&'static str, &'static str)> {
    // A network may stand for several zones, and a rewritten name may lie anywhere.
    if !zone.is_domain() || block.has_unknown_part || block.renames || block.keys.len() > MAX_COMPARED {
        return None;
    }
    let kubernetes_takes_all = block.kubernetes.as_ref().is_some_and(|plugin| !plugin.falls_through)
        && block.cluster_zones().take(MAX_SCANNED).any(|own| own.covers(&zone.0));
    if block.narrowed_to(zone).next().is_none() {
        Some((
            "its server block has another zone",
            "Write `forward .`, which takes all of the block's queries.",
        ))
    } else if kubernetes_takes_all {
        Some(("`kubernetes` takes them all", "Give the zone a server block of its own."))
    } else {
        let mut steps =
            block.steps.iter().take(MAX_SCANNED).take_while(|it| !matches!(it.action, Action::Pass));
        let step = steps.find(|it| it.except.is_empty() && it.ends(&zone.0, cluster.family()))?;
        Some(("a plugin ahead of it takes them all", step.link.fix))
    }
}

/// Warns of a block in which no plugin answers. The root zone is left to the check of outside names in `names`.
fn check_silent(block: &Block, cluster: &Expectations, faults: &mut Faults) {
    let may_answer =
        block.responds || block.has_unknown_part || block.has_custom_plugin || block.kubernetes.is_some();
    if may_answer || !block.forwards.is_empty() {
        return;
    }
    if let Some(key) = keys_on(block, cluster.port).find(|key| !key.zone.is_root()) {
        faults.defer(key.span, || {
            let summary =
                format_args!("no plugin in this server block answers, so every query for {} fails", key.zone);
            Draft::new(
                "answers nothing",
                summary,
                "Add `forward .` and the zone's servers, or remove the block.",
            )
        });
    }
}

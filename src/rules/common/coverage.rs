//! DaemonSets that have to be on every node.

use crate::dns::Provider;
use crate::dns::scheduling::Demands;
use crate::objects::node::{Node, Taint};
use crate::objects::{Kind, Object};
use crate::rules::{Context, Fault};

/// The search for nodes stops after this many, since each one becomes a fault.
const MAX_MISSED: usize = 64;

/// A fault for each node in service that none of `sets` would run on. They read alike, and are shown once.
pub fn missed_nodes(
    context: &Context<'_>,
    sets: &[&Provider<'_>],
    say: impl Fn(&str) -> Fault,
) -> Vec<Fault> {
    let is_node_write = context.writes_any(|kind| kind == Kind::Node);
    let sets: Vec<_> = sets.iter().map(|set| (set, Demands::of(set.next.admitted()))).collect();
    let is_missed = |node: &&Object| {
        let runs = |(set, demands): &(&&Provider<'_>, Demands<'_>)| {
            // Only NoExecute removes a pod that is there.
            let is_tolerated = |taint: &Taint| {
                (is_node_write && taint.effect != "NoExecute") || set.tolerates(context.policy, taint)
            };
            demands.fit(node, is_tolerated)
        };
        node.facts::<Node>().is_some_and(|it| it.ready && !it.cordoned) && !sets.iter().any(runs)
    };
    // Few writes are worth a pass over every node.
    let may_move = |kind: Kind| matches!(kind, Kind::DaemonSet | Kind::Service);
    let missed: Vec<_> = if context.writes.is_empty() || context.writes_any(may_move) {
        context.store.all(Kind::Node).filter(is_missed).take(MAX_MISSED).collect()
    } else {
        context.writes.iter().filter_map(|write| context.store.get(&write.key)).filter(is_missed).collect()
    };
    let Some(first) = missed.first() else { return Vec::new() };
    let fault = say(&format!("{}{}", first.key, if missed.len() > 1 { " and others" } else { "" }));
    missed.iter().map(|node| fault.clone().detail(format!("{} {}", fault.cause, node.key))).collect()
}

//! What the scheduler asks of a node before it puts a pod there.

use crate::objects::Object;
use crate::objects::node::{Node, Taint};
use crate::objects::pod_spec::PodSpec;
use crate::objects::quantity::Amounts;

/// Whether the node is Ready, uncordoned, large enough and what the pod asks for, and each of its taints is
/// `tolerated`.
pub fn fits(spec: &PodSpec, node: &Object, tolerated: impl Fn(&Taint) -> bool) -> bool {
    let Some(state) = node.facts::<Node>() else { return false };
    let has_room = |amount: fn(&Amounts) -> Option<f64>| {
        let requested: f64 = spec.containers.iter().filter_map(|it| amount(&it.resources.requests)).sum();
        amount(&state.allocatable).is_none_or(|allocatable| requested <= allocatable)
    };
    let terms = spec.required_terms();
    state.ready
        && !state.cordoned
        && (spec.node_name.is_empty() || spec.node_name == node.key.name)
        && state.taints.iter().all(tolerated)
        && node.labels.includes(&spec.node_selector)
        && (terms.is_empty() || terms.iter().any(|term| term.matches(&node.key.name, &node.labels)))
        && has_room(|amounts| amounts.cpu)
        && has_room(|amounts| amounts.memory)
}

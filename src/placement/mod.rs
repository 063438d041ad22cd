//! Places a new pod as the policy's `placement` says, by a narrow JSON Patch.

mod patch;
#[cfg(test)]
mod tests;

use json_patch::PatchOperation;

use crate::dns::DnsPath;
use crate::dns::scheduling::workers;
use crate::objects::node::{Node, Taint, is_control_plane};
use crate::objects::{Kind, Object, Store};
use crate::policy::{ControlPlane, Mode, PLACEMENT_RULE as ID, Policy};
use crate::rules::{Certainty, Fault};

/// How a pod differs from the policy, and the patch that corrects it. The patch is empty where the
/// pod is better left as it is.
pub struct Move {
    pub fault: Fault,
    pub patch: Vec<PatchOperation>,
}

pub fn place(store: &Store, policy: &Policy, object: &Object) -> Option<Move> {
    let placement = policy.placement.control_plane;
    if placement == ControlPlane::Unchanged || policy.mode(ID) == Mode::Disabled || object.pod()?.pinned {
        return None;
    }
    if !DnsPath::without_providers(store, policy, &[])
        .placed_labels(&object.key.namespace)
        .any(|labels| object.labels.includes(labels))
    {
        return None;
    }
    let (key, spec) = (&object.key, &*object.pod()?.spec);
    let fault =
        |cause, problem: &str, fix: &str| Fault::new(ID, key, cause).says(format!("{key} {problem}."), fix);
    let left_alone = |fault: Fault| Some(Move { fault: fault.at_most(Certainty::Remark), patch: Vec::new() });

    if !spec.node_name.is_empty() {
        // The kubelet would reject a pod whose affinity rules out the node that it names.
        let node = store.named(Kind::Node, "", &spec.node_name)?;
        let problem = "names a control-plane node, which the policy forbids";
        let is_forbidden = placement == ControlPlane::Forbid && is_control_plane(&node.labels);
        return left_alone(fault("bound", problem, "Remove its nodeName.")).filter(|_| is_forbidden);
    }
    let (patch, problem) = match placement {
        ControlPlane::Unchanged => return None,
        ControlPlane::Allow => {
            (patch::tolerate(spec, valued_taints(store)), "does not tolerate the control plane")
        }
        ControlPlane::Fallback => (
            [patch::tolerate(spec, valued_taints(store)), patch::prefer_workers(spec)].concat(),
            "does not prefer workers and fall back on the control plane",
        ),
        ControlPlane::Forbid => (patch::forbid(spec), "may run on the control plane"),
    };
    if patch.is_empty() {
        return None;
    }
    if placement == ControlPlane::Forbid && !workers::can_take(store, object, spec) {
        let problem = "is not kept off the control plane, because no worker could take it";
        return left_alone(fault("no-worker", problem, "Add a worker that suits it, then delete the pod."));
    }
    Some(Move { fault: fault("unplaced", problem, "Enforce this rule, and new pods are patched."), patch })
}

/// The nodes' control-plane taints that have a value.
fn valued_taints(store: &Store) -> impl Iterator<Item = &Taint> {
    let taints = store.all(Kind::Node).filter_map(Object::facts::<Node>).flat_map(|node| &node.taints);
    taints.filter(|taint| taint.is_control_plane() && !taint.value.is_empty())
}

//! Places a new pod as the policy's `placement` says, by a narrow JSON Patch.

mod patch;
#[cfg(test)]
mod tests;
mod workers;

use json_patch::PatchOperation;

use crate::objects::scheduling::{CONTROL_PLANE, Taint, is_control_plane};
use crate::objects::{Kind, Labels, Object, View};
use crate::policy::{ControlPlane, Mode, Policy};
use crate::rules::misplaced_pod::ID;
use crate::rules::{Finding, Scene, Source};

/// How a pod differs from the policy, and the patch that mends it. The patch is empty where the
/// pod is better left as it is.
pub struct Move {
    pub finding: Finding,
    pub patch: Vec<PatchOperation>,
}

pub fn place(view: View<'_>, policy: &Policy, object: &Object) -> Option<Move> {
    let placement = policy.placement.control_plane;
    if placement == ControlPlane::Unchanged || policy.mode(ID) == Mode::Disabled || object.pod()?.pinned {
        return None;
    }
    let scene = Scene::new(view, policy, Source::Cluster, &[]);
    if !selectors(&scene, &object.key.namespace).any(|labels| object.labels.includes(labels)) {
        return None;
    }
    let (key, spec) = (&object.key, &object.workload()?.spec);
    let finding = |cause, problem: &str, fix: &str| {
        Finding::error(ID, key, cause).says(format!("{key} {problem}."), fix)
    };
    let left_alone = |finding: Finding| Some(Move { finding: finding.warning(), patch: Vec::new() });

    if !spec.node_name.is_empty() {
        // The kubelet would reject a pod whose affinity rules out the node that it names.
        let node = view.named(Kind::Node, "", &spec.node_name)?;
        let problem = "names a control-plane node, which the policy forbids";
        let is_forbidden = placement == ControlPlane::Forbid && is_control_plane(&node.labels);
        return left_alone(finding("bound", problem, "Remove its nodeName.")).filter(|_| is_forbidden);
    }
    let (patch, problem) = match placement {
        ControlPlane::Unchanged => return None,
        ControlPlane::Allow => (patch::tolerate(spec), "does not tolerate the control plane"),
        ControlPlane::Fallback => (
            [patch::tolerate(spec), patch::prefer_workers(spec)].concat(),
            "does not prefer workers and fall back on the control plane",
        ),
        ControlPlane::Forbid => (patch::forbid(spec), "may run on the control plane"),
    };
    if patch.is_empty() {
        return None;
    }
    if placement == ControlPlane::Forbid && !workers::can_take(view, object, spec) {
        let problem = "is not kept off the control plane, because no worker could take it";
        return left_alone(finding("no worker", problem, "Add a worker that suits it, then delete the pod."));
    }
    Some(Move {
        finding: finding("unplaced", problem, "Enforce this rule, and new pods are patched."),
        patch,
    })
}

/// The labels of the pods in `namespace` that are placed.
pub fn selectors<'a>(scene: &'a Scene<'_>, namespace: &'a str) -> impl Iterator<Item = &'a Labels> {
    let services = scene.services.iter().filter(move |service| service.key.namespace == namespace);
    let companions = scene.policy.placement.companions.iter();
    let is_guarded = scene.policy.guards(namespace);
    services
        .map(|service| service.selector)
        .chain(companions)
        .filter(move |labels| is_guarded && !labels.is_empty())
}

/// Whether a DNS pod comes to tolerate `taint` by being patched.
pub fn adds_toleration_of(policy: &Policy, taint: &Taint) -> bool {
    matches!(policy.placement.control_plane, ControlPlane::Allow | ControlPlane::Fallback)
        && policy.mode(ID) == Mode::Enforce
        && CONTROL_PLANE.contains(&taint.key.as_str())
        && taint.effect == "NoSchedule"
}

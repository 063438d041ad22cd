use super::{Finding, Rule, Scene, Source};
use crate::objects::scheduling::is_control_plane;
use crate::objects::{Kind, Object, Pod};
use crate::placement;
use crate::policy::ControlPlane;

pub const ID: &str = "misplaced-pod";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A DNS pod's place differs from the policy's `placement`",
    explanation: "\
`placement.controlPlane` says whether DNS pods, and companions such as their autoscaler, may run on control-plane nodes. New pods
are patched to match, so this rule never denies a write. Templates are left alone, because operators and GitOps tools would put them
back for ever.

It warns when `Forbid` leaves a pod as it is because no worker could take it. In `audit` it names the pods that predate the policy,
and any pod that `Forbid` has stranded because the workers went away later. Deleting such a pod frees it: its replacement is placed
afresh.",
    // A pod is placed when it is mutated, so validation has nothing to add.
    reads: |_| false,
    check,
};

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    if scene.policy.placement.control_plane == ControlPlane::Unchanged || scene.source == Source::Manifests {
        return;
    }
    for namespace in scene.policy.guarded_namespaces() {
        for object in
            placement::selectors(scene, namespace).flat_map(|labels| scene.view.pods(namespace, labels))
        {
            findings.extend(object.pod().filter(|pod| !pod.pinned).and_then(|pod| fault(scene, object, pod)));
        }
    }
}

fn fault(scene: &Scene<'_>, object: &Object, pod: &Pod) -> Option<Finding> {
    let key = &object.key;
    let node = scene.view.named(Kind::Node, "", &pod.node);
    let forbidden = scene.policy.placement.control_plane == ControlPlane::Forbid;
    let (cause, problem) = if forbidden
        && pod.node.is_empty()
        && pod.barred_from_control_plane
        && pod.unschedulable
    {
        ("stranded", "is stranded: it is kept off the control plane, and no worker can take it".to_owned())
    } else if forbidden && node.is_some_and(|node| is_control_plane(&node.labels)) {
        (
            "on the control plane",
            format!("runs on the control-plane node {}, which the policy forbids", pod.node),
        )
    } else if !forbidden && !pod.tolerates_control_plane {
        (
            "intolerant",
            "does not tolerate the control plane, so it cannot run while there is no worker".to_owned(),
        )
    } else {
        return None;
    };
    Some(Finding::error(ID, key, cause).warning_if(cause != "stranded").says(
        format!("{key} {problem}."),
        format!("Delete it, so that its replacement is placed afresh: {}", key.kubectl("delete")),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::fixtures::{Cluster, merged, owned_by, workload};

    fn with_pod(placement: &str, patch: serde_json::Value) -> Cluster {
        let pod = merged(owned_by(workload("Pod", "dns-1", "kube-dns"), "ReplicaSet", "dns"), patch);
        Cluster::healthy().under(&format!("placement: {{controlPlane: {placement}}}")).with(pod)
    }

    #[test]
    fn a_pod_that_predates_the_policy_is_a_warning() {
        let on = |node| json!({"spec": {"nodeName": node}});
        with_pod("Forbid", on("control-plane-1")).standing(Source::Cluster).warned(ID);
        with_pod("Forbid", on("worker-1")).standing(Source::Cluster).quiet();
        with_pod("Allow", on("worker-1")).standing(Source::Cluster).warned(ID);
        with_pod("Unchanged", on("control-plane-1")).standing(Source::Cluster).quiet();
    }

    #[test]
    fn a_stranded_pod_comes_with_the_command_that_frees_it() {
        let lacks = crate::objects::scheduling::CONTROL_PLANE
            .map(|key| json!({"key": key, "operator": "DoesNotExist"}));
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": lacks}]}});
        let stranded = json!({
            "spec": {"affinity": {"nodeAffinity": required}},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False"}]},
        });
        with_pod("Forbid", stranded)
            .standing(Source::Cluster)
            .denied(ID)
            .saying("kubectl -n kube-system delete pod dns-1");
    }
}

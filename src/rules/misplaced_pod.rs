use super::example::{Example, Step};
use super::{Context, Fault, Rule, Source};
use crate::dns::scheduling::workers;
use crate::objects::node::{CONTROL_PLANE, Node, is_control_plane};
use crate::objects::pod::Pod;
use crate::objects::{Kind, Object};
use crate::policy::{ControlPlane, PLACEMENT_RULE as ID};

const EXAMPLE: Example = Example::new(
    Step::Create("apiVersion: v1\nkind: Pod\nmetadata: {name: scaler, labels: {k8s-app: dns-autoscaler}}\nspec: {nodeName: control-plane-1, containers: [{name: main, image: autoscaler}]}"),
    Step::Create("apiVersion: v1\nkind: Pod\nmetadata: {name: scaler, labels: {k8s-app: dns-autoscaler}}\nspec: {nodeName: worker-1, containers: [{name: main, image: autoscaler}]}"),
).under("placement: {controlPlane: Forbid}");

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A DNS pod does not follow the policy's `placement`",
    explanation: "\
The policy's `placement.controlPlane` says whether DNS pods, and related pods such as their autoscaler, can run on control plane
nodes. dnsguard patches new pods to match, so this rule never denies a write.

It warns when `Forbid` cannot be applied, because no worker can run the pod or because the pod's `nodeName` is a control plane node.

`audit` also reports:

- pods that were created before the placement was set
- pods that cannot be scheduled under `Forbid`, because the workers have since gone away
- pods on the control plane under `Fallback`, when a worker could now run them

Delete such a pod, and its replacement is placed according to the policy.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    // A pod is placed when it is mutated, so validation has nothing to add.
    let is_audit = context.source == Source::Cluster && context.writes.is_empty();
    if context.policy.placement.control_plane == ControlPlane::Unchanged || !is_audit {
        return;
    }
    let taints = || context.store.all(Kind::Node).filter_map(Object::facts::<Node>).flat_map(|it| &it.taints);
    let tainted_roles = CONTROL_PLANE.map(|role| taints().any(|it| it.is_control_plane() && it.key == role));
    for namespace in context.policy.guarded_namespaces() {
        for object in
            context.placed_labels(namespace).flat_map(|labels| context.store.pods(namespace, labels))
        {
            faults.extend(
                object
                    .live_pod()
                    .filter(|pod| !pod.pinned)
                    .and_then(|pod| fault(context, object, pod, tainted_roles)),
            );
        }
    }
}

fn fault(context: &Context<'_>, object: &Object, pod: &Pod, tainted_roles: [bool; 2]) -> Option<Fault> {
    let key = &object.key;
    let node = context.store.named(Kind::Node, "", &pod.node);
    let forbidden = context.policy.placement.control_plane == ControlPlane::Forbid;
    let (cause, problem) = if forbidden
        && pod.node.is_empty()
        && pod.barred_from_control_plane
        && pod.unschedulable
    {
        ("stranded", "is stranded: it is kept off the control plane, and no worker can take it".to_owned())
    } else if forbidden && node.is_some_and(|node| is_control_plane(&node.labels)) {
        ("on-control-plane", format!("runs on the control-plane node {}, which the policy forbids", pod.node))
    } else if context.policy.placement.control_plane == ControlPlane::Fallback
        && node.is_some_and(|node| is_control_plane(&node.labels))
        && workers::can_take(context.store, object, &pod.spec)
    {
        ("could-move", format!("runs on the control-plane node {}, and a worker could now take it", pod.node))
    } else if !forbidden && tainted_roles.into_iter().zip(pod.tolerates_roles).any(|it| it == (true, false)) {
        (
            "intolerant",
            "does not tolerate the control plane, so it cannot run while there is no worker".to_owned(),
        )
    } else {
        return None;
    };
    Some(Fault::new(ID, key, cause).likely_if(cause != "stranded").says(
        format!("{key} {problem}."),
        format!("Delete it, so that its replacement is placed afresh: {}", key.kubectl("delete")),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, merged, owned_by, workload};

    fn with_pod(placement: &str, patch: serde_json::Value) -> Cluster {
        let pod = merged(owned_by(workload("Pod", "new", "kube-dns"), "ReplicaSet", "dns"), patch);
        let policy = format!("placement: {{controlPlane: {placement}}}");
        Cluster::healthy().with_revision("dns", 1).under(&policy).with(pod)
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
    fn a_pod_need_not_tolerate_a_taint_that_no_node_has() {
        let cluster = Cluster::healthy().with_revision("dns", 2).under("placement: {controlPlane: Allow}");
        cluster.standing(Source::Cluster).quiet();
        let old_taint = json!({"spec": {"taints": [{"key": CONTROL_PLANE[1], "effect": "NoSchedule"}]}});
        cluster.patched("Node", "control-plane-1", old_taint).standing(Source::Cluster).warned(ID);
    }

    #[test]
    fn under_fallback_a_pod_is_named_once_a_worker_could_take_it() {
        let tolerant = json!({
            "spec": {"nodeName": "control-plane-1", "tolerations": [{"operator": "Exists"}]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        let cluster = with_pod("Fallback", tolerant).without("Pod", "dns-1");
        cluster.standing(Source::Cluster).warned(ID).saying("a worker could now take it");
        cluster.without("Node", "worker-1").without("Node", "worker-2").standing(Source::Cluster).quiet();
    }

    #[test]
    fn a_stranded_pod_comes_with_the_command_that_frees_it() {
        let lacks = CONTROL_PLANE.map(|key| json!({"key": key, "operator": "DoesNotExist"}));
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": lacks}]}});
        let stranded = json!({
            "spec": {"affinity": {"nodeAffinity": required}},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False"}]},
        });
        with_pod("Forbid", stranded)
            .standing(Source::Cluster)
            .denied(ID)
            .saying("kubectl -n kube-system delete pod new");
    }
}

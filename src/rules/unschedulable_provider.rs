use super::{Finding, Provider, Rule, Scene, service_or_workload};
use crate::placement;
use crate::snapshot::Kind;
use crate::snapshot::scheduling::Taint;

const ID: &str = "unschedulable-provider";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "No node can take the provider's pods",
    explanation: "\
The provider's new pods would stay Pending. The old ones serve until they go, so the outage comes later.

A node can take a pod when it is Ready and uncordoned, matches the node selector and required node affinity, has no taint that the
pod does not tolerate, and is large enough for its CPU and memory requests. Tolerations that `placement` adds are counted. What
already runs on a node is not.

This is always a warning, since nodes come and go. Where no node is known, it is not checked.",
    reads: service_or_workload,
    check,
};

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    if scene.view.all(Kind::Node).next().is_none() {
        return;
    }
    for (_, provider) in scene.providers().filter(|(_, provider)| provider.is_running()) {
        let spec = &provider.workload.spec;
        // A pod that names its node never meets the scheduler.
        if spec.node_name.is_empty()
            && !scene.view.any_node(|node| spec.fits(node, |it| tolerates(scene, provider, it)))
        {
            findings.push(provider.fault(ID, "no node").warning().at_field(provider.spec_path()).says(
                format!("No node can take the pods of {}, so cluster DNS stops when its present pods go.", provider.object.key),
                "Compare its nodeSelector, node affinity, tolerations and requests with the Ready nodes. To let it run on \
                 the control plane, set the policy's `placement.controlPlane` to Allow or Fallback.",
            ));
        }
    }
}

fn tolerates(scene: &Scene<'_>, provider: &Provider<'_>, taint: &Taint) -> bool {
    let added = if provider.object.key.kind == Kind::DaemonSet {
        // Its controller adds these.
        taint.key.starts_with("node.kubernetes.io/")
    } else {
        placement::adds_toleration_of(scene.policy, taint)
    };
    added || provider.workload.spec.tolerates(taint)
}

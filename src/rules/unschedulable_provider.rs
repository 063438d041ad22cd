use super::example::{Example, Step};
use super::{Context, Finding, Rule};
use crate::dns::{Provider, scheduling};
use crate::objects::Kind;
use crate::objects::node::Taint;

const ID: &str = "unschedulable-provider";

const EXAMPLE: Example = Example::new(
    Step::Set(
        Kind::Deployment,
        "coredns",
        "/spec/template/spec/nodeSelector",
        r#"{"kubernetes.io/os": "Linux"}"#,
    ),
    Step::Set(
        Kind::Deployment,
        "coredns",
        "/spec/template/spec/nodeSelector",
        r#"{"kubernetes.io/os": "linux"}"#,
    ),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "No node can take the provider's pods",
    explanation: "\
The provider's new pods would stay Pending. The old ones serve until they go, so the outage comes later.

A node can take a pod when it is Ready and uncordoned, matches the node selector and required node affinity, has no taint that the
pod does not tolerate, and is large enough for its CPU and memory requests. Tolerations that `placement` adds are counted. What
already runs on a node is not.

This is always a warning, since nodes come and go. Where no node is known, it is not checked.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, findings: &mut Vec<Finding>) {
    if context.store.all(Kind::Node).next().is_none() {
        return;
    }
    for server in context.next_pods().filter(|server| server.provider.is_running()) {
        let (provider, spec) = (server.provider, server.spec);
        // A pod that names its node never meets the scheduler.
        if spec.node_name.is_empty()
            && !context
                .store
                .any_node(|node| scheduling::fits(spec, node, |it| tolerates(context, provider, it)))
        {
            findings.push(Finding::at_start(ID, server, "no-node").warning().at_field(provider.pod_field("nodeSelector")).says(
                format!("No node can take the pods of {}, so cluster DNS stops when its present pods go.", provider.object.key),
                "Compare its nodeSelector, node affinity, tolerations and requests with the Ready nodes. To let it run on \
                 the control plane, set the policy's `placement.controlPlane` to Allow or Fallback.",
            ));
        }
    }
}

fn tolerates(context: &Context<'_>, provider: &Provider<'_>, taint: &Taint) -> bool {
    let added = if provider.object.key.kind == Kind::DaemonSet {
        // Its controller adds these.
        taint.key.starts_with("node.kubernetes.io/")
    } else {
        context.policy.adds_tolerations() && taint.is_control_plane()
    };
    added || provider.next.spec.tolerates(taint)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, Found};

    fn with_spec(cluster: &Cluster, spec: serde_json::Value) -> Found {
        cluster.patch("Deployment", "coredns", json!({"spec": {"template": {"spec": spec}}}))
    }

    fn no_workers() -> Cluster {
        Cluster::healthy().without("Node", "worker-1").without("Node", "worker-2")
    }

    #[test]
    fn a_selector_or_affinity_that_no_node_meets_is_a_warning() {
        let term = json!({"matchExpressions": [{"key": "pool", "operator": "Exists"}]});
        let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
        with_spec(&Cluster::healthy(), json!({"nodeSelector": {"pool": "dns"}})).warned(ID);
        with_spec(&Cluster::healthy(), json!({"affinity": affinity})).warned(ID);
    }

    #[test]
    fn a_node_is_found_wherever_the_last_search_ended() {
        let store = Cluster::healthy().store();
        for name in ["worker-2", "control-plane-1", "worker-1"] {
            assert!(store.any_node(|node| node.key.name == name));
        }
    }

    #[test]
    fn a_cordoned_or_unready_node_takes_nothing() {
        let pinned = json!({"nodeSelector": {"kubernetes.io/hostname": "worker-1"}});
        with_spec(&Cluster::healthy(), pinned.clone()).quiet();
        for state in [json!({"spec": {"unschedulable": true}}), json!({"status": {"conditions": []}})] {
            with_spec(&Cluster::healthy().patched("Node", "worker-1", state), pinned.clone()).warned(ID);
        }
    }

    #[test]
    fn tolerations_that_placement_adds_are_counted() {
        with_spec(&no_workers(), json!({"tolerations": null})).warned(ID);
        with_spec(&no_workers().under("placement: {controlPlane: Allow}"), json!({"tolerations": null}))
            .quiet();
    }

    #[test]
    fn a_request_larger_than_any_node_is_a_warning() {
        let status =
            json!({"allocatable": {"memory": "2Gi"}, "conditions": [{"type": "Ready", "status": "True"}]});
        let cluster = no_workers().patched("Node", "control-plane-1", json!({"status": status}));
        let requesting = |memory| {
            cluster.edit("Deployment", "coredns", |deployment| {
                deployment["spec"]["template"]["spec"]["containers"][0]["resources"] =
                    json!({"requests": {"memory": memory}});
            })
        };
        requesting("70Mi").quiet();
        requesting("70Gi").warned(ID);
    }

    #[test]
    fn it_is_skipped_where_no_node_is_known() {
        with_spec(&no_workers().without("Node", "control-plane-1"), json!({"nodeSelector": {"pool": "dns"}}))
            .quiet();
    }
}

use std::collections::BTreeMap;

use super::common::next_pod;
use super::example::{Example, Step};
use super::{Basis, Certainty, Context, Fault, Rule};
use crate::corefile::{Quoted, nearest};
use crate::dns::Server;
use crate::dns::scheduling::{Demands, Neighbours, Obstacle};
use crate::objects::Kind;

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
    summary: "New DNS pods cannot be scheduled on any node",
    explanation: "\
New DNS pods would stay Pending. The old pods keep serving until they are removed, so the outage comes later.

A node can run a pod if it is Ready, is not cordoned, and meets the pod's `nodeName`, node selector, node affinity, tolerations,
operating system, topology spread constraints and resource requests. Requests are calculated as the scheduler does, including
limits, init containers, sidecars, LimitRange defaults and RuntimeClass overhead. Tolerations that `placement` adds are included.
Pods that already run on the node are not.

This is usually a warning, because nodes can be added. The rule denies a write only if DNS would stop within seconds:

- the rollout stops the old pods first (`Recreate`, or a `maxUnavailable` that covers all replicas)
- a DaemonSet leaves every node that it runs on, because it no longer matches them or tolerates their taints

Cordoning, tainting or labeling a node is never denied.

dnsguard cannot fully evaluate pod affinity and anti-affinity, host ports, custom schedulers, scheduling gates or resource claims, so
it only warns about them. A misspelling of `default-scheduler` counts as no node. If dnsguard knows no nodes, it checks only
schedulers, gates and claims.",
    example: EXAMPLE,
    check,
};

const DEFAULT_SCHEDULER: &str = "default-scheduler";
/// How many kinds of obstacle a message names.
const MAX_REASONS: usize = 4;

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    // A pod that has its node is not scheduled again.
    let is_bound =
        |server: &Server<'_>| server.provider.object.pod().is_some() && !server.spec.node_name.is_empty();
    for server in context.pod_sources().filter(|server| server.provider.is_running() && !is_bound(server)) {
        faults.extend(no_node(context, server));
        if next_pod::doubts(context, server.provider) {
            faults.extend(left_to_others(server));
        }
    }
}

fn no_node(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let (store, provider, spec) = (context.store, server.provider, server.revision.admitted());
    let (key, demands) = (&provider.object.key, Demands::of(spec));
    // A DaemonSet has a pod on every node, and to search them for each write to a node would cost too much.
    let neighbours = match key.kind == Kind::DaemonSet && context.writes_any(|kind| kind != Kind::DaemonSet) {
        true => Neighbours::default(),
        false => Neighbours::find(store, &key.namespace, (server.labels, spec), |pod| provider.replaces(pod)),
    };
    let mut obstacles = BTreeMap::<Obstacle<'_>, usize>::new();
    let has_node = store.all(Kind::Node).any(|node| {
        let own = demands.obstacle(node, |taint| provider.tolerates(context.policy, taint));
        own.or_else(|| neighbours.obstacle(node)).map(|it| *obstacles.entry(it).or_default() += 1).is_none()
    });
    // The last obstacle belongs to the nodes that come nearest to taking the pod.
    let (nearest, _) = obstacles.last_key_value().filter(|_| !has_node && store.knows(Kind::Node))?;
    let is_certain = obstacles.keys().all(|it| it.is_certain());
    if !is_certain && !next_pod::doubts(context, provider) {
        return None;
    }
    let reasons =
        obstacles.iter().rev().take(MAX_REASONS).map(|(obstacle, count)| format!("{count} {obstacle}"));
    let reasons = reasons.collect::<Vec<_>>().join(", ");
    let fault =
        Fault::at_start(ID, server, "no-node").basis(Basis::Absence).provisional().likely_if(!is_certain);
    Some(fault.at_field(provider.pod_field(nearest.field())).says(
        format!("No node can take the pods of {key}, so cluster DNS stops when its present pods go. Nodes: {reasons}."),
        "Change the template or the nodes so that one suits. To let it run on the control plane, set the policy's \
         `placement.controlPlane` to Allow or Fallback.",
    ))
}

/// What keeps a pod Pending until something other than the default scheduler acts.
fn left_to_others(server: Server<'_>) -> impl Iterator<Item = Fault> {
    let spec = server.revision.spec;
    let scheduler =
        Some(&spec.scheduler_name).filter(|name| !matches!(name.as_str(), "" | DEFAULT_SCHEDULER));
    let waits = [
        (
            "other-scheduler",
            "schedulerName",
            scheduler.filter(|_| spec.node_name.is_empty()),
            "the scheduler",
            "runs",
        ),
        (
            "scheduling-gate",
            "schedulingGates",
            spec.scheduling_gates.first().map(|it| &it.name),
            "the gate",
            "is lifted",
        ),
        (
            "resource-claim",
            "resourceClaims",
            spec.resource_claims.first().map(|it| &it.name),
            "the claim",
            "is allocated",
        ),
    ];
    waits.into_iter().filter_map(move |(cause, field, name, what, happens)| {
        let is_misspelt = field == "schedulerName" && nearest(name?, [DEFAULT_SCHEDULER].into_iter()).is_some();
        let fault = Fault::at_start(ID, server, cause).detail(format!("{cause} {}", name?));
        let fault = fault.at_most(Certainty::Presumed).likely_if(!is_misspelt);
        Some(fault.at_field(server.provider.pod_field(field)).says(
            format!(
                "New pods of {server} stay Pending unless {what} {} {happens}, which dnsguard cannot check. `dnsguard try` finds out.",
                Quoted(name?)
            ),
            format!("Remove `{field}`, or make sure that this happens without cluster DNS."),
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Severity;
    use crate::fixtures::{Cluster, Found, merged, named, workload};
    use crate::rules::Source;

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
    fn a_cordoned_or_unready_node_takes_nothing() {
        let pinned = json!({"nodeSelector": {"kubernetes.io/hostname": "worker-1"}});
        with_spec(&Cluster::healthy(), pinned.clone()).warned("fragile-provider");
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

    fn sized() -> Cluster {
        let allocatable =
            json!({"cpu": "4", "memory": "8Gi", "hugepages-2Mi": "0", "example.test/card": "1"});
        let status = json!({"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]});
        no_workers().patched("Node", "control-plane-1", json!({"status": status}))
    }

    fn stopping_first(cluster: Cluster) -> Cluster {
        cluster.patched("Deployment", "coredns", json!({"spec": {"strategy": {"type": "Recreate"}}}))
    }

    #[test]
    fn requests_count_as_they_do_for_the_scheduler() {
        let limited =
            |limits| sized().tries(|it| it.deployment(json!({"resources": {"limits": limits}}), json!({})));
        limited(json!({"cpu": "4", "example.test/card": "1"})).quiet();
        for (resource, amount) in [("cpu", "4001m"), ("hugepages-2Mi", "2Mi"), ("example.test/other", "1")] {
            limited(json!({resource: amount})).warned(ID).saying(&format!("1 with too little {resource}"));
        }
        let range = json!({"spec": {"limits": [{"type": "Container", "defaultRequest": {"memory": "9Gi"}}]}});
        sized().write(merged(named("LimitRange", "large"), range)).warned(ID);
        let class = |overhead| {
            merged(named("RuntimeClass", "vm"), json!({"overhead": {"podFixed": {"cpu": overhead}}}))
        };
        let sandboxed =
            sized().with(class("1")).after(|it| it.deployment(json!({}), json!({"runtimeClassName": "vm"})));
        sandboxed.write(class("5")).warned(ID);
    }

    #[test]
    fn what_is_certain_is_denied_where_the_old_pods_stop_first() {
        let spread = json!({"topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"});
        for spec in [
            json!({"nodeSelector": {"pool": "dns"}}),
            json!({"nodeName": "gone"}),
            json!({"os": {"name": "windows"}}),
            json!({"topologySpreadConstraints": [spread]}),
        ] {
            with_spec(&Cluster::healthy(), spec.clone()).warned(ID);
            with_spec(&stopping_first(Cluster::healthy()), spec)
                .denied(ID)
                .saying("stops the old pods first");
        }
    }

    #[test]
    fn what_others_decide_is_never_denied() {
        let term = json!({"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "kubernetes.io/hostname"});
        for spec in [
            json!({"schedulerName": "packer"}),
            json!({"schedulingGates": [{"name": "approval"}]}),
            json!({"resourceClaims": [{"name": "card"}]}),
            json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}),
        ] {
            with_spec(&stopping_first(Cluster::healthy()), spec.clone()).warned(ID);
            let stored = Cluster::healthy().after(|it| it.deployment(json!({}), spec.clone()));
            stored.standing(Source::Cluster).quiet();
            stored
                .patched("Deployment", "coredns", json!({"status": {"readyReplicas": 1}}))
                .standing(Source::Cluster)
                .warned(ID);
        }
    }

    #[test]
    fn other_pods_stand_in_the_way_and_its_own_do_not() {
        let port = json!({"containerPort": 53, "hostPort": 53, "protocol": "UDP"});
        let spec = json!({"nodeName": "control-plane-1", "containers": [{"ports": [port]}]});
        let cluster = no_workers().with(merged(workload("Pod", "cache", "cache"), json!({"spec": spec})));
        let term = |app| json!([{"labelSelector": {"matchLabels": {"k8s-app": app}}, "topologyKey": "kubernetes.io/hostname"}]);
        let required = |kind: &str, app| json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": term(app)}}});
        with_spec(&cluster, json!({"hostNetwork": true})).warned(ID).saying("host ports");
        with_spec(&cluster, required("podAntiAffinity", "cache")).warned(ID).saying("anti-affinity");
        for (kind, app) in
            [("podAffinity", "cache"), ("podAffinity", "kube-dns"), ("podAntiAffinity", "kube-dns")]
        {
            with_spec(&cluster, required(kind, app)).quiet();
        }
    }

    #[test]
    fn a_daemon_set_that_matches_no_node_is_denied() {
        let set = merged(Cluster::healthy().get("Deployment", "coredns"), json!({"kind": "DaemonSet"}));
        let cluster = Cluster::healthy().without("Deployment", "coredns").with(set);
        cluster
            .patch(
                "DaemonSet",
                "coredns",
                json!({"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}),
            )
            .denied(ID);
    }

    #[test]
    fn a_write_to_the_last_node_is_never_denied() {
        let cluster = stopping_first(no_workers()).under("rules: {unschedulable-provider: Strict}");
        let taints = json!({"spec": {"taints": [{"key": "team", "effect": "NoExecute"}]}});
        for found in [
            cluster.patch("Node", "control-plane-1", taints),
            cluster.patch("Node", "control-plane-1", json!({"spec": {"unschedulable": true}})),
        ] {
            assert_eq!(found.warned(ID).0[0].severity(), Severity::Advice);
        }
    }

    #[test]
    fn it_is_skipped_where_no_node_is_known() {
        with_spec(&no_workers().without("Node", "control-plane-1"), json!({"nodeSelector": {"pool": "dns"}}))
            .quiet();
    }

    #[test]
    fn a_misspelt_default_scheduler_is_denied_where_the_rollout_stops_every_pod() {
        let cluster = Cluster::healthy().patched(
            "Deployment",
            "coredns",
            json!({"spec": {"strategy": {"type": "Recreate"}}}),
        );
        let scheduled_by =
            |name: &str| cluster.tries(|it| it.deployment(json!({}), json!({"schedulerName": name})));
        scheduled_by("default-schedular").denied(ID);
        scheduled_by("volcano").warned(ID);
    }
}

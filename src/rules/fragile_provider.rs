use super::example::{Example, Step};
use super::{Context, Fault, Rule, Source};
use crate::dns::scheduling::Demands;
use crate::dns::{DnsService, Provider, next_pod};
use crate::objects::priority_class::PriorityClass;
use crate::objects::quantity::Quantity;
use crate::objects::workload::Rollout;
use crate::objects::{Kind, Object};

const ID: &str = "fragile-provider";

const EXAMPLE: Example = Example::new(
    Step::Set(Kind::Deployment, "coredns", "/spec/replicas", "1"),
    Step::Set(Kind::Deployment, "coredns", "/spec/replicas", "3"),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "DNS still works, but one more failure would stop it",
    explanation: "\
This rule warns when a write to a provider:

- reduces its replicas to less than half, or to one, as when an upgrade restores the default manifest
- cuts its limit of memory or CPU to less than half, or from well above back to the stock 170Mi
- lowers its priority, so that other pods can preempt it on a full node
- lets a rollout stop all its pods at once
- leaves only one node that can run its pods

It also warns when the Corefile loses `lameduck`, without which a stopping pod drops the queries that still reach it.

`audit` also warns when a provider has several Ready pods that are all on one node, although another node could run one. Delete
one of the pods, and the scheduler can spread them again.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for (service, provider) in
        context.services.iter().flat_map(|it| it.examined().map(move |provider| (it, provider)))
    {
        let mut warn = |cause, field: String, problem: String, fix: &str| {
            let fault = Fault::new(ID, &provider.object.key, cause).likely().at_field(field);
            faults.push(fault.says(format!("{provider} {problem}."), fix));
        };
        if context.source == Source::Cluster && context.writes.is_empty() {
            if let Some(pod) = crowded(context, service, provider) {
                let node = pod.pod().map_or("", |pod| &pod.node);
                let fix = format!(
                    "Delete one, so that its replacement can go to another node: {}",
                    pod.key.kubectl("delete")
                );
                let problem =
                    format!("has all its Ready pods on the node {node}, so DNS fails with that node");
                warn("one-node", provider.pod_field("affinity"), problem, &fix);
            }
            continue;
        }
        if context.former(provider).is_some_and(|former| loses_lameduck(former, provider)) {
            let problem = "loses `lameduck`, so each pod that stops drops the queries that still reach it";
            let fix = "Keep `lameduck 5s` in the block of the `health` plugin.";
            warn("no-lameduck", provider.pod_field("volumes"), problem.to_owned(), fix);
        }
        let key = &provider.object.key;
        let is_written = |former: &&Provider<'_>| {
            former.is_running() && former.object.key == *key && context.write_to(key).is_some()
        };
        let Some(former) = context.former(provider).filter(is_written) else { continue };
        // While one provider takes over from another, it is their sum that serves.
        let others: u32 =
            service.running().filter(|it| it.identity != provider.identity).map(Provider::ready).sum();
        let (old_count, new_count) = (former.replicas, provider.replicas);
        let left = new_count.saturating_add(others);
        if new_count < old_count && (left == 1 || left < old_count.div_ceil(2)) {
            let problem = format!(
                "goes from {old_count} replicas to {new_count}, which may not carry the load or survive a restart"
            );
            warn(
                "fewer-replicas",
                "spec.replicas".to_owned(),
                problem,
                "Keep at least two, and scale down in steps.",
            );
        }
        if let Some((resource, was, is)) = deep_cut(former, provider) {
            let problem =
                format!("has its {resource} limit cut from {was} to {is}, which may not carry the load");
            let fix = "Compare it with what the pods use. If an installer wrote this, put your limit into its settings.";
            warn("lower-limit", provider.pod_field("containers"), problem, fix);
        }
        let priority = |it: &Provider<'_>| {
            next_pod::priority_class(context.store, it.next.spec).map(|(_, class)| class.value)
        };
        if former.next.spec.priority_class_name != provider.next.spec.priority_class_name
            && let Some((was, is)) = priority(former).zip(priority(provider))
            && is < was.min(PriorityClass::MAX_USER_VALUE)
        {
            let problem =
                format!("goes from priority {was} to {is}, so its pods can be preempted, or find no room");
            warn(
                "lower-priority",
                provider.pod_field("priorityClassName"),
                problem,
                "Use the class `system-cluster-critical`.",
            );
        }
        let is_new_strategy = ![Rollout::Manual, provider.rollout()].contains(&former.rollout());
        if is_new_strategy && provider.stops_old_pods_first() && !former.stops_old_pods_first() {
            let field = if provider.object.key.kind == Kind::Deployment {
                "spec.strategy"
            } else {
                "spec.updateStrategy"
            };
            let problem = "may stop all its pods in a rollout before any new one is Ready".to_owned();
            warn(
                "stops-all",
                field.to_owned(),
                problem,
                "Use a rolling update whose `maxUnavailable` is less than the replicas.",
            );
        }
        if former.next.spec != provider.next.spec
            && nodes_for(context, provider) == 1
            && nodes_for(context, former) > 1
        {
            let problem = "can now run on only one node, so DNS fails with that node".to_owned();
            warn("one-node", provider.pod_field("nodeSelector"), problem, "Let it run on two nodes or more.");
        }
    }
}

fn loses_lameduck(former: &Provider<'_>, provider: &Provider<'_>) -> bool {
    let has_it = |it: &Provider<'_>| {
        Some(it.next.coredns()?.report.as_ref().filter(|report| report.is_sound())?.has_lameduck)
    };
    has_it(former) == Some(true) && has_it(provider) == Some(false)
}

/// A resource of the server's container, with its limit before and after.
fn deep_cut(former: &Provider<'_>, provider: &Provider<'_>) -> Option<(&'static str, Quantity, Quantity)> {
    const STOCK_MEMORY: Quantity = Quantity::mebibytes(170);
    // A limit below these is a fault of `unstartable-pod`.
    let least = [("memory", Quantity::mebibytes(25)), ("cpu", Quantity::thousandths(10))];
    least.into_iter().find_map(|(resource, least)| {
        let limit = |it: &Provider<'_>| it.next.coredns_container()?.resources.limits.get(resource);
        let (was, is) = (limit(former)?, limit(provider).filter(|limit| *limit >= least)?);
        let is_deep = was > is.times(2) || is == STOCK_MEMORY && was.times(2) >= is.times(3);
        is_deep.then_some((resource, was, is))
    })
}

/// How many nodes can take the provider's pods. Counting stops at two.
fn nodes_for(context: &Context<'_>, provider: &Provider<'_>) -> usize {
    let (demands, mut count) = (Demands::of(provider.next.admitted()), 0);
    context.store.all(Kind::Node).any(|node| {
        count += usize::from(demands.fit(node, |taint| provider.tolerates(context.policy, taint)));
        count > 1
    });
    count
}

/// Returns one of the Ready pods, if they all share a node although they need not.
fn crowded<'a>(
    context: &Context<'a>,
    service: &DnsService<'a>,
    provider: &Provider<'_>,
) -> Option<&'a Object> {
    let node = |object: &'a Object| Some((object, &object.live_pod().filter(|pod| pod.ready)?.node));
    let ready: Vec<_> = service.pods(context.store).filter_map(node).collect();
    let [(first, node), _, ..] = ready[..] else { return None };
    let is_crowded = !node.is_empty() && ready.iter().all(|(_, other)| *other == node);
    (is_crowded && provider.replaces(first) && nodes_for(context, provider) > 1).then_some(first)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{Cluster, Found, merged, named};

    fn with_spec(cluster: &Cluster, spec: Value) -> Found {
        cluster.patch("Deployment", "coredns", json!({"spec": spec}))
    }

    #[test]
    fn a_deep_cut_in_replicas_is_a_warning() {
        let large = Cluster::healthy().patched("Deployment", "coredns", json!({"spec": {"replicas": 9}}));
        with_spec(&large, json!({"replicas": 4})).warned(ID).saying("from 9 replicas to 4");
        with_spec(&large, json!({"replicas": 5})).quiet();
        with_spec(&Cluster::healthy(), json!({"replicas": 1})).warned(ID);
    }

    #[test]
    fn a_deep_cut_in_memory_is_a_warning() {
        let limited = |it: &Cluster, to: &str| {
            it.deployment(json!({"resources": {"limits": {"memory": to}}}), json!({}))
        };
        let large = Cluster::healthy().after(|it| limited(it, "300Mi"));
        large.tries(|it| limited(it, "170Mi")).warned(ID).saying("from 300Mi to 170Mi");
        large.tries(|it| limited(it, "200Mi")).quiet();
    }

    #[test]
    fn a_lower_priority_is_a_warning() {
        let class = |name: &str| json!({"template": {"spec": {"priorityClassName": name}}});
        let cluster = Cluster::healthy()
            .patched("Deployment", "coredns", json!({"spec": class("system-node-critical")}))
            .with(merged(named("PriorityClass", "batch"), json!({"value": 10})));
        with_spec(&cluster, class("")).warned(ID);
        with_spec(&cluster, class("batch")).warned(ID).saying("to 10");
        with_spec(&cluster, class("system-cluster-critical")).quiet();
    }

    #[test]
    fn a_rollout_that_may_stop_every_pod_is_a_warning() {
        let unavailable = |share: Value| json!({"strategy": {"rollingUpdate": {"maxUnavailable": share}}});
        with_spec(&Cluster::healthy(), json!({"strategy": {"type": "Recreate"}})).warned(ID);
        with_spec(&Cluster::healthy(), unavailable(json!("100%"))).warned(ID);
        with_spec(&Cluster::healthy(), unavailable(json!(1))).quiet();
    }

    #[test]
    fn a_template_that_fits_only_one_node_is_a_warning() {
        let on = |labels| json!({"template": {"spec": {"nodeSelector": labels}}});
        with_spec(&Cluster::healthy(), on(json!({"kubernetes.io/hostname": "worker-1"}))).warned(ID);
        with_spec(&Cluster::healthy(), on(json!({"kubernetes.io/os": "linux"}))).quiet();
    }

    #[test]
    fn pods_that_share_a_node_are_a_warning_where_there_is_another() {
        let spread = || Cluster::healthy().with_revision("dns", 2);
        let crowded = || spread().patched("Pod", "dns-2", json!({"spec": {"nodeName": "worker-1"}}));
        spread().standing(Source::Cluster).quiet();
        crowded().standing(Source::Cluster).warned(ID).saying("delete pod dns-1");
        crowded()
            .without("Node", "worker-2")
            .without("Node", "control-plane-1")
            .standing(Source::Cluster)
            .quiet();
    }

    #[test]
    fn a_deep_cut_in_a_limit_and_the_stock_limit_are_warned_of() {
        let limited = |it: &Cluster, memory: &str| {
            it.deployment(json!({"resources": {"limits": {"memory": memory}}}), json!({}))
        };
        let cut = |from, to| Cluster::healthy().after(|it| limited(it, from)).tries(|it| limited(it, to));
        cut("1Gi", "400Mi").warned(ID).saying("cut from 1Gi to 400Mi");
        cut("300Mi", "170Mi").warned(ID);
        cut("300Mi", "200Mi").quiet();
    }

    #[test]
    fn losing_lameduck_is_warned_of() {
        let cluster = Cluster::healthy().after(|it| it.corefile("health", "health {\nlameduck 5s\n}"));
        cluster.edits("lameduck 5s", "").warned(ID).saying("`lameduck`");
        cluster.edits("5s", "10s").quiet();
    }
}

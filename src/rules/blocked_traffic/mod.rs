mod clients;
mod ends;
mod messages;
mod servers;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::ends::Ends;
use super::example::{Example, Step};
use super::{Context, Fault, Rule};
use crate::dns::KUBELET_CONFIG;
use crate::network::CILIUM_CONFIG;
use crate::objects::{Kind, Object, Write};

const EXAMPLE: Example = Example::new(
    Step::Create(
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny, namespace: shop}\nspec:\n  policyTypes: [Egress]",
    ),
    Step::Create(
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny, namespace: shop}\nspec:\n  policyTypes: [Egress]\n  egress: [{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}]",
    ),
);

pub static RULE: Rule = Rule {
    id: messages::ID,
    summary: "Network policies block traffic to or from the DNS pods",
    explanation: "\
Once a policy isolates a pod, only the traffic that some policy allows gets through. A default deny with no exception for DNS
therefore breaks every lookup. This rule evaluates Kubernetes', Cilium's, Calico's and the admin network policies together.

It denies a write after which no application's namespace can reach the DNS pods, or the DNS pods cannot reach the API server, if an
agent that enforces those policies is running. With a network plugin that dnsguard does not know, that is a warning, unless the write
takes away the NetworkPolicy that lets queries in.

It warns when:

- a namespace loses DNS, over UDP or TCP. Policies see the Service's *target* port
- a policy for a few pods tries to allow DNS and misses. Pods that are isolated on purpose draw no warning
- the DNS pods cannot reach their upstream servers
- clients on the host's network, such as NodeLocal DNSCache, cannot reach the DNS pods, or pods cannot reach the cache

Policies select namespaces by their labels, so a change to a namespace's labels is checked too.

Create the policy that allows DNS before the policy that denies everything else.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    let is_wide = context.writes.is_empty()
        || context.writes.iter().any(|write| bears_on_every_namespace(context, write));
    let namespace = |write: &'_ Write| match write.key.kind {
        Kind::Namespace => Some(write.key.name.clone()),
        kind => kind.is_network_policy().then(|| write.key.namespace.clone()),
    };
    let written: BTreeSet<_> = context.writes.iter().filter_map(namespace).collect();
    if !is_wide && written.is_empty() {
        return;
    }
    let ends = Ends::of(context);
    let Some(service) = context.services.first() else { return };
    if is_wide {
        servers::check(&ends, faults);
        clients::check_everywhere(&ends, faults);
    } else {
        written.iter().for_each(|namespace| clients::check_in(&ends, namespace, faults));
    }
    faults.extend(ends.network.is_exhausted().then(|| messages::unchecked(service.key)));
}

/// A large cluster has policies in thousands of namespaces, and few writes bear on more than one.
fn bears_on_every_namespace(context: &Context<'_>, write: &Write) -> bool {
    let key = &write.key;
    let is_home = |namespace: &str| context.services.iter().any(|service| service.key.namespace == namespace);
    let [old, new] = [&write.old, &write.new].map(|side| {
        let template = side.as_deref().and_then(Object::as_provider)?;
        let is_dns = context.services.iter().any(|service| template.labels.includes(service.selector));
        let is_cache = template
            .spec
            .containers
            .iter()
            .find(|it| crate::objects::program::Program::NodeCache.runs_in(it));
        let spec = template.spec;
        let seen_by_policies =
            (template.labels, spec.host_network, spec.service_account(), spec.ports().collect::<Vec<_>>());
        (is_dns || is_cache.is_some()).then(|| (seen_by_policies, is_cache.map(|it| (&it.command, &it.args))))
    });
    match key.kind {
        Kind::Namespace => is_home(&key.name),
        Kind::Service => context.services.iter().any(|service| service.key == key),
        Kind::ConfigMap => {
            key.name == CILIUM_CONFIG || (*key == KUBELET_CONFIG && !context.caches.is_empty())
        }
        kind if kind.is_network_policy() => !kind.is_namespaced() || is_home(&key.namespace),
        _ => old != new,
    }
}

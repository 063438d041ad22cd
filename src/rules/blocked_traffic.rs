mod isolation;
mod node_cache;
mod peers;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::isolation::{Destination, Isolation};
use self::peers::{Addresses, shut_out, takes_in};
use super::example::{Example, Step};
use super::{Context, Fault, Rule};
use crate::dns::{DnsService, Provider};
use crate::objects::network_policy::{Direction, Peer};
use crate::objects::port::{DNS_PORT, Port, Protocol};
use crate::objects::{Key, Kind, Labels, Object, Selector, Template, Write};

const ID: &str = "blocked-traffic";

const EXAMPLE: Example = Example::new(
    Step::Create(
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny, namespace: shop}\nspec:\n  policyTypes: [Egress]",
    ),
    Step::Create(
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny, namespace: shop}\nspec:\n  policyTypes: [Egress]\n  egress: [{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}]",
    ),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "NetworkPolicies block traffic to or from the DNS pods",
    explanation: "\
Once a NetworkPolicy selects a pod, only the traffic that some policy allows gets through. A default-deny policy with no exception
for DNS therefore breaks every lookup.

This rule evaluates all the policies of a namespace together, for UDP and for TCP. It warns unless:

- pods in every namespace can reach the DNS pods on the Service's *target* port
- the DNS pods can reach the API server and their upstream resolvers
- in a namespace that restricts egress for all pods, a policy for all pods allows egress to the DNS pods. A policy that isolates
  only some pods is assumed to be intentional
- if NodeLocal DNSCache uses the host network, that policy allows the cache's address, which only an `ipBlock` can match

Policies select namespaces by their labels, so a change to a namespace's labels is checked too.

It is a warning because the network plugin's own policies may allow the traffic. Set the rule's mode to `Strict` to deny these writes.

Create the policy that allows DNS before the policy that denies everything else.",
    example: EXAMPLE,
    check,
};

/// A Service with what every namespace's policies are compared with: its addresses and its providers.
type Target<'a> = (&'a DnsService<'a>, Addresses, Vec<&'a Provider<'a>>);

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    let target = |it| (it, Addresses::of(context, it), DnsService::examined(it).collect());
    let services: Vec<Target<'_>> = context.services.iter().map(target).collect();
    let cache = node_cache::in_use(context);
    let is_known = |namespace: &&str| context.store.knows_all_in(Kind::NetworkPolicy, namespace);
    for namespace in namespaces_concerned(context).into_iter().filter(is_known) {
        for (service, addresses, _) in services.iter().filter(|(it, ..)| it.key.namespace == namespace) {
            check_ingress(context, service, addresses, faults);
            subject_to_policies(service)
                .for_each(|provider| check_egress(context, service, provider, faults));
        }
        let Some(isolation) = Isolation::around(context, namespace, Direction::Egress, Selector::is_empty)
        else {
            continue;
        };
        // Where queries go to a cache, to let them through to the DNS pods would mend nothing.
        let on_the_way_to_the_cache =
            cache.as_ref().map_or_else(Vec::new, |cache| node_cache::check(&isolation, namespace, cache));
        if on_the_way_to_the_cache.is_empty() {
            check_clients(context, &services, &isolation, namespace, faults);
        }
        faults.extend(on_the_way_to_the_cache);
    }
}

/// A large cluster has policies in thousands of namespaces, and few writes bear on more than one.
fn namespaces_concerned<'a>(context: &Context<'a>) -> BTreeSet<&'a str> {
    let moves_dns = |write: &Write| {
        let sides = [&write.old, &write.new].map(|side| side.as_deref().and_then(Object::as_provider));
        let is_dns =
            |labels: &Labels| context.services.iter().any(|service| labels.includes(service.selector));
        let is_same = |old: Template<'_>, new: Template<'_>| {
            old.labels == new.labels
                && old.spec.host_network == new.spec.host_network
                && old.spec.ports().eq(new.spec.ports())
        };
        match sides {
            [Some(old), Some(new)] if is_same(old, new) => false,
            sides => {
                sides.into_iter().flatten().any(|workload| is_dns(workload.labels))
                    || context.services.iter().any(|service| *service.key == write.key)
            }
        }
    };
    let homes = || context.services.iter().map(|service| service.key.namespace.as_str());
    let relabels_dns =
        |write: &Write| write.key.kind == Kind::Namespace && homes().any(|home| home == write.key.name);
    if context.writes.is_empty()
        || context.writes.iter().any(|it| moves_dns(it) || relabels_dns(it) || node_cache::moves(context, it))
    {
        return context.store.all(Kind::NetworkPolicy).map(|policy| policy.key.namespace.as_str()).collect();
    }
    let policies = context.writes.iter().filter(|write| write.key.kind == Kind::NetworkPolicy);
    // A client's namespace is let in, or not, by the policies around the DNS pods.
    let ingress = homes().filter(|_| context.writes_any(|kind| kind == Kind::Namespace));
    policies.map(|write| write.key.namespace.as_str()).chain(ingress).collect()
}

fn protocols_where(is_blocked: impl Fn(Protocol) -> bool) -> Vec<Protocol> {
    [Protocol::Udp, Protocol::Tcp].into_iter().filter(|protocol| is_blocked(*protocol)).collect()
}

fn subject_to_policies<'a>(service: &'a DnsService<'a>) -> impl Iterator<Item = &'a Provider<'a>> {
    service.examined().filter(|provider| !provider.next.spec.host_network)
}

/// A provider, the policies around it, and for each protocol the namespaces that they keep from it.
type Ingress<'a> = (&'a Provider<'a>, Isolation<'a>, [(Protocol, Option<BTreeSet<&'a str>>); 2]);

fn ingress_of<'a>(
    context: &Context<'a>,
    service: &'a DnsService<'a>,
    addresses: &Addresses,
) -> Vec<Ingress<'a>> {
    let home = service.key.namespace.as_str();
    // Providers and protocols mostly share their rules, and to apply those takes a pass over the namespaces.
    let mut by_rules = HashMap::<Vec<_>, _>::default();
    let ingress = |provider: &'a Provider<'a>| {
        let isolation =
            Isolation::around(context, home, Direction::Ingress, |it| it.matches(provider.next.labels))?;
        let mut kept_out = |protocol| match Destination::of(service, Some(provider), protocol) {
            Some(port) if !isolation.lets_through(&port, |peer| addresses.has_pod_in(peer)) => {
                let rules = || isolation.rules_for(&port);
                by_rules
                    .entry(rules().map(std::ptr::from_ref).collect())
                    .or_insert_with(|| shut_out(context, home, rules().flat_map(|rule| &rule.peers)))
                    .clone()
            }
            _ => Some(BTreeSet::new()),
        };
        let kept_out = [Protocol::Udp, Protocol::Tcp].map(|protocol| (protocol, kept_out(protocol)));
        Some((provider, isolation, kept_out))
    };
    subject_to_policies(service).filter_map(ingress).collect()
}

/// Thousands of namespaces may be shut out, and their faults would read alike, so one newly shut out stands for all.
fn check_ingress<'a>(
    context: &Context<'a>,
    service: &'a DnsService<'a>,
    addresses: &Addresses,
    faults: &mut Vec<Fault>,
) {
    let ingress_after = ingress_of(context, service, addresses);
    let ingress_before = context.before.and_then(|path| {
        let before = Context { path, before: None, ..*context };
        let former = before.path.services.iter().find(|it| it.key == service.key)?;
        Some(ingress_of(&before, former, &Addresses::of(&before, former)))
    });
    let was_out = |protocol, namespace: &str| {
        let mut sets =
            ingress_before.iter().flatten().flat_map(|(.., sets)| sets).filter(|(its, _)| *its == protocol);
        sets.any(|(_, set)| set.as_ref().is_none_or(|set| set.contains(namespace)))
    };
    for (provider, isolation, kept_out) in &ingress_after {
        if kept_out.iter().any(|(_, set)| set.is_none()) {
            faults.push(isolation.too_intricate(service.key));
        }
        let mut all =
            kept_out.iter().flat_map(|(protocol, set)| set.iter().flatten().map(|from| (*protocol, *from)));
        let Some((_, from)) = all.find(|(protocol, from)| !was_out(*protocol, from)) else { continue };
        let blocked = protocols_where(|protocol| {
            kept_out
                .iter()
                .any(|(its, set)| *its == protocol && set.as_ref().is_some_and(|it| it.contains(from)))
        });
        let number =
            Destination::of(service, Some(provider), Protocol::Udp).map_or(DNS_PORT, |port| port.number);
        let breaches = isolation.breaches(service.key, &format!("ingress from {from}"), &blocked, |protocols| {
            (
                format!("{} keeps DNS queries over {protocols} from reaching the pods of {provider}.", isolation.policy),
                format!("First add a policy that lets every namespace reach those pods on port {number}, UDP and TCP."),
            )
        });
        // Somebody needed the policy that let queries in, so the network plugin does enforce policies.
        let is_shut = Destination::of(service, Some(provider), Protocol::Udp)
            .is_some_and(|it| isolation.rules_for(&it).next().is_none());
        let removes_policy =
            context.writes.iter().any(|it| it.key.kind == Kind::NetworkPolicy && it.old.is_some());
        let certainty = if is_shut && removes_policy {
            crate::rules::Certainty::Certain
        } else {
            crate::rules::Certainty::Likely
        };
        faults.extend(breaches.into_iter().map(|mut fault| {
            fault.certainty = certainty;
            fault
        }));
    }
}

fn check_egress(
    context: &Context<'_>,
    service: &DnsService<'_>,
    provider: &Provider<'_>,
    faults: &mut Vec<Fault>,
) {
    let (name, home) = (provider, service.key.namespace.as_str());
    let isolation =
        |direction| Isolation::around(context, home, direction, |it| it.matches(provider.next.labels));
    if let Some(isolation) = isolation(Direction::Egress) {
        let is_address = |peer: &Peer| peer.ip_block.is_some();
        let reaches =
            |protocol, number| isolation.lets_through(&Destination::outside(protocol, number), is_address);
        let names_an_address = isolation.openings.iter().any(|rule| {
            rule.peers.iter().any(is_address)
                && rule
                    .ports
                    .iter()
                    .any(|it| it.protocol == Protocol::Tcp && it.port != Some(Port::Number(DNS_PORT)))
        });
        let api_server =
            names_an_address || [443, 6443].into_iter().any(|number| reaches(Protocol::Tcp, number));
        for (what, protocol, reached) in [
            ("the API server", Protocol::Tcp, api_server),
            ("upstream resolvers", Protocol::Udp, reaches(Protocol::Udp, DNS_PORT)),
        ] {
            faults.extend(isolation.breaches(service.key, what, &protocols_where(|it| it == protocol && !reached), |_| {
                (
                    format!("{} keeps the pods of {name} from reaching {what}, so look-ups fail.", isolation.policy),
                    "First add a policy that lets those pods reach the API server, and port 53 outside the cluster.".to_owned(),
                )
            }));
        }
    }
}

fn check_clients(
    context: &Context<'_>,
    services: &[Target<'_>],
    isolation: &Isolation<'_>,
    namespace: &str,
    faults: &mut Vec<Fault>,
) {
    let reaches =
        |service: &DnsService<'_>, addresses: &Addresses, provider: Option<&Provider<'_>>, protocol| {
            let Some(port) = Destination::of(service, provider, protocol) else { return true };
            let labels = provider.map_or(service.selector, |provider| provider.next.labels);
            isolation.lets_through(&port, |peer| match &peer.ip_block {
                None => takes_in(context, peer, namespace, &service.key.namespace, labels),
                Some(block) => {
                    block.is_link_local() || addresses.has_service_in(block) || addresses.has_pod_in(peer)
                }
            })
        };
    // A pod falls back on the next name server, so one Service that it reaches is enough.
    let blocked = protocols_where(|protocol| {
        !context.services.is_empty()
            && services.iter().all(|(service, addresses, providers)| match providers.is_empty() {
                true => !reaches(service, addresses, None, protocol),
                false => {
                    !providers.iter().any(|provider| reaches(service, addresses, Some(provider), protocol))
                }
            })
    });
    let Some((service, _, providers)) = services.first() else { return };
    let number = Destination::of(service, providers.first().copied(), Protocol::Udp)
        .map_or(DNS_PORT, |port| port.number);
    faults.extend(isolation.breaches(&Key::new(Kind::Namespace, "", namespace), "egress", &blocked, |protocols| {
        (
            format!("{} keeps the pods of its namespace from reaching cluster DNS over {protocols}.", isolation.policy),
            format!(
                "First add a policy that lets all its pods reach the pods {} in {} on port {number}, UDP and TCP.",
                service.selector, service.key.namespace
            ),
        )
    }));
}

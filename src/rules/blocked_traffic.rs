mod isolation;
mod node_cache;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use self::isolation::{Destination, Isolation};
use super::example::{Example, Step};
use super::{Context, Finding, Rule};
use crate::dns::{DnsService, Provider};
use crate::objects::network_policy::{Direction, IpBlock, Peer};
use crate::objects::port::{DNS_PORT, Port, Protocol};
use crate::objects::{Key, Kind, Labels, Object, Selector, Template, Write};

const ID: &str = "blocked-traffic";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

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
    summary: "NetworkPolicies cut the DNS pods off, or a namespace off from DNS",
    explanation: "\
Once any NetworkPolicy selects a pod, only what some policy allows gets through, so a default-deny policy that forgets DNS breaks
every look-up. The policies of a namespace are taken together, for UDP and for TCP:

- queries from every namespace must reach the DNS pods, on the Service's *target* port;
- the DNS pods must reach the API server and their upstream resolvers;
- where a policy restricts the egress of all pods in a namespace, one for all its pods must let them reach the DNS pods. A policy that
  isolates only some pods is taken to be meant;
- where NodeLocal DNSCache runs on the host's network, it is the cache's address that they must reach, which only an `ipBlock` matches.

This is always a warning, since a network plugin's own policies may let the traffic through. Create the policy that allows DNS
first, then the one that denies the rest.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, findings: &mut Vec<Finding>) {
    for namespace in namespaces_concerned(context) {
        for service in &context.services {
            if service.key.namespace == namespace {
                service.running().for_each(|provider| check_dns_pods(context, service, provider, findings));
            }
        }
        check_clients(context, namespace, findings);
        node_cache::check(context, namespace, findings);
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
    if context.writes.is_empty()
        || context.writes.iter().any(|it| moves_dns(it) || node_cache::moves(context, it))
    {
        return context.store.all(Kind::NetworkPolicy).map(|policy| policy.key.namespace.as_str()).collect();
    }
    let policies = context.writes.iter().filter(|write| write.key.kind == Kind::NetworkPolicy);
    policies.map(|write| write.key.namespace.as_str()).collect()
}

fn protocols_where(is_blocked: impl Fn(Protocol) -> bool) -> Vec<Protocol> {
    [Protocol::Udp, Protocol::Tcp].into_iter().filter(|protocol| is_blocked(*protocol)).collect()
}

/// Whether `peer`, in a policy of the namespace `home`, takes in pods with these labels in `namespace`.
fn takes_in(context: &Context<'_>, peer: &Peer, home: &str, namespace: &str, labels: &Labels) -> bool {
    let in_namespace = peer.namespace_selector.as_ref().map_or(home == namespace, |selector| {
        // The API server sets this label, so a manifest may lack it.
        let stored = context
            .store
            .named(Kind::Namespace, "", namespace)
            .filter(|it| it.labels.get(NAME_LABEL).is_some());
        stored.map_or_else(
            || selector.matches(&Labels::one(NAME_LABEL, namespace)),
            |it| selector.matches(&it.labels),
        )
    });
    peer.ip_block.is_none()
        && in_namespace
        && peer.pod_selector.as_ref().is_none_or(|selector| selector.matches(labels))
}

/// Whether the block holds the cluster's pods, going by the addresses that are known.
fn holds_pods(context: &Context<'_>, service: &DnsService<'_>, block: &IpBlock) -> bool {
    let mut addresses = service.pods(context.store).filter_map(|pod| pod.pod()?.address);
    block.is_everything() || addresses.any(|address| block.contains(address))
}

fn check_dns_pods(
    context: &Context<'_>,
    service: &DnsService<'_>,
    provider: &Provider<'_>,
    findings: &mut Vec<Finding>,
) {
    if provider.next.spec.host_network {
        return;
    }
    let (name, home) = (provider, service.key.namespace.as_str());
    let isolation =
        |direction| Isolation::around(context, home, direction, |it| it.matches(provider.next.labels));

    if let Some(isolation) = isolation(Direction::Ingress) {
        let known = context.store.all(Kind::Namespace).map(|namespace| namespace.key.name.as_str());
        let namespaces: BTreeSet<_> = known.chain(["default", home]).collect();
        for (cause, from) in namespaces.iter().map(|from| (format!("ingress from {from}"), *from)) {
            let admits = |peer: &Peer| {
                takes_in(context, peer, home, from, &Labels::NONE)
                    || peer.ip_block.as_ref().is_some_and(|block| holds_pods(context, service, block))
            };
            let port = |protocol| Destination::of(service, Some(provider), protocol);
            let blocked = protocols_where(|protocol| {
                port(protocol).is_some_and(|port| !isolation.lets_through(&port, admits))
            });
            let number = port(Protocol::Udp).map_or(DNS_PORT, |port| port.number);
            findings.extend(isolation.breaches(service.key, &cause, &blocked, |protocols| {
                (
                    format!("{} keeps DNS queries over {protocols} from reaching the pods of {name}.", isolation.policy),
                    format!("First add a policy that lets every namespace reach those pods on port {number}, UDP and TCP."),
                )
            }));
        }
    }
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
            findings.extend(isolation.breaches(service.key, what, &protocols_where(|it| it == protocol && !reached), |_| {
                (
                    format!("{} keeps the pods of {name} from reaching {what}, so look-ups fail.", isolation.policy),
                    "First add a policy that lets those pods reach the API server, and port 53 outside the cluster.".to_owned(),
                )
            }));
        }
    }
}

fn check_clients(context: &Context<'_>, namespace: &str, findings: &mut Vec<Finding>) {
    let Some(isolation) = Isolation::around(context, namespace, Direction::Egress, Selector::is_empty) else {
        return;
    };
    let reaches = |service: &DnsService<'_>, provider: Option<&Provider<'_>>, protocol| {
        let Some(port) = Destination::of(service, provider, protocol) else { return true };
        let labels = provider.map_or(service.selector, |provider| provider.next.labels);
        isolation.lets_through(&port, |peer| match &peer.ip_block {
            None => takes_in(context, peer, namespace, &service.key.namespace, labels),
            Some(block) => {
                let holds_service =
                    service.spec.is_some_and(|spec| spec.addresses().any(|address| block.contains(address)));
                block.is_link_local() || holds_service || holds_pods(context, service, block)
            }
        })
    };
    // A pod falls back on the next name server, so one Service that it reaches is enough.
    let blocked = protocols_where(|protocol| {
        !context.services.is_empty()
            && context.services.iter().all(|service| match service.running().next() {
                None => !reaches(service, None, protocol),
                Some(_) => !service.running().any(|provider| reaches(service, Some(provider), protocol)),
            })
    });
    let Some(service) = context.services.first() else { return };
    let number = Destination::of(service, service.running().next(), Protocol::Udp)
        .map_or(DNS_PORT, |port| port.number);
    findings.extend(isolation.breaches(&Key::new(Kind::Namespace, "", namespace), "egress", &blocked, |protocols| {
        (
            format!("{} keeps the pods of its namespace from reaching cluster DNS over {protocols}.", isolation.policy),
            format!(
                "First add a policy that lets all its pods reach the pods {} in {} on port {number}, UDP and TCP.",
                service.selector, service.key.namespace
            ),
        )
    }));
}

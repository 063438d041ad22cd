mod domain;

use std::net::IpAddr;

use super::common::{coverage, place};
use super::example::{Example, Step};
use super::{Basis, Context, Finding, Rule, Source};
use crate::dns::{DnsService, KUBELET_CONFIG, NodeCache};
use crate::objects::{Key, Kind, Object};

const ID: &str = "wrong-address";

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("kubernetes cluster.local", "kubernetes cluster.locl"),
    Step::EditCorefile("kubernetes cluster.local", "kubernetes cluster.local corp.example"),
)
.given(&[Step::Create(
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kubelet-config}\ndata:\n  kubelet: |\n    clusterDNS: [10.96.0.10]\n    clusterDomain: cluster.local",
)]);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The Service's IP or the Corefile's domain is not the one that pods were given",
    explanation: "\
The kubelet writes one address and one domain into each pod's `/etc/resolv.conf`. A DNS Service with another IP, or a Corefile for
another domain, looks healthy and answers no pod.

Both are taken from kubeadm's ConfigMap `kube-system/kubelet-config`. The address must be that of a DNS Service or of a node cache,
the provider must serve the domain, and a node cache must hand the domain on to it. A write that breaks one of these is denied. A
write to `kubelet-config` itself is a warning, as are creating a Service and removing the cache, since each may be half of a move.
So is a node with no cache, where pods are given only the cache's address.

Without that ConfigMap there are only warnings: of a Service that comes back with another IP than the running guard saw, of an edit
that drops the domain from the Corefile, and of a domain that looks like a misspelling of `cluster.local`.

A Service's IP cannot be edited. To repair it, delete the Service (see `service-deletion`) and create it with the right `clusterIP`.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, findings: &mut Vec<Finding>) {
    findings.extend(uncached_nodes(context));
    let is_relevant = |kind: Kind| matches!(kind, Kind::Service | Kind::ConfigMap) || kind.is_workload();
    if !context.writes.is_empty() && !context.writes_any(is_relevant) {
        return;
    }
    if context.store.knows(Kind::Service) && context.store.knows(Kind::DaemonSet) {
        findings.extend(unheld(context));
        if context.given().addresses.is_empty() {
            findings.extend(context.services.iter().filter_map(|service| moved(context, service)));
        }
        findings.extend(moved_upstreams(context));
    }
    domain::check(context, findings);
}

/// The kubelets' configuration is the other half of each of these faults, and a write to it reaches no node yet.
fn disagreement(context: &Context<'_>, finding: Finding) -> Finding {
    finding.basis(Basis::Mismatch).warning_if(context.write_to(&KUBELET_CONFIG).is_some())
}

fn is_a_services(context: &Context<'_>, address: IpAddr) -> bool {
    let others = context.store.dns_candidates().filter_map(Object::service).flat_map(|it| it.addresses());
    context.services.iter().flat_map(DnsService::addresses).chain(others).any(|own| own == address)
}

/// The addresses that pods are given and nothing holds.
fn unheld(context: &Context<'_>) -> Vec<Finding> {
    // In a manifest the API server may be left to choose, and a cache's arguments may hold a variable.
    let has_unknown = context.services.iter().any(|it| it.spec.is_some_and(|it| it.cluster_ip.is_empty()))
        || context.caches.iter().any(|cache| cache.addresses().is_empty());
    let is_held = |address: &IpAddr| {
        has_unknown
            || is_a_services(context, *address)
            || context.caches.iter().any(|cache| cache.addresses().contains(address))
    };
    let given = &context.given().addresses;
    let service = context.services.iter().find(|service| !service.is_auxiliary);
    let own = service.and_then(|service| Some((service.key, service.addresses().next()?)));
    let removes_cache = context.before.is_some_and(|before| before.caches.len() > context.caches.len());
    let finding = |address: &IpAddr| {
        let is_link_local = matches!(address, IpAddr::V4(ip) if ip.is_link_local());
        let (subject, cause, state, fix) = match (own, context.caches.first()) {
            (_, cache) if is_link_local => (
                cache.map_or(&KUBELET_CONFIG, |cache| cache.key()),
                "no-cache",
                "no node cache holds it".to_owned(),
                format!("Run the node cache with {address} in its `-localip`"),
            ),
            (Some((key, own)), _) => (
                key,
                "other-address",
                format!("{key} has {own}"),
                format!("Delete the Service and create it with `clusterIP: {address}`"),
            ),
            (None, _) => (
                service.map_or(&KUBELET_CONFIG, |service| service.key),
                "no-service",
                "no Service has it".to_owned(),
                format!("Create the DNS Service with `clusterIP: {address}`"),
            ),
        };
        let has_fallback = given.iter().any(is_held);
        let harm = if has_fallback {
            "look-ups depend on their other name server"
        } else {
            "they cannot resolve a name"
        };
        let mut finding = Finding::error(ID, subject, cause).detail(format!("{cause} {address}")).says(
            format!("Pods are given the name server {address}, but {state}, so {harm}."),
            format!("{fix}, or correct `clusterDNS` in {KUBELET_CONFIG} and on the nodes."),
        );
        finding.owner = KUBELET_CONFIG.clone();
        // Files may be a part of the whole, and the cache in another.
        let may_be_elsewhere = context.source == Source::Manifests && cause != "other-address";
        let finding =
            disagreement(context, finding).warning_if(has_fallback || removes_cache || may_be_elsewhere);
        place::in_value(finding, context.store, (&KUBELET_CONFIG, "kubelet"), &address.to_string())
    };
    given.iter().filter(|address| !is_held(address)).map(finding).collect()
}

/// The address that a Service last had, if it is gone, or is being written with none that it has had.
fn lost_address(context: &Context<'_>, key: &Key) -> Option<IpAddr> {
    let spec = context.store.get(key).and_then(Object::service);
    let now: Vec<_> = spec.iter().flat_map(|spec| spec.addresses()).collect();
    let is_news = if spec.is_some() {
        context.before.is_some() && context.write_to(key).is_some() && !now.is_empty()
    } else {
        context.writes.is_empty()
    };
    let former = || context.store.former_addresses(key);
    let is_kin = |address: &IpAddr| now.first().is_none_or(|own| own.is_ipv4() == address.is_ipv4());
    former().filter(is_kin).last().filter(|_| is_news && !former().any(|address| now.contains(&address)))
}

fn moved(context: &Context<'_>, service: &DnsService<'_>) -> Option<Finding> {
    let (key, former) = (service.key, lost_address(context, service.key)?);
    let state = service.addresses().next().map_or("is gone".to_owned(), |own| format!("has {own}"));
    Some(Finding::error(ID, key, "moved").warning().at_field("spec.clusterIP").says(
        format!("{key} had the address {former} and now {state}, so pods that were given {former} cannot resolve a name."),
        format!("Create it with `clusterIP: {former}`, unless the kubelets' `clusterDNS` has changed too."),
    ))
}

/// A cache's pods learn the address of their Service once, as they start.
fn moved_upstreams(context: &Context<'_>) -> Vec<Finding> {
    let moved = |cache: &NodeCache<'_>| {
        let upstream = cache.facts()?.upstream.as_ref().filter(|key| context.write_to(key).is_some())?;
        let (former, cache) = (lost_address(context, upstream)?, cache.key());
        Some(Finding::error(ID, upstream, "moved-upstream").warning().at_field("spec.clusterIP").says(
            format!("{upstream} had the address {former}, and the running pods of {cache} go on forwarding to that."),
            format!("Create it with `clusterIP: {former}`, or run `{}`.", cache.kubectl("rollout restart")),
        ))
    };
    context.caches.iter().filter_map(moved).collect()
}

/// Where no Service has an address that pods are given, nothing stands in for a node's cache.
fn uncached_nodes(context: &Context<'_>) -> Vec<Finding> {
    let Some(cache) = context.used_caches().next() else { return Vec::new() };
    let given = &context.given().addresses;
    // A cache that holds no Service's address is of use only if pods are given its own.
    let addresses = if given.is_empty() { cache.addresses() } else { given.clone() };
    if addresses.iter().any(|address| is_a_services(context, *address)) {
        return Vec::new();
    }
    let (key, sets) = (cache.key(), context.used_caches().map(|cache| cache.provider()).collect::<Vec<_>>());
    coverage::missed_nodes(context, &sets, |nodes| {
        Finding::error(ID, key, "uncached-node").warning().at_field("spec.template.spec").says(
            format!("The node cache, {key}, has no pod on {nodes}, so pods there that are given its address cannot resolve a name."),
            "Give the DaemonSet a node selector and tolerations that take in every node.",
        )
    })
}

mod domain;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use super::common::{coverage, place};
use super::example::{Example, Step};
use super::{Basis, Context, Fault, Rule, Source};
use crate::dns::{DnsService, KUBELET_CONFIG, NodeCache, is_link_local};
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
    summary: "The Service's IP or the Corefile's domain differs from what pods are configured to use",
    explanation: "\
The kubelet writes one DNS address and one cluster domain into each pod's `/etc/resolv.conf`. A DNS Service with a different IP, or
a Corefile for a different domain, looks healthy but does not answer the pods.

dnsguard reads both values from kubeadm's ConfigMap `kube-system/kubelet-config`. This rule denies a write after which:

- the address belongs to neither a DNS Service nor a node cache
- the provider does not serve the domain, or the node cache does not forward the domain to it

It only warns if the write is to `kubelet-config`, creates a Service or removes the cache, because each can be one step of a
migration. It also warns about a node that has no cache, when pods are given only the cache's address.

If the cluster does not have that ConfigMap, the rule only warns, when:

- the Service is recreated with a different IP than dnsguard has seen since it started (`audit` asks dnsguard for that IP)
- a node cache stops listening on an address
- an edit removes the domain from the Corefile, or the domain looks like a misspelling of `cluster.local`

A Service's IP is immutable. To correct it, delete the Service (see `service-deletion`) and create it with the right `clusterIP`.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    faults.extend(uncached_nodes(context));
    let is_relevant = |kind: Kind| matches!(kind, Kind::Service | Kind::ConfigMap) || kind.is_workload();
    if !context.writes.is_empty() && !context.writes_any(is_relevant) {
        return;
    }
    if context.store.knows(Kind::Service) && context.store.knows(Kind::DaemonSet) {
        faults.extend(unheld(context));
        if context.resolv_conf().addresses.is_empty() {
            faults.extend(moved_services(context));
            faults.extend(moved_caches(context));
        }
        faults.extend(moved_upstreams(context));
    }
    domain::check(context, faults);
}

/// The addresses that pods are given and nothing holds.
fn unheld(context: &Context<'_>) -> Vec<Fault> {
    // In a manifest the API server may be left to choose, and a cache's arguments may hold a variable.
    let has_unknown = context.services.iter().any(|it| it.spec.is_some_and(|it| it.cluster_ip.is_empty()))
        || context.caches.iter().any(|cache| cache.addresses().is_empty());
    let is_held = |address: &IpAddr| has_unknown || context.holds(*address);
    let name_servers = &context.resolv_conf().addresses;
    let service = context.services.iter().find(|service| !service.is_auxiliary);
    let own = service.and_then(|service| Some((service.key, service.addresses().next()?)));
    let removes_cache = context.before.is_some_and(|before| before.caches.len() > context.caches.len());
    let fault = |address: &IpAddr| {
        let was_a_caches = context.before.is_some_and(|before| {
            before.caches.iter().any(|cache| cache.addresses().contains(address))
                && !before.is_a_services(*address)
        });
        let (subject, cause, state, fix) = match (own, context.caches.first()) {
            (_, cache) if was_a_caches || is_link_local(*address) => (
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
        let has_fallback = name_servers.iter().any(is_held);
        let harm = if has_fallback {
            "look-ups depend on their other name server"
        } else {
            "they cannot resolve a name"
        };
        let mut fault = Fault::new(ID, subject, cause).detail(format!("{cause} {address}")).says(
            format!("Pods are given the name server {address}, but {state}, so {harm}."),
            format!("{fix}, or correct `clusterDNS` in {KUBELET_CONFIG} and on the nodes."),
        );
        fault.owner = KUBELET_CONFIG.clone();
        // Files may be a part of the whole, and the cache in another.
        let may_be_elsewhere = context.source == Source::Manifests && cause != "other-address";
        let fault =
            fault.basis(Basis::KubeletConfig).likely_if(has_fallback || removes_cache || may_be_elsewhere);
        place::in_value(fault, context.store, (&KUBELET_CONFIG, "kubelet"), &address.to_string())
    };
    name_servers.iter().filter(|address| !is_held(address)).map(fault).collect()
}

/// The DNS Services that are back with another address than they were first seen with, or under another name.
fn moved_services(context: &Context<'_>) -> Vec<Fault> {
    let is_gone = |key: &&Key| context.store.get(key).is_none() && context.write_to(key).is_none();
    let replaced =
        context.policy.named_services().filter(is_gone).find_map(|key| context.store.first_address(key));
    let moved = |(index, service): (usize, &DnsService<'_>)| {
        let (key, own) = (service.key, service.addresses().next()?);
        let formers = [context.store.first_address(key), replaced.filter(|_| index == 0)];
        let former = formers.into_iter().flatten().find(|former| !context.holds(*former))?;
        Some(Fault::new(ID, key, "moved").likely().at_field("spec.clusterIP").says(
            format!("Cluster DNS had the address {former}, and {key} has {own}, so pods that were given {former} cannot resolve a name."),
            format!("Create it with `clusterIP: {former}`. If the kubelets' `clusterDNS` has changed too, restart dnsguard."),
        ))
    };
    context.services.iter().enumerate().filter_map(moved).collect()
}

/// A cache that gives up an address, which pods may have been given.
fn moved_caches(context: &Context<'_>) -> Vec<Fault> {
    let moved = |cache: &NodeCache<'_>| {
        let (key, formers) = (cache.key(), &context.before?.caches);
        let mut old_addresses = formers.iter().find(|former| former.key() == key)?.addresses().into_iter();
        let lost = old_addresses.find(|address| !context.holds(*address) && !cache.addresses().is_empty())?;
        Some(Fault::new(ID, key, "moved-cache").likely().at_field("spec.template.spec.containers").says(
            format!("The node cache, {key}, no longer holds {lost}, so pods that were given that address cannot resolve a name."),
            "Keep it in `-localip` until the kubelets' `clusterDNS` has changed, and the pods have restarted.",
        ))
    };
    context.caches.iter().filter_map(moved).collect()
}

/// A cache's pods learn the address of their Service once, as they start.
fn moved_upstreams(context: &Context<'_>) -> Vec<Fault> {
    let moved = |cache: &NodeCache<'_>| {
        let upstream = cache.facts()?.upstream.as_ref().filter(|key| context.write_to(key).is_some())?;
        let own = context.store.get(upstream).and_then(Object::service)?.addresses().next()?;
        let (former, cache) = (context.store.first_address(upstream).filter(|it| *it != own)?, cache.key());
        Some(Fault::new(ID, upstream, "moved-upstream").likely().at_field("spec.clusterIP").says(
            format!("{upstream} had the address {former}, and the running pods of {cache} go on forwarding to that."),
            format!("Create it with `clusterIP: {former}`, or run `{}`.", cache.kubectl("rollout restart")),
        ))
    };
    context.caches.iter().filter_map(moved).collect()
}

/// Where no Service has an address that pods are given, nothing stands in for a node's cache.
fn uncached_nodes(context: &Context<'_>) -> Vec<Fault> {
    let Some(cache) = context.used_caches().next() else { return Vec::new() };
    let name_servers = &context.resolv_conf().addresses;
    // A cache that holds no Service's address is of use only if pods are given its own.
    let addresses = if name_servers.is_empty() { cache.addresses() } else { name_servers.clone() };
    if addresses.iter().any(|address| context.is_a_services(*address)) {
        return Vec::new();
    }
    let (key, sets) = (cache.key(), context.used_caches().map(|cache| cache.provider()).collect::<Vec<_>>());
    coverage::missed_nodes(context, &sets, |nodes| {
        Fault::new(ID, key, "uncached-node").likely().at_field("spec.template.spec").says(
            format!("The node cache, {key}, has no pod on {nodes}, so pods there that are given its address cannot resolve a name."),
            "Give the DaemonSet a node selector and tolerations that take in every node.",
        )
    })
}

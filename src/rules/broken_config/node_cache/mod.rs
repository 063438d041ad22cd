//! What only a node cache can get wrong: its addresses, and how it shares the zones with CoreDNS.

use std::net::IpAddr;

use super::ID;
use crate::corefile::Quoted;
use crate::dns::routes::{self, ROOT};
use crate::dns::{NodeCache, Server, flags};
use crate::objects::port::DNS_PORT;
use crate::rules::common::{next_pod, place};
use crate::rules::{Basis, Context, Fault};

/// For one cache.
const MAX_ZONES: usize = 100;

pub fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for server in context.next_pods().filter(Server::is_cache) {
        faults.extend(
            [bad_address(server), cannot_hold_address(context, server), stray_probe(server)]
                .into_iter()
                .flatten(),
        );
    }
    for cache in context.used_caches() {
        faults.extend(passed_by(context, cache));
    }
    for cache in &context.caches {
        faults.extend(providers(context).filter_map(|server| loop_between(context, cache, server)));
    }
}

fn bad_address(server: Server<'_>) -> Option<Fault> {
    let list = flags::last(server.coredns_container()?, "localip", "")?;
    let is_stock = server.coredns()?.cache.as_ref()?.is_stock;
    let mut addresses =
        list.split(',').map(|word| (word, word.parse::<IpAddr>().ok().map(|it| it.is_ipv4())));
    let family = addresses.clone().next()?.1;
    let (bad, own) = addresses.find(|(_, own)| own.is_none() || *own != family)?;
    let (bad, problem) =
        (Quoted(bad), if own.is_some() { "of a second IP family" } else { "not an IP address" });
    let fault = Fault::at_start(ID, server, "bad-argument").detail(format!("localip {bad}"));
    // A later release may take both families.
    Some(fault.likely_if(!is_stock || own.is_some()).at_field(server.container_field("args")).says(
        format!(
            "{server} has `-localip` {}, in which {bad} is {problem}, so its pods cannot start.",
            Quoted(&list)
        ),
        "Give it the addresses to hold, of one family, with one comma between two and no space.",
    ))
}

/// Unless told not to, it puts its addresses on an interface of its own.
fn cannot_hold_address(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let container = server.coredns_container()?;
    let mut flags = container.command.iter().chain(&container.args).filter_map(|word| flags::split(word));
    if flags.any(|(name, value)| name == "setupinterface" && value.is_some_and(|it| it != "true"))
        || !server.coredns()?.cache.as_ref()?.is_stock
    {
        return None;
    }
    let security = &container.security_context;
    let is_net_admin = |name: &str| ["ALL", "NET_ADMIN"].iter().any(|it| name.eq_ignore_ascii_case(it));
    let (cause, field, lack, fix) = if !server.spec.host_network {
        (
            "no-host-network",
            server.provider.pod_field("hostNetwork"),
            "is not on the host's network",
            "Set `hostNetwork: true`.",
        )
    } else if !security.privileged && !security.capabilities.add.iter().any(|name| is_net_admin(name)) {
        let fix =
            "Add NET_ADMIN, with no `CAP_` before it, to the container's `securityContext.capabilities.add`.";
        ("no-capability", server.container_field("securityContext"), "lacks NET_ADMIN", fix)
    } else {
        return None;
    };
    let summary = format!(
        "{server} {lack}, so it cannot put its addresses on the node, and queries to them go unanswered."
    );
    let may_have_it = server.spec.host_network && security.adds_with_prefix("NET_ADMIN");
    let fault = Fault::at_start(ID, server, cause).at_field(field).says(summary, fix);
    Some(if may_have_it { fault.at_most(next_pod::cap_prefix_is_ignored(context.store)) } else { fault })
}

/// A probe with a host that is not the cache's. The Corefile checker sees only those that are.
fn stray_probe(server: Server<'_>) -> Option<Fault> {
    let container = server.coredns_container()?;
    let held = Some(flags::local_addresses(container)).filter(|held| !held.is_empty())?;
    let (kind, host, is_certain) = container.probes().find_map(|(kind, probe)| {
        let host = &probe.target()?.host;
        let is_certain = match host.parse::<IpAddr>() {
            Ok(ip) if held.contains(&ip) || ip.is_loopback() => return None,
            Ok(ip) => matches!(ip, IpAddr::V4(ip) if ip.is_link_local()),
            Err(_) if host.is_empty() || host == "localhost" => return None,
            Err(_) => host.starts_with("169.254."),
        };
        Some((kind, Quoted(host), is_certain))
    })?;
    let fault = Fault::at_start(ID, server, "probe-unanswered").detail(format!("{kind} probe elsewhere"));
    Some(fault.likely_if(!is_certain).at_field(server.container_field(&format!("{kind}Probe"))).says(
        format!(
            "{server} sends its {kind} probe to {host}, which the cache does not hold, so the probe fails."
        ),
        "Make the probe's `host` an address of `-localip`.",
    ))
}

fn providers<'a>(context: &Context<'a>) -> impl Iterator<Item = Server<'a>> {
    context.next_pods().filter(|it| !it.is_cache() && !it.service.is_auxiliary && it.provider.is_running())
}

/// A zone that CoreDNS forwards to the cache, and the cache hands back.
fn loop_between(context: &Context<'_>, cache: &NodeCache<'_>, server: Server<'_>) -> Option<Fault> {
    let (own, routes, held) = (cache.provider().next.routes()?, server.revision.routes()?, cache.addresses());
    // A Service's address is a loop with or without the cache, and is reported as that.
    let is_the_cache = |to: &&String| {
        routes::endpoint(to).is_some_and(|to| {
            to.port() == DNS_PORT && held.contains(&to.ip()) && !context.is_a_services(to.ip())
        })
    };
    let comes_back = |name: &str| {
        let to = routes.of(name)?.1.iter().find(is_the_cache)?;
        own.of(name)?.1.iter().any(|back| context.is_cluster_dns(cache, back)).then_some(to)
    };
    let forwarded = routes.zones.iter().take(MAX_ZONES).map(|(zone, _)| &**zone);
    // `kubernetes` passes on the reverse look-ups that it cannot answer.
    let mut zones = forwarded.chain(["in-addr.arpa"]);
    let (zone, to) = zones.find_map(|zone| Some((zone, comes_back(zone)?)))?;
    let (name, key) = (Quoted(zone), cache.key());
    let fault = Fault::of(ID, server, "loop").detail(format!("{name} loops through the cache"));
    let fault = fault.basis(Basis::Mismatch).likely_if(zone != ROOT || own.is_partial);
    Some(place::in_configuration(fault, context.store, &server, to).says(
        format!("{server} forwards queries for {name} to the node cache, {key}, which sends them back, so they are never answered."),
        "Forward to a server outside the cluster's DNS, or to `/etc/resolv.conf`.",
    ))
}

/// CoreDNS's zones whose queries the cache sends to its own upstream.
fn passed_by(context: &Context<'_>, cache: &NodeCache<'_>) -> Vec<Fault> {
    let Some(own) = cache.provider().next.routes().filter(|routes| !routes.is_partial) else {
        return Vec::new();
    };
    if own.upstreams().iter().any(|server| context.is_cluster_dns(cache, server)) {
        return Vec::new();
    }
    let (domain, mut faults) = (context.domain(), Vec::new());
    for server in providers(context) {
        let (routes, domains) = (server.revision.routes(), server.revision.domains());
        let stubs = routes.iter().flat_map(|routes| routes.stub_zones());
        let stubs = stubs
            .filter(|(_, servers)| servers.is_empty() || *servers != own.upstreams())
            .map(|(zone, _)| zone);
        // Where the cluster's domain itself is passed by, or is not served, the fault is that of `wrong-address`.
        let aliases = domains.iter().filter(|it| **it != domain && domains.contains(&domain)).map(|it| &**it);
        let passed = stubs.chain(aliases).filter(|zone| own.of(zone).is_none_or(|(taker, _)| taker == ROOT));
        faults.extend(passed.take(MAX_ZONES).map(|zone| {
            let (name, cache) = (Quoted(zone), cache.key());
            let fault = Fault::of(ID, server, "passed-by").detail(format!("{name} passed by")).basis(Basis::Mismatch);
            place::in_configuration(fault.likely(), context.store, &server, zone).says(
                format!("Queries for {name} never reach {server}: the node cache, {cache}, sends them to its own upstream."),
                format!("Give the cache's Corefile a block for {name} like the one for the cluster's domain."),
            )
        }));
    }
    faults
}

#[cfg(test)]
mod tests;

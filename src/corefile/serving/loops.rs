//! `forward` lines that send a query back to the block that it came from.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};

use super::Expectations;
use crate::corefile::block::{Bind, Block, Forward, Server, Target};
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::zone::Zone;

/// Only this many keys, zones and addresses are compared with each upstream server, which keeps the time linear.
const MAX_COMPARED: usize = 16;

pub fn check<'a>(blocks: &[Block<'a>], cluster: &Expectations, faults: &mut Faults<'a>) {
    let has_view = blocks.iter().any(|block| block.has_view);
    let mut served = None;
    for block in blocks {
        for forward in block.reachable_forwards() {
            if faults.is_full() {
                return;
            }
            for &Server { target, span, .. } in &forward.servers {
                let Some((route, port)) = route_back(block, target, cluster) else { continue };
                let served = served.get_or_insert_with(|| zones_served(blocks));
                let Some(zone) = looping_zone(block, forward, port, served) else { continue };
                let summary = format_args!(
                    "`forward` sends queries for {zone} back to this CoreDNS, {route}: it would exit on the loop, or \
                     run out of memory"
                );
                let fix = match target {
                    Target::Resolver => {
                        "Give the pod `dnsPolicy: Default`, or name the upstream servers' addresses here."
                    }
                    _ => "Forward to a server outside the cluster's DNS, or to `/etc/resolv.conf`.",
                };
                // A query that comes back has another source, so a view may take it elsewhere.
                let may_escape =
                    has_view || matches!(target, Target::Resolver) && cluster.has_other_resolvers;
                let certainty = if may_escape { Certainty::Likely } else { Certainty::Certain };
                faults.scope = zone.0.clone();
                let draft = Draft::new(format_args!("loop {route}"), summary, fix).topic(Topic::Answers);
                faults.at(span, draft.certainty(certainty));
            }
        }
    }
}

/// How a query sent to `target` comes back to the addresses that the block binds, and on which port.
fn route_back(block: &Block, target: Target, cluster: &Expectations) -> Option<(&'static str, u16)> {
    let binds = |accepts: &dyn Fn(&Bind) -> bool| {
        let is_wildcard = |bind: &Bind| matches!(bind, Bind::Address(ip, _) if ip.is_unspecified());
        block.binds.is_empty()
            || block.binds.iter().take(MAX_COMPARED).any(|bind| is_wildcard(bind) || accepts(bind))
    };
    // A block that binds an address of its own is a cache in front of the Service, not behind it.
    let is_behind_service = || cluster.is_cache || binds(&|bind| *bind == Bind::Unknown);
    let by_address = |to: SocketAddr| {
        let is_local = is_this_host(to.ip());
        let is_bound =
            |bind: &Bind| *bind == Bind::Loopback || matches!(bind, Bind::Address(ip, _) if *ip == to.ip());
        let binds_target = |bind: &Bind| matches!(bind, Bind::Address(ip, _) if *ip == to.ip());
        if !is_local && block.binds.iter().take(MAX_COMPARED).any(binds_target) {
            Some(("on an address that it binds", to.port()))
        } else if cluster.is_cache && cluster.addresses.contains(&to.ip()) {
            binds(&binds_target).then_some(("on an address that it binds", to.port()))
        } else if to.port() == 53 && cluster.addresses.contains(&to.ip()) {
            cluster
                .port
                .filter(|_| is_behind_service())
                .map(|port| ("through the DNS Service's own IP", port))
        } else {
            (is_local && binds(&is_bound)).then_some(("over loopback", to.port()))
        }
    };
    let port = match target {
        Target::Other => return None,
        Target::Address(to) => return by_address(to),
        Target::Resolver if cluster.resolves_through_itself => {
            cluster.port.filter(|_| is_behind_service())?
        }
        Target::Resolver => cluster.resolvers.iter().find_map(|&ip| by_address(SocketAddr::new(ip, 53)))?.1,
    };
    Some(("which is what the pod's `/etc/resolv.conf` names", port))
}

/// Only the start of 127.0.0.0/8 counts, since a cluster on one machine may give the rest to its Services.
pub fn is_this_host(ip: IpAddr) -> bool {
    ip.is_unspecified() || ip.is_loopback() && !matches!(ip, IpAddr::V4(ip) if ip.octets()[1] != 0)
}

fn zones_served<'b>(blocks: &'b [Block]) -> HashSet<(&'b str, u16)> {
    blocks.iter().flat_map(|block| &block.keys).map(|key| (&*key.zone.0, key.port)).collect()
}

/// A zone whose queries the block takes on `port`, leaves to this `forward`, and would take again.
fn looping_zone<'b, 'a>(
    block: &'b Block<'a>,
    forward: &'b Forward<'a>,
    port: u16,
    served: &HashSet<(&str, u16)>,
) -> Option<&'b Zone<'a>> {
    let from = forward.from.as_ref()?;
    let keys = block.keys.iter().take(MAX_COMPARED).filter(|key| key.scheme == "dns" && key.port == port);
    let mut zones = keys.filter_map(|key| match from.covers(&key.zone.0) {
        true => Some(&key.zone),
        false => (key.zone.covers(&from.0) && !served.contains(&(&*from.0, port))).then_some(from),
    });
    zones.find(|zone| {
        let cluster_zones = block.kubernetes.iter().flat_map(|plugin| block.zones_or(&plugin.zones));
        // Rewriting a zone's names and asking again is a common way to give Services a second domain.
        let is_rewritten = !zone.is_root() && (block.has_unknown_part || block.renames);
        !is_rewritten
            && !cluster_zones
                .take(MAX_COMPARED)
                .chain(forward.except.iter().take(MAX_COMPARED))
                .any(|other| other.covers(&zone.0))
    })
}

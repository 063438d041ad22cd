//! Traffic to a node cache. It answers on the host, before the Service's address is turned into a pod's, so a policy
//! that names the DNS pods does not match.

use std::net::IpAddr;

use super::isolation::{Destination, Isolation};
use super::protocols_where;
use crate::dns::KUBELET_CONFIG;
use crate::objects::network_policy::Peer;
use crate::objects::port::DNS_PORT;
use crate::objects::program::Program;
use crate::objects::{Key, Kind, Write};
use crate::rules::{Context, Fault};

/// Whether a write may change the address at which pods reach a cache.
pub fn moves(context: &Context<'_>, write: &Write) -> bool {
    let [old, new] = [&write.old, &write.new].map(|side| {
        let spec = side.as_deref()?.as_provider().filter(|_| write.key.kind == Kind::DaemonSet)?.spec;
        let cache = spec.containers.iter().find(|it| Program::NodeCache.runs_in(it))?;
        Some((spec.host_network, &cache.command, &cache.args))
    });
    old != new || (write.key == KUBELET_CONFIG && !context.caches.is_empty())
}

/// The cache on the host's network that pods send their queries to, and its addresses.
pub fn in_use<'a>(context: &Context<'a>) -> Option<(&'a Key, Vec<IpAddr>)> {
    let cache = context.used_caches().find(|cache| cache.provider().next.spec.host_network)?;
    Some((cache.key(), cache.used_addresses(context.resolv_conf())))
}

pub fn check(
    isolation: &Isolation<'_>,
    namespace: &str,
    (cache, addresses): &(&Key, Vec<IpAddr>),
) -> Vec<Fault> {
    let holds_it =
        |peer: &Peer| peer.ip_block.iter().any(|block| addresses.iter().any(|it| block.holds_any(&[*it])));
    let blocked = protocols_where(|protocol| {
        !isolation.lets_through(&Destination::outside(protocol, DNS_PORT), holds_it)
    });
    isolation.breaches(&Key::new(Kind::Namespace, "", namespace), "egress to the cache", &blocked, |protocols| {
        let blocks: Vec<_> = addresses.iter().map(|it| ipnet::IpNet::from(*it).to_string()).collect();
        (
            format!("{} keeps the pods of its namespace from reaching the node cache, {cache}, over {protocols}.", isolation.policy),
            format!(
                "The cache is on the host's network, where no podSelector matches. First allow port 53, UDP and TCP, to the ipBlock {}.",
                blocks.join(" and ")
            ),
        )
    })
}

//! Checks that NodeLocal DNSCache listens on its `-localip` addresses, and on no others.

use std::net::IpAddr;

use super::Expectations;
use crate::corefile::block::{Bind, Block};
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::lexer::Span;

/// Only this many addresses are checked, because each costs a pass over all the blocks.
const MAX_ADDRESSES: usize = 8;

pub fn check(blocks: &[Block], cluster: &Expectations, is_fully_known: bool, faults: &mut Faults) {
    for key in blocks.iter().flat_map(|block| &block.keys).filter(|key| key.zone.0.contains("__PILLAR__")) {
        let summary = format_args!("{} is a placeholder that the installer should have filled", key.zone);
        let draft = Draft::new("placeholder", summary, "Put the cluster's domain in its place.");
        faults.at(key.span, draft.topic(Topic::Answers));
    }
    let local_ips = &cluster.addresses[..cluster.addresses.len().min(MAX_ADDRESSES)];
    let is_bound = |ip| blocks.iter().any(|block| block.may_listen_on(ip));
    let certainty =
        if local_ips.iter().any(|&ip| is_bound(ip)) { Certainty::Likely } else { Certainty::Certain };
    for ip in local_ips.iter().filter(|&&ip| is_fully_known && !is_bound(ip)) {
        let summary = format_args!("the cache holds {ip}, and no server block listens on that address");
        let fix = "Give each `bind` line the addresses of the `-localip` argument.";
        let draft = Draft::new(format_args!("no listener on {ip}"), summary, fix).certainty(certainty);
        faults.at(blocks.first().map_or(Span::TOP, Block::span), draft.topic(Topic::Answers));
    }
    let stray = blocks.iter().find_map(|block| {
        let ip = block.binds.iter().find_map(|bind| match bind {
            Bind::Address(ip, _) if !ip.is_unspecified() && !ip.is_loopback() && !local_ips.contains(ip) => {
                Some(ip)
            }
            _ => None,
        });
        Some((block, ip?))
    });
    if let Some((block, ip)) = stray.filter(|_| !local_ips.is_empty()) {
        let summary =
            format_args!("this block binds {ip}, which the cache does not hold, so it may not start");
        let fix = "Add the address to the `-localip` argument first, or take it out of `bind`.";
        // The node may have the address. But if it is link-local and the block's only one, it was meant as the cache's.
        let is_mistyped = matches!(ip, IpAddr::V4(ip) if ip.is_link_local())
            && !local_ips.iter().any(|&held| block.may_listen_on(held));
        let certainty = if is_mistyped { Certainty::Certain } else { Certainty::Likely };
        let draft = Draft::new(format_args!("bind {ip}"), summary, fix).certainty(certainty);
        faults.at(block.span(), draft.topic(Topic::Answers));
    }
}

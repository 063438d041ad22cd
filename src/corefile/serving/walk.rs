//! Follows one query from a pod: to a server block, and then along that block's chain of plugins.
//!
//! Where a condition cannot be decided, the walk takes the likelier way and its result is no longer sure.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::net::IpAddr;

use ipnet::IpNet;

use super::loops::is_this_host;
use super::{Expectations, keys_on};
use crate::corefile::address::without_final_dot;
use crate::corefile::block::{Block, Forward, Target};
use crate::corefile::chain::{Action, Family, Filter, Sources, Step, Then};
use crate::corefile::lexer::Span;
use crate::corefile::zone::MAX_COMPARED;

#[derive(Clone, Copy)]
pub struct Query<'q> {
    pub name: &'q str,
    pub family: Family,
    /// Only `kubernetes` can answer the query. Otherwise an upstream server must.
    pub is_for_kubernetes: bool,
}

/// Where a query ends without its answer.
#[derive(Clone, Copy)]
pub enum End<'b, 'a> {
    NoBlock,
    /// The only block that could have answered has this `view`, which leaves the query out.
    View(Span),
    Step(&'b Step<'a>),
    /// No plugin of this block has the answer.
    Block(&'b Block<'a>),
    /// This `forward` sends the query to a port of the pod itself, where nothing listens.
    ClosedPort(Span),
}

pub struct Failure<'b, 'a> {
    pub end: End<'b, 'a>,
    pub is_sure: bool,
}

#[derive(Clone, Copy)]
pub struct Walk<'b, 'a> {
    pub blocks: &'b [Block<'a>],
    pub cluster: &'b Expectations<'b>,
    /// `None` when any port will do.
    pub port: Option<u16>,
}

impl<'b, 'a> Walk<'b, 'a> {
    /// `None` if the query is answered, or may be in a part of the file that is not known.
    pub fn failure(self, query: Query) -> Option<Failure<'b, 'a>> {
        let fit = |block: &'b Block<'a>| {
            let keys = keys_on(block, self.port).filter(|key| key.zone.covers(query.name));
            Some((keys.map(|key| key.zone.0.len()).max()?, block))
        };
        let mut blocks: Vec<_> = self.blocks.iter().filter_map(fit).collect();
        blocks.sort_by_key(|(length, _)| Reverse(*length));
        let (mut is_sure, mut end, mut view, mut shortest) = (true, None, None, 0);
        for (length, block) in blocks {
            if length < shortest {
                break;
            }
            let failure = self.in_block(block, query);
            if let Some((filter, span)) = block.view.as_deref() {
                let (applies, is_decided) = self.test(filter, query);
                is_sure &= is_decided || !applies && failure.is_some();
                if !applies {
                    view = view.or(failure.is_none().then_some(End::View(*span)));
                    continue;
                }
            }
            let failure = failure?;
            (is_sure, end, shortest) = (is_sure && failure.is_sure, end.or(Some(failure.end)), length);
            // Another block may have the same zone on the address that the query comes to.
            if block.binds.is_empty() && !block.has_unknown_part {
                break;
            }
        }
        Some(Failure { end: view.or(end).unwrap_or(End::NoBlock), is_sure })
    }

    fn in_block(self, block: &'b Block<'a>, query: Query) -> Option<Failure<'b, 'a>> {
        if block.has_unknown_part {
            return None;
        }
        let (mut name, mut is_sure) = (Cow::from(query.name), true);
        let (mut skipped, mut renamer, mut loser) = (None, None, None);
        for step in &block.steps {
            if skipped == Some(step.rank) || !step.covers(&name) {
                continue;
            }
            let (applies, is_decided) = self.test(&step.filter, Query { name: &name, ..query });
            let is_way_out = matches!(step.action, Action::Pass | Action::Upstream | Action::Kubernetes);
            is_sure &= is_decided || applies == is_way_out;
            let fails_at = |step| Some(Failure { end: End::Step(step), is_sure });
            match &step.action {
                _ if !applies => {}
                Action::Pass => skipped = Some(step.rank),
                Action::LoseAnswer => loser = Some(step),
                Action::Rename(to, then) => {
                    let Some(new) = step.filter.names.replace(&format!("{name}."), to) else {
                        return fails_at(step);
                    };
                    (name, renamer) = (without_final_dot(&new).to_owned().into(), Some(step));
                    skipped = (*then == Then::Stop).then_some(step.rank);
                }
                Action::Kubernetes if query.is_for_kubernetes && !name.contains(".svc.") => {
                    return fails_at(renamer.unwrap_or(step));
                }
                Action::Kubernetes if query.is_for_kubernetes => return loser.and_then(fails_at),
                Action::Kubernetes if block.kubernetes.as_ref().is_some_and(|it| it.falls_through) => {}
                Action::Upstream if !query.is_for_kubernetes => return None,
                Action::Upstream => break,
                Action::Kubernetes => return fails_at(renamer.unwrap_or(step)),
                Action::Answer | Action::Fail => return fails_at(step),
            }
        }
        let end = if block.has_custom_plugin && !(query.is_for_kubernetes && self.cluster.needs_kubernetes) {
            return None;
        } else if query.is_for_kubernetes {
            if block.forwards_within_pod(self.port) {
                return None;
            }
            renamer.map_or(End::Block(block), End::Step)
        } else {
            let takes = |forward: &&Forward| {
                forward.from.as_ref().is_none_or(|zone| zone.covers(&name))
                    && !forward.except.iter().any(|zone| zone.covers(&name))
            };
            match block.forwards.iter().find(takes) {
                Some(forward) if self.leads_nowhere(block, forward) => End::ClosedPort(forward.span),
                None if !block.answers_any_name => End::Block(block),
                _ => return None,
            }
        };
        Some(Failure { end, is_sure })
    }

    /// Whether the filter is taken to apply to the query, and whether that is so for every pod.
    fn test(self, filter: &Filter, query: Query) -> (bool, bool) {
        let Expectations { addresses, pod_addresses, .. } = self.cluster;
        let networks = match &filter.sources {
            _ if !filter.family.includes(query.family) => return (false, true),
            _ if !filter.names.matches(&format!("{}.", query.name)) => return (false, true),
            Sources::All => return (true, true),
            Sources::Unknown => return (false, false),
            Sources::Networks(networks) => networks,
        };
        let family = self.cluster.family();
        if networks.iter().any(|network| network.prefix_len() == 0 && Family::of(network.addr()) == family) {
            return (true, true);
        }
        // With no pod to go by, a network that has the Service's address is taken to be the cluster's.
        let samples = if pod_addresses.is_empty() { addresses } else { pod_addresses };
        let has_sample = |network: &IpNet| samples.iter().any(|ip| network.contains(ip));
        // A program in front of CoreDNS, which leaves the port unknown, may relay queries from any address.
        let has_no_pod = |network: &IpNet| {
            let is_other_family = |own: &IpAddr| own.is_ipv4() != network.addr().is_ipv4();
            self.port.is_some()
                && (network.network().is_loopback()
                    || !addresses.is_empty() && addresses.iter().all(is_other_family))
        };
        let applies = networks.iter().any(has_sample);
        (applies, !applies && networks.iter().all(has_no_pod))
    }

    fn leads_nowhere(self, block: &Block, forward: &Forward) -> bool {
        let is_closed = |target| {
            let is_open = |port| self.blocks.iter().flat_map(|it| &it.keys).any(|key| key.port == port);
            matches!(target, Target::Address(to) if is_this_host(to.ip()) && !is_open(to.port()))
        };
        self.cluster.is_alone
            && self.blocks.len() <= MAX_COMPARED
            && !(forward.passes_on || block.has_unknown_route || forward.servers.is_empty())
            && forward.servers.iter().all(|server| is_closed(server.target))
    }
}

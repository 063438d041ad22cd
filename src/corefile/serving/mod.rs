//! Whether a Corefile that loads does the job of cluster DNS.

mod cache;
mod forwards;
mod loops;
mod names;
mod probes;
mod services;
mod walk;

use std::net::IpAddr;

use super::block::{Bind, Block};
use super::chain::Family;
use super::fault::{Certainty, Draft, Faults, TRY_IT, Topic};
use super::lexer::Span;
use super::zone::Key;

/// What is expected of CoreDNS where it runs.
#[derive(Default)]
pub struct Expectations<'a> {
    /// The IP addresses on which clients reach this CoreDNS, at port 53.
    pub addresses: Vec<IpAddr>,
    /// The addresses of a few pods, which show the network that queries come from.
    pub pod_addresses: Vec<IpAddr>,
    /// The running pods have `kubernetes` beside their custom plugins, so none of those stands in for it.
    pub needs_kubernetes: bool,
    /// CoreDNS is the only program in its network namespace.
    pub is_alone: bool,
    /// The port on which those queries arrive over UDP, if it is known and belongs to CoreDNS.
    pub port: Option<u16>,
    /// The port on which they arrive over TCP, which only large answers need.
    pub tcp_port: Option<u16>,
    /// Another server is the cluster's DNS, so this one need not know the cluster's names.
    pub is_auxiliary: bool,
    /// This is NodeLocal DNSCache: it owns `addresses` itself, is probed on them, and forwards the cluster's names.
    pub is_cache: bool,
    pub probes: Vec<Probe<'a>>,
    /// The name servers in the pod's `/etc/resolv.conf`, as far as they are known.
    pub resolvers: Vec<IpAddr>,
    /// The pod's resolv.conf names other servers too, which may answer a query that would otherwise loop.
    pub has_other_resolvers: bool,
    /// The pod's resolv.conf names the cluster's DNS, which is this CoreDNS, whatever its address.
    pub resolves_through_itself: bool,
}

impl Expectations<'_> {
    /// The IP family of the cluster's Services.
    fn family(&self) -> Family {
        self.addresses.first().map_or(Family::V4, |&ip| Family::of(ip))
    }
}

pub struct Probe<'a> {
    /// How a message names the probe, such as `readiness`.
    pub kind: &'static str,
    pub port: u16,
    /// The HTTP path, or `None` for a probe that only connects.
    pub path: Option<&'a str>,
    /// The address that the probe names, in place of the pod's own.
    pub host: Option<IpAddr>,
    /// The probe can reach a listener on loopback.
    pub is_local: bool,
    /// Another program beside CoreDNS may be the one that answers the probe.
    pub has_sidecars: bool,
}

pub fn check<'a>(blocks: &[Block<'a>], cluster: &Expectations, faults: &mut Faults<'a>) {
    if faults.is_cut_short() {
        return;
    }
    faults.scope = "".into();
    if blocks.is_empty() {
        let summary = "there is no server block, so CoreDNS would answer no name";
        let fix = "Put the Corefile's text back: an empty one goes live on every replica at the next reload.";
        faults.at(Span::TOP, Draft::new("empty", summary, fix).topic(Topic::Answers));
        return faults.cut_short();
    }
    // What seems to be missing may be in the part that could not be read.
    let is_fully_known = !blocks.iter().any(|block| block.has_unknown_part);
    let listens = |port: &u16| blocks.iter().any(|block| keys_on(block, Some(*port)).next().is_some());
    let tcp_port = cluster.tcp_port.filter(|_| cluster.tcp_port != cluster.port);
    for (port, certainty) in [(cluster.port, Certainty::Certain), (tcp_port, Certainty::Likely)] {
        if let Some(port) = port.filter(|port| is_fully_known && !listens(port)) {
            no_listener(blocks, port, certainty, faults);
        }
    }
    if cluster.is_cache {
        cache::check(blocks, cluster, is_fully_known, faults);
    }
    // The names are checked even if the port is wrong, so that fixing the port uncovers no new fault.
    names::check(walk::Walk { blocks, cluster, port: cluster.port.filter(listens) }, is_fully_known, faults);
    if is_fully_known {
        cluster.probes.iter().for_each(|probe| probes::check(blocks, cluster, probe, faults));
    }
    if !cluster.is_cache && !cluster.is_auxiliary {
        services::check(blocks, cluster, faults);
    }
    if cluster.is_alone {
        check_fixed_addresses(blocks, cluster, faults);
    }
    loops::check(blocks, cluster, faults);
    forwards::check(blocks, cluster, faults);
    faults.report_deferred();
}

/// A pod's address is given to it when it starts, so a Corefile can name it only through a variable.
fn check_fixed_addresses(blocks: &[Block], cluster: &Expectations, faults: &mut Faults) {
    let is_foreign =
        |ip: &IpAddr| !ip.is_loopback() && !ip.is_unspecified() && !cluster.pod_addresses.contains(ip);
    let found = blocks.iter().find_map(|block| {
        let bound = block.binds.iter().filter_map(|bind| match bind {
            Bind::Address(ip, _) => Some((*ip, block.span())),
            _ => None,
        });
        // CoreDNS starts without the other two, and a probe of `ready` is checked apart.
        let http = block.http_listeners.iter().filter(|it| !["prometheus", "ready"].contains(&it.plugin));
        bound.chain(http.filter_map(|it| Some((it.host?, it.span)))).find(|(ip, _)| is_foreign(ip))
    });
    if let Some((ip, span)) = found {
        // The running pods show that they are not given that address.
        let is_certain = !cluster.pod_addresses.is_empty();
        let why = if is_certain {
            "which is not the pod's address"
        } else {
            "unless each new pod is given that address"
        };
        let summary = format_args!("CoreDNS cannot listen on {ip}, {why}");
        let fix =
            format_args!("Leave the address out, or take it from a variable with the pod's IP. {TRY_IT}");
        let draft = Draft::new(format_args!("listens on {ip}"), summary, fix);
        faults.at(
            span,
            if is_certain { draft } else { draft.certainty(Certainty::Likely).topic(Topic::Untried) },
        );
    }
}

/// The keys by which a block takes plain DNS from other hosts, on `port` or on any.
fn keys_on<'b, 'a>(block: &'b Block<'a>, port: Option<u16>) -> impl Iterator<Item = &'b Key<'a>> {
    let is_reachable = block.binds.is_empty() || !block.binds.iter().all(Bind::is_loopback);
    let is_wanted =
        move |key: &&Key| port.is_none_or(|port| is_reachable && key.scheme == "dns" && key.port == port);
    block.keys.iter().filter(is_wanted)
}

fn no_listener(blocks: &[Block], port: u16, certainty: Certainty, faults: &mut Faults) {
    let bound =
        blocks.iter().find(|block| block.keys.iter().any(|key| key.scheme == "dns" && key.port == port));
    let (problem, fix) = match bound {
        Some(_) => ("is bound only to loopback", "Remove the `bind` line.".to_owned()),
        None => ("has no server block for plain DNS", format!("Give the main block the key `.:{port}`.")),
    };
    let summary = format_args!("port {port}, where the cluster's queries arrive, {problem}");
    let span = bound.or(blocks.first()).map_or(Span::TOP, Block::span);
    faults.at(
        span,
        Draft::new(format_args!("no listener on {port}"), summary, fix)
            .certainty(certainty)
            .topic(Topic::Port),
    );
}

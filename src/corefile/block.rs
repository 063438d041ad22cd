//! A summary of a parsed server block: enough to tell which plugin answers which name, and on which address.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use super::lexer::Span;
use super::zone::{Key, Zone};

#[derive(Default)]
pub struct Block<'a> {
    pub keys: Vec<Key<'a>>,
    /// An import, a key or a plugin's name in the block could not be resolved.
    pub has_unknown_part: bool,
    /// The block has a plugin that is not in the table.
    pub has_custom_plugin: bool,
    /// The block has a `view`, so it takes only some of its zones' queries.
    pub has_view: bool,
    /// A plugin other than `forward` may answer any name.
    pub answers_any_name: bool,
    /// A plugin other than `forward` and `kubernetes` answers or refuses some queries.
    pub responds: bool,
    /// An `acl` rule has allowed someone, so that a later one does not refuse everyone.
    pub acl_allows_someone: bool,
    /// A zone or an upstream server of one of the block's plugins is unknown.
    pub has_unknown_route: bool,
    pub zone_sources: Vec<ZoneSource<'a>>,
    pub binds: Vec<Bind<'a>>,
    pub http_listeners: Vec<HttpListener>,
    pub kubernetes: Option<Box<Kubernetes<'a>>>,
    /// The plugins that come before `kubernetes` and may end a query.
    pub intercepts: Vec<Intercept<'a>>,
    pub rewrites: Vec<Rewrite<'a>>,
    pub forwards: Vec<Forward<'a>>,
}

impl<'a> Block<'a> {
    pub fn span(&self) -> Span {
        self.keys.first().map_or(Span::TOP, |key| key.span)
    }

    /// A plugin's zones, which are the block's unless it names its own.
    pub fn zones_or<'b>(&'b self, own: &'b [Zone<'a>]) -> impl Iterator<Item = &'b Zone<'a>> {
        let keys = if own.is_empty() { &self.keys[..] } else { &[] };
        own.iter().chain(keys.iter().map(|key| &key.zone))
    }

    /// The zones of the block's `kubernetes` plugin.
    pub fn cluster_zones(&self) -> impl Iterator<Item = &Zone<'a>> {
        self.kubernetes.iter().flat_map(|plugin| self.zones_or(&plugin.zones))
    }

    /// Whether exactly this zone is one of the `kubernetes` plugin's domains.
    pub fn is_cluster_domain(&self, zone: &Zone) -> bool {
        self.cluster_zones().take(MAX_COMPARED).any(|own| own.is_domain() && own.is(zone))
    }

    /// The part of a plugin's zone that the block receives: the whole zone, or else the block's own zones within it.
    pub fn narrowed_to<'b>(&'b self, zone: &'b Zone<'a>) -> impl Iterator<Item = &'b Zone<'a>> {
        let keys = || self.keys.iter().take(MAX_COMPARED).map(|key| &key.zone);
        let whole = keys().any(|key| key.covers(&zone.0)).then_some(zone);
        whole.into_iter().chain(keys().filter(move |key| whole.is_none() && zone.covers(&key.0)))
    }

    /// The `forward` lines up to and including the first that takes every query and passes none on.
    pub fn reachable_forwards(&self) -> &[Forward<'a>] {
        let keeps_all = |forward: &Forward| {
            forward.from.as_ref().is_some_and(Zone::is_root)
                && forward.except.is_empty()
                && !forward.passes_on
        };
        self.forwards.iter().position(keeps_all).map_or(&self.forwards, |last| &self.forwards[..=last])
    }

    /// The plugin that ends the queries for a name before `kubernetes` and `forward` see them.
    pub fn intercept(&self, name: &str, family: Family) -> Option<&Intercept<'a>> {
        self.intercepts.iter().find(|intercept| intercept.takes(name, family))
    }

    /// Whether the block forwards to a loopback port other than `port`, where `kubernetes` may be listening.
    pub fn forwards_within_pod(&self, port: Option<u16>) -> bool {
        let mut targets =
            self.forwards.iter().flat_map(|forward| &forward.servers).map(|server| server.target);
        targets
            .any(|to| matches!(to, Target::Address(to) if to.ip().is_loopback() && Some(to.port()) != port))
    }

    pub fn may_listen_on(&self, ip: IpAddr) -> bool {
        let accepts = |bind: &Bind| match bind {
            Bind::Address(own, _) => *own == ip || own.is_unspecified(),
            Bind::Loopback => ip.is_loopback(),
            Bind::Unknown => true,
        };
        self.binds.is_empty() || self.binds.iter().any(accepts)
    }
}

/// Only this many of a block's keys, or of a plugin's zones, are compared with others, which keeps the time linear.
pub const MAX_COMPARED: usize = 256;

/// A plugin besides `kubernetes` and `forward` that answers for zones.
pub struct ZoneSource<'a> {
    /// An empty list means the server block's zones.
    pub zones: Vec<Zone<'a>>,
}

#[derive(PartialEq)]
pub enum Bind<'a> {
    /// The text is kept too, because CoreDNS compares addresses as text.
    Address(IpAddr, Cow<'a, str>),
    Loopback,
    /// Another interface, or an address that is not known.
    Unknown,
}

impl Bind<'_> {
    pub fn is_loopback(&self) -> bool {
        matches!(self, Self::Loopback) || matches!(self, Self::Address(ip, _) if ip.is_loopback())
    }
}

/// An HTTP server that a plugin runs.
pub struct HttpListener {
    pub plugin: &'static str,
    /// `None` when the listen address is unknown or invalid.
    pub port: Option<u16>,
    pub loopback: bool,
    /// The IP address that the server listens on, if it names a specific one.
    pub host: Option<IpAddr>,
    pub span: Span,
}

pub struct Kubernetes<'a> {
    pub zones: Vec<Zone<'a>>,
    /// One of the plugin's zones is unknown or invalid.
    pub has_unknown_zone: bool,
    /// `fallthrough` may pass names outside the reverse zones on to the next plugin.
    pub falls_through: bool,
    /// The option, such as `namespaces` or `labels`, that limits which Services the plugin serves.
    pub filter: Option<(&'static str, Span)>,
    pub watches: Option<Watches>,
    pub span: Span,
}

/// What the `kubernetes` plugin watches besides Services and Namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watches {
    pub endpoints: bool,
    pub pods: bool,
}

impl Watches {
    pub const USUAL: Self = Self { endpoints: true, pods: false };

    pub(super) fn union(self, other: Self) -> Self {
        Self { endpoints: self.endpoints || other.endpoints, pods: self.pods || other.pods }
    }
}

/// A plugin that answers, or refuses, every name in its zones but those that fall through.
pub struct Intercept<'a> {
    pub plugin: Interceptor,
    pub zones: Vec<Zone<'a>>,
    pub fallthrough: Vec<Zone<'a>>,
    pub family: Family,
    pub span: Span,
}

impl Intercept<'_> {
    /// Whether the plugin ends queries for `name`. The caller must know that the server block receives that name.
    pub fn takes(&self, name: &str, family: Family) -> bool {
        [Family::Both, family].contains(&self.family)
            && (self.zones.is_empty() || self.zones.iter().take(MAX_COMPARED).any(|zone| zone.covers(name)))
            && self.fallthrough.len() <= MAX_COMPARED
            && !self.fallthrough.iter().any(|zone| zone.covers(name))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interceptor {
    Hosts,
    Template,
    Acl,
}

impl Interceptor {
    /// How a message names the plugin, and the advice for making it take fewer queries.
    pub fn culprit_and_fix(self) -> (&'static str, &'static str) {
        match self {
            Self::Hosts => ("`hosts`", "Add `fallthrough` as the last line of its block."),
            Self::Template => {
                ("this `template`", "Give it a zone of its own, or a `match` and `fallthrough`.")
            }
            Self::Acl => {
                ("this `acl`", "Put an `allow` for the cluster's networks before the rule that refuses.")
            }
        }
    }
}

/// Which address records are meant: A, AAAA or both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Both,
    V4,
    V6,
}

impl Family {
    pub fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}

/// A rule that rewrites the name in a query.
pub struct Rewrite<'a> {
    pub rule: NameRule<'a>,
    pub span: Span,
}

pub enum NameRule<'a> {
    /// The rule matches one name, or the names with some prefix.
    Narrow,
    /// The rule replaces a suffix or substring (the first field) with the second field.
    Replace(Cow<'a, str>, Cow<'a, str>),
    /// Every name becomes this one.
    Constant(Cow<'a, str>),
    Unknown,
}

pub struct Forward<'a> {
    /// `None` when the zone is unknown or invalid.
    pub from: Option<Zone<'a>>,
    pub except: Vec<Zone<'a>>,
    pub servers: Vec<Server<'a>>,
    /// Some answers may send the query on to the next `forward`.
    pub passes_on: bool,
    pub span: Span,
}

/// An upstream server of `forward`. A resolv.conf file yields one of these for each `nameserver` line.
pub struct Server<'a> {
    pub text: Cow<'a, str>,
    pub target: Target,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// An address that is queried over plain DNS.
    Address(SocketAddr),
    /// The `/etc/resolv.conf` that the container was given.
    Resolver,
    Other,
}

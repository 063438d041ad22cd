//! What is kept of a server block once its words are gone: enough to tell who answers which name, and where.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use super::lexer::Span;
use super::zone::{Key, Zone};

#[derive(Default)]
pub struct Block<'a> {
    pub keys: Vec<Key<'a>>,
    /// Part of it is unknown: an import, a key or a plugin's name.
    pub opaque: bool,
    /// It has a plugin that is not in the table.
    pub foreign: bool,
    /// It has a `view`, so it takes only some of its zones' queries.
    pub view: bool,
    /// It has a plugin besides `forward` that may answer any name.
    pub answers: bool,
    /// A zone or a server of one of its plugins is unknown.
    pub has_unknown_route: bool,
    pub sources: Vec<Source<'a>>,
    pub binds: Vec<Bind<'a>>,
    pub endpoints: Vec<Endpoint>,
    pub kubernetes: Option<Box<Kubernetes<'a>>>,
    /// The plugins that come before `kubernetes` and may end a query.
    pub screens: Vec<Screen<'a>>,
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

    /// The zones of its `kubernetes` plugin.
    pub fn cluster_zones(&self) -> impl Iterator<Item = &Zone<'a>> {
        self.kubernetes.iter().flat_map(|plugin| self.zones_or(&plugin.zones))
    }

    /// Whether `kubernetes` is the plugin for exactly this zone.
    pub fn keeps(&self, zone: &Zone) -> bool {
        self.cluster_zones()
            .take(MAX_COMPARED)
            .any(|own| own.is_domain() && own.0.eq_ignore_ascii_case(&zone.0))
    }

    /// What the block takes of a plugin's zone: all of it, or else the block's own zones within it.
    pub fn narrowed_to<'b>(&'b self, zone: &'b Zone<'a>) -> impl Iterator<Item = &'b Zone<'a>> {
        let keys = || self.keys.iter().take(MAX_COMPARED).map(|key| &key.zone);
        let whole = keys().any(|key| key.covers(&zone.0)).then_some(zone);
        whole.into_iter().chain(keys().filter(move |key| whole.is_none() && zone.covers(&key.0)))
    }

    /// The `forward` lines up to the first that keeps every query.
    pub fn reachable_forwards(&self) -> &[Forward<'a>] {
        let keeps_all = |forward: &Forward| {
            forward.from.as_ref().is_some_and(Zone::is_root)
                && forward.except.is_empty()
                && !forward.passes_on
        };
        self.forwards.iter().position(keeps_all).map_or(&self.forwards, |last| &self.forwards[..=last])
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

/// A block's keys and zones past these are not compared with each other, which keeps the time linear.
pub const MAX_COMPARED: usize = 256;

/// A plugin besides `kubernetes` and `forward` that answers for zones.
pub struct Source<'a> {
    /// None stands for the block's.
    pub zones: Vec<Zone<'a>>,
}

#[derive(PartialEq)]
pub enum Bind<'a> {
    /// With its text, since CoreDNS compares that.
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
pub struct Endpoint {
    pub plugin: &'static str,
    /// `None` when its address is unknown or at fault.
    pub port: Option<u16>,
    pub loopback: bool,
    /// The one address that it listens on.
    pub host: Option<IpAddr>,
    pub span: Span,
}

pub struct Kubernetes<'a> {
    pub zones: Vec<Zone<'a>>,
    /// A zone is unknown or at fault.
    pub opaque: bool,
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
pub struct Screen<'a> {
    pub plugin: &'static str,
    pub zones: Vec<Zone<'a>>,
    pub fallthrough: Vec<Zone<'a>>,
    pub family: Family,
    pub span: Span,
}

/// The address records that a screen takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Both,
    V4,
    V6,
}

/// A rule that rewrites the name in a query.
pub struct Rewrite<'a> {
    pub rule: NameRule<'a>,
    pub span: Span,
}

pub enum NameRule<'a> {
    /// One name, or those with some prefix.
    Narrow,
    /// A suffix or substring, and what takes its place.
    Replace(Cow<'a, str>, Cow<'a, str>),
    /// Every name becomes this one.
    Constant(Cow<'a, str>),
    Unknown,
}

pub struct Forward<'a> {
    /// `None` when it is unknown or at fault.
    pub from: Option<Zone<'a>>,
    pub except: Vec<Zone<'a>>,
    pub written: Vec<Cow<'a, str>>,
    /// Those that speak plain DNS.
    pub targets: Vec<(Target, Span)>,
    /// Some answers send the query on to the next `forward`.
    pub passes_on: bool,
}

#[derive(Clone, Copy)]
pub enum Target {
    Address(SocketAddr),
    /// The `/etc/resolv.conf` that the container was given.
    Resolver,
}

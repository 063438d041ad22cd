//! A summary of a parsed server block: enough to tell which plugin answers which name, and on which address.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use super::chain::{Filter, Step};
use super::grammar::Plugin;
use super::lexer::Span;
use super::zone::{Key, MAX_COMPARED, Zone};

#[derive(Default)]
pub struct Block<'a> {
    pub keys: Vec<Key<'a>>,
    /// An import, a key or a plugin's name in the block could not be resolved.
    pub has_unknown_part: bool,
    /// The block has a plugin that is not in the table.
    pub has_custom_plugin: bool,
    /// The block has a `view`, so it takes only some of its zones' queries.
    pub has_view: bool,
    /// The queries that the `view` lets in, and where it stands.
    pub view: Option<Box<(Filter, Span)>>,
    /// The block has a `rewrite` rule for names.
    pub renames: bool,
    /// A plugin that the table knows only by name may answer any name.
    pub answers_any_name: bool,
    /// A plugin other than `forward` and `kubernetes` answers or refuses some queries.
    pub responds: bool,
    /// A plugin that keeps `ready` from ever answering 200.
    pub never_ready: Option<&'static Plugin>,
    /// A zone or an upstream server of one of the block's plugins is unknown.
    pub has_unknown_route: bool,
    pub zone_sources: Vec<ZoneSource<'a>>,
    pub binds: Vec<Bind<'a>>,
    pub http_listeners: Vec<HttpListener>,
    pub kubernetes: Option<Box<Kubernetes<'a>>>,
    pub hosts: Option<Box<Hosts<'a>>>,
    /// What the plugins ahead of `forward` do, in the order in which a query meets them.
    pub steps: Vec<Step<'a>>,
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
            Bind::Loopback | Bind::PartOfLoopback => ip.is_loopback(),
            Bind::Unknown => true,
        };
        self.binds.is_empty() || self.binds.iter().any(accepts)
    }
}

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
    /// The loopback interface, less some of its addresses.
    PartOfLoopback,
    /// Another interface, or an address that is not known.
    Unknown,
}

impl Bind<'_> {
    pub fn is_loopback(&self) -> bool {
        matches!(self, Self::Loopback | Self::PartOfLoopback)
            || matches!(self, Self::Address(ip, _) if ip.is_loopback())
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
    /// With `lameduck`, CoreDNS goes on answering for a while after it is told to stop.
    pub has_lameduck: bool,
    pub span: Span,
}

pub struct Kubernetes<'a> {
    pub zones: Vec<Zone<'a>>,
    /// One of the plugin's zones is unknown or invalid.
    pub has_unknown_zone: bool,
    /// `fallthrough` may pass names outside the reverse zones on to the next plugin.
    pub falls_through: bool,
    pub filter: Option<ServiceFilter>,
    pub watches: Option<Watches>,
    pub span: Span,
}

/// An option, such as `namespaces` or `labels`, that limits which Services `kubernetes` serves.
#[derive(Clone, Copy)]
pub struct ServiceFilter {
    pub option: &'static str,
    /// It is known to leave out `kubernetes.default`.
    pub hides_api_server: bool,
    pub span: Span,
}

/// What the `kubernetes` plugin watches besides Services and Namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watches {
    pub endpoints: bool,
    pub pods: bool,
    pub service_imports: bool,
}

impl Watches {
    pub const USUAL: Self = Self { endpoints: true, pods: false, service_imports: false };

    pub(super) fn union(self, other: Self) -> Self {
        Self {
            endpoints: self.endpoints || other.endpoints,
            pods: self.pods || other.pods,
            service_imports: self.service_imports || other.service_imports,
        }
    }
}

pub struct Hosts<'a> {
    pub file: Option<Cow<'a, str>>,
    /// The first name among the records that are written in the Corefile itself.
    pub first_name: Option<Cow<'a, str>>,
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

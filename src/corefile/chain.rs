//! What the plugins ahead of `forward` do with a query, as steps that a query passes in order.

use ipnet::IpNet;

use super::grammar::Link;
use super::lexer::Span;
use super::pattern::Pattern;
use super::zone::{MAX_COMPARED, Zone};

pub struct Step<'a> {
    /// The index of `link` in the chain.
    pub rank: usize,
    pub link: &'static Link,
    /// An empty list means the server block's zones.
    pub zones: Vec<Zone<'a>>,
    pub except: Vec<Zone<'a>>,
    pub filter: Filter,
    pub action: Action,
    pub span: Span,
}

pub enum Action {
    /// The plugin answers from its own data, which lacks the name.
    Answer,
    /// The plugin refuses or drops the query, or says that the name does not exist.
    Fail,
    /// The query goes on, but an answer that `kubernetes` gives is lost on its way back.
    LoseAnswer,
    /// The query skips the plugin's remaining steps.
    Pass,
    /// This holds what the part that the filter's pattern matched is replaced with.
    Rename(Box<str>, Then),
    Upstream,
    Kubernetes,
}

/// What follows a `rewrite` rule that applies.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Stop,
    Continue,
}

impl Step<'_> {
    /// The caller must know that the server block receives `name`.
    pub fn covers(&self, name: &str) -> bool {
        (self.zones.is_empty() || self.zones.iter().take(MAX_COMPARED).any(|zone| zone.covers(name)))
            && self.except.len() <= MAX_COMPARED
            && !self.except.iter().any(|zone| zone.covers(name))
    }

    /// Whether the plugin ends every client's query for `name` that reaches it.
    pub fn ends(&self, name: &str, family: Family) -> bool {
        matches!(self.action, Action::Answer | Action::Fail)
            && matches!(self.filter, Filter { sources: Sources::All, names: Pattern::Any, .. })
            && self.filter.family.includes(family)
            && self.covers(name)
    }
}

/// The queries that a step or a `view` applies to.
pub struct Filter {
    pub family: Family,
    pub sources: Sources,
    pub names: Pattern,
}

impl Filter {
    pub const ALL: Self = Self::of(Family::Both);

    pub fn named(names: Pattern) -> Self {
        Self { names, ..Self::ALL }
    }

    pub const fn of(family: Family) -> Self {
        Self { family, sources: Sources::All, names: Pattern::Any }
    }
}

pub enum Sources {
    All,
    Networks(Vec<IpNet>),
    /// The condition cannot be read.
    Unknown,
}

/// Which address records are meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Both,
    V4,
    V6,
    Neither,
}

impl Family {
    pub fn of(ip: std::net::IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    /// The address records among a list of types. `every` is the plugin's word for all types.
    pub fn among<'t>(types: impl Iterator<Item = &'t str> + Clone, every: &str) -> Self {
        let has = |wanted| types.clone().any(|kind| kind == wanted || kind == every);
        match (has("A"), has("AAAA")) {
            (true, true) => Self::Both,
            (true, false) => Self::V4,
            (false, true) => Self::V6,
            (false, false) => Self::Neither,
        }
    }

    pub fn includes(self, other: Self) -> bool {
        self == Self::Both || self == other
    }

    pub fn other(self) -> Self {
        if self == Self::V4 { Self::V6 } else { Self::V4 }
    }

    pub fn record(self) -> &'static str {
        if self == Self::V6 { "AAAA" } else { "A" }
    }
}

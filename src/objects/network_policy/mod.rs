//! Network policies. Each family has a file that translates its dialect into the one form below.

pub(super) mod admin;
pub(super) mod calico;
mod calico_selector;
pub(super) mod cilium;
pub(super) mod kubernetes;

use std::net::IpAddr;

use get_size2::GetSize;
use ipnet::IpNet;

use super::port::Protocol;
use super::{List, Operator, Requirement, Selector, Text};

/// What one object comes to. It has no specs if its plugin would ignore it.
#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub struct NetworkPolicy(pub List<Spec>);

/// The rules for some pods in one direction.
#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct Spec {
    pub direction: Direction,
    pub subject: Match,
    pub tier: Tier,
    /// Within a tier, the lowest comes first.
    pub order: f64,
    /// The first that matches decides.
    pub rules: List<Rule>,
    /// Whether the pods then lose what no rule in the tier allows.
    pub isolates: bool,
    /// Only Cilium reads rules for a direction that `policyTypes` leaves out.
    pub is_unlisted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, GetSize)]
pub enum Direction {
    Ingress,
    Egress,
}

#[derive(Clone, Debug, PartialEq, GetSize)]
pub enum Tier {
    Admin,
    Default,
    Baseline,
    /// One of Calico's.
    Named(Text),
    /// The part of a Calico policy's name before a dot, which names a tier only if there is one of that name.
    Prefix(Text),
}

/// A Calico Tier.
#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct TierSettings {
    pub order: f64,
    /// Whether a flow that no rule matches goes on to the next tier.
    pub passes: bool,
}

#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct Rule {
    pub action: Action,
    /// The other end of the flow, and the flow's port.
    pub peer: Match,
    /// Cilium's DNS proxy refuses a name that fits none of these patterns. Empty allows every name.
    pub names: List<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, GetSize)]
pub enum Action {
    Allow,
    Deny,
    Pass,
}

/// A condition on one end of a flow.
#[derive(Clone, Debug, PartialEq, GetSize)]
pub enum Match {
    All(List<Match>),
    Any(List<Match>),
    Not(Box<Match>),
    /// It cannot be evaluated.
    Unknown,
    /// The condition is about the pod that the policy selects, and not about its peer.
    Local(Box<Match>),
    Pod,
    /// A pod in the policy's own namespace.
    Neighbour,
    Value(Field, Test),
    Network(#[get_size(ignore)] IpNet),
    Entity(Entity),
    /// The endpoints of the Service with this namespace and name. An empty namespace is the policy's own.
    Service(Text, Text),
    Protocol(Protocol),
    Ports(u16, u16),
    NamedPort(Text),
}

/// Something that a pod has.
#[derive(Clone, Debug, PartialEq, GetSize)]
pub enum Field {
    Label(Text),
    NamespaceLabel(Text),
    Namespace,
    Account,
}

#[derive(Clone, Debug, PartialEq, GetSize)]
pub enum Test {
    Exists,
    In(List<Text>),
    Contains(Text),
    StartsWith(Text),
    EndsWith(Text),
}

/// An end that is no pod.
#[derive(Clone, Copy, Debug, PartialEq, GetSize)]
pub enum Entity {
    ApiServer,
    OwnNode,
    OtherNode,
    World,
}

/// Calico puts Kubernetes' own policies at this place in its default tier.
const USUAL_ORDER: f64 = 1000.0;

impl Spec {
    fn new(direction: Direction, subject: Match, rules: impl IntoIterator<Item = Rule>) -> Self {
        let rules = rules.into_iter().collect();
        Self {
            direction,
            subject,
            tier: Tier::Default,
            order: USUAL_ORDER,
            rules,
            isolates: true,
            is_unlisted: false,
        }
    }
}

impl Rule {
    fn new(action: Action, peer: Match) -> Self {
        Self { action, peer, names: List::default() }
    }
}

impl Test {
    pub fn holds(&self, value: &str) -> bool {
        match self {
            Self::Exists => true,
            Self::In(values) => values.binary_search_by(|it| it.as_str().cmp(value)).is_ok(),
            Self::Contains(part) => value.contains(part.as_str()),
            Self::StartsWith(part) => value.starts_with(part.as_str()),
            Self::EndsWith(part) => value.ends_with(part.as_str()),
        }
    }

    fn is(value: &str) -> Self {
        Self::In([value.into()].into_iter().collect())
    }
}

impl Match {
    fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(
            parts.into_iter().filter(|it| !matches!(it, Self::All(inner) if inner.is_empty())),
            Self::All,
        )
    }

    /// Peers that only name a namespace become one sorted list, since a policy may name thousands.
    fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut names, mut others) = (Vec::new(), Vec::new());
        for part in parts {
            match &part {
                Self::All(inner)
                    if let [Self::Pod, Self::Value(Field::Namespace, Test::In(own))] = &inner[..] =>
                {
                    names.extend_from_slice(own)
                }
                _ => others.push(part),
            }
        }
        names.sort_unstable();
        let named = (!names.is_empty()).then(|| {
            Self::all([Self::Pod, Self::Value(Field::Namespace, Test::In(names.into_iter().collect()))])
        });
        Self::joined(named.into_iter().chain(others), Self::Any)
    }

    /// The namespaces to whose pods the condition is limited, if it plainly is.
    pub fn namespaces(&self) -> Option<&[Text]> {
        match self {
            Self::Value(Field::Namespace, Test::In(names)) => Some(names),
            Self::All(parts) => parts.iter().find_map(Self::namespaces),
            _ => None,
        }
    }

    /// In most dialects an empty list of peers or ports stands for all.
    fn any_or_all(parts: impl IntoIterator<Item = Self>) -> Self {
        Some(Self::any(parts)).filter(|it| *it != Self::of(false)).unwrap_or(Self::of(true))
    }

    fn joined(parts: impl IntoIterator<Item = Self>, join: fn(List<Self>) -> Self) -> Self {
        match <[Self; 1]>::try_from(parts.into_iter().collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(parts) => join(parts.into_iter().collect()),
        }
    }

    fn of(holds: bool) -> Self {
        if holds { Self::All(List::default()) } else { Self::Any(List::default()) }
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// An address or a block. A malformed one cannot be evaluated.
    fn network(text: &str) -> Self {
        let parsed = text.parse().ok().or_else(|| Some(text.parse::<IpAddr>().ok()?.into()));
        parsed.map_or(Self::Unknown, |net: IpNet| Self::Network(net.trunc()))
    }

    fn network_except(cidr: &str, except: &[Text]) -> Self {
        Self::all(except.iter().map(|it| Self::network(it).negated()).chain([Self::network(cidr)]))
    }

    /// `condition` says what a test of one of the selector's keys means.
    fn selector(selector: &Selector, condition: impl Fn(&str, Test) -> Self) -> Self {
        let pairs = selector.match_labels.pairs().filter_map(|pair| pair.split_once('='));
        let requirement = |Requirement { key, operator, values }: &Requirement| match operator {
            Operator::In => condition(key, Test::In(values.clone())),
            Operator::NotIn => condition(key, Test::In(values.clone())).negated(),
            Operator::Exists => condition(key, Test::Exists),
            Operator::DoesNotExist => condition(key, Test::Exists).negated(),
            _ => Self::Unknown,
        };
        Self::all(
            pairs
                .map(|(key, value)| condition(key, Test::is(value)))
                .chain(selector.match_expressions.iter().map(requirement)),
        )
    }

    fn label(key: &str, test: Test) -> Self {
        Self::Value(Field::Label(key.into()), test)
    }

    fn namespace_label(key: &str, test: Test) -> Self {
        let is_name = [super::namespace::NAME_LABEL, "projectcalico.org/name"].contains(&key);
        Self::Value(if is_name { Field::Namespace } else { Field::NamespaceLabel(key.into()) }, test)
    }

    /// Whether the condition seems to be meant for cluster DNS: by a usual port, or by a name with `dns` in it.
    pub fn mentions_dns(&self) -> bool {
        let is_dns = |word: &Text| word.contains("dns");
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::mentions_dns),
            Self::Value(_, Test::In(values)) => values
                .iter()
                .any(|it| ["kube-dns", "coredns", "node-local-dns"].iter().any(|name| it.contains(name))),
            Self::Service(_, name) | Self::NamedPort(name) => is_dns(name),
            Self::Ports(first, last) => {
                [53, 1053, 5353, 8053].contains(first)
                    || (*first..=*last).contains(&54) && *first != 0 && *first < 100
            }
            _ => false,
        }
    }
}

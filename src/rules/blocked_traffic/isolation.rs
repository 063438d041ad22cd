//! What a namespace's NetworkPolicies let through.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::ID;
use crate::dns::{DnsService, Provider};
use crate::objects::network_policy::{Direction, NetworkPolicy, Peer, TrafficRule};
use crate::objects::port::{DNS_PORT, Port, Protocol};
use crate::objects::{FieldPath, Key, Kind, Selector};
use crate::rules::{Certainty, Context, Fault};

/// The policies that restrict some pods in one direction, taken together.
pub struct Isolation<'a> {
    /// The policy that a fault points at.
    pub policy: &'a Key,
    pub openings: Vec<&'a TrafficRule>,
}

impl<'a> Isolation<'a> {
    pub fn around(
        context: &Context<'a>,
        namespace: &str,
        direction: Direction,
        selects: impl Fn(&Selector) -> bool,
    ) -> Option<Self> {
        let restricting = context.store.in_namespace(Kind::NetworkPolicy, namespace).filter_map(|object| {
            let policy = object.facts::<NetworkPolicy>().filter(|policy| selects(&policy.pod_selector))?;
            Some((&object.key, policy.rules(direction)?))
        });
        let policies: Vec<_> = restricting.collect();
        let (policy, _) = policies.iter().min_by_key(|(_, rules)| rules.len())?;
        Some(Self { policy, openings: policies.iter().flat_map(|(_, rules)| *rules).collect() })
    }

    pub fn lets_through(&self, port: &Destination<'_>, is_peer: impl Fn(&Peer) -> bool) -> bool {
        self.rules_for(port).any(|rule| rule.peers.is_empty() || rule.peers.iter().any(&is_peer))
    }

    /// The rules that open this port.
    pub fn rules_for(&self, port: &Destination<'_>) -> impl Iterator<Item = &'a TrafficRule> {
        self.openings.iter().copied().filter(|rule| port.is_open(rule))
    }

    pub fn too_intricate(&self, subject: &Key) -> Fault {
        Fault::new(ID, subject, "unchecked").at_most(Certainty::Remark).at(self.policy, FieldPath::Whole).says(
            format!("Whether every namespace reaches {subject} was not checked: its pods' policies have too many selectors."),
            "Let namespaces in by `matchLabels` or `In`, or all at once with `namespaceSelector: {}`.",
        )
    }

    /// Findings that differ only in their protocol read alike, and are shown once.
    pub fn breaches(
        &self,
        subject: &Key,
        cause: &str,
        blocked: &[Protocol],
        say: impl Fn(&str) -> (String, String),
    ) -> Vec<Fault> {
        let protocols = blocked.iter().map(Protocol::to_string).collect::<Vec<_>>().join(" and ");
        let fault = |protocol: &Protocol| {
            let (summary, fix) = say(&protocols);
            let fault = Fault::new(ID, subject, "isolated").detail(format!("{cause} {protocol}")).likely();
            fault.at(self.policy, FieldPath::Field("spec.podSelector".into())).says(summary, fix)
        };
        blocked.iter().map(fault).collect()
    }
}

pub struct Destination<'a> {
    protocol: Protocol,
    pub number: u16,
    /// The provider whose port names count.
    provider: Option<&'a Provider<'a>>,
    /// The provider's names for this port. They are kept, because every named port of a policy is looked up in them.
    names: OnceCell<HashSet<&'a str>>,
}

impl<'a> Destination<'a> {
    /// Policies apply after the Service's port has been translated.
    pub fn of(
        service: &DnsService<'_>,
        provider: Option<&'a Provider<'a>>,
        protocol: Protocol,
    ) -> Option<Self> {
        let target = service.spec.map_or(Some(&Port::Number(DNS_PORT)), |spec| spec.dns_target(protocol))?;
        let number = match target {
            Port::Number(number) => *number,
            Port::Name(_) => provider?.next.spec.port_number(target, protocol)?,
        };
        Some(Self { protocol, number, provider, names: OnceCell::new() })
    }

    pub fn outside(protocol: Protocol, number: u16) -> Self {
        Self { protocol, number, provider: None, names: OnceCell::new() }
    }

    fn has_name(&self, name: &str) -> bool {
        let ports = self.provider.into_iter().flat_map(|it| it.next.spec.ports());
        let own = ports.filter(|it| it.container_port == self.number && it.protocol == self.protocol);
        self.names.get_or_init(|| own.map(|it| it.name.as_str()).collect()).contains(name)
    }

    fn is_open(&self, rule: &TrafficRule) -> bool {
        let mut ranges = rule.ports.iter().filter(|range| range.protocol == self.protocol);
        rule.ports.is_empty()
            || ranges.any(|range| match &range.port {
                None => true,
                Some(Port::Number(first)) => {
                    (*first..=range.end_port.unwrap_or(*first)).contains(&self.number)
                }
                Some(Port::Name(name)) => self.has_name(name),
            })
    }
}

//! A NetworkPolicy.

use serde::{Deserialize, Deserializer};

use super::metadata::{Metadata, Parts};
use super::port::{Port, Protocol};
use super::{List, Selector, Text};

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, NetworkPolicy), D::Error> {
    Parts::<_>::deserialize(source).map(|parts| (parts.metadata, parts.spec))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkPolicy {
    pub pod_selector: Selector,
    policy_types: List<Text>,
    ingress: List<TrafficRule>,
    egress: List<TrafficRule>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Ingress,
    Egress,
}

impl NetworkPolicy {
    /// What it lets through, if it restricts this direction at all.
    pub fn rules(&self, direction: Direction) -> Option<&[TrafficRule]> {
        let (name, rules, by_default) = match direction {
            Direction::Ingress => ("Ingress", &self.ingress, true),
            Direction::Egress => ("Egress", &self.egress, !self.egress.is_empty()),
        };
        let types = &self.policy_types;
        let restricts = if types.is_empty() { by_default } else { types.iter().any(|listed| listed == name) };
        restricts.then_some(rules)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TrafficRule {
    #[serde(rename = "from", alias = "to")]
    pub peers: List<Peer>,
    pub ports: List<PortRange>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Peer {
    pub pod_selector: Option<Selector>,
    pub namespace_selector: Option<Selector>,
    pub ip_block: Option<IpBlock>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct IpBlock {
    cidr: Text,
    except: List<Text>,
}

impl IpBlock {
    pub fn contains(&self, address: std::net::IpAddr) -> bool {
        let within = |cidr: &Text| cidr.parse::<ipnet::IpNet>().is_ok_and(|net| net.contains(&address));
        within(&self.cidr) && !self.except.iter().any(within)
    }

    pub fn is_everything(&self) -> bool {
        self.cidr.ends_with("/0") && self.except.is_empty()
    }

    /// Where a node-local DNS cache listens.
    pub fn is_link_local(&self) -> bool {
        self.cidr.starts_with("169.254.")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PortRange {
    pub protocol: Protocol,
    pub port: Option<Port>,
    pub end_port: Option<u16>,
}

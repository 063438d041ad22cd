//! Services and NetworkPolicies.

use std::fmt;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Labels, List, Selector, Text};

pub const DNS_PORT: u16 = 53;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    #[serde(other)]
    Other,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Other => "SCTP",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Port {
    Name(Text),
    Number(u16),
}

/// An untagged enum would format an error for each variant that it tries and drops.
impl<'de> Deserialize<'de> for Port {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        struct Either;

        impl Visitor<'_> for Either {
            type Value = Port;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a port's number or name")
            }

            fn visit_str<E>(self, name: &str) -> Result<Port, E> {
                Ok(Port::Name(name.into()))
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<Port, E> {
                let too_large = |_| E::invalid_value(Unexpected::Unsigned(number), &self);
                number.try_into().map(Port::Number).map_err(too_large)
            }
        }

        source.deserialize_any(Either)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "\"{name}\""),
            Self::Number(number) => number.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    #[serde(rename = "type")]
    pub service_type: Text,
    #[serde(rename = "clusterIP")]
    pub cluster_ip: Text,
    #[serde(rename = "clusterIPs")]
    cluster_ips: List<Text>,
    pub selector: Labels,
    ports: List<ServicePort>,
    pub internal_traffic_policy: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServicePort {
    port: u16,
    protocol: Protocol,
    target_port: Option<Port>,
}

impl Service {
    /// A manifest may leave the address for the API server to choose.
    pub fn has_cluster_ip(&self) -> bool {
        self.service_type != "ExternalName" && self.cluster_ip != "None"
    }

    pub fn addresses(&self) -> impl Iterator<Item = std::net::IpAddr> {
        [&self.cluster_ip].into_iter().chain(&self.cluster_ips).filter_map(|address| address.parse().ok())
    }

    /// The pods' port to which port 53 leads.
    pub fn dns_target(&self, protocol: Protocol) -> Option<&Port> {
        let port = self.ports.iter().find(|port| port.port == DNS_PORT && port.protocol == protocol)?;
        let written = port.target_port.as_ref().filter(|target| **target != Port::Number(0));
        Some(written.unwrap_or(&Port::Number(DNS_PORT)))
    }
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

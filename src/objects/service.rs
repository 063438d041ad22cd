//! A Service.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::{Metadata, Parts};
use super::port::{DNS_PORT, Port, Protocol};
use super::{Labels, List, Text};

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, Service), D::Error> {
    Parts::<_>::deserialize(source).map(|parts| (parts.metadata, parts.spec))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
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
    pub external_name: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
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

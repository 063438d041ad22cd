//! An EndpointSlice. Only the API server's own is read, for its real address and port.

use std::net::IpAddr;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::Metadata;
use super::{List, Text};

/// The namespace and the name of the API server's Service, and of its EndpointSlice.
pub const API_SERVER: (&str, &str) = ("default", "kubernetes");

#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct EndpointSlice {
    #[get_size(ignore)]
    pub addresses: Vec<IpAddr>,
    pub port: Option<u16>,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, EndpointSlice), D::Error> {
    #[derive(Deserialize)]
    struct Parts {
        metadata: Metadata,
        #[serde(default)]
        endpoints: List<Endpoint>,
        #[serde(default)]
        ports: List<Port>,
    }
    #[derive(Deserialize)]
    struct Endpoint {
        #[serde(default)]
        addresses: List<Text>,
    }
    #[derive(Deserialize)]
    struct Port {
        port: Option<u16>,
    }
    let Parts { metadata, endpoints, ports } = Parts::deserialize(source)?;
    let addresses = endpoints.iter().filter_map(|it| it.addresses.first()?.parse().ok()).take(16).collect();
    Ok((metadata, EndpointSlice { addresses, port: ports.first().and_then(|it| it.port) }))
}

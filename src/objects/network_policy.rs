//! A NetworkPolicy.

use std::net::IpAddr;

use get_size2::GetSize;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer};

use super::metadata::{Metadata, Parts};
use super::port::{Port, Protocol};
use super::{List, Selector, Text};

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, NetworkPolicy), D::Error> {
    Parts::<_>::deserialize(source).map(|parts| (parts.metadata, parts.spec))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkPolicy {
    pub pod_selector: Selector,
    policy_types: List<Text>,
    ingress: List<TrafficRule>,
    egress: List<TrafficRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, GetSize)]
pub enum Direction {
    Ingress,
    Egress,
}

impl NetworkPolicy {
    /// The rules that let traffic through, or `None` if the policy does not restrict this direction.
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

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct TrafficRule {
    #[serde(rename = "from", alias = "to")]
    pub peers: List<Peer>,
    pub ports: List<PortRange>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Peer {
    pub pod_selector: Option<Selector>,
    pub namespace_selector: Option<Selector>,
    pub ip_block: Option<IpBlock>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct IpBlock {
    cidr: Cidr,
    #[serde(deserialize_with = "super::list::sorted")]
    except: List<Cidr>,
}

/// A malformed block is kept as `None`, and holds no address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, GetSize)]
#[serde(from = "Text")]
struct Cidr(#[get_size(ignore)] Option<IpNet>);

impl From<Text> for Cidr {
    fn from(text: Text) -> Self {
        Self(text.parse().ok().as_ref().map(IpNet::trunc))
    }
}

impl IpBlock {
    /// `addresses` must be sorted.
    pub fn holds_any(&self, addresses: &[IpAddr]) -> bool {
        let Some(net) = self.cidr.0 else { return false };
        let mut rest = &addresses[addresses.partition_point(|it| *it < net.network())..];
        for except in self.except.iter().filter_map(|it| it.0) {
            if rest.first().is_some_and(|first| except.contains(first)) {
                rest = &rest[rest.partition_point(|it| *it <= except.broadcast())..];
            }
        }
        rest.first().is_some_and(|first| net.contains(first))
    }

    pub fn is_everything(&self) -> bool {
        self.cidr.0.is_some_and(|net| net.prefix_len() == 0) && self.except.is_empty()
    }

    /// Whether the block is link-local, which is where a node-local DNS cache listens.
    pub fn is_link_local(&self) -> bool {
        matches!(self.cidr.0, Some(IpNet::V4(net)) if net.addr().is_link_local())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct PortRange {
    pub protocol: Protocol,
    pub port: Option<Port>,
    pub end_port: Option<u16>,
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn address(last: u8) -> IpAddr {
        Ipv4Addr::new(10, 0, 0, last).into()
    }

    fn any_net() -> impl Strategy<Value = IpNet> {
        (0..32u8, 27..=32u8).prop_map(|(last, length)| IpNet::new(address(last), length).unwrap())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

        #[test]
        fn searching_finds_what_trying_each_address_does(
            cidr in any_net(), except in vec(any_net(), 0..5), lasts in btree_set(0..40u8, 0..12)
        ) {
            let block: IpBlock = serde_json::from_value(json!({"cidr": cidr, "except": except})).unwrap();
            let addresses: Vec<_> = lasts.into_iter().map(address).collect();
            let holds = |it: &IpAddr| cidr.contains(it) && !except.iter().any(|net| net.contains(it));
            prop_assert_eq!(block.holds_any(&addresses), addresses.iter().any(holds));
        }
    }
}

//! Kubernetes' own NetworkPolicy.

use serde::{Deserialize, Deserializer};

use super::{Action, Direction, Match, NetworkPolicy, Rule, Spec};
use crate::objects::metadata::{Metadata, Parts};
use crate::objects::port::{Port, Protocol};
use crate::objects::{List, Selector, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    pod_selector: Selector,
    policy_types: List<Text>,
    ingress: List<WrittenRule>,
    egress: List<WrittenRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenRule {
    #[serde(rename = "from", alias = "to")]
    peers: List<Peer>,
    ports: List<PortRange>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Peer {
    pod_selector: Option<Selector>,
    namespace_selector: Option<Selector>,
    ip_block: Option<IpBlock>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IpBlock {
    cidr: Text,
    except: List<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PortRange {
    protocol: Protocol,
    port: Option<Port>,
    end_port: Option<u16>,
}

pub fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, NetworkPolicy), D::Error> {
    let Parts { metadata, spec, .. } = Parts::<Written>::deserialize(source)?;
    let subject = Match::all([Match::Neighbour, Match::selector(&spec.pod_selector, Match::label)]);
    let sides = [(Direction::Ingress, "Ingress", &spec.ingress), (Direction::Egress, "Egress", &spec.egress)];
    let specs = sides.into_iter().filter_map(|(direction, name, rules)| {
        let is_listed = match spec.policy_types.is_empty() {
            true => direction == Direction::Ingress || !rules.is_empty(),
            false => spec.policy_types.iter().any(|listed| listed == name),
        };
        let compiled = || Spec {
            is_unlisted: !is_listed,
            ..Spec::new(direction, subject.clone(), rules.iter().map(rule))
        };
        (is_listed || !rules.is_empty()).then(compiled)
    });
    Ok((metadata, NetworkPolicy(specs.collect())))
}

fn rule(rule: &WrittenRule) -> Rule {
    let ports = rule.ports.iter().map(|range| {
        let port = match &range.port {
            None => Match::of(true),
            Some(Port::Number(first)) => Match::Ports(*first, range.end_port.unwrap_or(*first)),
            Some(Port::Name(name)) => Match::NamedPort(name.clone()),
        };
        Match::all([Match::Protocol(range.protocol), port])
    });
    Rule::new(
        Action::Allow,
        Match::all([Match::any_or_all(ports), Match::any_or_all(rule.peers.iter().map(peer))]),
    )
}

fn peer(peer: &Peer) -> Match {
    if let Some(IpBlock { cidr, except }) = &peer.ip_block {
        return Match::network_except(cidr, except);
    }
    let namespace = peer
        .namespace_selector
        .as_ref()
        .map(|it| Match::all([Match::Pod, Match::selector(it, Match::namespace_label)]));
    let pods = peer.pod_selector.iter().map(|selector| Match::selector(selector, Match::label));
    Match::all([namespace.unwrap_or(Match::Neighbour)].into_iter().chain(pods))
}

//! AdminNetworkPolicy, BaselineAdminNetworkPolicy and ClusterNetworkPolicy.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::{Action, Direction, Entity, Match, NetworkPolicy, Rule, Spec, Tier};
use crate::objects::metadata::{Metadata, Parts};
use crate::objects::port::Protocol;
use crate::objects::{List, Selector, Text};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    tier: Text,
    priority: u16,
    subject: Peer,
    ingress: List<WrittenRule>,
    egress: List<WrittenRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenRule {
    action: Text,
    #[serde(rename = "from", alias = "to")]
    peers: List<Peer>,
    #[serde(alias = "protocols")]
    ports: List<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Peer {
    namespaces: Option<Selector>,
    pods: Option<Pods>,
    nodes: Option<Selector>,
    networks: Option<List<Text>>,
    domain_names: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pods {
    namespace_selector: Selector,
    pod_selector: Selector,
}

/// The first three fields are those of v1alpha1.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    port_number: Option<Range>,
    port_range: Option<Range>,
    #[serde(alias = "destinationNamedPort")]
    named_port: Option<Text>,
    tcp: Option<OfProtocol>,
    udp: Option<OfProtocol>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Range {
    protocol: Protocol,
    #[serde(alias = "port")]
    start: u16,
    end: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OfProtocol {
    destination_port: Option<Destination>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Destination {
    number: u16,
    range: Option<Range>,
}

pub fn decode<'de, const IS_BASELINE: bool, D: Deserializer<'de>>(
    source: D,
) -> Result<(Metadata, NetworkPolicy), D::Error> {
    let Parts { metadata, spec, .. } = Parts::<Written>::deserialize(source)?;
    let tier = if IS_BASELINE || spec.tier == "Baseline" { Tier::Baseline } else { Tier::Admin };
    let sides = [(Direction::Ingress, &spec.ingress), (Direction::Egress, &spec.egress)];
    let specs = sides.into_iter().filter(|(_, rules)| !rules.is_empty()).map(|(direction, rules)| Spec {
        tier: tier.clone(),
        order: spec.priority.into(),
        isolates: false,
        ..Spec::new(direction, peer(&spec.subject), rules.iter().map(rule))
    });
    Ok((metadata, NetworkPolicy(specs.collect())))
}

fn rule(written: &WrittenRule) -> Rule {
    let action = match written.action.as_str() {
        "Allow" | "Accept" => Action::Allow,
        "Pass" => Action::Pass,
        _ => Action::Deny,
    };
    Rule::new(
        action,
        Match::all([
            Match::any_or_all(written.ports.iter().map(port)),
            Match::any(written.peers.iter().map(peer)),
        ]),
    )
}

fn peer(peer: &Peer) -> Match {
    let in_namespaces =
        |selector| Match::all([Match::Pod, Match::selector(selector, Match::namespace_label)]);
    match peer {
        Peer { namespaces: Some(selector), .. } => in_namespaces(selector),
        Peer { pods: Some(pods), .. } => Match::all([
            in_namespaces(&pods.namespace_selector),
            Match::selector(&pods.pod_selector, Match::label),
        ]),
        Peer { networks: Some(networks), .. } => Match::any(networks.iter().map(|net| Match::network(net))),
        Peer { nodes: Some(selector), .. } => {
            let nodes = Match::any([Entity::OwnNode, Entity::OtherNode].map(Match::Entity));
            Match::all([nodes, Match::selector(selector, |_, _| Match::Unknown)])
        }
        Peer { domain_names: Some(_), .. } => Match::all([Match::Entity(Entity::World), Match::Unknown]),
        _ => Match::Unknown,
    }
}

fn port(port: &Port) -> Match {
    let ports = |range: &Range| Match::Ports(range.start, range.end.max(range.start));
    let ranges = port
        .port_number
        .iter()
        .chain(&port.port_range)
        .map(|it| Match::all([Match::Protocol(it.protocol), ports(it)]));
    let by_protocol = [(Protocol::Tcp, &port.tcp), (Protocol::Udp, &port.udp)].into_iter().filter_map(
        |(protocol, written)| {
            let destination = written.as_ref()?.destination_port.iter();
            let numbers =
                destination.map(|it| it.range.as_ref().map_or(Match::Ports(it.number, it.number), ports));
            Some(Match::all(numbers.chain([Match::Protocol(protocol)])))
        },
    );
    // A list whose only port is of another protocol must not read as an empty one, which would match all.
    Match::any(
        ranges
            .chain(by_protocol)
            .chain(port.named_port.clone().map(Match::NamedPort))
            .chain([Match::Protocol(Protocol::Other)]),
    )
}

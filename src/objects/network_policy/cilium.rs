//! CiliumNetworkPolicy and CiliumClusterwideNetworkPolicy.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::{Action, Direction, Entity, Field, Match, NetworkPolicy, Rule, Spec, Test};
use crate::objects::metadata::Metadata;
use crate::objects::port::{Port, Protocol};
use crate::objects::{List, Selector, Text};

const NAMESPACE: &str = "io.kubernetes.pod.namespace";
const NAMESPACE_LABELS: &str = "io.cilium.k8s.namespace.labels.";

#[derive(Deserialize)]
struct Parts {
    metadata: Metadata,
    spec: Option<Written>,
    #[serde(default)]
    specs: List<Written>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    endpoint_selector: Option<Selector>,
    node_selector: Option<IgnoredAny>,
    enable_default_deny: DefaultDeny,
    ingress: List<WrittenRule>,
    ingress_deny: List<WrittenRule>,
    egress: List<WrittenRule>,
    egress_deny: List<WrittenRule>,
}

#[derive(Default, Deserialize)]
struct DefaultDeny {
    ingress: Option<bool>,
    egress: Option<bool>,
}

/// An empty list of peers matches nothing, and so differs from one that is absent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenRule {
    #[serde(alias = "fromEndpoints")]
    to_endpoints: Option<List<Selector>>,
    #[serde(alias = "fromEntities")]
    to_entities: Option<List<Text>>,
    #[serde(rename = "toCIDR", alias = "fromCIDR")]
    to_cidr: Option<List<Text>>,
    #[serde(rename = "toCIDRSet", alias = "fromCIDRSet")]
    to_cidr_set: Option<List<CidrSet>>,
    to_services: Option<List<ServicePeer>>,
    #[serde(rename = "toFQDNs")]
    to_fqdns: Option<List<IgnoredAny>>,
    #[serde(alias = "fromGroups")]
    to_groups: Option<List<IgnoredAny>>,
    #[serde(alias = "fromNodes")]
    to_nodes: Option<List<IgnoredAny>>,
    to_ports: List<PortRule>,
    icmps: List<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CidrSet {
    cidr: Option<Text>,
    except: List<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServicePeer {
    k8s_service: Option<NamedService>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedService {
    service_name: Text,
    namespace: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PortRule {
    ports: List<WrittenPort>,
    rules: Layer7,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenPort {
    port: Option<Port>,
    end_port: Option<u16>,
    protocol: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Layer7 {
    dns: List<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Name {
    match_name: Option<Text>,
    match_pattern: Option<Text>,
}

pub fn decode_namespaced<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<(Metadata, NetworkPolicy), D::Error> {
    Parts::deserialize(source).map(|parts| compile(parts, true))
}

pub fn decode_cluster_wide<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<(Metadata, NetworkPolicy), D::Error> {
    Parts::deserialize(source).map(|parts| compile(parts, false))
}

fn compile(Parts { metadata, spec, specs }: Parts, is_namespaced: bool) -> (Metadata, NetworkPolicy) {
    let all = || spec.iter().chain(&specs);
    // The agent ignores the whole object if any part of it is invalid.
    let is_valid = all().all(|written| written.is_valid(is_namespaced));
    (
        metadata,
        NetworkPolicy(all().filter(|_| is_valid).flat_map(|written| written.specs(is_namespaced)).collect()),
    )
}

impl Written {
    fn is_valid(&self, is_namespaced: bool) -> bool {
        let mut rules = [&self.ingress, &self.ingress_deny, &self.egress, &self.egress_deny]
            .into_iter()
            .flatten()
            .peekable();
        rules.peek().is_some()
            && rules.all(WrittenRule::is_valid)
            && self.ingress.iter().flat_map(|rule| &rule.to_ports).all(|ports| ports.rules.dns.is_empty())
            && self.endpoint_selector.is_some() != self.node_selector.is_some()
            && !(is_namespaced && self.node_selector.is_some())
    }

    fn specs(&self, is_namespaced: bool) -> Vec<Spec> {
        let Some(selector) = &self.endpoint_selector else { return Vec::new() };
        let subject = Match::all([
            if is_namespaced { Match::Neighbour } else { Match::Pod },
            Match::selector(selector, condition),
        ]);
        let DefaultDeny { ingress, egress } = self.enable_default_deny;
        let lists = [
            (Direction::Ingress, Action::Deny, &self.ingress_deny, ingress),
            (Direction::Ingress, Action::Allow, &self.ingress, ingress),
            (Direction::Egress, Action::Deny, &self.egress_deny, egress),
            (Direction::Egress, Action::Allow, &self.egress, egress),
        ];
        let spec = |(direction, action, rules, default_deny): (_, _, &List<WrittenRule>, Option<bool>)| {
            let spec = Spec::new(
                direction,
                subject.clone(),
                rules.iter().flat_map(|it| it.rules(action, is_namespaced)),
            );
            // A deny rule beats every allow rule.
            let order = if action == Action::Deny { f64::MIN } else { spec.order };
            Spec { order, isolates: default_deny != Some(false), ..spec }
        };
        lists.into_iter().filter(|(.., rules, _)| !rules.is_empty()).map(spec).collect()
    }
}

impl WrittenRule {
    /// For each kind of peer that the rule has, the peers.
    fn peers(&self, is_namespaced: bool) -> Vec<Vec<Match>> {
        fn each<T>(list: &Option<List<T>>, compile: impl Fn(&T) -> Match) -> Option<Vec<Match>> {
            list.as_ref().map(|list| list.iter().map(compile).collect())
        }
        let outside = || Match::all([Match::Entity(Entity::World), Match::Unknown]);
        let service = |it: &NamedService| Match::Service(it.namespace.clone(), it.service_name.clone());
        let kinds = [
            each(&self.to_endpoints, |selector| endpoints(selector, is_namespaced)),
            each(&self.to_entities, |name| entity(name)),
            each(&self.to_cidr, |cidr| Match::network(cidr)),
            each(&self.to_cidr_set, |set| {
                set.cidr.as_ref().map_or_else(outside, |cidr| Match::network_except(cidr, &set.except))
            }),
            each(&self.to_services, |peer| peer.k8s_service.as_ref().map_or(Match::Unknown, service)),
            // A name allows the addresses that the pod has looked up, and the DNS pods look up no upstream.
            each(&self.to_fqdns, |_| Match::all([Match::Entity(Entity::ApiServer), outside()])),
            each(&self.to_groups, |_| outside()),
            each(&self.to_nodes, |_| Match::all([entity("remote-node"), Match::Unknown])),
        ];
        kinds.into_iter().flatten().collect()
    }

    fn is_valid(&self) -> bool {
        let has_range =
            |rule: &PortRule| rule.ports.iter().any(|port| port.end_port.is_some_and(|end| end > 0));
        self.peers(false).iter().filter(|peers| !peers.is_empty()).count() <= 1
            && self.to_ports.iter().all(|rule| rule.rules.dns.is_empty() || !has_range(rule))
    }

    fn rules(&self, action: Action, is_namespaced: bool) -> Vec<Rule> {
        let kinds = self.peers(is_namespaced);
        let peer = if kinds.is_empty() {
            Match::of(!self.to_ports.is_empty())
        } else {
            Match::any(kinds.into_iter().flatten())
        };
        let rule = |ports: Match, names| Rule { action, peer: Match::all([ports, peer.clone()]), names };
        if self.to_ports.is_empty() {
            return vec![rule(Match::of(self.icmps.is_empty()), List::default())];
        }
        // Two rules at most, so that the peers are not copied for each list of ports.
        let (plain, proxied): (Vec<_>, Vec<_>) = self.to_ports.iter().partition(|it| it.rules.dns.is_empty());
        let compile = |lists: Vec<&PortRule>| {
            let names = lists
                .iter()
                .flat_map(|it| &it.rules.dns)
                .filter_map(|it| it.match_pattern.clone().or(it.match_name.clone()));
            rule(
                Match::any(lists.iter().map(|it| Match::any_or_all(it.ports.iter().map(port)))),
                names.collect(),
            )
        };
        [plain, proxied].into_iter().filter(|lists| !lists.is_empty()).map(compile).collect()
    }
}

fn port(written: &WrittenPort) -> Match {
    let protocol = match written.protocol.to_ascii_uppercase().as_str() {
        "" | "ANY" => Match::of(true),
        "UDP" => Match::Protocol(Protocol::Udp),
        "TCP" => Match::Protocol(Protocol::Tcp),
        _ => Match::of(false),
    };
    let range = |first: u16| {
        if first == 0 {
            Match::of(true)
        } else {
            Match::Ports(first, written.end_port.unwrap_or(0).max(first))
        }
    };
    let port = match &written.port {
        None => range(0),
        Some(Port::Number(number)) => range(*number),
        Some(Port::Name(text)) => {
            text.parse().map_or_else(|_| Match::NamedPort(text.to_ascii_lowercase()), range)
        }
    };
    Match::all([protocol, port])
}

fn entity(name: &str) -> Match {
    let [api_server, own_node, other_node] =
        [Entity::ApiServer, Entity::OwnNode, Entity::OtherNode].map(Match::Entity);
    match name {
        "all" => Match::of(true),
        "cluster" => Match::any([Match::Pod, api_server, own_node, other_node]),
        "kube-apiserver" => api_server,
        "host" => own_node,
        "remote-node" => other_node,
        "world" | "world-ipv4" | "world-ipv6" => Match::Entity(Entity::World),
        _ => Match::of(false),
    }
}

fn without_source(key: &str) -> &str {
    key.strip_prefix("k8s:").or_else(|| key.strip_prefix("any:")).unwrap_or(key)
}

/// In a namespaced policy, a selector stays in its namespace unless it speaks of namespaces.
fn endpoints(selector: &Selector, is_namespaced: bool) -> Match {
    let keys = selector.match_labels.pairs().filter_map(|pair| pair.split('=').next());
    let keys: Vec<_> =
        keys.chain(selector.match_expressions.iter().map(|it| it.key.as_str())).map(without_source).collect();
    let scope = match keys.iter().any(|key| *key == NAMESPACE || key.starts_with(NAMESPACE_LABELS)) {
        _ if keys.iter().any(|key| key.starts_with("reserved:")) => Match::of(true),
        false if is_namespaced => Match::Neighbour,
        _ => Match::Pod,
    };
    Match::all([scope, Match::selector(selector, condition)])
}

fn condition(key: &str, test: Test) -> Match {
    match without_source(key) {
        NAMESPACE => Match::Value(Field::Namespace, test),
        "io.cilium.k8s.policy.serviceaccount" => Match::Value(Field::Account, test),
        "io.cilium.k8s.policy.cluster" if test == Test::Exists => Match::Pod,
        "io.cilium.k8s.policy.cluster" => Match::Unknown,
        key if let Some(label) = key.strip_prefix(NAMESPACE_LABELS) => Match::namespace_label(label, test),
        key if let Some(name) = key.strip_prefix("reserved:") => entity(name),
        // The agent drops these labels.
        key if key.starts_with("kubernetes.io") || key == "pod-template-hash" => Match::of(false),
        key => Match::label(key, test),
    }
}

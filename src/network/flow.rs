//! A flow, and whether a policy's condition holds for it. `None` stands for "cannot be told".

use std::cell::Cell;
use std::net::IpAddr;

use ipnet::IpNet;

use super::agent::{Agent, Plugin};
use crate::objects::endpoint_slice::API_SERVER;
use crate::objects::network_policy::{Entity, Field, Match, Test};
use crate::objects::pod_spec::PodSpec;
use crate::objects::port::Protocol;
use crate::objects::{Key, Labels, Text};

/// Policies see a packet after a Service's address and port have been translated.
#[derive(Clone, Copy)]
pub struct Flow<'a> {
    pub from: End<'a>,
    pub to: End<'a>,
    pub protocol: Protocol,
    pub port: u16,
    /// The cluster's domain, if the flow carries queries for it.
    pub domain: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum End<'a> {
    Pod(Pod<'a>),
    /// Anything else, with its address if that is known.
    Host(Place, Option<IpAddr>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// A client on the network of another node than the receiving pod's.
    OtherNode,
    /// A node cache, which Cilium takes for the node or for the world, depending on which started first.
    Cache,
    /// `shares_node` says that the sending pod may run on the same node.
    ApiServer {
        is_on_node: Option<bool>,
        shares_node: bool,
    },
    Outside,
}

#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub namespace: &'a str,
    pub namespace_labels: &'a Labels,
    pub labels: &'a Labels,
    pub account: &'a str,
    /// The pod stands for every pod of its namespace, so its labels and its account are not known.
    pub is_any: bool,
    /// It names the pod's ports.
    pub spec: Option<&'a PodSpec>,
    /// The Services that lead to it.
    pub services: &'a [&'a Key],
    /// Some addresses from the pods' network, and a Service's address.
    pub samples: (&'a [IpAddr], Option<IpAddr>),
}

/// One evaluation of one policy's conditions.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub agent: &'a Agent,
    pub flow: &'a Flow<'a>,
    /// The policy's namespace, and the pod that it selects.
    pub namespace: &'a str,
    pub local: End<'a>,
    /// How many more conditions may be evaluated.
    pub budget: &'a Cell<usize>,
}

impl Scene<'_> {
    pub fn holds(&self, condition: &Match, end: End<'_>) -> Option<bool> {
        self.budget.set(self.budget.get().checked_sub(1)?);
        let pod = if let End::Pod(pod) = end { Some(pod) } else { None };
        match condition {
            Match::All(parts) => self.first(parts, end, false),
            Match::Any(parts) => self.first(parts, end, true),
            Match::Not(inner) => self.holds(inner, end).map(|it| !it),
            Match::Unknown => None,
            Match::Local(inner) => self.holds(inner, self.local),
            Match::Pod => Some(pod.is_some()),
            Match::Neighbour => Some(pod.is_some_and(|pod| pod.namespace == self.namespace)),
            Match::Value(field, test) => pod.map_or(Some(false), |pod| pod.has(field, test)),
            Match::Network(net) => self.is_in(*net, end),
            Match::Entity(entity) => is_entity(end, *entity),
            Match::Service(namespace, name) => {
                self.is_behind((if namespace.is_empty() { self.namespace } else { namespace }, name), end)
            }
            Match::Protocol(protocol) => Some(*protocol == self.flow.protocol),
            Match::Ports(first, last) => Some((*first..=*last).contains(&self.flow.port)),
            Match::NamedPort(name) => {
                let End::Pod(receiver) = self.flow.to else { return Some(false) };
                self.budget.set(self.budget.get().saturating_sub(receiver.spec?.ports().count()));
                let mut ports = receiver.spec?.ports();
                Some(ports.any(|it| {
                    it.name == name
                        && it.protocol == self.flow.protocol
                        && it.container_port == self.flow.port
                }))
            }
        }
    }

    /// `decisive` if any part gives that, and otherwise its opposite if every part is known.
    fn first(&self, parts: &[Match], end: End<'_>, decisive: bool) -> Option<bool> {
        let mut outcome = Some(!decisive);
        for part in parts.iter().take_while(|_| self.budget.get() > 0) {
            match self.holds(part, end) {
                Some(found) if found == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome.filter(|_| self.budget.get() > 0)
    }

    fn is_in(&self, net: IpNet, end: End<'_>) -> Option<bool> {
        let holds = match end {
            _ if net.prefix_len() == 0 => Some(true),
            End::Host(_, Some(address)) => Some(net.contains(&address)),
            End::Host(Place::Outside, None) => None,
            End::Host(..) => (!may_be_inside(net)).then_some(false),
            End::Pod(pod) => self.holds_pods(net, pod.samples),
        };
        // On Cilium a block matches only what is outside the cluster.
        match is_entity(end, Entity::World) {
            _ if self.agent.plugin != Some(Plugin::Cilium) => holds,
            Some(true) => holds,
            Some(false) if !self.agent.matches_blocks_inside => Some(false),
            _ => holds.filter(|holds| !holds),
        }
    }

    fn holds_pods(&self, net: IpNet, (pods, service): (&[IpAddr], Option<IpAddr>)) -> Option<bool> {
        let has_service = service.is_some_and(|address| net.contains(&address));
        let is_near = |pod: &IpAddr| IpNet::new(*pod, 14).is_ok_and(|around| around.contains(&net));
        match pods.iter().filter(|pod| net.contains(*pod)).count() {
            0 if pods.is_empty() && has_service && net.prefix_len() <= 8 => Some(true),
            // Some plugins apply policies before the Service's address is translated.
            0 if (has_service && !self.agent.is_known()) || pods.iter().any(is_near) => None,
            0 => (!pods.is_empty() || !may_be_inside(net)).then_some(false),
            count => (count == pods.len()).then_some(true),
        }
    }

    fn is_behind(&self, service: (&str, &str), end: End<'_>) -> Option<bool> {
        match end {
            End::Pod(pod) if pod.spec.is_none() => None,
            End::Pod(pod) => Some(pod.services.iter().any(|key| (&*key.namespace, &*key.name) == service)),
            // Cilium turns a Service with no selector into blocks.
            End::Host(Place::ApiServer { .. }, _)
                if service == API_SERVER && self.agent.plugin == Some(Plugin::Cilium) =>
            {
                is_entity(end, Entity::World)
            }
            End::Host(Place::ApiServer { .. }, _) => Some(service == API_SERVER),
            End::Host(..) => Some(false),
        }
    }
}

impl Pod<'_> {
    fn has(&self, field: &Field, test: &Test) -> Option<bool> {
        let value = match field {
            Field::Label(_) | Field::Account if self.is_any => return None,
            Field::Label(key) => self.labels.get(key),
            Field::NamespaceLabel(key) => self.namespace_labels.get(key),
            Field::Namespace => Some(self.namespace),
            Field::Account => Some(self.account),
        };
        Some(value.is_some_and(|value| test.holds(value)))
    }
}

fn is_entity(end: End<'_>, entity: Entity) -> Option<bool> {
    let End::Host(place, _) = end else { return Some(false) };
    match (place, entity) {
        (Place::ApiServer { .. }, Entity::ApiServer)
        | (Place::Outside, Entity::World)
        | (Place::OtherNode, Entity::OtherNode) => Some(true),
        (Place::ApiServer { is_on_node, .. }, Entity::World) => is_on_node.map(|it| !it),
        (Place::ApiServer { is_on_node, .. }, Entity::OtherNode) => is_on_node,
        (Place::ApiServer { is_on_node, shares_node: true }, Entity::OwnNode) => is_on_node.filter(|it| !it),
        (Place::Cache, Entity::OwnNode | Entity::World) => None,
        _ => Some(false),
    }
}

/// Whether a block can hold pods or nodes, going only by what its addresses are reserved for.
fn may_be_inside(net: IpNet) -> bool {
    match net.addr() {
        IpAddr::V4(ip) => {
            ip.is_private() || matches!(ip.octets(), [100, 64..128, ..]) || net.prefix_len() < 8
        }
        IpAddr::V6(ip) => !ip.is_unicast_link_local(),
    }
}

/// The labels and the account of a pod that `subject` may well select. Tenants' pods are not read, so it stands in.
pub fn some_pod_of(subject: &Match) -> (Labels, Option<Text>) {
    match subject {
        Match::All(parts) => parts
            .iter()
            .take(16)
            .map(some_pod_of)
            .fold((Labels::NONE, None), |all, one| (all.0.union(&one.0), all.1.or(one.1))),
        Match::Any(parts) => parts.first().map(some_pod_of).unwrap_or_default(),
        Match::Value(field, test) => {
            let value = match test {
                Test::Exists => "any",
                Test::In(values) => values.first().map_or("", Text::as_str),
                Test::Contains(part) | Test::StartsWith(part) | Test::EndsWith(part) => part,
            };
            match field {
                Field::Label(key) => (Labels::one(key, value), None),
                Field::Account => (Labels::NONE, Some(value.into())),
                _ => Default::default(),
            }
        }
        _ => Default::default(),
    }
}

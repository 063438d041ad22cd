//! What a pod asks of the other pods around a node. Only those of the guarded namespaces are known.

use foldhash::HashSet;

use super::demands::Obstacle;
use crate::objects::affinity::PodTerm;
use crate::objects::pod_spec::{ContainerPort, PodSpec};
use crate::objects::{Kind, Labels, Object, Store, Text};

/// Each term is a search among the pods, and a real spec has one or two.
pub(super) const MAX_TERMS: usize = 8;
/// Each host port is compared with the ports of every pod, and a real spec has few.
const MAX_HOST_PORTS: usize = 16;

/// Where the pods are that one term of required affinity or anti-affinity selects.
pub(super) struct Domains<'a> {
    pub topology: &'a str,
    /// Values of the topology label.
    taken: HashSet<&'a str>,
    /// Pods that are not yet scheduled, and that only a worker can take.
    pub waiting: usize,
}

impl<'a> Domains<'a> {
    pub fn find(
        store: &'a Store,
        namespace: &Text,
        term: &'a PodTerm,
        counts: impl Fn(&Object) -> bool,
    ) -> Self {
        let mut domains = Self { topology: &term.topology_key, taken: HashSet::default(), waiting: 0 };
        let Some(selector) = &term.label_selector else { return domains };
        let namespaces: HashSet<_> = namespaces(namespace, term).collect();
        let pods =
            namespaces.into_iter().flat_map(|namespace| store.selected(Kind::Pod, namespace, selector));
        for pod in pods.filter(|pod| counts(pod)).filter_map(Object::live_pod) {
            domains.waiting += usize::from(pod.node.is_empty() && pod.barred_from_control_plane);
            let node = store.named(Kind::Node, "", &pod.node);
            domains.taken.extend(node.and_then(|node| node.labels.get(&term.topology_key)));
        }
        domains
    }

    pub fn hold(&self, node: &Object) -> bool {
        node.labels.get(self.topology).is_some_and(|domain| self.taken.contains(domain))
    }
}

fn namespaces<'a>(own: &'a Text, term: &'a PodTerm) -> impl Iterator<Item = &'a Text> {
    let has_own = term.namespace_selector.as_ref().map_or(term.namespaces.is_empty(), |it| it.is_empty());
    term.namespaces.iter().chain(has_own.then_some(own))
}

#[derive(Default)]
pub struct Neighbours<'a> {
    /// `None` in place of the pods where this one would be the first of its group, and may go anywhere.
    wanted: Vec<(&'a str, Option<Domains<'a>>)>,
    shunned: Vec<Domains<'a>>,
    /// The names of the nodes where one of its host ports is taken.
    occupied: HashSet<&'a str>,
}

impl<'a> Neighbours<'a> {
    /// Pods for which `is_replaced` holds are taken to be gone.
    pub fn find(
        store: &'a Store,
        namespace: &Text,
        (labels, spec): (&Labels, &'a PodSpec),
        is_replaced: impl Fn(&Object) -> bool,
    ) -> Self {
        let domains = |term| Domains::find(store, namespace, term, |pod| !is_replaced(pod));
        let wanted = |term: &'a PodTerm| {
            let selects_itself = term.label_selector.as_ref().is_some_and(|it| it.matches(labels))
                && namespaces(namespace, term).any(|it| it == namespace);
            (&*term.topology_key, Some(domains(term)).filter(|it| !(selects_itself && it.taken.is_empty())))
        };
        let terms =
            |terms: &'a [PodTerm]| terms.iter().take(if spec.node_name.is_empty() { MAX_TERMS } else { 0 });
        let own: Vec<_> = spec.host_ports().take(MAX_HOST_PORTS).collect();
        let others = store.all(Kind::Pod).take_while(|_| !own.is_empty()).filter(|pod| !is_replaced(pod));
        let rivals = others
            .filter_map(Object::live_pod)
            .filter(|pod| pod.spec.host_ports().any(|theirs| own.iter().any(|own| collide(*own, theirs))));
        Self {
            wanted: terms(spec.pod_affinity()).map(wanted).collect(),
            shunned: terms(spec.anti_affinity()).map(domains).collect(),
            occupied: rivals.map(|pod| pod.node.as_str()).collect(),
        }
    }

    pub fn obstacle(&self, node: &Object) -> Option<Obstacle<'a>> {
        let is_met = |(topology, domains): &(&str, Option<Domains<'_>>)| {
            domains.as_ref().map_or_else(|| node.labels.get(topology).is_some(), |it| it.hold(node))
        };
        if !self.wanted.iter().all(is_met) {
            Some(Obstacle::PodAffinity)
        } else if self.shunned.iter().any(|domains| domains.hold(node)) {
            Some(Obstacle::PodAntiAffinity)
        } else {
            self.occupied.contains(node.key.name.as_str()).then_some(Obstacle::HostPort)
        }
    }
}

fn collide((number, port): (u16, &ContainerPort), (other_number, other): (u16, &ContainerPort)) -> bool {
    let is_any = |port: &ContainerPort| matches!(&*port.host_ip, "" | "0.0.0.0");
    number == other_number
        && port.protocol == other.protocol
        && (is_any(port) || is_any(other) || port.host_ip == other.host_ip)
}

//! What a pod asks of the node itself.

use std::fmt;

use crate::objects::node::{Node, Taint};
use crate::objects::pod_spec::PodSpec;
use crate::objects::quantity::{Quantity, Totals};
use crate::objects::{Object, Text};

/// The taint that stands for a cordon.
const CORDON: Taint = Taint {
    key: Text::const_new("node.kubernetes.io/unschedulable"),
    value: Text::const_new(""),
    effect: Text::const_new("NoSchedule"),
};

/// Why a node cannot take a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    NodeName,
    NodeSelector,
    NodeAffinity,
    NotReady,
    Cordoned,
    Taint(&'a str),
    OtherOs,
    NoTopology(&'a str),
    TooLittle(&'a str),
    /// The node does not say how much it has, as every kubelet does.
    Unreported(&'a str),
    PodAffinity,
    PodAntiAffinity,
    HostPort,
}

impl Obstacle<'_> {
    /// Whether the obstacle is certain. An uncertain one rests on facts that dnsguard sees only in part.
    pub fn is_certain(self) -> bool {
        !matches!(self, Self::Unreported(_) | Self::PodAffinity | Self::PodAntiAffinity | Self::HostPort)
    }

    /// The field of the pod's spec that causes the obstacle.
    pub fn field(self) -> &'static str {
        match self {
            Self::NodeName => "nodeName",
            Self::NodeSelector => "nodeSelector",
            Self::NodeAffinity | Self::PodAffinity | Self::PodAntiAffinity => "affinity",
            Self::NotReady | Self::Cordoned | Self::Taint(_) => "tolerations",
            Self::OtherOs => "os",
            Self::NoTopology(_) => "topologySpreadConstraints",
            Self::TooLittle(_) | Self::Unreported(_) | Self::HostPort => "containers",
        }
    }
}

/// The text is worded to follow a count, such as "2 nodes".
impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeName => f.write_str("not the one in its nodeName"),
            Self::NodeSelector => f.write_str("outside its nodeSelector"),
            Self::NodeAffinity => f.write_str("outside its node affinity"),
            Self::NotReady => f.write_str("not Ready"),
            Self::Cordoned => f.write_str("cordoned"),
            Self::Taint(key) => write!(f, "with the taint {key}"),
            Self::OtherOs => f.write_str("with another operating system"),
            Self::NoTopology(key) => write!(f, "without the label {key} to spread over"),
            Self::TooLittle(resource) | Self::Unreported(resource) => write!(f, "with too little {resource}"),
            Self::PodAffinity => f.write_str("without the pod that its affinity asks for"),
            Self::PodAntiAffinity => f.write_str("with a pod that its anti-affinity rules out"),
            Self::HostPort => f.write_str("with one of its host ports taken"),
        }
    }
}

pub struct Demands<'a> {
    spec: &'a PodSpec,
    requests: Totals<'a>,
}

impl<'a> Demands<'a> {
    pub fn of(spec: &'a PodSpec) -> Self {
        let mut requests = spec.requests();
        requests.add(spec.overhead.iter());
        Self { spec, requests }
    }

    pub fn fit(&self, node: &'a Object, tolerated: impl Fn(&Taint) -> bool) -> bool {
        self.obstacle(node, tolerated).is_none()
    }

    /// Whether the node meets the pod's `nodeName`, node selector and required node affinity.
    pub fn select(&self, node: &'a Object) -> bool {
        self.obstacle(node, |_| true).is_none_or(|obstacle| obstacle > Obstacle::NodeAffinity)
    }

    /// The first that there is. What already runs on the node is not counted, since DNS pods preempt it.
    pub fn obstacle(&self, node: &'a Object, tolerated: impl Fn(&Taint) -> bool) -> Option<Obstacle<'a>> {
        let (spec, labels, state) = (self.spec, &node.labels, node.facts::<Node>()?);
        let terms = spec.required_terms();
        // A pod that names its node never meets the scheduler, and the kubelet asks less.
        let is_scheduled = spec.node_name.is_empty();
        let repels = |taint: &&Taint| (is_scheduled || taint.effect == "NoExecute") && !tolerated(taint);
        let mut spread =
            spec.topology_spread_constraints.iter().filter(|it| is_scheduled && it.is_required());
        if !is_scheduled && spec.node_name != node.key.name {
            Some(Obstacle::NodeName)
        } else if !labels.includes(&spec.node_selector) {
            Some(Obstacle::NodeSelector)
        } else if !terms.is_empty() && !terms.iter().any(|term| term.matches(&node.key.name, labels)) {
            Some(Obstacle::NodeAffinity)
        } else if !state.ready {
            Some(Obstacle::NotReady)
        } else if state.cordoned && repels(&&CORDON) {
            Some(Obstacle::Cordoned)
        } else if let Some(taint) = state.taints.iter().find(repels) {
            Some(Obstacle::Taint(&taint.key))
        } else if !spec.os.name.is_empty()
            && labels.get("kubernetes.io/os").is_some_and(|os| os != spec.os.name)
        {
            Some(Obstacle::OtherOs)
        } else if let Some(spread) = spread.find(|it| labels.get(&it.topology_key).is_none()) {
            Some(Obstacle::NoTopology(&spread.topology_key))
        } else {
            self.shortage(state)
        }
    }

    fn shortage(&self, node: &Node) -> Option<Obstacle<'a>> {
        // A node in a manifest may not state its size.
        let requests =
            self.requests.iter().filter(|(_, it)| *it > Quantity::ZERO && !node.allocatable.is_empty());
        let lacks = |(resource, request)| match node.allocatable.get(resource) {
            Some(allocatable) => (request > allocatable).then_some(Obstacle::TooLittle(resource)),
            None if matches!(resource, "cpu" | "memory") => None,
            None if resource == "ephemeral-storage" => Some(Obstacle::Unreported(resource)),
            None => Some(Obstacle::TooLittle(resource)),
        };
        requests.into_iter().find_map(lacks)
    }
}

//! Nodes, and what the scheduler asks of one before it puts a pod there.

use serde::Deserialize;

use super::pod_spec::PodSpec;
use super::quantity::Amounts;
use super::{Labels, List, Object, Operator, Requirement, Selector, Text};

/// The label and taint of a control-plane node, by its present name and its old one.
pub const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub taints: List<Taint>,
    pub cordoned: bool,
    pub ready: bool,
    pub allocatable: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: Text,
    pub operator: Operator,
    pub value: Text,
    pub effect: Text,
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == Operator::Exists || self.value == taint.value)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
    pub pod_anti_affinity: Option<PodAntiAffinity>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<List<Preference>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    pub node_selector_terms: List<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Preference {
    pub weight: u32,
    pub preference: NodeTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: List<Requirement>,
    pub match_fields: List<Requirement>,
}

impl NodeTerm {
    /// Such a term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    pub fn rules_out(&self, label: &str) -> bool {
        self.match_expressions.iter().any(|it| it.key == label && it.operator == Operator::DoesNotExist)
    }

    pub fn rules_out_control_plane(&self) -> bool {
        CONTROL_PLANE.iter().all(|role| self.rules_out(role))
    }

    fn matches(&self, node: &Object) -> bool {
        !self.is_empty()
            && self.match_expressions.iter().all(|it| it.holds(node.labels.get(&it.key)))
            && self.match_fields.iter().all(|it| it.holds(Some(&node.key.name)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodAntiAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: List<PodTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<Selector>,
    pub namespaces: List<Text>,
    pub topology_key: Text,
}

impl PodSpec {
    pub fn tolerations(&self) -> &[Toleration] {
        self.tolerations.as_deref().unwrap_or_default()
    }

    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub fn required_terms(&self) -> &[NodeTerm] {
        let required = self.node_affinity().and_then(|affinity| affinity.required.as_ref());
        required.map_or(&[], |required| &required.node_selector_terms)
    }

    pub fn preferences(&self) -> &[Preference] {
        self.node_affinity().and_then(|affinity| affinity.preferred.as_deref()).unwrap_or_default()
    }

    pub fn anti_affinity(&self) -> &[PodTerm] {
        let rules = self.affinity.as_ref().and_then(|affinity| affinity.pod_anti_affinity.as_ref());
        rules.map_or(&[], |rules| &rules.required)
    }

    /// Whether the pod tolerates the taint that installers put on nodes with this role.
    pub fn tolerates_role(&self, role: &'static str) -> bool {
        let taint = Taint { key: Text::const_new(role), value: Text::default(), effect: "NoSchedule".into() };
        self.tolerates(&taint)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        taint.effect == "PreferNoSchedule" || self.tolerations().iter().any(|it| it.tolerates(taint))
    }

    pub fn is_barred_from_control_plane(&self) -> bool {
        let terms = self.required_terms();
        !terms.is_empty() && terms.iter().all(|term| term.is_empty() || term.rules_out_control_plane())
    }

    /// Whether the node is Ready, uncordoned, large enough and what the pod asks for, and each of
    /// its taints is `tolerated`.
    pub fn fits(&self, node: &Object, tolerated: impl Fn(&Taint) -> bool) -> bool {
        let Some(state) = node.node() else { return false };
        let has_room = |amount: fn(&Amounts) -> Option<f64>| {
            let requested: f64 = self.containers.iter().filter_map(|it| amount(&it.resources.requests)).sum();
            amount(&state.allocatable).is_none_or(|allocatable| requested <= allocatable)
        };
        let terms = self.required_terms();
        state.ready
            && !state.cordoned
            && (self.node_name.is_empty() || self.node_name == node.key.name)
            && state.taints.iter().all(tolerated)
            && node.labels.includes(&self.node_selector)
            && (terms.is_empty() || terms.iter().any(|term| term.matches(node)))
            && has_room(|amounts| amounts.cpu)
            && has_room(|amounts| amounts.memory)
    }
}

pub fn is_control_plane(node_labels: &Labels) -> bool {
    CONTROL_PLANE.iter().any(|role| node_labels.get(role).is_some())
}

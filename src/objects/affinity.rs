//! What a pod asks of its node, and what it puts up with.

use get_size2::GetSize;
use serde::Deserialize;

use super::node::{CONTROL_PLANE, Taint};
use super::{Labels, List, Operator, Requirement, Selector, Text};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Toleration {
    pub key: Text,
    pub operator: Operator,
    pub value: Text,
    pub effect: Text,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == Operator::Exists || self.value == taint.value)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
    pub pod_affinity: Option<PodAffinity>,
    pub pod_anti_affinity: Option<PodAffinity>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<List<Preference>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    pub node_selector_terms: List<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Preference {
    pub weight: u32,
    pub preference: NodeTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerm {
    pub match_expressions: List<Requirement>,
    pub match_fields: List<Requirement>,
}

impl NodeTerm {
    /// An empty term matches no node.
    pub fn is_empty(&self) -> bool {
        self.match_expressions.is_empty() && self.match_fields.is_empty()
    }

    pub fn rules_out(&self, label: &str) -> bool {
        self.match_expressions.iter().any(|it| it.key == label && it.operator == Operator::DoesNotExist)
    }

    pub fn rules_out_control_plane(&self) -> bool {
        CONTROL_PLANE.iter().all(|role| self.rules_out(role))
    }

    pub fn matches(&self, node_name: &str, labels: &Labels) -> bool {
        !self.is_empty()
            && self.match_expressions.iter().all(|it| it.holds(labels.get(&it.key)))
            && self.match_fields.iter().all(|it| it.holds(Some(node_name)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: List<PodTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: List<PreferredPodTerm>,
}

impl PodAffinity {
    /// Whether a term, required or only preferred, names the namespaces that it looks in.
    pub fn crosses_namespaces(&self) -> bool {
        let mut terms = self.required.iter().chain(self.preferred.iter().map(|it| &it.pod_affinity_term));
        terms.any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
struct PreferredPodTerm {
    pod_affinity_term: PodTerm,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTerm {
    pub label_selector: Option<Selector>,
    pub namespaces: List<Text>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Text,
}

/// A topology spread constraint.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub topology_key: Text,
    when_unsatisfiable: Text,
}

impl Spread {
    pub fn is_required(&self) -> bool {
        self.when_unsatisfiable != "ScheduleAnyway"
    }
}

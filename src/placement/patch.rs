//! The operations. Each adds or removes single items, and yields nothing for a pod that it has patched.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::{Value, json};

use crate::objects::affinity::NodeTerm;
use crate::objects::node::{CONTROL_PLANE, Taint};
use crate::objects::pod_spec::PodSpec;
use crate::objects::{Operator, Requirement};

const TOLERATIONS: &str = "/spec/tolerations";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const NODE_AFFINITY: &str = "/spec/affinity/nodeAffinity";
/// The most that one preference may weigh.
const FULL_WEIGHT: u32 = 100;
/// The scheduler scales scores to the best node's, so workers must win by a wide margin or other
/// preferences decide.
const MARGIN: u32 = 3;
const MAX_PREFERENCES: u32 = 32;

/// `valued` are the nodes' taints that have a value, which a toleration of the usual empty one does not match.
pub fn tolerate<'a>(spec: &PodSpec, valued: impl Iterator<Item = &'a Taint>) -> Vec<PatchOperation> {
    let unmatched: Vec<_> =
        valued.filter(|taint| !spec.tolerates(taint)).map(|taint| taint.key.as_str()).collect();
    let missing =
        CONTROL_PLANE.into_iter().filter(|role| !spec.tolerates_role(role) || unmatched.contains(role));
    let tolerations = missing.map(|role| json!({"key": role, "operator": "Exists", "effect": "NoSchedule"}));
    append(TOLERATIONS, spec.tolerations.is_some(), tolerations.collect())
}

pub fn prefer_workers(spec: &PodSpec) -> Vec<PatchOperation> {
    let weight_of = |counts: fn(&NodeTerm) -> bool| {
        let counted = spec.preferences().iter().filter(|it| counts(&it.preference));
        counted.fold(0u32, |sum, it| sum.saturating_add(it.weight))
    };
    let against = weight_of(|term| term.match_expressions.iter().any(favours_control_plane));
    let needed =
        against.saturating_mul(MARGIN).saturating_add(FULL_WEIGHT).min(MAX_PREFERENCES * FULL_WEIGHT);
    let present = weight_of(|term| {
        term.rules_out_control_plane() && term.match_expressions.len() == CONTROL_PLANE.len()
    });
    let missing = needed.saturating_sub(present).div_ceil(FULL_WEIGHT);
    let preference = || json!({"weight": FULL_WEIGHT, "preference": worker_term()});
    let preferences: Vec<_> = (0..missing).map(|_| preference()).collect();
    if preferences.is_empty() || spec.node_affinity().is_some_and(|affinity| affinity.preferred.is_some()) {
        return append(&format!("{NODE_AFFINITY}/{PREFERRED}"), true, preferences);
    }
    set_node_affinity(spec, PREFERRED, preferences.into()).into_iter().collect()
}

fn favours_control_plane(requirement: &Requirement) -> bool {
    let names_it = |text: &str| text.ends_with("control-plane") || text.ends_with("master");
    match requirement.operator {
        Operator::Exists | Operator::In => {
            names_it(&requirement.key) || requirement.values.iter().any(|it| names_it(it))
        }
        _ => false,
    }
}

pub fn forbid(spec: &PodSpec) -> Vec<PatchOperation> {
    // Tolerations are removed from the end, so that one removal does not shift the index of the next.
    let tolerations = spec.tolerations().iter().enumerate().rev();
    let unwanted = tolerations.filter(|(_, toleration)| CONTROL_PLANE.contains(&toleration.key.as_str()));
    let mut patch: Vec<_> =
        unwanted.filter_map(|(index, _)| remove(format!("{TOLERATIONS}/{index}"))).collect();

    if spec.required_terms().is_empty() {
        patch.extend(set_node_affinity(spec, REQUIRED, json!({"nodeSelectorTerms": [worker_term()]})));
    }
    // Terms are alternatives, so each is narrowed. An empty one matches no node, and must stay so.
    for (index, term) in spec.required_terms().iter().enumerate().filter(|(_, term)| !term.is_empty()) {
        let path = format!("{NODE_AFFINITY}/{REQUIRED}/nodeSelectorTerms/{index}/matchExpressions");
        let missing = CONTROL_PLANE.into_iter().filter(|role| !term.rules_out(role)).map(lacks_label);
        patch.extend(append(&path, !term.match_expressions.is_empty(), missing.collect()));
    }
    patch
}

fn lacks_label(key: &str) -> Value {
    json!({"key": key, "operator": "DoesNotExist"})
}

fn worker_term() -> Value {
    object("matchExpressions", CONTROL_PLANE.into_iter().map(lacks_label).collect())
}

fn object(key: &str, value: Value) -> Value {
    Value::Object([(key.to_owned(), value)].into_iter().collect())
}

fn set_node_affinity(spec: &PodSpec, field: &str, value: Value) -> Option<PatchOperation> {
    if spec.node_affinity().is_some() {
        add(format!("{NODE_AFFINITY}/{field}"), value)
    } else if spec.affinity.is_some() {
        add(NODE_AFFINITY.to_owned(), object(field, value))
    } else {
        add("/spec/affinity".to_owned(), object("nodeAffinity", object(field, value)))
    }
}

fn append(list: &str, exists: bool, items: Vec<Value>) -> Vec<PatchOperation> {
    if exists || items.is_empty() {
        items.into_iter().filter_map(|item| add(format!("{list}/-"), item)).collect()
    } else {
        add(list.to_owned(), items.into()).into_iter().collect()
    }
}

fn add(path: String, value: Value) -> Option<PatchOperation> {
    Some(PatchOperation::Add(AddOperation { path: PointerBuf::parse(path).ok()?, value }))
}

fn remove(path: String) -> Option<PatchOperation> {
    Some(PatchOperation::Remove(RemoveOperation { path: PointerBuf::parse(path).ok()? }))
}

//! A ResourceQuota. Its status is not read: a new quota has none, and it counts the pods that are to be replaced.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::{Metadata, Parts};
use super::quantity::Amounts;
use super::{List, Operator, Requirement, Text};

#[derive(Debug, PartialEq, GetSize)]
pub struct ResourceQuota {
    pub hard: Amounts,
    /// The quota counts a pod that meets all of these requirements. Each requirement's key is the name of a scope.
    pub scopes: List<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    hard: Amounts,
    scopes: List<Text>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: List<Requirement>,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, ResourceQuota), D::Error> {
    let Parts { metadata, spec, .. } = Parts::<Spec>::deserialize(source)?;
    let exists =
        |key: &Text| Requirement { key: key.clone(), operator: Operator::Exists, values: List::default() };
    let scopes = spec.scopes.iter().map(exists).chain(spec.scope_selector.match_expressions.iter().cloned());
    Ok((metadata, ResourceQuota { hard: spec.hard, scopes: scopes.collect() }))
}

//! A values file of the Helm chart, which holds a policy under one of its keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Error, Policy, one_document};

/// The chart's top-level keys. `make generate` writes them from the chart's schema.
const KEYS: &str = "
    affinity certManager clientCA enabled extraArgs extraEnv global
    hostNetwork hostPorts image imagePullSecrets monitoring networkPolicy nodeSelector
    podAnnotations podDisruptionBudget podLabels policy ports priorityClassName priorityQuota
    replicas resources scheduledAudit spreadOver tolerations
";

#[derive(Default, Deserialize)]
struct Values {
    policy: Option<Policy>,
}

/// The policy in a values file, or `None` if the text has none of the chart's keys.
pub fn policy_in(text: &str) -> Result<Option<Policy>, Error> {
    let fields: BTreeMap<String, Option<IgnoredAny>> = one_document(text).unwrap_or_default();
    let is_known = |key: &str| KEYS.split_whitespace().any(|known| known == key);
    if !fields.keys().any(|key| is_known(key)) {
        return Ok(None);
    }
    // If the file has `policy`, an unknown key may belong to a later chart. If not, the key may be `policy` misspelt.
    let is_misplaced = |key: &str| !fields.contains_key("policy") || is_policy_field(key);
    // `helm get values` prints a heading, which reads as a key with no value.
    let mut unknown = fields.iter().filter(|(key, value)| value.is_some() && !is_known(key));
    if let Some((key, _)) = unknown.find(|(key, _)| is_misplaced(key)) {
        return Err(Error::UnknownValue(key.clone()));
    }
    Ok(Some(one_document::<Values>(text)?.policy.unwrap_or_default()))
}

fn is_policy_field(key: &str) -> bool {
    schemars::schema_for!(Policy).get("properties").is_some_and(|fields| fields.get(key).is_some())
}

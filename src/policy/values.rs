//! A values file of the Helm chart, which holds a policy under one of its keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Error, Policy, one_document};

/// Generated from the chart's schema by `make generate`.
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
    // `helm get values` prints a heading, which reads as a key with no value.
    if let Some((key, _)) = fields.into_iter().find(|(key, value)| value.is_some() && !is_known(key)) {
        return Err(Error::UnknownValue(key));
    }
    Ok(Some(one_document::<Values>(text)?.policy.unwrap_or_default()))
}

//! What objects of every kind have in common, as the API server writes it.

use get_size2::GetSize;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Labels, List, Text};

pub const ALLOW_ANNOTATION: &str = "dnsguard.dev/allow";
pub const UNTIL_ANNOTATION: &str = "dnsguard.dev/allow-until";

#[derive(Deserialize)]
pub(super) struct Parts<Spec, Status = IgnoredAny> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: Text,
    pub generate_name: Text,
    pub namespace: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub labels: Labels,
    pub annotations: Option<Annotations>,
    pub owner_references: List<Controller>,
    pub deletion_timestamp: Option<IgnoredAny>,
    creation_timestamp: Option<Text>,
    managed_fields: List<ManagedFields>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedFields {
    time: Option<Text>,
    fields_v1: OwnedFields,
}

#[derive(Default, Deserialize)]
struct OwnedFields {
    #[serde(rename = "f:data")]
    data: Option<IgnoredAny>,
}

impl Metadata {
    pub fn dated(&self, is_config_map: bool) -> i64 {
        let written = self
            .managed_fields
            .iter()
            .filter(|it| it.fields_v1.data.is_some())
            .filter_map(|it| it.time.as_ref());
        let times = written.chain(self.creation_timestamp.iter().filter(|_| !is_config_map));
        times.filter_map(|time| time.parse().ok()).map(jiff::Timestamp::as_second).max().unwrap_or(0)
    }

    pub fn controller(&self) -> Option<&Controller> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

#[derive(Default, Deserialize)]
pub(super) struct Annotations {
    #[serde(rename = "dnsguard.dev/allow")]
    pub allow: Option<Text>,
    #[serde(rename = "dnsguard.dev/allow-until")]
    pub allow_until: Option<Text>,
    #[serde(rename = "dnsguard.dev/approved")]
    pub approval: Option<Text>,
    /// The stored form of a Calico object keeps the annotations of its other form here, as JSON.
    #[serde(rename = "projectcalico.org/metadata")]
    calico: Option<Text>,
    #[serde(rename = "kubernetes.io/limit-ranger")]
    pub limit_ranger: Option<Text>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
    #[serde(rename = "deprecated.daemonset.template.generation")]
    pub template_generation: Option<Text>,
}

impl Annotations {
    /// With the override that was set through Calico's other API group, unless there is one here.
    pub fn or_twins(self) -> Self {
        #[derive(Deserialize)]
        struct Twin {
            annotations: Annotations,
        }
        let twin = self
            .calico
            .as_ref()
            .filter(|_| self.allow.is_none())
            .and_then(|json| serde_json::from_str::<Twin>(json).ok());
        match twin {
            Some(Twin { annotations: Self { allow, allow_until, .. } }) => {
                Self { allow, allow_until, ..self }
            }
            None => self,
        }
    }
}

/// An owner reference. Only the one that controls an object is kept.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Controller {
    api_version: Text,
    pub kind: Text,
    pub name: Text,
    controller: bool,
}

impl Controller {
    pub fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Condition {
    r#type: Text,
    status: Text,
    pub message: Text,
}

pub(super) fn condition<'a>(conditions: &'a [Condition], name: &str, status: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.r#type == name && condition.status == status)
}

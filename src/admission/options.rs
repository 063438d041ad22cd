//! A request's options, which show whether it is an apply, an orphaning deletion, an audit or an undo.

use serde::Deserialize;

use crate::objects::{List, Text};

/// `dnsguard audit` marks its own dry runs with this field manager, or in a deletion, which has none, with this
/// grace period.
pub const AUDIT_MANAGER: &str = "dnsguard-audit";
pub const AUDIT_GRACE_PERIOD: u32 = 5353;
/// `dnsguard undo` marks its writes in the same way, for history alone.
pub const UNDO_MANAGER: &str = "dnsguard-undo";
pub const UNDO_GRACE_PERIOD: u32 = 5354;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    propagation_policy: Option<Text>,
    orphan_dependents: Option<bool>,
    grace_period_seconds: Option<i64>,
    field_manager: Option<Text>,
}

impl Options {
    pub fn orphans(&self) -> bool {
        self.orphan_dependents == Some(true) || self.propagation_policy.as_deref() == Some("Orphan")
    }

    pub fn manager(&self) -> Option<Text> {
        let is_undo = self.grace_period_seconds == Some(UNDO_GRACE_PERIOD.into());
        self.field_manager.clone().or(is_undo.then(|| UNDO_MANAGER.into()))
    }

    pub fn is_from_audit(&self) -> bool {
        self.field_manager.as_deref() == Some(AUDIT_MANAGER)
            || self.grace_period_seconds == Some(AUDIT_GRACE_PERIOD.into())
    }

    /// Whether the write is an apply, on the server's side or the client's. Admission is not told so, but the objects
    /// show it.
    pub fn is_apply(&self, old_object: Option<Managed>, new: Option<Managed>) -> bool {
        let Some((manager, new)) = self.field_manager.as_ref().zip(new) else { return false };
        let last_applied = new.metadata.annotations.and_then(|it| it.last_applied);
        manager == "kubectl-client-side-apply"
            || new.metadata.managed_fields.iter().any(|it| it.manager == manager && it.operation == "Apply")
            || (last_applied.is_some()
                && last_applied != old_object.and_then(|old| old.metadata.annotations?.last_applied))
    }
}

#[derive(Deserialize)]
pub struct Managed {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    annotations: Option<Annotations>,
    managed_fields: List<ManagedFields>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields {
    manager: Text,
    operation: Text,
}

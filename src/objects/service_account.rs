//! A ServiceAccount.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::Metadata;

#[derive(Debug, PartialEq, GetSize)]
pub struct ServiceAccount {
    /// Whether pods that do not say otherwise get its token.
    pub mounts_token: bool,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, ServiceAccount), D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Parts {
        metadata: Metadata,
        automount_service_account_token: Option<bool>,
    }
    let parts = Parts::deserialize(source)?;
    Ok((
        parts.metadata,
        ServiceAccount { mounts_token: parts.automount_service_account_token != Some(false) },
    ))
}

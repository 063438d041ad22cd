//! A PriorityClass.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::Text;
use super::metadata::Metadata;

#[derive(Clone, Copy, Debug, Default, PartialEq, GetSize)]
pub struct PriorityClass {
    pub value: i32,
    pub is_global_default: bool,
    pub never_preempts: bool,
}

impl PriorityClass {
    /// The most that a class may have, but for the built-in ones.
    pub const MAX_USER_VALUE: i32 = 1_000_000_000;

    /// The classes that the API server makes itself, and that cannot be deleted.
    pub fn built_in(name: &str) -> Option<Self> {
        let value = match name {
            "system-cluster-critical" => 2_000_000_000,
            "system-node-critical" => 2_000_001_000,
            _ => return None,
        };
        Some(Self { value, ..Self::default() })
    }
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, PriorityClass), D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Parts {
        metadata: Metadata,
        value: i32,
        global_default: bool,
        preemption_policy: Text,
    }
    let Parts { metadata, value, global_default, preemption_policy } = Parts::deserialize(source)?;
    let never_preempts = preemption_policy == "Never";
    Ok((metadata, PriorityClass { value, is_global_default: global_default, never_preempts }))
}

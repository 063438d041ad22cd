//! A RuntimeClass.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::affinity::Toleration;
use super::metadata::Metadata;
use super::quantity::Amounts;
use super::{Labels, List};

#[derive(Debug, PartialEq, GetSize)]
pub struct RuntimeClass {
    pub overhead: Amounts,
    pub scheduling: Scheduling,
}

#[derive(Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: List<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overhead {
    pod_fixed: Amounts,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, RuntimeClass), D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Parts {
        metadata: Metadata,
        overhead: Overhead,
        scheduling: Scheduling,
    }
    let Parts { metadata, overhead, scheduling } = Parts::deserialize(source)?;
    Ok((metadata, RuntimeClass { overhead: overhead.pod_fixed, scheduling }))
}

//! A LimitRange.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::{Metadata, Parts};
use super::quantity::Amounts;
use super::{List, Text};

#[derive(Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct LimitRange {
    pub limits: List<Item>,
}

#[derive(Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    /// `Container`, `Pod` or `PersistentVolumeClaim`.
    pub r#type: Text,
    pub min: Amounts,
    pub max: Amounts,
    pub default: Amounts,
    pub default_request: Amounts,
    pub max_limit_request_ratio: Amounts,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, LimitRange), D::Error> {
    let Parts { metadata, mut spec, .. } = Parts::<LimitRange>::deserialize(source)?;
    // The API server fills these in, so a manifest may lack them.
    for item in spec.limits.iter_mut().filter(|item| item.r#type == "Container") {
        item.default = item.default.or(&item.max);
        item.default_request = item.default_request.or(&item.default).or(&item.min);
    }
    Ok((metadata, spec))
}

//! A HorizontalPodAutoscaler.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::Text;
use super::metadata::{Metadata, Parts};

pub(super) fn decode<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<(Metadata, HorizontalPodAutoscaler), D::Error> {
    Parts::<_>::deserialize(source).map(|parts| (parts.metadata, parts.spec))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct HorizontalPodAutoscaler {
    pub scale_target_ref: Target,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Target {
    pub kind: Text,
    pub name: Text,
}

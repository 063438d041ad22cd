//! A Namespace, of which only the metadata matters.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::Labels;
use super::metadata::{Metadata, Parts};

pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, ()), D::Error> {
    let Parts { mut metadata, .. } = Parts::<IgnoredAny>::deserialize(source)?;
    // The API server sets this label, so a manifest may lack it.
    if metadata.labels.get(NAME_LABEL).is_none() {
        metadata.labels = metadata.labels.union(&Labels::one(NAME_LABEL, &metadata.name));
    }
    Ok((metadata, ()))
}

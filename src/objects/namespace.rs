//! A Namespace, of which only the metadata matters.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::metadata::{Metadata, Parts};

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, ()), D::Error> {
    Parts::<IgnoredAny>::deserialize(source).map(|parts| (parts.metadata, ()))
}

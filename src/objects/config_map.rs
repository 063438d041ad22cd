//! A ConfigMap.

use std::collections::BTreeMap;

use get_size2::GetSize;
use k8s_openapi::ByteString;
use serde::{Deserialize, Deserializer};

use super::Text;
use super::entries::Entries;
use super::metadata::Metadata;

#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub struct ConfigMap {
    /// `data` and `binaryData` together. A value is `None` where it is not text, or was left out to save memory.
    pub data: BTreeMap<Text, Option<String>>,
}

impl ConfigMap {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.data.get(key)?.as_deref()
    }

    pub(super) fn without_text(&self) -> Self {
        Self { data: self.data.keys().map(|key| (key.clone(), None)).collect() }
    }
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, ConfigMap), D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Parts {
        metadata: Metadata,
        #[serde(default)]
        data: Entries<Option<Text>>,
        #[serde(default)]
        binary_data: Entries<Option<ByteString>>,
    }
    let Parts { metadata, data, binary_data } = Parts::deserialize(source)?;
    let text = data.0.into_iter().map(|(key, value)| (key, Some(value.unwrap_or_default().into())));
    let binary = binary_data.0.into_iter();
    let binary = binary.map(|(key, bytes)| (key, String::from_utf8(bytes.unwrap_or_default().0).ok()));
    Ok((metadata, ConfigMap { data: text.chain(binary).collect() }))
}

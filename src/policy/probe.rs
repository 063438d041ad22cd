//! The look-ups that the guard makes itself.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const MAX_NAMES: usize = 16;

/// The guard's own look-ups through the DNS Service.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Probe {
    pub enabled: bool,
    /// Names that have to resolve, besides that of the API server's Service.
    #[serde(deserialize_with = "names")]
    #[schemars(length(max = MAX_NAMES))]
    pub names: Vec<HostName>,
}

impl Default for Probe {
    fn default() -> Self {
        Self { enabled: true, names: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("maxLength" = 253, "pattern" = "^\\w[-\\w]{0,62}(\\.\\w[-\\w]{0,62})*\\.?$"))]
pub struct HostName(pub String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && !label.starts_with('-')
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if text.len() <= 253 && text.strip_suffix('.').unwrap_or(&text).split('.').all(is_label) {
            return Ok(Self(text));
        }
        Err(format!("`{text}` is no host name, expected one such as example.com"))
    }
}

fn names<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<HostName>, D::Error> {
    let names: Vec<_> = super::names::or_default(source)?;
    if names.len() > MAX_NAMES {
        return Err(Error::custom(format_args!("{} names, expected at most {MAX_NAMES}", names.len())));
    }
    Ok(names)
}

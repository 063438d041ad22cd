//! The policy's values that are checked as they are read, so that an error has a line.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::corefile::Release;
use crate::objects::{Key, Kind, Text};
use serde_saphyr::Spanned;

/// A rule's id and its line, which comparisons ignore. This module cannot import the rules, so the id is checked later.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Spanned<String>")]
pub struct RuleId {
    pub id: String,
    pub line: u64,
}

impl From<Spanned<String>> for RuleId {
    fn from(spanned: Spanned<String>) -> Self {
        Self { id: spanned.value, line: spanned.referenced.line() }
    }
}

impl Borrow<str> for RuleId {
    fn borrow(&self) -> &str {
        &self.id
    }
}

impl Ord for RuleId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl PartialOrd for RuleId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for RuleId {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for RuleId {}

/// The code that generates the schema adds the `enum` of rule ids.
impl JsonSchema for RuleId {
    fn schema_name() -> Cow<'static, str> {
        "RuleId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && text.trim_matches('-') == text
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("pattern" = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
pub struct NamespaceName(#[schemars(with = "String")] pub(super) Text);

impl TryFrom<String> for NamespaceName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if is_dns_label(&text) {
            return Ok(Self(text.into()));
        }
        Err(format!("`{text}` is no namespace, expected lower-case letters, digits and dashes"))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, extend("pattern" = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
pub struct ServiceName(#[schemars(with = "String")] pub(super) Key);

impl TryFrom<String> for ServiceName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once('/') {
            Some((namespace, name)) if is_dns_label(namespace) && is_dns_label(name) => {
                Ok(Self(Key::new(Kind::Service, namespace, name)))
            }
            _ => Err(format!("`{text}` is no Service, expected namespace/name such as kube-system/kube-dns")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct ProviderName {
    pub(super) namespace: Text,
    pub(super) name: Text,
}

impl TryFrom<String> for ProviderName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once('/') {
            Some((namespace, name)) if is_dns_label(namespace) && name.split('.').all(is_dns_label) => {
                Ok(Self { namespace: namespace.into(), name: name.into() })
            }
            _ => Err(format!("`{text}` is no workload, expected namespace/name such as kube-system/coredns")),
        }
    }
}

impl JsonSchema for ProviderName {
    fn schema_name() -> Cow<'static, str> {
        "ProviderName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"})
    }
}

/// Reads null as the default, since a key whose entries are all commented out is null in YAML.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    source: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

pub(super) fn release<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Release>, D::Error> {
    parsed(source, "a CoreDNS release such as 1.12.1")
}

pub(super) fn time<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Timestamp>, D::Error> {
    parsed(source, "an RFC 3339 time such as 2030-01-31T18:00:00Z")
}

fn parsed<'de, D: Deserializer<'de>, T: std::str::FromStr>(
    source: D,
    expected: &str,
) -> Result<Option<T>, D::Error> {
    let parse = |text: String| {
        text.parse().map_err(|_| Error::custom(format_args!("invalid value `{text}`, expected {expected}")))
    };
    Option::deserialize(source)?.map(parse).transpose()
}

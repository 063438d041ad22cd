//! The policy's values that are checked as they are read, so that an error has a line.

use std::borrow::{Borrow, Cow};

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{Placement, Policy};
use crate::corefile::Release;
use crate::objects::{Key, Kind, Labels, Text};
use crate::rules::RULES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct RuleId(#[serde(skip)] pub(super) &'static str);

fn rule_ids() -> Vec<&'static str> {
    RULES.iter().map(|rule| rule.id).collect()
}

impl TryFrom<String> for RuleId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let known = RULES.iter().find(|rule| rule.id == text).map(|rule| Self(rule.id));
        known.ok_or_else(|| format!("unknown rule `{text}`, expected one of {}", rule_ids().join(", ")))
    }
}

impl Borrow<str> for RuleId {
    fn borrow(&self) -> &str {
        self.0
    }
}

impl JsonSchema for RuleId {
    fn schema_name() -> Cow<'static, str> {
        "RuleId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": rule_ids()})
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

/// A key whose entries are all commented out says nothing.
pub(super) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    source: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

pub(super) fn namespaces<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<NamespaceName>, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_else(|| Policy::default().namespaces))
}

pub(super) fn selectors<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Labels>, D::Error> {
    let selectors = Option::deserialize(source)?.unwrap_or_else(|| Placement::default().companions);
    if selectors.iter().any(Labels::is_empty) {
        return Err(Error::custom("a companion with no labels would match every pod, expected at least one"));
    }
    Ok(selectors)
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

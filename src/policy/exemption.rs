//! Who is let past which rules.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::names::{self, RuleId};
use crate::objects::{List, Text};

const EVERY_RULE: &str = "*";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: Text,
    pub groups: List<Text>,
}

/// Lets some users or groups past some rules.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub(super) struct Exemption {
    /// Rule ids, or "*" for every rule.
    #[schemars(length(min = 1), extend("items" = {"anyOf": [{"$ref": "#/definitions/RuleId"}, {"const": "*"}]}))]
    rules: Vec<RuleId>,
    #[serde(default, deserialize_with = "names::or_default")]
    users: Vec<String>,
    #[serde(default, deserialize_with = "names::or_default")]
    groups: Vec<String>,
    /// Shown whenever the exemption is used.
    #[schemars(length(min = 1))]
    pub reason: String,
    /// An RFC 3339 time, from which it no longer holds.
    #[serde(default, deserialize_with = "names::time")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub expires: Option<Timestamp>,
}

impl<'de> Deserialize<'de> for Exemption {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let exemption = Self::deserialize(source)?;
        let lack = if exemption.rules.is_empty() {
            "at least one rule"
        } else if exemption.users.is_empty() && exemption.groups.is_empty() {
            "at least one user or group"
        } else if exemption.reason.trim().is_empty() {
            "a reason"
        } else {
            return Ok(exemption);
        };
        Err(de::Error::custom(format_args!("an exemption needs {lack}")))
    }
}

impl Exemption {
    pub fn named_rules(&self) -> impl Iterator<Item = &RuleId> {
        self.rules.iter().filter(|rule| rule.id != EVERY_RULE)
    }

    pub fn covers(&self, rule: &str, user: &User, now: Timestamp) -> bool {
        let lists = |id: &str| self.rules.iter().any(|listed| listed.id == id);
        (lists(rule) || lists(EVERY_RULE))
            && self.expires.is_none_or(|expires| now < expires)
            && (self.users.iter().any(|name| *name == user.username)
                || self.groups.iter().any(|name| user.groups.iter().any(|group| group == name)))
    }
}

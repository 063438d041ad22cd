//! Labels, and the selectors that match them.

use std::fmt;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::entries::Entries;
use super::{List, Text};

/// A set of labels, packed as `key=value,key=value` in key order: thousands of nodes and pods are
/// kept, and a map for each would be most of the process's memory. No valid label holds `,` or `=`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, GetSize)]
pub struct Labels(Text);

impl Labels {
    pub const NONE: Self = Self(Text::const_new(""));

    pub fn one(key: &str, value: &str) -> Self {
        Self(compact_str::format_compact!("{key}={value}"))
    }

    /// Whether one key has two values, which only a union can cause.
    pub fn has_conflict(&self) -> bool {
        let keys = || self.pairs().map(|pair| pair.split('=').next());
        keys().zip(keys().skip(1)).any(|(key, next)| key == next)
    }

    /// The labels of both. With two values for one key, no object has them all.
    pub fn union(&self, other: &Self) -> Self {
        let mut pairs: Vec<_> = self.pairs().chain(other.pairs()).collect();
        pairs.sort_by_key(|pair| pair.split_once('='));
        pairs.dedup();
        Self(pairs.join(",").into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each label as `key=value`.
    pub fn pairs(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(',')
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn includes(&self, other: &Self) -> bool {
        // Both sets of labels are in key order, so one pass is enough.
        let mut own = self.pairs();
        other.pairs().all(|wanted| own.any(|pair| pair == wanted))
    }
}

/// Reads as a label selector, for people and for the API server.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Entries::<Text>(mut pairs) = Entries::deserialize(deserializer)?;
        pairs.sort_unstable();
        let length = pairs.iter().map(|(key, value)| key.len() + value.len() + 2).sum();
        let mut packed = Text::with_capacity(length);
        for (key, value) in &pairs {
            if !packed.is_empty() {
                packed.push(',');
            }
            packed.extend([key, "=", value]);
        }
        Ok(Self(packed))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: Labels,
    pub match_expressions: List<Requirement>,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        labels.includes(&self.match_labels)
            && self
                .match_expressions
                .iter()
                .all(|requirement| requirement.holds(labels.get(&requirement.key)))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, GetSize)]
pub struct Requirement {
    #[serde(alias = "scopeName")]
    pub key: Text,
    pub operator: Operator,
    #[serde(default, deserialize_with = "super::list::sorted")]
    pub values: List<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, GetSize)]
pub enum Operator {
    #[default]
    #[serde(alias = "")]
    Equal,
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    #[serde(other)]
    Unknown,
}

impl Requirement {
    /// Whether the requirement holds for a label with this value. `None` is a missing label.
    pub fn holds(&self, value: Option<&str>) -> bool {
        let listed =
            || value.is_some_and(|value| self.values.binary_search_by(|it| it.as_str().cmp(value)).is_ok());
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In | Operator::Equal => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
            Operator::Unknown => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn labels() -> Labels {
        from_value(json!({"tier": "3", "app.kind": "", "app": "dns"})).unwrap()
    }

    #[test]
    fn a_key_is_not_confused_with_one_that_it_starts() {
        assert_eq!(labels().get("app"), Some("dns"));
        assert_eq!(labels().get("app.kind"), Some(""));
        assert_eq!(labels().get("ap"), None);
    }

    #[test]
    fn a_subset_is_included_whatever_order_it_was_written_in() {
        assert!(labels().includes(&from_value(json!({"tier": "3", "app": "dns"})).unwrap()));
        assert!(!labels().includes(&Labels::one("app", "dn")));
    }

    #[test]
    fn each_operator_means_what_kubernetes_means() {
        for (key, operator, value, expected) in [
            ("app", "In", "dns", true),
            ("gone", "In", "dns", false),
            ("app", "NotIn", "dns", false),
            ("gone", "NotIn", "dns", true),
            ("app.kind", "Exists", "", true),
            ("app.kind", "DoesNotExist", "", false),
            ("tier", "Gt", "2", true),
            ("tier", "Lt", "3", false),
        ] {
            let expression = json!({"key": key, "operator": operator, "values": [value]});
            let selector: Selector = from_value(json!({"matchExpressions": [expression]})).unwrap();
            assert_eq!(selector.matches(&labels()), expected, "{expression}");
        }
    }
}

//! Amounts of resources.

use std::collections::BTreeMap;
use std::fmt;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::entries::{Entries, Length};
use super::{List, Text};

/// An amount in thousandths, which is the finest that the API server keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, GetSize)]
pub struct Quantity(i64);

const BINARY_PREFIXES: &str = "KMGTPE";

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub const fn thousandths(count: i64) -> Self {
        Self(count)
    }

    pub const fn whole(count: i64) -> Self {
        Self(count.saturating_mul(1000))
    }

    pub const fn mebibytes(count: i64) -> Self {
        Self::whole(count << 20)
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    fn from_f64(number: f64) -> Self {
        Self(((number * 1000.0).round() as i64).max((number > 0.0).into()))
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let power = |prefixes: &str, prefix: &str| {
            let index = prefixes.find(prefix).filter(|_| prefix.len() == 1)?;
            Some(i32::try_from(index).ok()? + 1)
        };
        let suffix = text.strip_prefix(number)?;
        let factor = match suffix.strip_suffix('i') {
            Some(prefix) => 1024f64.powi(power(BINARY_PREFIXES, prefix)?),
            None if suffix.is_empty() => 1.0,
            None => 1000f64.powi(power("kMGTPE", suffix).or_else(|| Some(-power("mun", suffix)?))?),
        };
        Some(Self::from_f64(number.parse::<f64>().ok()? * factor))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let whole = self.0 / 1000;
        let steps = if whole == 0 { 0 } else { whole.trailing_zeros() as usize / 10 };
        match steps.checked_sub(1).and_then(|index| BINARY_PREFIXES.chars().nth(index)) {
            Some(prefix) => write!(f, "{}{prefix}i", whole >> (10 * steps)),
            None => whole.fmt(f),
        }
    }
}

/// Quantities by the name of their resource, in order of name.
#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub struct Amounts(List<(Text, Quantity)>);

impl Amounts {
    pub fn get(&self, resource: &str) -> Option<Quantity> {
        let index = self.0.binary_search_by(|(name, _)| name.as_str().cmp(resource)).ok()?;
        Some(self.0.get(index)?.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, quantity)| (name.as_str(), *quantity))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the defaults for the resources that have no amount.
    pub fn or(&self, defaults: &Self) -> Self {
        self.iter().chain(defaults.iter()).collect()
    }
}

/// If a resource has two quantities, the first is kept.
impl<N: Into<Text>> FromIterator<(N, Quantity)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (N, Quantity)>>(items: I) -> Self {
        let mut items: Vec<(Text, _)> = items.into_iter().map(|(name, it)| (name.into(), it)).collect();
        items.sort_by(|a, b| a.0.cmp(&b.0));
        items.dedup_by(|later, first| later.0 == first.0);
        Self(items.into_iter().collect())
    }
}

/// A running total for each resource.
#[derive(Default)]
pub struct Totals<'a>(pub BTreeMap<&'a str, Quantity>);

impl<'a> Totals<'a> {
    pub fn add(&mut self, amounts: impl Iterator<Item = (&'a str, Quantity)>) {
        for (resource, quantity) in amounts {
            let total = self.0.entry(resource).or_default();
            *total = total.plus(quantity);
        }
    }

    pub fn get(&self, resource: &str) -> Option<Quantity> {
        self.0.get(resource).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Quantity)> {
        self.0.iter().map(|(resource, quantity)| (*resource, *quantity))
    }
}

impl<'de> Deserialize<'de> for Amounts {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Text(Text),
            Number(f64),
        }

        impl Length for Written {
            fn length(&self) -> usize {
                if let Self::Text(text) = self { text.len() } else { 0 }
            }
        }

        let quantity = |written| match written {
            Written::Text(text) => Quantity::parse(&text),
            Written::Number(number) => Some(Quantity::from_f64(number)),
        };
        let entries = Entries::deserialize(source)?.0.into_iter();
        Ok(entries.filter_map(|(name, written)| Some((name, quantity(written)?))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::Quantity;

    #[test]
    fn a_quantity_is_read_with_its_suffix_and_shown_in_its_shortest_form() {
        for (written, shown) in [
            ("250m", "250m"),
            ("0.1", "100m"),
            ("2", "2"),
            ("0", "0"),
            ("1.5Ki", "1536"),
            ("2048Mi", "2Gi"),
            ("3M", "3000000"),
            ("1e3", "1000"),
            ("1n", "1m"),
        ] {
            assert_eq!(Quantity::parse(written).unwrap().to_string(), shown);
        }
        assert_eq!(["7x", "7i", "Mi", "7MGi"].map(Quantity::parse), [None; 4]);
        assert!(Quantity::parse("8Ei") > Quantity::parse("900Ti"));
    }
}

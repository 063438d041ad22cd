//! A namespace's LimitRanges, taken together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::objects::limit_range::{Item, LimitRange};
use crate::objects::quantity::{Amounts, Quantity};
use crate::objects::{Digest, Key, Kind, Object};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Min,
    Max,
    Ratio,
}

impl Bound {
    pub const ALL: [Self; 3] = [Self::Min, Self::Max, Self::Ratio];
}

/// The LimitRanges of a namespace that decide anything: only the first default and the tightest bound of each
/// resource can, however many there are. The first by name is always among them.
pub struct Ranges(Vec<Arc<Object>>);

/// For each type of item and each resource, a quantity and the LimitRange that gives it.
type Winners<'a> = BTreeMap<(&'a str, &'a str), (Quantity, &'a Key)>;

impl Ranges {
    pub fn first(&self) -> Option<&Key> {
        self.0.first().map(|range| &range.key)
    }

    pub fn items(&self) -> impl Iterator<Item = (&Key, &Item)> {
        let ranges = self.0.iter().filter_map(|it| Some((&it.key, it.facts::<LimitRange>()?)));
        ranges.flat_map(|(key, range)| range.limits.iter().map(move |item| (key, item)))
    }

    pub fn tightest(&self, bound: Bound) -> Winners<'_> {
        match bound {
            Bound::Min => self.winners(|item| &item.min, Quantity::gt),
            Bound::Max => self.winners(|item| &item.max, Quantity::lt),
            Bound::Ratio => self.winners(|item| &item.max_limit_request_ratio, Quantity::lt),
        }
    }

    fn winners(&self, field: fn(&Item) -> &Amounts, beats: fn(&Quantity, &Quantity) -> bool) -> Winners<'_> {
        let mut winners = Winners::new();
        for (key, item) in self.items() {
            for (resource, quantity) in field(item).iter() {
                let kept = winners.entry((&item.r#type, resource)).or_insert((quantity, key));
                if beats(&quantity, &kept.0) {
                    *kept = (quantity, key);
                }
            }
        }
        winners
    }
}

impl Digest for Ranges {
    const KIND: Kind = Kind::LimitRange;

    fn of(objects: &[&Arc<Object>]) -> Self {
        let all = Self(objects.iter().copied().cloned().collect());
        let defaults: [fn(&Item) -> &Amounts; 2] = [|item| &item.default, |item| &item.default_request];
        let firsts = defaults.into_iter().map(|field| all.winners(field, |_, _| false));
        let winners = firsts.chain(Bound::ALL.into_iter().map(|bound| all.tightest(bound)));
        let mut deciding = BTreeSet::from_iter(all.first());
        deciding.extend(winners.flat_map(Winners::into_values).map(|(_, key)| key));
        Self(all.0.iter().filter(|it| deciding.contains(&it.key)).cloned().collect())
    }
}

//! A namespace's LimitRanges, taken together.

use std::collections::BTreeMap;

use crate::objects::limit_range::{Item, LimitRange};
use crate::objects::quantity::{Amounts, Quantity};
use crate::objects::{Key, Kind, Store};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Min,
    Max,
    Ratio,
}

impl Bound {
    pub const ALL: [Self; 3] = [Self::Min, Self::Max, Self::Ratio];
}

/// Every item of the namespace's LimitRanges with its LimitRange's key, in order of name.
pub fn items<'a>(store: &'a Store, namespace: &str) -> impl Iterator<Item = (&'a Key, &'a Item)> {
    let ranges = store.in_namespace(Kind::LimitRange, namespace);
    let ranges = ranges.filter_map(|object| Some((&object.key, object.facts::<LimitRange>()?)));
    ranges.flat_map(|(key, range)| range.limits.iter().map(move |item| (key, item)))
}

/// For each type of item and each resource, the tightest bound and the LimitRange that sets it.
pub fn tightest<'a>(
    store: &'a Store,
    namespace: &str,
    bound: Bound,
) -> BTreeMap<(&'a str, &'a str), (Quantity, &'a Key)> {
    let mut tightest = BTreeMap::new();
    for (key, item) in items(store, namespace) {
        let amounts: &Amounts = match bound {
            Bound::Min => &item.min,
            Bound::Max => &item.max,
            Bound::Ratio => &item.max_limit_request_ratio,
        };
        for (resource, quantity) in amounts.iter() {
            let kept = tightest.entry((item.r#type.as_str(), resource)).or_insert((quantity, key));
            if if bound == Bound::Min { quantity > kept.0 } else { quantity < kept.0 } {
                *kept = (quantity, key);
            }
        }
    }
    tightest
}

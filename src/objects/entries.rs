//! Maps as Go writes them.

use std::fmt;
use std::marker::PhantomData;

use k8s_openapi::ByteString;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Text, meter};

/// A map that may be `null`, in the order in which it was written. In an object, it counts towards the bound on its size.
pub(super) struct Entries<V>(pub Vec<(Text, V)>);

/// The bytes that a value holds outside itself.
pub(super) trait Length {
    fn length(&self) -> usize;
}

impl Length for Text {
    fn length(&self) -> usize {
        self.len()
    }
}

impl Length for ByteString {
    fn length(&self) -> usize {
        self.0.len()
    }
}

impl<V: Length> Length for Option<V> {
    fn length(&self) -> usize {
        self.as_ref().map_or(0, V::length)
    }
}

impl<V> Default for Entries<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, V: Deserialize<'de> + Length> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Metered(PhantomData))
    }
}

struct Metered<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de> + Length> Visitor<'de> for Metered<V> {
    type Value = Entries<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E>(self) -> Result<Entries<V>, E> {
        Ok(Entries::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries<V>, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry::<Text, V>()? {
            if !meter::charge(size_of::<(Text, V)>() + key.len() + value.length()) {
                return IgnoredAny.visit_map(map).map(|_| Entries::default());
            }
            entries.push((key, value));
        }
        Ok(Entries(entries))
    }
}

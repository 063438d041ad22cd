//! Lists as Go writes them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use get_size2::GetSize;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::meter;

/// A list that may be `null`, and that keeps no spare capacity. In an object, it counts towards the bound on its size.
#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct List<T>(Box<[T]>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T> List<T> {
    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        *self = std::mem::take(&mut self.0).into_iter().filter(keep).collect();
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_unit<E>(self) -> Result<List<T>, E> {
        Ok(List::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<List<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element()? {
            if !meter::charge(size_of::<T>()) {
                return IgnoredAny.visit_seq(source).map(|_| List::default());
            }
            items.push(item);
        }
        Ok(List(items.into()))
    }
}

/// Decodes and sorts a list whose order means nothing, so that it can be searched.
pub(super) fn sorted<'de, D: Deserializer<'de>, T: Deserialize<'de> + Ord>(
    source: D,
) -> Result<List<T>, D::Error> {
    let mut list = List::<T>::deserialize(source)?;
    list.sort_unstable();
    Ok(list)
}

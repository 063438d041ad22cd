//! Holds the objects.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::index::Index;
use super::{Body, Key, Kind, Object, Text, View};

#[derive(Default)]
pub struct Store {
    objects: [BTreeSet<ByKey>; Kind::ALL.len()],
    pub(super) index: Index,
    /// Where the last search for a node ended, and so where the next one starts.
    pub(super) last_node: Mutex<Text>,
    unknown: [bool; Kind::ALL.len()],
}

impl Store {
    pub fn view(&self) -> View<'_> {
        View::of(self)
    }

    /// Returns whether anything that a rule reads has changed.
    pub fn insert(&mut self, mut object: Object) -> bool {
        if object.is_controlled() {
            slim(&mut object);
        }
        if self.get(&object.key) == Some(&object) {
            return false;
        }
        self.remove(&object.key);
        let object = Arc::new(object);
        self.index.insert(&object);
        self.objects[object.key.kind as usize].insert(ByKey(object));
        true
    }

    pub fn remove(&mut self, key: &Key) {
        if let Some(ByKey(object)) = self.objects[key.kind as usize].take(key) {
            self.index.remove(&object);
        }
    }

    /// Records that objects of this kind could not be read, so that their absence proves nothing.
    pub fn mark_unknown(&mut self, kind: Kind) {
        self.unknown[kind as usize] = true;
    }

    pub(super) fn knows(&self, kind: Kind) -> bool {
        !self.unknown[kind as usize]
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Object> {
        self.objects[key.kind as usize].get(key).map(|entry| &*entry.0)
    }

    /// The objects of `start`'s kind, in order, from `start` on.
    pub(super) fn starting_at(&self, start: Key) -> impl Iterator<Item = &Object> + use<'_> {
        self.objects[start.kind as usize].range(start..).map(|entry| &*entry.0)
    }
}

/// Most of a cluster's objects are controlled pods and old ReplicaSets, whose specs no rule reads.
fn slim(object: &mut Object) {
    match &mut object.body {
        Body::Pod(pod) => {
            pod.workload = None;
            object.uid = Text::default();
        }
        Body::Workload(workload) => workload.spec = Default::default(),
        _ => {}
    }
}

/// Of two objects with one key, the later is kept.
impl FromIterator<Object> for Store {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut store = Self::default();
        for object in objects {
            store.insert(object);
        }
        store
    }
}

/// Lets a set be searched by the key inside the object, which saves a copy of every key.
struct ByKey(Arc<Object>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

//! The cluster as it is held in memory, and how current that is.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::objects::Collection;
use crate::objects::{CacheLimits, Key, Kind, Object, PathNeeds, Store};
use crate::policy::Policy;

/// How much text is kept of ConfigMaps that DNS does not use. kube-system can hold hundreds of megabytes of them.
const SPARE_TEXT: usize = 4 << 20;

pub struct Cache {
    /// Readers load the newest store, and never wait for a lock.
    store: ArcSwap<Store>,
    /// This lock is held while the store is changed.
    limits: Mutex<CacheLimits>,
    watches: Mutex<HashMap<Collection, Health>>,
    /// When the API server was asked the first of the questions that it has not answered.
    silent_since: Mutex<Option<Instant>>,
    changed: AtomicBool,
    /// A write has shown that a kind which could not be read may be there now.
    pub new_kind: tokio::sync::Notify,
    lists: Mutex<[u64; Kind::ALL.len()]>,
}

#[derive(Default)]
struct Health {
    listed: bool,
    /// The cluster lacks the kind, or the guard the right to read it here.
    is_unavailable: bool,
    failing_since: Option<Instant>,
}

impl Cache {
    pub fn of(store: Store) -> Self {
        let (store, limits) = (ArcSwap::from_pointee(store), Mutex::new(CacheLimits::new(SPARE_TEXT)));
        let (watches, silent_since, new_kind) = Default::default();
        let lists = Mutex::new([0; Kind::ALL.len()]);
        Self { store, limits, watches, silent_since, changed: true.into(), lists, new_kind }
    }

    pub fn read(&self) -> Arc<Store> {
        self.store.load_full()
    }

    pub fn set_undone(&self, undone: Vec<crate::objects::Undone>) {
        self.change(|_, store| store.set_undone(undone));
    }

    pub fn is_synced(&self) -> bool {
        self.watches.lock().values().all(|health| health.listed)
    }

    /// How long the longest-failing watch has been failing, or the API server silent.
    pub fn staleness(&self) -> Duration {
        let since = self.watches.lock().values().filter_map(|health| health.failing_since).min();
        since
            .into_iter()
            .chain(*self.silent_since.lock())
            .min()
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// How many lists of this kind have been completed.
    pub fn lists(&self, kind: Kind) -> u64 {
        self.lists.lock()[kind as usize]
    }

    /// Whether anything has changed since the last call.
    pub fn take_changed(&self) -> bool {
        self.changed.swap(false, Ordering::Relaxed)
    }

    /// Stores the object. Returns false if it does not fit, and is left out.
    pub(super) fn store(&self, object: Object, policy: &Policy) -> bool {
        let store = self.read();
        // Nodes report their status often, and most reports change nothing that a rule reads.
        let is_news = |old: &Object| {
            old.key.kind != Kind::Node
                || !old.is_equivalent(&object)
                || (&old.allow, &old.allow_until) != (&object.allow, &object.allow_until)
        };
        if store.get(&object.key).is_some_and(|old| !is_news(old)) {
            return true;
        }
        let key = object.key.clone();
        let is_kept = self.change(|limits, store| limits.keep(store, object, policy.guards(&key.namespace)));
        if !is_kept && store.knows_all_in(key.kind, &key.namespace) {
            tracing::warn!(
                object = key.described(),
                "an object is past the limits on size; the checks that need it are skipped"
            );
        }
        is_kept
    }

    /// Takes up what the path needs now. Returns the objects to read again.
    pub(super) fn learn(&self, needs: PathNeeds) -> Vec<Key> {
        self.limits.lock().learn(&self.read(), needs)
    }

    pub(super) fn remove<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        self.change(|limits, store| keys.into_iter().for_each(|key| limits.release(store, key)));
    }

    /// A collection that cannot be read holds up nothing. Its kind is unknown unless it can be read somewhere else.
    pub(super) fn mark_unavailable(&self, collection: &Collection) {
        let mut watches = self.watches.lock();
        watches
            .insert(collection.clone(), Health { listed: true, is_unavailable: true, failing_since: None });
        let is_known =
            watches.iter().any(|(other, health)| other.kind == collection.kind && !health.is_unavailable);
        drop(watches);
        self.retain(collection, |_| false);
        self.change(|_, store| store.set_known(collection.kind, is_known));
    }

    /// The guarded namespaces that exist, and in which a kind that the rules cannot do without may not be read.
    pub fn unreadable_namespaces(&self) -> BTreeSet<String> {
        let (store, watches) = (self.read(), self.watches.lock());
        let forbidden = watches
            .iter()
            .filter(|(collection, health)| health.is_unavailable && !collection.kind.is_optional());
        let namespaces = forbidden.filter_map(|(collection, _)| collection.namespace.clone());
        namespaces.filter(|name| store.named(Kind::Namespace, "", name).is_some()).collect()
    }

    fn change<T>(&self, change: impl FnOnce(&mut CacheLimits, &mut Store) -> T) -> T {
        let mut limits = self.limits.lock();
        let mut store = Store::clone(&self.store.load());
        let outcome = change(&mut limits, &mut store);
        self.store.store(Arc::new(store));
        self.changed.store(true, Ordering::Relaxed);
        outcome
    }

    pub(super) fn begin(&self, collection: &Collection) {
        self.watches.lock().insert(collection.clone(), Health::default());
    }

    pub(super) fn end(&self, collection: &Collection) {
        self.watches.lock().remove(collection);
        self.retain(collection, |_| false);
    }

    /// Forgets the other objects of the collection, whether they were kept or left out.
    pub(super) fn retain(&self, collection: &Collection, is_there: impl Fn(&Key) -> bool) {
        let store = self.read();
        let kept = collection.keys(&store);
        let left_out = store.left_out().filter(|key| collection.includes(key));
        self.remove(kept.iter().chain(left_out).filter(|key| !is_there(key)));
    }

    /// `None` means that the API server has answered.
    pub(super) fn mark_silent(&self, asked: Option<Instant>) {
        let mut since = self.silent_since.lock();
        *since = asked.map(|asked| since.unwrap_or(asked));
    }

    pub(super) fn mark_listed(&self, collection: &Collection) {
        self.lists.lock()[collection.kind as usize] += 1;
        self.change(|_, store| store.set_known(collection.kind, true));
        self.watches
            .lock()
            .entry(collection.clone())
            .and_modify(|health| (health.listed, health.is_unavailable) = (true, false));
    }

    pub(super) fn has_left_out(&self, collection: &Collection) -> bool {
        self.read().left_out().any(|key| collection.includes(key))
    }

    /// Returns whether the watch's state has changed.
    pub(super) fn mark_failing(&self, collection: &Collection, failing: bool) -> bool {
        let mut watches = self.watches.lock();
        let news = watches.get_mut(collection).filter(|health| health.failing_since.is_some() != failing);
        news.map(|health| health.failing_since = failing.then(Instant::now)).is_some()
    }
}

//! The cluster as it is held in memory, and how current that is.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::objects::Collection;
use crate::dns::DnsPath;
use crate::objects::{Key, Kind, Object, Store};
use crate::policy::Policy;

/// A larger ConfigMap keeps its text only while a provider reads it. kube-system can hold hundreds
/// of megabytes of dashboards and release records.
const SMALL_CONFIG_MAP: usize = 16 << 10;

#[derive(Default)]
pub struct Cache {
    /// Readers take the newest and never wait.
    store: ArcSwap<Store>,
    writing: Mutex<()>,
    watches: Mutex<HashMap<Collection, Health>>,
    changed: AtomicBool,
    lists: Mutex<[u64; Kind::ALL.len()]>,
}

#[derive(Default)]
struct Health {
    listed: bool,
    failing_since: Option<Instant>,
}

impl Cache {
    pub fn of(store: Store) -> Self {
        Self { store: ArcSwap::from_pointee(store), changed: true.into(), ..Self::default() }
    }

    pub fn read(&self) -> Arc<Store> {
        self.store.load_full()
    }

    pub fn is_synced(&self) -> bool {
        self.watches.lock().values().all(|health| health.listed)
    }

    /// How long the longest-failing watch has been failing.
    pub fn staleness(&self) -> Duration {
        let since = self.watches.lock().values().filter_map(|health| health.failing_since).min();
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// How many lists of this kind have been completed.
    pub fn lists(&self, kind: Kind) -> u64 {
        self.lists.lock()[kind as usize]
    }

    /// Whether anything has changed since the last call.
    pub fn take_changed(&self) -> bool {
        self.changed.swap(false, Ordering::Relaxed)
    }

    pub(super) fn store(&self, mut object: Object, policy: &Policy) {
        let store = self.read();
        if let Some(config_map) = object.config_map().filter(|it| it.size() > SMALL_CONFIG_MAP)
            && !DnsPath::new(&store, policy).includes(&object)
        {
            let keys = config_map.without_text();
            object = object.with_facts(keys);
        }
        // Every node reports its status now and then.
        let is_news = |old: &Object| {
            old.key.kind != Kind::Node || !old.is_equivalent(&object) || old.allow != object.allow
        };
        if store.get(&object.key).is_none_or(is_news) {
            self.change(|store| store.insert(object));
        }
    }

    pub(super) fn remove<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        self.change(|store| keys.into_iter().for_each(|key| store.remove(key)));
    }

    /// An optional kind that cannot be read holds up nothing.
    pub(super) fn mark_unavailable(&self, collection: &Collection) {
        self.change(|store| store.set_known(collection.kind, false));
        self.watches.lock().insert(collection.clone(), Health { listed: true, failing_since: None });
    }

    fn change(&self, change: impl FnOnce(&mut Store)) {
        let _alone = self.writing.lock();
        let mut store = Store::clone(&self.store.load());
        change(&mut store);
        self.store.store(Arc::new(store));
        self.changed.store(true, Ordering::Relaxed);
    }

    pub(super) fn begin(&self, collection: &Collection) {
        self.watches.lock().insert(collection.clone(), Health::default());
    }

    pub(super) fn end(&self, collection: &Collection) {
        self.watches.lock().remove(collection);
        let keys = collection.keys(&self.read());
        self.remove(&keys);
    }

    pub(super) fn mark_listed(&self, collection: &Collection) {
        self.lists.lock()[collection.kind as usize] += 1;
        self.change(|store| store.set_known(collection.kind, true));
        self.watches.lock().entry(collection.clone()).and_modify(|health| health.listed = true);
    }

    /// Returns whether this is news.
    pub(super) fn mark_failing(&self, collection: &Collection, failing: bool) -> bool {
        let mut watches = self.watches.lock();
        let news = watches.get_mut(collection).filter(|health| health.failing_since.is_some() != failing);
        news.map(|health| health.failing_since = failing.then(Instant::now)).is_some()
    }
}

//! The cluster as it is held in memory, and how current that is.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::objects::Scope;
use crate::objects::{Body, Key, Kind, Object, Store};
use crate::policy::Policy;
use crate::rules::{Scene, Source};

/// A larger ConfigMap keeps its text only while a provider reads it. kube-system can hold hundreds
/// of megabytes of dashboards and release records.
const SMALL_CONFIG_MAP: usize = 16 << 10;

#[derive(Default)]
pub struct Cache {
    store: RwLock<Store>,
    watches: Mutex<HashMap<Scope, Health>>,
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
        Self { store: RwLock::new(store), changed: true.into(), ..Self::default() }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Store> {
        self.store.read()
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
        let mut store = self.store.write();
        if let Body::ConfigMap(config_map) = &mut object.body
            && config_map.size() > SMALL_CONFIG_MAP
            && !Scene::new(store.view(), policy, Source::Cluster, &[])
                .config_maps()
                .any(|key| key == object.key)
        {
            config_map.drop_text();
        }
        self.changed.fetch_or(store.insert(object), Ordering::Relaxed);
    }

    pub(super) fn remove<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        let mut store = self.store.write();
        keys.into_iter().for_each(|key| store.remove(key));
        self.changed.store(true, Ordering::Relaxed);
    }

    pub(super) fn begin(&self, scope: &Scope) {
        self.watches.lock().insert(scope.clone(), Health::default());
    }

    pub(super) fn end(&self, scope: &Scope) {
        self.watches.lock().remove(scope);
        let keys = scope.keys(&self.read());
        self.remove(&keys);
    }

    pub(super) fn mark_listed(&self, scope: &Scope) {
        self.lists.lock()[scope.kind as usize] += 1;
        self.watches.lock().entry(scope.clone()).and_modify(|health| health.listed = true);
    }

    /// Returns whether this is news.
    pub(super) fn mark_failing(&self, scope: &Scope, failing: bool) -> bool {
        let mut watches = self.watches.lock();
        let news = watches.get_mut(scope).filter(|health| health.failing_since.is_some() != failing);
        news.map(|health| health.failing_since = failing.then(Instant::now)).is_some()
    }
}

//! Keeps the [`Cache`] current: one watch for each kind and guarded namespace.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::StreamExt;
use kube::Client;
use kube::api::ListParams;
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::cache::Cache;
use super::objects::{Collection, is_unavailable};
use crate::dns::DnsPath;
use crate::objects::Kind;
use crate::policy::Policy;
use crate::tasks;

/// A watch is renewed this often, which is also how a connection that died in silence is noticed.
const WATCH_SECONDS: u32 = 120;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(4);
const UNAVAILABLE_PAUSE: Duration = Duration::from_secs(60);
const PROBE_DEADLINE: Duration = Duration::from_secs(5);
const TEXT_CHECK: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Watches {
    client: Client,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
}

/// Starts the watches, and changes them when the policy guards other namespaces.
pub fn spawn(client: Client, cache: Arc<Cache>, policy: watch::Receiver<Arc<Policy>>) {
    let mut watches = Watches { client, cache, policy };
    let mut running = HashMap::new();
    // Before returning, or the cache would count as synced with nothing in it.
    watches.start_missing(&mut running);
    tasks::spawn("watches", async move {
        loop {
            sleep(TEXT_CHECK).await;
            if watches.policy.has_changed().unwrap_or(false) {
                let wanted = Collection::all(&watches.policy.borrow_and_update());
                for (collection, task) in
                    running.extract_if(|collection, _| !wanted.contains(collection)).collect::<Vec<_>>()
                {
                    watches.stop(&collection, task).await;
                }
                watches.start_missing(&mut running);
            }
            watches.recover_text(&mut running).await;
        }
    });
}

impl Watches {
    fn start_missing(&self, running: &mut HashMap<Collection, AbortHandle>) {
        for collection in Collection::all(&self.policy.borrow()) {
            running.entry(collection).or_insert_with_key(|collection| {
                self.cache.begin(collection);
                tasks::spawn("watch", self.clone().follow(collection.clone()))
            });
        }
    }

    async fn stop(&self, collection: &Collection, task: AbortHandle) {
        task.abort();
        while !task.is_finished() {
            sleep(FIRST_PAUSE).await;
        }
        self.cache.end(collection);
    }

    /// A provider has come to read a ConfigMap whose text was dropped. Listing again brings it back,
    /// and unlike a single read cannot overtake the watch.
    async fn recover_text(&self, running: &mut HashMap<Collection, AbortHandle>) {
        let unread = {
            let (store, policy) = (self.cache.read(), self.policy.borrow());
            DnsPath::new(&store, &policy).unread_config_maps().next()
        };
        let Some(collection) = unread.map(|key| Collection::of(Kind::ConfigMap, &key.namespace)) else {
            return;
        };
        let Some(task) = running.get_mut(&collection).filter(|_| self.cache.is_synced()) else { return };
        let lists = self.cache.lists(Kind::ConfigMap);
        task.abort();
        *task = tasks::spawn("watch", self.clone().follow(collection));
        // A long list must not be started over at the next check.
        for _ in 0..WATCH_SECONDS {
            if self.cache.lists(Kind::ConfigMap) > lists {
                return;
            }
            sleep(TEXT_CHECK).await;
        }
    }

    async fn follow(self, collection: Collection) {
        let config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(collection.page_size());
        let mut events = std::pin::pin!(watcher::watcher(collection.api(&self.client), config));
        // A list is applied in place, so that there is never a second copy. Only hashes are kept of what it had.
        let (hasher, mut listed) = (foldhash::quality::RandomState::default(), HashSet::default());
        let mut pause = FIRST_PAUSE;
        while let Some(event) = events.next().await {
            let event = match event {
                Ok(event) => event,
                Err(watcher::Error::InitialListFailed(error)) if is_unavailable(collection.kind, &error) => {
                    tracing::warn!(kind = collection.kind.name(), %error, "cannot read a kind; the checks that need it are skipped");
                    self.cache.mark_unavailable(&collection);
                    sleep(UNAVAILABLE_PAUSE).await;
                    continue;
                }
                Err(error) => {
                    self.wait_out(&collection, &error, &mut pause).await;
                    continue;
                }
            };
            let is_listed = matches!(event, Event::InitApply(_));
            match event {
                Event::Init => listed.clear(),
                Event::InitApply(item) | Event::Apply(item) => {
                    let Some(object) = item.decode(collection.kind) else { continue };
                    listed.extend(is_listed.then(|| hasher.hash_one(&object.key)));
                    let policy = Arc::clone(&self.policy.borrow());
                    self.cache.store(object, &policy);
                }
                Event::Delete(item) => {
                    self.cache.remove(item.decode(collection.kind).as_ref().map(|it| &it.key))
                }
                Event::InitDone => {
                    let (keys, listed) = (collection.keys(&self.cache.read()), std::mem::take(&mut listed));
                    self.cache.remove(keys.iter().filter(|key| !listed.contains(&hasher.hash_one(key))));
                    self.cache.mark_listed(&collection);
                    pause = FIRST_PAUSE;
                }
            }
        }
    }

    /// A watch that resumes says nothing until an object changes, so a small list tells when the
    /// API server is back.
    async fn wait_out(&self, collection: &Collection, error: &watcher::Error, pause: &mut Duration) {
        let (kind, namespace) = (collection.kind.name(), collection.namespace.as_deref());
        if self.cache.mark_failing(collection, true) {
            tracing::warn!(kind, namespace, %error, "a watch has failed; judging from memory until it resumes");
        }
        let (api, one) = (collection.api(&self.client), ListParams::default().limit(1));
        loop {
            sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            *pause = MAX_PAUSE.min(*pause * 2);
            if matches!(timeout(PROBE_DEADLINE, api.list(&one)).await, Ok(Ok(_))) {
                break;
            }
        }
        self.cache.mark_failing(collection, false);
        tracing::info!(kind, namespace, "a watch is resuming");
    }
}

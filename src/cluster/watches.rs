//! Keeps the [`Cache`] current: one watch for each kind and guarded namespace.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use foldhash::quality::RandomState;
use futures_util::StreamExt;
use kube::Client;
use kube::runtime::watcher::{self, Event, watcher};
use tokio::sync::{Semaphore, watch};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::cache::Cache;
use super::objects::{Collection, FindNeeds, RawObject, is_refusal};
use crate::objects::{Key, Kind, Store};
use crate::policy::Policy;
use crate::tasks;

/// A watch is renewed this often, which is also how a connection that died in silence is noticed.
const WATCH_SECONDS: u32 = 120;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(4);
const UNAVAILABLE_PAUSE: Duration = Duration::from_secs(15);
const NOT_INSTALLED_PAUSE: Duration = Duration::from_secs(30);
/// kube's watcher does not report that it has resumed. One that has not failed again in this time has.
const PROVEN: Duration = Duration::from_secs(2);
/// How long one page of a list may take.
const PAGE_DEADLINE: Duration = Duration::from_secs(65);
const HEARTBEAT: Duration = Duration::from_secs(3);
const UPKEEP: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Watches {
    client: Client,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    /// Only two collections are listed at a time, since each holds a page in memory.
    lists: Arc<Semaphore>,
    on_write: Arc<dyn Fn(Seen<'_>) + Send + Sync>,
}

/// A write that a watch has shown, and the store on either side of it. A list shows no writes.
pub struct Seen<'a> {
    pub key: &'a Key,
    pub json: &'a str,
    pub is_deletion: bool,
    pub before: &'a Store,
    pub after: &'a Store,
    pub policy: &'a Policy,
}

/// Starts the watches, and changes them when the policy guards other namespaces. They have a thread of
/// their own, so no review waits while a large object is decoded.
pub fn spawn(
    client: Client,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    find_needs: FindNeeds,
    on_write: impl Fn(Seen<'_>) + Send + Sync + 'static,
) -> std::io::Result<()> {
    let thread = tasks::spawn_runtime("watches")?;
    let _on_that_thread = thread.enter();
    let (lists, on_write) = (Arc::new(Semaphore::new(2)), Arc::new(on_write));
    let mut watches = Watches { client, cache, policy, lists, on_write };
    tasks::spawn("heartbeat", watches.clone().listen_for_silence());
    let mut running = HashMap::new();
    // Before returning, or the cache would count as synced with nothing in it.
    watches.start_missing(&mut running);
    tasks::spawn("watches", async move {
        loop {
            sleep(UPKEEP).await;
            if watches.policy.has_changed().unwrap_or(false) {
                let wanted = Collection::all(&watches.policy.borrow_and_update());
                for (collection, task) in
                    running.extract_if(|collection, _| !wanted.contains(collection)).collect::<Vec<_>>()
                {
                    watches.stop(&collection, task).await;
                }
                watches.start_missing(&mut running);
            }
            watches.fetch_what_the_path_needs(find_needs, &mut running);
        }
    });
    Ok(())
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

    /// The path may have come to need an object that was trimmed or left out. Listing again brings it back, and
    /// unlike a single read cannot overtake the watch.
    fn fetch_what_the_path_needs(
        &self,
        find_needs: FindNeeds,
        running: &mut HashMap<Collection, AbortHandle>,
    ) {
        let wanted = self.cache.learn(find_needs(&self.cache.read(), &self.policy.borrow()));
        for (collection, task) in
            running.iter_mut().filter(|(it, _)| wanted.iter().any(|key| it.includes(key)))
        {
            task.abort();
            *task = tasks::spawn("watch", self.clone().follow(collection.clone()));
        }
    }

    /// A quiet watch looks just like one whose server has stopped.
    async fn listen_for_silence(self) {
        loop {
            sleep(HEARTBEAT).await;
            let (asked, mut request) = (Instant::now(), hyper::Request::new(Vec::new()));
            *request.uri_mut() = hyper::Uri::from_static("/livez");
            // An error status also shows that the API server is alive.
            let answer = timeout(HEARTBEAT, self.client.request_text(request)).await;
            let is_answered = matches!(answer, Ok(Ok(_) | Err(kube::Error::Api(_))));
            self.cache.mark_silent((!is_answered).then_some(asked));
        }
    }

    async fn follow(self, collection: Collection) {
        let mut pause = FIRST_PAUSE;
        loop {
            self.list_and_watch(&collection, &mut pause).await;
        }
    }

    /// Returns when the collection has to be listed again.
    async fn list_and_watch(&self, collection: &Collection, pause: &mut Duration) {
        let config = watcher::Config { field_selector: collection.field_selector(), ..Default::default() };
        let config = config.timeout(WATCH_SECONDS).page_size(collection.page_size());
        let mut events = watcher(collection.api(&self.client), config).boxed();
        // A list is applied in place, so that there is never a second store. Only hashes are kept of what it had.
        let (hasher, mut listed, mut listing) = (RandomState::default(), HashSet::default(), None);
        let mut made_room_at = None;
        loop {
            // What was left out for want of room may fit now.
            let is_due = |since: &mut Instant| since.elapsed().as_secs() > WATCH_SECONDS.into();
            if made_room_at.take_if(is_due).is_some() && self.cache.has_left_out(collection) {
                return;
            }
            let error =
                match timeout(if listing.is_some() { PAGE_DEADLINE } else { PROVEN }, events.next()).await {
                    Ok(Some(Err(error))) => error,
                    Ok(Some(Ok(event))) => {
                        match event {
                            Event::Init => listing = self.lists.acquire().await.ok(),
                            Event::InitApply(object) => {
                                listed.extend(self.store(collection, &object).map(|key| hasher.hash_one(key)))
                            }
                            Event::InitDone => {
                                let listed = std::mem::take(&mut listed);
                                self.cache.retain(collection, |key| listed.contains(&hasher.hash_one(key)));
                                self.cache.mark_listed(collection);
                                listing = None;
                            }
                            Event::Apply(object) => self.apply(collection, &object, false, pause),
                            Event::Delete(object) => {
                                self.apply(collection, &object, true, pause);
                                made_room_at.get_or_insert_with(Instant::now);
                            }
                        }
                        continue;
                    }
                    Err(_) if listing.is_none() => {
                        self.mark_working(collection, pause);
                        continue;
                    }
                    Err(_) | Ok(None) => {
                        self.cache.mark_failing(collection, true);
                        return;
                    }
                };
            (listing, listed) = (None, HashSet::default());
            if !self.wait_after(collection, &error, pause).await {
                return;
            }
        }
    }

    /// Records a failure, and pauses. Returns whether the watcher can go on from where it was.
    async fn wait_after(
        &self,
        collection: &Collection,
        error: &watcher::Error,
        pause: &mut Duration,
    ) -> bool {
        let (kind, namespace) = (collection.kind.qualified(), collection.namespace.as_deref());
        let code = match error {
            watcher::Error::InitialListFailed(cause)
                if collection.may_be_unavailable() && is_refusal(collection.kind, cause) =>
            {
                self.cache.mark_unavailable(collection);
                // A guarded namespace need not exist, and then the guard has no Role in it.
                let exists =
                    || namespace.is_none_or(|it| self.cache.read().named(Kind::Namespace, "", it).is_some());
                while !exists() {
                    sleep(UPKEEP).await;
                }
                let is_not_installed = collection.kind.is_add_on()
                    && matches!(cause, kube::Error::Api(status) if status.code == 404);
                if *pause < UNAVAILABLE_PAUSE && !is_not_installed {
                    tracing::warn!(kind, namespace, %error, "cannot read a kind; the checks that need it are skipped");
                }
                sleep(FIRST_PAUSE).await;
                let wait = if is_not_installed { NOT_INSTALLED_PAUSE } else { UNAVAILABLE_PAUSE };
                timeout(wait, self.cache.new_kind.notified()).await.ok();
                *pause = UNAVAILABLE_PAUSE;
                return false;
            }
            watcher::Error::WatchError(status)
            | watcher::Error::WatchStartFailed(kube::Error::Api(status))
            | watcher::Error::WatchFailed(kube::Error::Api(status)) => status.code,
            _ => 0,
        };
        if self.cache.mark_failing(collection, true) {
            tracing::warn!(kind, namespace, %error, "a watch has failed; judging from memory until it resumes");
        }
        sleep(MAX_PAUSE.min(*pause).mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        *pause = MAX_PAUSE.min(*pause * 2);
        // The watch is too far behind or ahead to resume, or the kind is no longer there to be read.
        !(matches!(code, 410 | 504)
            || (code == 503 && collection.kind.is_add_on())
            || (matches!(code, 403 | 404) && collection.may_be_unavailable()))
    }

    fn mark_working(&self, collection: &Collection, pause: &mut Duration) {
        *pause = FIRST_PAUSE;
        if self.cache.mark_failing(collection, false) {
            let (kind, namespace) = (collection.kind.qualified(), collection.namespace.as_deref());
            tracing::info!(kind, namespace, "a watch is resuming");
        }
    }

    fn apply(&self, collection: &Collection, object: &RawObject, is_deletion: bool, pause: &mut Duration) {
        self.mark_working(collection, pause);
        let (key, before) = (&object.key(collection.kind), &self.cache.read());
        if is_deletion {
            self.cache.remove([key]);
        } else {
            drop(self.store(collection, object));
        }
        let (after, policy) = (&self.cache.read(), &Arc::clone(&self.policy.borrow()));
        (self.on_write)(Seen { key, json: object.json.get(), is_deletion, before, after, policy });
    }

    /// Returns the keys that now stand for the object. One that is left out may be remembered by its namespace alone.
    fn store(&self, collection: &Collection, object: &RawObject) -> impl Iterator<Item = Key> + use<> {
        let (key, policy) = (object.key(collection.kind), Arc::clone(&self.policy.borrow()));
        let is_kept = self.cache.store(object.decode(collection.kind), &policy);
        (!is_kept).then(|| Key::new(key.kind, &key.namespace, "")).into_iter().chain([key])
    }
}

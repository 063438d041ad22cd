//! Keeps the [`Cache`] current: one watch for each kind and guarded namespace.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use kube::Client;
use kube::api::WatchParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, watch};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::cache::Cache;
use super::objects::{Collection, Header, decode, is_unavailable};
use super::stream::{JsonStream, parse};
use crate::dns::DnsPath;
use crate::history::Operation;
use crate::objects::{Key, Kind, Object, Store};
use crate::policy::Policy;
use crate::tasks;

/// A watch is renewed this often, which is also how a connection that died in silence is noticed.
const WATCH_SECONDS: u32 = 120;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(4);
const UNAVAILABLE_PAUSE: Duration = Duration::from_secs(60);
/// How long a watch may overrun its time, and a list take.
const WATCH_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const LIST_DEADLINE: Duration = Duration::from_secs(300);
/// A watch that has lasted this long works. One that cannot go on is accepted, and then fails at once.
const PROVEN: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(3);
const TEXT_CHECK: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Watches {
    client: Client,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    large_turn: Arc<Semaphore>,
    on_write: Arc<dyn Fn(Seen<'_>) + Send + Sync>,
}

/// A write that a watch has shown, and the store on either side of it. A list shows none.
pub struct Seen<'a> {
    pub key: &'a Key,
    pub json: &'a str,
    pub operation: Operation,
    pub before: &'a Store,
    pub after: &'a Store,
    pub policy: &'a Policy,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Starts the watches, and changes them when the policy guards other namespaces. They have a thread of
/// their own, so no review waits while a large object is decoded.
pub fn spawn(
    client: Client,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    on_write: impl Fn(Seen<'_>) + Send + Sync + 'static,
) -> std::io::Result<()> {
    let thread = tasks::spawn_runtime("watches")?;
    let _on_that_thread = thread.enter();
    let (large_turn, on_write) = (Arc::new(Semaphore::new(1)), Arc::new(on_write));
    let mut watches = Watches { client, cache, policy, large_turn, on_write };
    tasks::spawn("heartbeat", watches.clone().listen_for_silence());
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

    /// A quiet watch looks just like one whose server has stopped.
    async fn listen_for_silence(self) {
        loop {
            sleep(HEARTBEAT).await;
            let (asked, mut request) = (Instant::now(), hyper::Request::new(Vec::new()));
            *request.uri_mut() = hyper::Uri::from_static("/livez");
            // A refusal is an answer too.
            let answer = timeout(HEARTBEAT, self.client.request_text(request)).await;
            let is_answered = matches!(answer, Ok(Ok(_) | Err(kube::Error::Api(_))));
            self.cache.mark_silent((!is_answered).then_some(asked));
        }
    }

    async fn follow(self, collection: Collection) {
        let (kind, namespace) = (collection.kind.name(), collection.namespace.as_deref());
        // Where the watch resumes. Without it, the collection is listed first.
        let (mut version, mut pause) = (None, FIRST_PAUSE);
        loop {
            let started = Instant::now();
            let outcome = match version.clone() {
                None => within(LIST_DEADLINE, self.list(&collection)).await.map(|it| version = Some(it)),
                Some(from) => {
                    let watching = within(WATCH_DEADLINE, self.watch(&collection, &from, &mut version)).await;
                    pause = if started.elapsed() > MAX_PAUSE { FIRST_PAUSE } else { pause };
                    watching
                }
            };
            match outcome {
                Ok(()) => continue,
                Err(error) if version.is_none() && is_unavailable(collection.kind, &error) => {
                    tracing::warn!(kind, %error, "cannot read a kind; the checks that need it are skipped");
                    self.cache.mark_unavailable(&collection);
                    sleep(UNAVAILABLE_PAUSE).await;
                }
                Err(error) => {
                    if self.cache.mark_failing(&collection, true) {
                        tracing::warn!(kind, namespace, %error, "a watch has failed; judging from memory until it resumes");
                    }
                    // It is too far behind or ahead to resume, or the kind is no longer there to be read.
                    if is_unavailable(collection.kind, &error)
                        || matches!(&error, kube::Error::Api(status) if matches!(status.code, 410 | 504))
                    {
                        version = None;
                    }
                }
            }
            sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// It is applied in place, so that there is never a second copy. Only hashes are kept of what it had.
    async fn list(&self, collection: &Collection) -> kube::Result<String> {
        let (hasher, mut listed) = (foldhash::quality::RandomState::default(), HashSet::default());
        let take = |object: Object| {
            let key = object.key.clone();
            // One that is left out may be remembered by its namespace alone.
            let marked = (!self.store(object)).then(|| Key::new(key.kind, &key.namespace, ""));
            listed.extend([key].iter().chain(&marked).map(|key| hasher.hash_one(key)));
            kube::Result::<()>::Ok(())
        };
        let version = collection.list(&self.client, None, &self.large_turn, take).await?;
        self.cache.retain(collection, |key| listed.contains(&hasher.hash_one(key)));
        self.cache.mark_listed(collection);
        Ok(version)
    }

    /// Follows one watch to its end, and leaves in `version` where the next one starts.
    async fn watch(
        &self,
        collection: &Collection,
        from: &str,
        version: &mut Option<String>,
    ) -> kube::Result<()> {
        let request = collection.request().watch(&WatchParams::default().timeout(WATCH_SECONDS), from);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let mut events = JsonStream::open(&self.client, request, &self.large_turn).await?;
        let mut has_made_room = false;
        let applying = async {
            while let Some(line) = events.line().await? {
                let Event { r#type, object } = parse(line)?;
                let json = object.get();
                if r#type == "ERROR" {
                    return Err(kube::Error::Api(parse(json.as_bytes())?));
                }
                let header: Header = parse(json.as_bytes())?;
                let key = header.key(collection.kind);
                match r#type {
                    "ADDED" => self.apply(&key, Operation::Create, json)?,
                    "MODIFIED" => self.apply(&key, Operation::Update, json)?,
                    "DELETED" => self.apply(&key, Operation::Delete, json)?,
                    _ => {}
                }
                has_made_room |= r#type == "DELETED";
                *version = Some(header.metadata.resource_version);
            }
            Ok(())
        };
        {
            let mut applying = std::pin::pin!(applying);
            if let Ok(ended) = timeout(PROVEN, &mut applying).await {
                return ended.and(Err(kube::Error::ReadEvents(std::io::ErrorKind::UnexpectedEof.into())));
            }
            if self.cache.mark_failing(collection, false) {
                let (kind, namespace) = (collection.kind.name(), collection.namespace.as_deref());
                tracing::info!(kind, namespace, "a watch is resuming");
            }
            applying.await?;
        }
        // What was left out for want of room may fit now.
        if has_made_room && self.cache.has_left_out(collection) {
            *version = None;
        }
        Ok(())
    }

    fn apply(&self, key: &Key, operation: Operation, json: &str) -> kube::Result<()> {
        let before = &self.cache.read();
        match operation {
            Operation::Delete => self.cache.remove([key]),
            _ => drop(self.store(decode(key.kind, json.as_bytes())?)),
        }
        let (after, policy) = (&self.cache.read(), &Arc::clone(&self.policy.borrow()));
        (self.on_write)(Seen { key, json, operation, before, after, policy });
        Ok(())
    }

    fn store(&self, object: Object) -> bool {
        let policy = Arc::clone(&self.policy.borrow());
        self.cache.store(object, &policy)
    }
}

async fn within<T>(deadline: Duration, work: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    timeout(deadline, work).await.unwrap_or_else(|late| Err(kube::Error::ReadEvents(late.into())))
}

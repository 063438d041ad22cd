//! Writes history, from what the watches show to have been stored.
//!
//! ```text
//! reviews ─┐
//!          ├─> Inbox ─> Recorder ─> Writer ─> ControllerRevisions
//! watches ─┘                 └─ after a gap in the watches, or a start: reads each object, and compares
//! ```
//!
//! Every replica records every change, under the same name, so one of them wins. The one that reviewed it adds who.

mod aftermath;
mod inbox;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::Client;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

pub use self::inbox::Inbox;
use self::inbox::{ObservedChange, is_part};
use self::writer::{Observation, Origin, Writer};
use crate::cluster::{Cache, raw_objects};
use crate::dns::DnsPath;
use crate::history::author::is_review_of;
use crate::history::content::Stored;
use crate::history::record::Operation;
use crate::history::retention::MAX_COPIES;
use crate::history::storage::History;
use crate::objects::{Key, Kind, Undone};
use crate::policy::Policy;
use crate::tasks;

const SURVEY_INTERVAL: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(250);
const TRIES: u32 = 3;
const DEADLINE: Duration = Duration::from_secs(30);
/// An object that has left the path is followed this much longer. An uninstall deletes the Deployment first, and its
/// ConfigMap is no longer of the path when it goes.
const LINGER: Duration = Duration::from_mins(10);

struct Recorder {
    writer: Writer,
    inbox: Arc<Inbox>,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    on_failure: Box<dyn Fn() + Send + Sync>,
    /// When each followed object was last on the path.
    followed: BTreeMap<Key, Instant>,
    /// What history is known to hold of them, so that a change of status costs no request. `None` is a deletion.
    digests: BTreeMap<Key, Option<String>>,
    /// How many lists the watches had made when history last caught up. `None` while it has to.
    lists: Option<u64>,
    is_failing: bool,
    /// Until when history is read again at each survey, since another replica may still add to it.
    unsettled_until: Instant,
    /// The probe's result that history has been told of.
    noted_probe: Option<bool>,
}

pub fn spawn(
    client: Client,
    history: History,
    inbox: Arc<Inbox>,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    on_failure: impl Fn() + Send + Sync + 'static,
) {
    let on_failure = Box::new(on_failure);
    let (writer, (followed, digests, lists, is_failing)) = (Writer { client, history }, Default::default());
    tasks::spawn(
        "history",
        Recorder {
            writer,
            inbox,
            cache,
            policy,
            on_failure,
            followed,
            digests,
            lists,
            is_failing,
            unsettled_until: Instant::now(),
            noted_probe: None,
        }
        .run(),
    );
}

impl Recorder {
    async fn run(mut self) {
        while !self.cache.is_synced() {
            sleep(PAUSE).await;
        }
        loop {
            while let Some(change) = self.inbox.next_change() {
                self.record(change).await;
            }
            self.inbox.forget_old_reviews();
            let surveyed = within_deadline(self.survey()).await;
            self.note(surveyed);
            sleep(PAUSE / 5).await;
            timeout(SURVEY_INTERVAL, self.inbox.arrival.notified()).await.ok();
        }
    }

    async fn record(&mut self, change: ObservedChange) {
        let ObservedChange { key, json, operation, previous, time, is_part, is_of_path } = change;
        let Some(stored) = self.parse(&key, &json) else { return };
        drop(json);
        let operation = if stored.is_terminating() { Operation::Delete } else { operation };
        let review =
            self.inbox.take_review(&key, |body| is_review_of(body, key.kind, operation, previous, &stored));
        let digest = (operation != Operation::Delete).then(|| stored.content.digest());
        if review.is_none() && (!is_of_path || self.digests.get(&key) == Some(&digest)) {
            return;
        }
        let origin = Origin::Watch { operation, is_part, keeps_copy: is_of_path };
        let dns_before = *self.inbox.dns_is_up.lock();
        let observation = Observation { key, stored: Some(stored), digest, time, review, origin, dns_before };
        (self.unsettled_until, self.noted_probe) = (Instant::now() + SURVEY_INTERVAL * 2, None);
        // Another replica may have replaced the copy just as it was being read.
        let mut written = within_deadline(self.writer.write(&observation)).await;
        for failures in 1..TRIES {
            if written.is_err() && !self.is_failing {
                sleep(PAUSE * failures).await;
                written = within_deadline(self.writer.write(&observation)).await;
            }
        }
        if is_of_path {
            self.followed.entry(observation.key.clone()).or_insert_with(Instant::now);
            self.digests.insert(observation.key, observation.digest);
        }
        self.note(written);
    }

    /// Follows the path's objects as they are now, and compares with history those that it may be behind on.
    async fn survey(&mut self) -> Result<()> {
        let lists = Kind::ALL.into_iter().map(|kind| self.cache.lists(kind)).sum();
        let mut gap_began = None;
        if self.inbox.has_missed.swap(false, Ordering::Relaxed) || self.lists != Some(lists) {
            self.follow_members();
            let records = self.writer.history.list().await?.records;
            gap_began = records.iter().map(|record| record.time).max();
            for copy in records.into_iter().filter(|record| !record.is_change()) {
                self.followed.entry(copy.object).or_insert_with(Instant::now);
            }
            self.digests.clear();
            (self.lists, self.unsettled_until) = (Some(lists), Instant::now() + SURVEY_INTERVAL * 2);
        }
        for key in self.follow_members() {
            self.digests.remove(&key);
            self.writer.drop_copies(&key).await?;
        }
        let unknown: Vec<_> =
            self.followed.keys().filter(|key| !self.digests.contains_key(key)).cloned().collect();
        for key in unknown {
            self.catch_up(key, gap_began).await?;
        }
        self.follow_up().await
    }

    async fn follow_up(&mut self) -> Result<()> {
        let (store, is_up) = (self.cache.read(), *self.inbox.dns_is_up.lock());
        let has_expired =
            store.undone().iter().any(|it| Timestamp::now().duration_since(it.time) > Undone::LIFETIME);
        if Instant::now() > self.unsettled_until && is_up == self.noted_probe && !has_expired {
            return Ok(());
        }
        let history = &self.writer.history;
        let listing = history.list().await?;
        self.cache.set_undone(aftermath::undone(history, &listing, store.undone()).await?);
        self.noted_probe = match is_up {
            Some(is_up) => aftermath::note_probe(history, &listing, is_up).await?.then_some(is_up),
            None => None,
        };
        Ok(())
    }

    /// Returns the objects that are followed no longer.
    fn follow_members(&mut self) -> Vec<Key> {
        let (store, policy) = (self.cache.read(), Arc::clone(&self.policy.borrow()));
        let path = DnsPath::new(&store, &policy);
        // The kinds that can be many come last.
        let mut kinds = Kind::ALL;
        kinds.sort_by_key(|kind| kind.matters_unnamed() && *kind != Kind::Namespace);
        let members = kinds.into_iter().flat_map(|kind| path.members(kind));
        let whole = members.filter(|key| store.get(key).is_some_and(|object| !is_part(object)));
        self.followed.extend(whole.take(MAX_COPIES).map(|key| (key, Instant::now())));
        let has_left =
            |key: &Key, seen: &mut Instant| seen.elapsed() > LINGER || store.get(key).is_some_and(is_part);
        let left = self.followed.extract_if(.., has_left).map(|(key, _)| key).collect();
        self.inbox.followed.store(Arc::new(self.followed.keys().cloned().collect::<BTreeSet<_>>()));
        left
    }

    async fn catch_up(&mut self, key: Key, gap_began: Option<Timestamp>) -> Result<()> {
        if !self.cache.read().can_read(key.kind) {
            return Ok(());
        }
        let stored = match raw_objects::get(&self.writer.client, &key).await? {
            Some(found) => match self.parse(&key, &found) {
                Some(stored) => Some(stored).filter(|it| !it.is_terminating()),
                None => return Ok(()),
            },
            None => None,
        };
        let digest = stored.as_ref().map(|it| it.content.digest());
        let origin = Origin::Read { gap_began };
        let observation = Observation {
            key,
            stored,
            digest,
            time: Timestamp::now(),
            review: None,
            origin,
            dns_before: None,
        };
        self.writer.write(&observation).await?;
        self.digests.insert(observation.key, observation.digest);
        Ok(())
    }

    /// An object that is too large is reported once.
    fn parse(&mut self, key: &Key, json: &str) -> Option<Stored> {
        let error = match Stored::parse(key.kind, json) {
            Ok(stored) => return Some(stored),
            Err(error) => error,
        };
        let unreadable = Some(String::new());
        if !self.followed.contains_key(key)
            || self.digests.insert(key.clone(), unreadable.clone()) != Some(unreadable)
        {
            (self.on_failure)();
            tracing::warn!(object = key.described(), %error, "cannot keep an object's history");
        }
        None
    }

    /// After a failure history catches up, so the change is still recorded, if without its review.
    fn note(&mut self, outcome: Result<()>) {
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        let Err(error) = outcome else { return };
        self.lists = None;
        (self.on_failure)();
        if !was_failing {
            tracing::warn!(
                error = format!("{error:#}"),
                "cannot write history; it will catch up when it can"
            );
        }
    }
}

async fn within_deadline(work: impl Future<Output = Result<()>>) -> Result<()> {
    timeout(DEADLINE, work).await.context("the API server did not answer")?
}

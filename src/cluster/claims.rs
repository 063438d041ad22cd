//! The Lease through which replicas put writes to the path in order.
//!
//! A write is admitted some milliseconds before it is stored, so even a live read can miss it. Each write to the
//! path therefore leaves a claim, by compare-and-swap, and the next one waits until the claimed write is stored. A
//! claim only ever delays: no write is denied for one that is not stored.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::objects::{Key, Object, Store, Text, Write};
use crate::policy::User;
use crate::tasks;

const ANNOTATION: &str = "dnsguard.dev/writes";
/// A claim is kept this long, so that an object which no watch has shown yet is still read by name.
const CLAIM_LIFETIME: SignedDuration = SignedDuration::from_secs(10);
/// How long a claimed write is waited for. Something else may refuse it after all.
pub const MAX_WAIT: Duration = Duration::from_millis(1500);
/// Far longer than a hold, so that a drain which retries seldom does not start a new one each time.
const HOLD_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// An installer sends the writes of one set within this time.
const REFUSAL_LIFETIME: SignedDuration = SignedDuration::from_secs(10);
const MAX_ENTRIES: usize = 16;

/// A write that was admitted.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub key: Key,
    operation: Operation,
    made: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Operation {
    Create,
    /// An update of this resourceVersion. If any other write gets there first, this one is refused or reviewed again.
    Update(u64),
    /// The deletion of the object with this uid.
    Delete(Text),
}

impl Claim {
    /// Whether the write is stored, or never will be, given the object as it is now.
    pub fn is_settled(&self, object: Option<&Object>) -> bool {
        match &self.operation {
            Operation::Create => object.is_some(),
            Operation::Update(version) => object.is_none_or(|it| it.version > *version),
            Operation::Delete(uid) => object.is_none_or(|it| it.terminating || it.uid != *uid),
        }
    }
}

/// An eviction that is being refused.
#[derive(Clone, Serialize, Deserialize)]
struct Hold {
    pod: Text,
    since: Timestamp,
}

/// A write that was denied. Its installer may go on with the rest of its set.
#[derive(Clone, Serialize, Deserialize)]
struct Refusal {
    key: Key,
    /// A hash of the user's name, which can be long.
    user: u64,
    made: Timestamp,
}

fn hash(user: &User) -> u64 {
    foldhash::quality::FixedState::default().hash_one(user.username.as_str())
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Entries {
    /// Oldest first.
    claims: Vec<Claim>,
    holds: Vec<Hold>,
    refusals: Vec<Refusal>,
}

/// The Lease as it was when it was read.
#[derive(Clone)]
pub struct Ledger {
    lease: Lease,
    entries: Entries,
    /// When this replica first saw the newest claim. Waiting goes by this, so replicas need not agree on the time.
    seen: Instant,
}

impl Ledger {
    fn of(lease: Lease) -> Self {
        // Entries are short-lived, so unreadable ones are simply overwritten.
        let entries = lease.annotations().get(ANNOTATION).and_then(|text| serde_json::from_str(text).ok());
        Self { lease, entries: entries.unwrap_or_default(), seen: Instant::now() }
    }

    fn claims(&self) -> impl DoubleEndedIterator<Item = &Claim> {
        let now = Timestamp::now();
        self.entries.claims.iter().filter(move |claim| now.duration_since(claim.made).abs() < CLAIM_LIFETIME)
    }

    /// The write that may still be on its way to storage.
    pub fn awaited(&self) -> Option<&Claim> {
        (self.seen.elapsed() < MAX_WAIT).then(|| self.claims().next_back())?
    }

    /// The objects of recent writes that `store` does not show yet.
    pub fn unseen(&self, store: &Store) -> impl Iterator<Item = &Key> {
        self.claims().filter(|claim| !claim.is_settled(store.get(&claim.key))).map(|claim| &claim.key)
    }

    pub fn held_since(&self, pod: &Object) -> Option<Timestamp> {
        let is_current = |hold: &&Hold| Timestamp::now().duration_since(hold.since) < HOLD_LIFETIME;
        self.entries.holds.iter().filter(is_current).find(|hold| hold.pod == pod.uid).map(|hold| hold.since)
    }

    /// The objects to which this user's writes were refused a moment ago.
    pub fn refused(&self, user: &User) -> impl Iterator<Item = &Key> {
        let (user, now) = (hash(user), Timestamp::now());
        let is_current =
            move |it: &&Refusal| it.user == user && now.duration_since(it.made).abs() < REFUSAL_LIFETIME;
        self.entries.refusals.iter().filter(is_current).map(|refusal| &refusal.key)
    }

    pub fn with_refusal(self, key: &Key, user: &User) -> Self {
        let mut this = self.without_refusal(key);
        this.entries.refusals = appended(
            this.entries.refusals,
            Refusal { key: key.clone(), user: hash(user), made: Timestamp::now() },
        );
        this
    }

    pub fn without_refusal(mut self, key: &Key) -> Self {
        self.entries.refusals.retain(|refusal| refusal.key != *key);
        self
    }

    pub fn with_claim(mut self, write: &Write) -> Self {
        let operation = match (&write.old, &write.new) {
            (None, _) => Operation::Create,
            (Some(old), Some(_)) => Operation::Update(old.version),
            (Some(old), None) => Operation::Delete(old.uid.clone()),
        };
        let others = self.claims().filter(|claim| claim.key != write.key).cloned().collect();
        self.entries.claims =
            appended(others, Claim { key: write.key.clone(), operation, made: Timestamp::now() });
        self
    }

    pub fn with_hold(mut self, pod: &Object) -> Self {
        self.entries.holds.retain(|hold| hold.pod != pod.uid);
        self.entries.holds =
            appended(self.entries.holds, Hold { pod: pod.uid.clone(), since: Timestamp::now() });
        self
    }

    fn version(&self) -> u64 {
        self.lease.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0)
    }
}

fn appended<T>(mut entries: Vec<T>, entry: T) -> Vec<T> {
    entries.push(entry);
    entries.split_off(entries.len().saturating_sub(MAX_ENTRIES))
}

pub struct Claims {
    api: Api<Lease>,
    name: String,
    latest: Mutex<Arc<Ledger>>,
}

impl Claims {
    pub fn watch(client: Client, name: &str) -> Arc<Self> {
        let (api, latest) = (Api::default_namespaced(client), Mutex::new(Arc::new(Ledger::of(absent(name)))));
        let ours = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let mut leases = Box::pin(watcher(api.clone(), ours).default_backoff().applied_objects());
        let claims = Arc::new(Self { api, name: name.to_owned(), latest });
        let watching = Arc::clone(&claims);
        tasks::spawn("lease watch", async move {
            // Without the watch a write costs one conflict more, and nothing else.
            while let Some(event) = leases.next().await {
                event.map(|lease| watching.remember(Ledger::of(lease), false)).ok();
            }
        });
        claims
    }

    /// The newest version of the Lease that this replica has seen.
    pub fn latest(&self) -> Arc<Ledger> {
        Arc::clone(&self.latest.lock())
    }

    /// Returns false if the Lease has changed since `ledger` was read; [`Self::latest`] is then current.
    pub async fn store(&self, Ledger { mut lease, entries, .. }: Ledger) -> kube::Result<bool> {
        let text = serde_json::to_string(&entries).map_err(kube::Error::SerdeError)?;
        lease.annotations_mut().insert(ANNOTATION.to_owned(), text);
        let stored = match lease.resource_version() {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        };
        let is_stored = stored.is_ok();
        let current = match stored {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {
                self.api.get_opt(&self.name).await?
            }
            stored => Some(stored?),
        };
        self.remember(Ledger::of(current.unwrap_or_else(|| absent(&self.name))), !is_stored);
        Ok(is_stored)
    }

    /// `is_current` takes it even with a lower version, as after the Lease's deletion or a restore of etcd.
    fn remember(&self, mut ledger: Ledger, is_current: bool) {
        let mut latest = self.latest.lock();
        if ledger.entries.claims.last() == latest.entries.claims.last() {
            ledger.seen = latest.seen;
        }
        if is_current || ledger.version() > latest.version() {
            *latest = Arc::new(ledger);
        }
    }
}

fn absent(name: &str) -> Lease {
    let labels = [("app.kubernetes.io/name".to_owned(), "dnsguard".to_owned())].into();
    Lease {
        metadata: ObjectMeta { name: Some(name.to_owned()), labels: Some(labels), ..ObjectMeta::default() },
        spec: None,
    }
}

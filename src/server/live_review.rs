//! Evaluates a write on live state, in its turn among the writes to the path.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Client;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{sleep, timeout};

use crate::cluster::claims::{Claims, Ledger};
use crate::cluster::{Cache, LiveReader, ReadError};
use crate::engine::{self, Change, Read, Request, Set, Verdict};
use crate::objects::{Key, Kind, Store};
use crate::policy::Policy;

/// For every wait, read and retry together. The API server waits 3 s for the webhook.
const DEADLINE: Duration = Duration::from_millis(2300);
const FIRST_POLL: Duration = Duration::from_millis(2);
const MAX_POLL: Duration = Duration::from_millis(50);
/// How many live reviews may run at once. Each holds a decoded review while it waits.
const MAX_CONCURRENT: usize = 100;
const ANNOUNCEMENT_LIFETIME: Duration = Duration::from_secs(60);
const MAX_ANNOUNCED: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the API server did not answer in time")]
    Late,
    #[error("{MAX_CONCURRENT} others are under way")]
    Crowded,
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Read(#[from] ReadError),
}

pub struct LiveReview {
    reader: LiveReader,
    claims: Arc<Claims>,
    room: Semaphore,
    /// Of this replica's writes only one can win the Lease, so the others need not read yet.
    turn: Mutex<()>,
    /// The accounts whose creation an apply has lately tried as a dry run. Flux binds an account before it creates it.
    announced: parking_lot::Mutex<Vec<(Key, Instant)>>,
}

impl LiveReview {
    pub fn start(client: Client, name: &str) -> Self {
        let (reader, claims) = (LiveReader::new(client.clone()), Claims::watch(client, name));
        Self {
            reader,
            claims,
            room: Semaphore::new(MAX_CONCURRENT),
            turn: Mutex::new(()),
            announced: Default::default(),
        }
    }

    /// Whether a write to the path has just been admitted that `store` does not show. Until it does, memory
    /// cannot even tell which objects the path has.
    pub fn is_ahead_of(&self, store: &Store) -> bool {
        self.claims.latest().awaited().is_some_and(|claim| !claim.is_settled(store.get(&claim.key)))
    }

    /// Whether the request repeats a write that was just refused. If it passes, its set may start a move again.
    pub fn is_retry(&self, request: &Request<'_>) -> bool {
        self.claims.latest().refused(request.user).any(|key| written(request) == Some(key))
    }

    pub fn note_announcement(&self, request: &Request<'_>) {
        let created = request.changes.iter().filter_map(Change::created).map(|object| &object.key);
        for account in created.filter(|key| request.set.is_dry_run && key.kind == Kind::ServiceAccount) {
            let mut announced = self.announced.lock();
            announced.insert(0, (account.clone(), Instant::now()));
            announced.truncate(MAX_ANNOUNCED);
        }
    }

    fn announced(&self) -> Vec<Key> {
        let announced = self.announced.lock();
        announced
            .iter()
            .filter(|(_, at)| at.elapsed() < ANNOUNCEMENT_LIFETIME)
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Leaves in `verdict` the one on the most that could be read, even if it then fails.
    pub async fn evaluate(
        &self,
        cache: &Cache,
        policy: &Policy,
        request: Request<'_>,
        is_dry_run: bool,
        verdict: &mut Verdict,
    ) -> Result<(), Failure> {
        let _place = self.room.try_acquire().map_err(|_| Failure::Crowded)?;
        let objects = request.changes.iter().flat_map(Change::objects);
        let _shares = objects.map(|it| self.reader.hold(it)).collect::<Result<Vec<_>, _>>()?;
        let attempts = async {
            // What changes nothing needs no turn: a dry run, and a write that is denied, as this one is likely to be.
            if is_dry_run || verdict.is_denied() || !verdict.changes_path {
                let ledger = self.claims.latest();
                self.read_and_evaluate(cache, &ledger, policy, request, verdict).await?;
                let Some(ledger) = entered(&ledger, &request, verdict).filter(|_| !is_dry_run) else {
                    return Ok(());
                };
                if verdict.is_denied() && self.claims.store(ledger).await? {
                    return Ok(());
                }
            }
            let _turn = self.turn.lock().await;
            loop {
                let ledger = self.claims.latest();
                self.wait_for_storage(&ledger, request.changes).await?;
                self.read_and_evaluate(cache, &ledger, policy, request, verdict).await?;
                let Some(ledger) = entered(&ledger, &request, verdict) else { return Ok(()) };
                if self.claims.store(ledger).await? {
                    return Ok(());
                }
            }
        };
        timeout(DEADLINE, attempts).await.unwrap_or(Err(Failure::Late))
    }

    /// Two writes to one object need no wait: the API server reviews the later one again.
    async fn wait_for_storage(&self, ledger: &Ledger, changes: &[Change]) -> kube::Result<()> {
        let mut pause = FIRST_POLL;
        while let Some(claim) =
            ledger.awaited().filter(|claim| !changes.iter().any(|it| it.key() == Some(&claim.key)))
        {
            if claim.is_settled(self.reader.get(&claim.key).await?.as_ref()) {
                break;
            }
            sleep(pause).await;
            pause = MAX_POLL.min(pause * 2);
        }
        Ok(())
    }

    async fn read_and_evaluate(
        &self,
        cache: &Cache,
        ledger: &Ledger,
        policy: &Policy,
        request: Request<'_>,
        verdict: &mut Verdict,
    ) -> Result<(), ReadError> {
        let mut store = Store::clone(&cache.read());
        let mut wanted = engine::reads(&store, policy, request.changes, &Verdict::default());
        wanted.extend(ledger.unseen(&store).cloned().map(Read::Get));
        let refused = ledger.refused(request.user).find(|key| written(&request) != Some(key));
        let announced = self.announced();
        let request = Request { set: Set { refused, announced: &announced, ..request.set }, ..request };
        let (mut done, mut shares) = (BTreeSet::new(), Vec::new());
        while !wanted.is_subset(&done) {
            let reads: Vec<_> = wanted.difference(&done).cloned().collect();
            shares.extend(self.reader.refresh(&mut store, &reads).await?);
            done.extend(reads);
            let evicted = request
                .changes
                .iter()
                .find_map(|it| if let Change::Evict(pod) = it { store.get(pod) } else { None });
            *verdict = engine::evaluate(
                &store,
                policy,
                &Request { held_since: evicted.and_then(|pod| ledger.held_since(pod)), ..request },
            );
            wanted = engine::reads(&store, policy, request.changes, verdict);
        }
        Ok(())
    }
}

fn written<'a>(request: &Request<'a>) -> Option<&'a Key> {
    request.changes.first()?.key()
}

/// The ledger with what this verdict has to leave in it, if anything: the start of a hold, a refusal, or a claim.
fn entered(ledger: &Ledger, request: &Request<'_>, verdict: &Verdict) -> Option<Ledger> {
    let (key, write) = (written(request)?, verdict.writes.first());
    let is_retry = ledger.refused(request.user).any(|refused| refused == key);
    if let Some(pod) = write.and_then(|write| write.old.as_deref()).filter(|_| verdict.is_hold()) {
        return ledger.held_since(pod).is_none().then(|| ledger.clone().with_hold(pod));
    }
    if verdict.is_denied() {
        // Installers write Services and workloads, and delete, after anything that can start a move.
        let is_late =
            key.kind.is_workload() || key.kind == Kind::Service || write.is_some_and(|it| it.new.is_none());
        let is_first = ledger.refused(request.user).all(|refused| refused == key);
        return (verdict.changes_path && is_first && !is_late)
            .then(|| ledger.clone().with_refusal(key, request.user));
    }
    match write.filter(|_| verdict.changes_path) {
        Some(write) => Some(ledger.clone().without_refusal(key).with_claim(write)),
        None => is_retry.then(|| ledger.clone().without_refusal(key)),
    }
}

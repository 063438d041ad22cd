//! Evaluates a write on live state, in its turn among the writes to the path.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{sleep, timeout};

use crate::cluster::claims::{Claims, Ledger};
use crate::cluster::{Cache, LiveReader, ReadError};
use crate::engine::{self, Change, Read, Request, Verdict};
use crate::objects::Store;
use crate::policy::Policy;

/// For every wait, read and retry together. The API server waits 3 s for the webhook.
const DEADLINE: Duration = Duration::from_millis(2300);
const FIRST_POLL: Duration = Duration::from_millis(2);
const MAX_POLL: Duration = Duration::from_millis(50);
/// Each holds a decoded review while it waits.
const MAX_CONCURRENT: usize = 100;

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
}

impl LiveReview {
    pub fn start(client: Client, name: &str) -> Self {
        let (reader, claims) = (LiveReader::new(client.clone()), Claims::watch(client, name));
        Self { reader, claims, room: Semaphore::new(MAX_CONCURRENT), turn: Mutex::new(()) }
    }

    /// Whether a write to the path has just been admitted that `store` does not show. Until it does, memory
    /// cannot even tell which objects the path has.
    pub fn is_ahead_of(&self, store: &Store) -> bool {
        self.claims.latest().awaited().is_some_and(|claim| !claim.is_settled(store.get(&claim.key)))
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
                if is_dry_run || entered(&ledger, verdict).is_none() {
                    return Ok(());
                }
            }
            let _turn = self.turn.lock().await;
            loop {
                let ledger = self.claims.latest();
                self.wait_for_storage(&ledger, request.changes).await?;
                self.read_and_evaluate(cache, &ledger, policy, request, verdict).await?;
                let Some(ledger) = entered(&ledger, verdict) else { return Ok(()) };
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

/// The ledger with what this verdict has to leave in it, if anything: the start of a hold, or a claim.
fn entered(ledger: &Ledger, verdict: &Verdict) -> Option<Ledger> {
    let write = verdict.writes.first()?;
    match write.old.as_deref() {
        Some(pod) if verdict.is_hold() => {
            ledger.held_since(pod).is_none().then(|| ledger.clone().with_hold(pod))
        }
        _ => (verdict.changes_path && !verdict.is_denied()).then(|| ledger.clone().with_claim(write)),
    }
}

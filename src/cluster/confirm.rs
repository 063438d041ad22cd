//! Judges a write again, on live state and the other replicas' claims.

use std::time::Duration;

use kube::Client;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::Cache;
use super::claims::{Claims, Ledger};
use super::live::LiveRead;
use crate::admission::{Judgement, Review, Verdict, judge};
use crate::objects::{Key, Layer};
use crate::policy::Policy;
use crate::rules::{Scene, Source};

/// For every read and retry together. The API server waits 3 s for the webhook.
const DEADLINE: Duration = Duration::from_millis(1800);
const MAX_JITTER: Duration = Duration::from_millis(15);
/// Each holds a decoded review while it waits, and puts load on the API server.
const MAX_CONCURRENT: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Unconfirmed {
    #[error("the API server did not answer in time")]
    Late,
    #[error("{MAX_CONCURRENT} others are under way")]
    Crowded,
    #[error(transparent)]
    Failed(#[from] kube::Error),
}

pub struct Confirmer {
    client: Client,
    ledger: Ledger,
    room: Semaphore,
}

impl Confirmer {
    pub fn new(client: Client, name: &str) -> Self {
        Self { ledger: Ledger::new(client.clone(), name), client, room: Semaphore::new(MAX_CONCURRENT) }
    }

    /// `remembered` is the judgement from memory.
    pub async fn confirm(
        &self,
        review: &Review,
        key: &Key,
        remembered: &Judgement,
        cache: &Cache,
        policy: &Policy,
    ) -> Result<Verdict, Unconfirmed> {
        let _place = self.room.try_acquire().map_err(|_| Unconfirmed::Crowded)?;
        let live = LiveRead { client: &self.client, cache, policy };
        let attempts = async {
            let mut needs_claims = !remembered.shifts.is_empty();
            loop {
                // Claims first: a write that is stored between the two reads is then in at least one.
                let mut claims = if needs_claims { Some(self.ledger.read().await?) } else { None };
                let layer = live.around(key, remembered).await?;
                let (judgement, is_raced) = judge_live(review, &live, &layer, claims.as_mut());
                let shifts = if judgement.is_duplicate { Vec::new() } else { judgement.shifts.clone() };
                let mut verdict = Verdict::validate(review, judgement, policy, jiff::Timestamp::now());
                if is_raced && !verdict.rulings.is_empty() {
                    verdict.notices.push(
                        "dnsguard counted a write to another provider that it admitted seconds ago"
                            .to_owned(),
                    );
                }
                if shifts.is_empty() || verdict.denial.is_some() || review.dry_run {
                    return Ok(verdict);
                }
                needs_claims = true;
                if let Some(claims) = claims {
                    if self.ledger.add(claims, &shifts).await? {
                        return Ok(verdict);
                    }
                    sleep(MAX_JITTER.mul_f32(fastrand::f32())).await;
                }
            }
        };
        timeout(DEADLINE, attempts).await.unwrap_or(Err(Unconfirmed::Late))
    }
}

/// Also returns whether another write's claim was counted.
fn judge_live(
    review: &Review,
    read: &LiveRead<'_>,
    layer: &Layer,
    claims: Option<&mut Claims>,
) -> (Judgement, bool) {
    let store = read.cache.read();
    let memory = store.view();
    let live = memory.with(layer);
    let alone = judge(review, live, read.policy);
    let scene = Scene::new(live, read.policy, Source::Cluster, &[]);
    match claims.map(|claims| claims.pending(&scene, &alone.shifts)).filter(|pending| !pending.is_empty()) {
        Some(pending) => (judge(review, live.with(&pending), read.policy), true),
        None => (alone, false),
    }
}

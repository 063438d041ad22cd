//! Answers reviews: from memory where that is safe, after a live read where it is not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::watch;

use super::live_review::LiveReview;
use super::metrics::Metrics;
use crate::admission::{BadReview, Review, Webhook, headline};
use crate::cluster::{Cache, Events, Incident, rights, watches};
use crate::engine::{self, Outcome, Request, Verdict};
use crate::objects::{Key, Kind, Store, Write};
use crate::policy::Policy;
use crate::rules::{Source, service_deletion};
use crate::tasks;
use crate::text::printable;

const GAUGE_INTERVAL: Duration = Duration::from_secs(1);
/// Counting the standing faults may take this share of one core.
const GAUGE_SHARE: u32 = 200;
const MAX_GAUGE_PAUSE: Duration = Duration::from_secs(15);

pub struct Guard {
    policy: watch::Receiver<Arc<Policy>>,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,
    /// `None` when the state comes from manifests.
    cluster: Option<(LiveReview, Events)>,
    has_synced: AtomicBool,
}

impl Guard {
    pub fn offline(policy: watch::Receiver<Arc<Policy>>, store: Store, metrics: Arc<Metrics>) -> Arc<Self> {
        Self { policy, cache: Arc::new(Cache::of(store)), metrics, cluster: None, has_synced: true.into() }
            .start()
    }

    pub async fn watching(
        client: kube::Client,
        name: &str,
        policy: watch::Receiver<Arc<Policy>>,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Arc<Self>> {
        let current = Arc::clone(&policy.borrow());
        rights::require_for_reviews(&client, name, &current).await?;
        let cache = Arc::new(Cache::default());
        watches::spawn(client.clone(), Arc::clone(&cache), policy.clone())?;
        let counted = Arc::clone(&metrics);
        let cluster =
            (LiveReview::start(client.clone(), name), Events::spawn(client, move || counted.event_dropped()));
        Ok(Self { policy, cache, metrics, cluster: Some(cluster), has_synced: false.into() }.start())
    }

    fn start(self) -> Arc<Self> {
        self.metrics.watches(&self.cache);
        let guard = Arc::new(self);
        tasks::spawn("gauges", keep_gauges(Arc::clone(&guard)));
        guard
    }

    /// Once true it stays so, or a reloaded policy would make every replica unready at once.
    pub fn is_synced(&self) -> bool {
        self.has_synced.fetch_or(self.cache.is_synced(), Ordering::Relaxed);
        self.has_synced.load(Ordering::Relaxed)
    }

    pub async fn review(&self, webhook: Webhook, body: Bytes) -> Result<Vec<u8>, BadReview> {
        let started = Instant::now();
        let review = Review::decode(&body)?;
        // Or a live read would keep the next large body waiting.
        drop(body);
        let policy = Arc::clone(&self.policy.borrow());
        let (store, now) = (self.cache.read(), Timestamp::now());
        let request = review.request(now);
        let mut verdict = match webhook {
            Webhook::Validate => engine::evaluate(&store, &policy, &request),
            Webhook::Mutate => engine::mutate(&store, &policy, &request),
        };
        if let (Webhook::Validate, Some((live, _))) = (webhook, &self.cluster)
            && (verdict.needs_live_read || (may_join_path(&verdict, &policy) && live.is_ahead_of(&store)))
        {
            drop(store);
            // Boxed, or every review would carry the state of a live read.
            Box::pin(self.confirm(live, &policy, request, review.dry_run, &mut verdict)).await;
        }
        verdict.notices.extend(review.notices());
        if review.is_probe() {
            verdict.notices.extend(crate::admission::recollections(&self.cache.read()));
        }
        let answer = review.answer(&verdict, &policy, now)?;
        if !verdict.is_plain_allow() {
            self.report(&review, &verdict);
        }
        self.metrics.reviewed(webhook, &review, &verdict, started.elapsed());
        Ok(answer)
    }

    async fn confirm(
        &self,
        live: &LiveReview,
        policy: &Policy,
        request: Request<'_>,
        is_dry_run: bool,
        verdict: &mut Verdict,
    ) {
        let Err(error) = live.evaluate(&self.cache, policy, request, is_dry_run, verdict).await else {
            return;
        };
        self.metrics.live_read_failed();
        // Memory that was never filled proves nothing, and a hold that is not on record might never end.
        if !self.cache.is_synced() || verdict.is_hold() {
            verdict.rulings.retain(|(finding, _)| finding.rule == service_deletion::ID);
        }
        verdict.notices.push(format!("dnsguard judged from memory, as a live read failed: {error}"));
    }

    /// One line in the log, and an Event for each rule that denied the write or would have.
    fn report(&self, review: &Review, verdict: &Verdict) {
        let mut findings = String::with_capacity(256);
        for (finding, ruling, outcome) in verdict.outcomes() {
            let headline = headline(finding, ruling);
            self.publish(review, verdict, outcome, &headline);
            findings.extend([&headline, " "]);
        }
        for notice in &verdict.notices {
            findings.extend([&printable(notice), " "]);
        }
        tracing::info!(
            message = "review",
            verdict = verdict.name(),
            operation = review.operation.as_str(),
            object = review.key().map(Key::described),
            user = review.user.username.as_str(),
            dry_run = review.dry_run,
            uid = review.uid.as_str(),
            findings = findings.trim_end(),
        );
    }

    fn publish(&self, review: &Review, verdict: &Verdict, outcome: Outcome, headline: &str) {
        let (Some((_, events)), Some(key), false) = (&self.cluster, review.key(), review.dry_run) else {
            return;
        };
        let reason = match outcome {
            Outcome::Denied => "WriteDenied",
            Outcome::Audited | Outcome::Annotated | Outcome::Exempted => "DenialLifted",
            Outcome::Patched | Outcome::Warned => return,
        };
        let uid = verdict
            .writes
            .first()
            .and_then(Write::object)
            .map(|object| object.uid.clone())
            .unwrap_or_default();
        let action = review.operation.clone();
        let note = [headline, " (", &action, " by ", &printable(&review.user.username), ")"].concat();
        if !events.publish(Incident { object: key.clone(), uid, reason, action, note }) {
            self.metrics.event_dropped();
        }
    }
}

/// Whether a write that is not on the path could be, once memory has caught up.
fn may_join_path(verdict: &Verdict, policy: &Policy) -> bool {
    verdict.writes.iter().any(|Write { key, new, .. }| match key.kind {
        Kind::Node => false,
        Kind::Service if new.is_none() => false,
        kind => !kind.is_namespaced() || policy.guards(&key.namespace),
    })
}

async fn keep_gauges(guard: Arc<Guard>) {
    let mut counted_under = Arc::default();
    let mut next_count = Instant::now();
    loop {
        guard.metrics.watches(&guard.cache);
        let (policy, started) = (Arc::clone(&guard.policy.borrow()), Instant::now());
        if started >= next_count
            && guard.cache.is_synced()
            && (guard.cache.take_changed() || policy != counted_under)
        {
            let source = if guard.cluster.is_some() { Source::Cluster } else { Source::Manifests };
            let (store, under) = (guard.cache.read(), Arc::clone(&policy));
            // Off the threads that answer reviews.
            let counting = tokio::task::spawn_blocking(move || {
                engine::standing(&store, &under, source, Timestamp::now())
            });
            if let Ok(faults) = counting.await {
                guard.metrics.standing_faults(&faults);
            }
            (counted_under, next_count) =
                (policy, started + MAX_GAUGE_PAUSE.min(started.elapsed() * GAUGE_SHARE));
        }
        tokio::time::sleep(GAUGE_INTERVAL).await;
    }
}

//! Answers reviews: from memory where that is safe, after a live read where it is not.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;

use super::metrics::Metrics;
use crate::admission::{BadReview, Outcome, Review, Verdict, Webhook, headline, judge};
use crate::cluster::{Cache, Confirmer, Events, Incident, require_rights, watches};
use crate::objects::{Key, Store};
use crate::policy::Policy;
use crate::rules::{self, Source, service_deletion};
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
    cluster: Option<(Confirmer, Events)>,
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
        require_rights(&client, name, &current).await?;
        let cache = Arc::new(Cache::default());
        watches::spawn(client.clone(), Arc::clone(&cache), policy.clone());
        let counted = Arc::clone(&metrics);
        let cluster =
            (Confirmer::new(client.clone(), name), Events::spawn(client, move || counted.event_dropped()));
        Ok(Self { policy, cache, metrics, cluster: Some(cluster), has_synced: false.into() }.start())
    }

    fn start(self) -> Arc<Self> {
        self.metrics.watches(&self.cache);
        let guard = Arc::new(self);
        tokio::spawn(keep_gauges(Arc::downgrade(&guard)));
        guard
    }

    /// Once true it stays so, or a reloaded policy would make every replica unready at once.
    pub fn is_synced(&self) -> bool {
        self.has_synced.fetch_or(self.cache.is_synced(), Ordering::Relaxed);
        self.has_synced.load(Ordering::Relaxed)
    }

    pub async fn review(&self, webhook: Webhook, body: &[u8]) -> Result<Vec<u8>, BadReview> {
        let started = Instant::now();
        let review = Review::decode(body)?;
        let policy = Arc::clone(&self.policy.borrow());
        let verdict = match webhook {
            Webhook::Validate => self.validate(&review, &policy).await,
            Webhook::Mutate => Verdict::mutate(&review, self.cache.read().view(), &policy, Timestamp::now()),
        };
        let answer = review.answer(&verdict)?;
        if !verdict.is_plain_allow() {
            self.report(&review, &verdict);
        }
        self.metrics.reviewed(webhook, &verdict, started.elapsed());
        Ok(answer)
    }

    async fn validate(&self, review: &Review, policy: &Policy) -> Verdict {
        let mut judgement = judge(review, self.cache.read().view(), policy);
        let mut notice = None;
        if let (Some((confirmer, _)), Some(key)) = (&self.cluster, review.key())
            && judgement.needs_live_read()
        {
            // Boxed, or every review would carry the state of a live read.
            match Box::pin(confirmer.confirm(review, key, &judgement, &self.cache, policy)).await {
                Ok(verdict) => return verdict,
                Err(error) => {
                    notice = Some(format!("dnsguard judged from memory, as a live read failed: {error}"))
                }
            }
            self.metrics.live_read_failed();
            // Memory that was never filled proves nothing.
            let is_synced = self.cache.is_synced();
            judgement.findings.retain(|finding| is_synced || finding.rule == service_deletion::ID);
        }
        let mut verdict = Verdict::validate(review, judgement, policy, Timestamp::now());
        verdict.notices.extend(notice);
        verdict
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
        let (uid, action) = (verdict.object_uid.clone(), review.operation.clone());
        let note = [headline, " (", &action, " by ", &printable(&review.user.username), ")"].concat();
        if !events.publish(Incident { object: key.clone(), uid, reason, action, note }) {
            self.metrics.event_dropped();
        }
    }
}

async fn keep_gauges(guard: Weak<Guard>) {
    let mut counted_under = Arc::default();
    let mut next_count = Instant::now();
    while let Some(guard) = guard.upgrade() {
        guard.metrics.watches(&guard.cache);
        let (policy, started) = (Arc::clone(&guard.policy.borrow()), Instant::now());
        if started >= next_count
            && guard.cache.is_synced()
            && (guard.cache.take_changed() || policy != counted_under)
        {
            let source = if guard.cluster.is_some() { Source::Cluster } else { Source::Manifests };
            guard.metrics.standing_faults(&rules::standing(guard.cache.read().view(), &policy, source));
            (counted_under, next_count) =
                (policy, started + MAX_GAUGE_PAUSE.min(started.elapsed() * GAUGE_SHARE));
        }
        drop(guard);
        tokio::time::sleep(GAUGE_INTERVAL).await;
    }
}

//! Answers reviews: from memory where that is safe, after a live read where it is not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::watch;

use super::callers::{Caller, Callers};
use super::live_review::LiveReview;
use super::metrics::Metrics;
use super::{dns_probe, reporting};
use crate::admission::{BadReview, GuardNews, Review, Webhook};
use crate::cluster::webhook_tokens::WebhookTokens;
use crate::cluster::{Cache, Events, rights, watches};
use crate::engine::{self, Request, Verdict};
use crate::history::History;
use crate::history::recorder::{self, Inbox};
use crate::objects::{Kind, Store, Write};
use crate::policy::Policy;
use crate::rules::{Source, service_deletion};
use crate::{dns, tasks};

const GAUGE_INTERVAL: Duration = Duration::from_secs(1);
/// Counting the standing faults may take this share of one core.
const GAUGE_SHARE: u32 = 200;
const MAX_GAUGE_PAUSE: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error(transparent)]
    Bad(#[from] BadReview),
    #[error("dnsguard answers only the API server")]
    Stranger,
}

pub struct Guard {
    pub(super) callers: Callers,
    policy: watch::Receiver<Arc<Policy>>,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,
    /// `None` when the state comes from manifests.
    cluster: Option<(LiveReview, Events, Arc<Inbox>)>,
    has_synced: AtomicBool,
}

impl Guard {
    pub fn offline(policy: watch::Receiver<Arc<Policy>>, store: Store, metrics: Arc<Metrics>) -> Arc<Self> {
        Self {
            callers: Callers::AllTrusted,
            policy,
            cache: Arc::new(Cache::of(store)),
            metrics,
            cluster: None,
            has_synced: true.into(),
        }
        .start()
    }

    /// `watch_client` must not retry by itself, or a watch that keeps getting 429 would look healthy.
    pub async fn watching(
        client: kube::Client,
        watch_client: kube::Client,
        name: &str,
        checks_certificates: bool,
        policy: watch::Receiver<Arc<Policy>>,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Arc<Self>> {
        let current = Arc::clone(&policy.borrow());
        rights::require_for_reviews(&client, name, &current).await?;
        let cache = Arc::new(Cache::of(Store::default()));
        let inbox = Arc::new(Inbox::default());
        let (told, counted) = (Arc::clone(&inbox), Arc::clone(&metrics));
        watches::spawn(watch_client, Arc::clone(&cache), policy.clone(), dns::needs, move |seen| {
            told.saw(seen)
        })?;
        let events = Events::spawn(client.clone(), policy.clone(), move || counted.event_dropped());
        // Both can work on a Corefile of 1 MiB, so they keep off the threads that answer reviews.
        let (history, thread) = (History::of_guard(&client, name), tasks::spawn_runtime("history")?);
        {
            let _on_that_thread = thread.enter();
            dns_probe::spawn(
                history.clone(),
                inbox.clone(),
                events.clone(),
                cache.clone(),
                policy.clone(),
                metrics.clone(),
            );
            let failures = Arc::clone(&metrics);
            recorder::spawn(
                client.clone(),
                history,
                inbox.clone(),
                cache.clone(),
                policy.clone(),
                move || failures.history_failed(),
            );
        }
        let tokens = WebhookTokens::start(&client, name).await;
        let callers = if checks_certificates {
            Callers::AllTrusted
        } else {
            Callers::ByToken(tokens, Arc::clone(&cache))
        };
        let cluster = (LiveReview::start(client, name), events, inbox);
        Ok(Self { callers, policy, cache, metrics, cluster: Some(cluster), has_synced: false.into() }.start())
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

    pub async fn review(&self, webhook: Webhook, caller: Caller, body: Bytes) -> Result<Vec<u8>, Unanswered> {
        let started = Instant::now();
        let review = Review::decode(&body)?;
        if caller == Caller::Stranger && !review.deletes_service() {
            return Err(Unanswered::Stranger);
        }
        let policy = Arc::clone(&self.policy.borrow());
        let (store, now) = (self.cache.read(), Timestamp::now());
        let unreadable = self.cache.unreadable_namespaces();
        let unread = review.key().map(|key| &key.namespace).filter(|it| unreadable.contains(it.as_str()));
        let is_limited = caller == Caller::Stranger || unread.is_some();
        let request =
            if is_limited { review.request(now).for_service_deletion() } else { review.request(now) };
        let mut verdict = match webhook {
            Webhook::Validate => engine::evaluate(&store, &policy, &request),
            Webhook::Mutate if is_limited => Verdict::default(),
            Webhook::Mutate => engine::mutate(&store, &policy, &request),
        };
        if let Some(namespace) = unread {
            verdict.notices = vec![format!(
                "dnsguard may not read the namespace {namespace}, so this write was not checked"
            )];
            (verdict.needs_live_read, verdict.changes_path) = (false, false);
        }
        if caller != Caller::ApiServer {
            let verdict = self.without_details(verdict, &review);
            // The API server sends a Service's deletion with its token too, and that review is the one to count.
            if caller == Caller::Unverified {
                reporting::log(&review, &verdict);
                self.metrics.reviewed(webhook, &review, &verdict, started.elapsed());
            }
            return Ok(review.answer(&verdict, &policy, now).map_err(BadReview::from)?);
        }
        if review.key().is_some_and(|key| key.kind.is_add_on() && !store.can_read(key.kind)) {
            self.cache.new_kind.notify_waiters();
        }
        let cluster = self.cluster.as_ref().filter(|_| webhook == Webhook::Validate);
        let live =
            cluster.map(|(live, ..)| live).inspect(|live| live.note_announcement(&request)).filter(|live| {
                verdict.needs_live_read
                    || live.is_retry(&request)
                    || (may_join_path(&verdict, &policy) && live.is_ahead_of(&store))
            });
        let expected = cluster.and_then(|(.., inbox)| inbox.expect(&review, &verdict, live.is_some(), &body));
        // The body is freed now, so that a live read does not keep the next large body waiting.
        drop(body);
        if let Some(live) = live {
            drop(store);
            self.confirm(live, &policy, request, review.dry_run, &mut verdict).await;
        }
        verdict.notices.extend(review.notices());
        if review.is_probe() {
            let unreadable = unreadable.iter().cloned().map(GuardNews::UnreadableNamespace);
            verdict.notices.extend(
                unreadable.chain(GuardNews::lost_addresses(&self.cache.read())).map(GuardNews::warning),
            );
        }
        let overridden = review
            .change
            .as_ref()
            .filter(|_| webhook == Webhook::Validate)
            .and_then(engine::newly_overridden);
        verdict
            .notices
            .extend(overridden.into_iter().flat_map(|it| engine::override_flaws(it, &policy, now)));
        let answer = review.answer(&verdict, &policy, now).map_err(BadReview::from)?;
        reporting::log(&review, &verdict);
        if let Some((_, events, inbox)) = self.cluster.as_ref().filter(|_| !review.dry_run) {
            for incident in reporting::incidents(&review, &verdict, overridden) {
                if !events.publish(incident) {
                    self.metrics.event_dropped();
                }
            }
            if let Some(expected) = expected {
                inbox.reviewed(&expected, &review, &verdict, now);
            }
        }
        self.metrics.reviewed(webhook, &review, &verdict, started.elapsed());
        Ok(answer)
    }

    /// What may be told to a caller that is not known to be the API server.
    fn without_details(&self, mut verdict: Verdict, review: &Review) -> Verdict {
        if !self.cache.is_synced() || verdict.is_hold() {
            keep_only_service_deletion(&mut verdict);
        }
        verdict.findings.dedup_by_key(|finding| (finding.rule, finding.ruling.clone()));
        for finding in verdict.findings.iter_mut().filter(|finding| finding.rule != service_deletion::ID) {
            finding.fault.summary =
                "This rule found a fault. dnsguard gives details only to a caller that it can verify."
                    .to_owned();
            finding.fault.fix = "`dnsguard check --live` shows the fault, and `dnsguard audit` why the caller is not verified.".to_owned();
        }
        let news = review.is_probe().then(|| GuardNews::UnverifiedCaller {}.warning());
        Verdict { notices: review.notices().chain(news).collect(), provider: None, ..verdict }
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
            keep_only_service_deletion(verdict);
        }
        verdict.notices.push(format!("dnsguard judged from memory, as a live read failed: {error}"));
    }
}

/// `service-deletion` is the only rule that needs nothing but the request.
fn keep_only_service_deletion(verdict: &mut Verdict) {
    verdict.findings.retain(|finding| finding.rule == service_deletion::ID);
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
        guard.metrics.can_verify_callers(guard.callers.can_verify());
        let (policy, started) = (Arc::clone(&guard.policy.borrow()), Instant::now());
        if started >= next_count
            && guard.cache.is_synced()
            && (guard.cache.take_changed() || policy != counted_under)
        {
            let source = if guard.cluster.is_some() { Source::Cluster } else { Source::Manifests };
            let (store, under) = (guard.cache.read(), Arc::clone(&policy));
            // This runs on another thread, so that reviews do not wait for it.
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

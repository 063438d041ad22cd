//! Prometheus metrics. Every label takes its values from a fixed list.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::admission::{Review, Webhook};
use crate::cluster::Cache;
use crate::engine::{Finding, Outcome, Severity, Verdict};
use crate::objects::Kind;
use crate::rules::RULES;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

pub struct Metrics {
    registry: Registry,
    reviews: Labelled<2, Counter>,
    findings: Labelled<2, Counter>,
    duration: Histogram,
    standing: Labelled<2, Gauge>,
    /// A family, so that it has no sample while it is unknown.
    dns_up: Labelled<0, Gauge>,
    lookups: Histogram,
    history_failures: Counter,
    staleness: Gauge<f64, AtomicU64>,
    lists: Labelled<1, Counter>,
    left_out: Labelled<1, Gauge>,
    unreadable_namespaces: Gauge,
    verifies_callers: Gauge,
    live_read_failures: Counter,
    events_dropped: Counter,
    certificate_expiry: Gauge,
    policy_reloads: Labelled<1, Counter>,
    policy_valid: Gauge,
    refused: Family<[(&'static str, u16); 1], Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("dnsguard");
        let to = &mut registry;
        let duration = Histogram::new(exponential_buckets(25e-6, 2.5, 14));
        to.register("review_duration_seconds", "Time to decode, judge and answer a review", duration.clone());
        let lookups = Histogram::new(exponential_buckets(250e-6, 2.5, 11));
        to.register(
            "dns_lookup_duration_seconds",
            "Time that the guard's own answered look-ups took",
            lookups.clone(),
        );
        let metrics = Self {
            duration,
            lookups,
            dns_up: add(
                to,
                "dns_up",
                "1 while the guard's own look-ups through the DNS Service are answered",
            ),
            history_failures: add(to, "history_failures", "Attempts to write history that failed"),
            reviews: add(to, "reviews", "Reviews answered"),
            findings: add(to, "findings", "Reviews in which a rule found a fault, by what became of it"),
            standing: add(to, "standing_faults", "Faults that are in the cluster now"),
            staleness: add(
                to,
                "watch_staleness_seconds",
                "How long a watch has been failing or the API server silent, or 0",
            ),
            lists: add(to, "watch_lists", "Full lists completed by the watches"),
            left_out: add(to, "objects_left_out", "Objects that are past the limits on size, and so unknown"),
            unreadable_namespaces: add(
                to,
                "unreadable_namespaces",
                "Guarded namespaces that exist and may not be read",
            ),
            verifies_callers: add(
                to,
                "verifies_callers",
                "1 while the API server can be told from other callers",
            ),
            live_read_failures: add(
                to,
                "live_read_failures",
                "Verdicts given from memory because a live read failed",
            ),
            events_dropped: add(to, "events_dropped", "Events that could not be written"),
            certificate_expiry: add(
                to,
                "certificate_expiry_timestamp_seconds",
                "When the served certificate expires",
            ),
            policy_reloads: add(to, "policy_reloads", "Attempts to take up a changed policy file"),
            policy_valid: add(
                to,
                "policy_valid",
                "0 while the policy file is bad and the last good one is in force",
            ),
            refused: add(to, "requests_refused", "Requests answered with an HTTP error"),
            registry,
        };
        metrics.start_at_zero();
        metrics
    }

    /// `increase()` cannot see the first count of a series that did not exist before it.
    fn start_at_zero(&self) {
        for rule in RULES {
            for outcome in Outcome::ALL {
                self.findings.get_or_create_owned(&[("rule", rule.id), ("outcome", outcome.name())]);
            }
        }
        for (webhook, outcome) in [("validate", "denied"), ("mutate", "patched")] {
            for outcome in ["allowed", "warned", outcome] {
                self.reviews.get_or_create_owned(&[("webhook", webhook), ("outcome", outcome)]);
            }
        }
        for outcome in ["success", "failure"] {
            self.policy_reloads.get_or_create_owned(&[("outcome", outcome)]);
        }
        for status in [400, 403, 408, 413] {
            self.refused.get_or_create_owned(&[("status", status)]);
        }
        self.policy_valid.set(1);
        self.standing_faults(&[]);
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }

    pub fn reviewed(&self, webhook: Webhook, review: &Review, verdict: &Verdict, took: Duration) {
        self.reviews.get_or_create(&[("webhook", webhook.name()), ("outcome", verdict.name())]).inc();
        for (finding, outcome) in verdict.outcomes().into_iter().filter(|_| !review.is_from_audit) {
            self.findings.get_or_create(&[("rule", finding.rule), ("outcome", outcome.name())]).inc();
        }
        self.duration.observe(took.as_secs_f64());
    }

    pub fn standing_faults(&self, findings: &[Finding]) {
        for rule in RULES {
            for (severity, is_error) in [("error", true), ("warning", false)] {
                let own = findings.iter().filter(|finding| finding.rule == rule.id);
                let count = own.filter(|finding| (finding.severity() == Severity::Error) == is_error).count();
                let gauge = self.standing.get_or_create(&[("rule", rule.id), ("severity", severity)]);
                gauge.set(count.try_into().unwrap_or(i64::MAX));
            }
        }
    }

    /// `None` while the probe is turned off.
    pub fn dns_is_up(&self, is_up: Option<bool>) {
        match is_up {
            Some(is_up) => _ = self.dns_up.get_or_create(&[]).set(is_up.into()),
            None => self.dns_up.clear(),
        }
    }

    pub fn looked_up(&self, took: Duration) {
        self.lookups.observe(took.as_secs_f64());
    }

    pub fn history_failed(&self) {
        self.history_failures.inc();
    }

    pub fn watches(&self, cache: &Cache) {
        self.staleness.set(cache.staleness().as_secs_f64());
        self.unreadable_namespaces.set(cache.unreadable_namespaces().len().try_into().unwrap_or(i64::MAX));
        let store = cache.read();
        for kind in Kind::ALL {
            let left_out = store.left_out().filter(|key| key.kind == kind).count();
            self.left_out
                .get_or_create(&[("kind", kind.qualified())])
                .set(left_out.try_into().unwrap_or(i64::MAX));
            let lists = self.lists.get_or_create(&[("kind", kind.qualified())]);
            lists.inc_by(cache.lists(kind).saturating_sub(lists.get()));
        }
    }

    pub fn can_verify_callers(&self, can: bool) {
        self.verifies_callers.set(can.into());
    }

    pub fn live_read_failed(&self) {
        self.live_read_failures.inc();
    }

    pub fn event_dropped(&self) {
        self.events_dropped.inc();
    }

    pub fn certificate_expires(&self, at: Timestamp) {
        self.certificate_expiry.set(at.as_second());
    }

    pub fn policy_reloaded(&self, ok: bool) {
        self.policy_reloads.get_or_create(&[("outcome", if ok { "success" } else { "failure" })]).inc();
        self.policy_valid.set(ok.into());
    }

    pub fn request_refused(&self, status: u16) {
        self.refused.get_or_create(&[("status", status)]).inc();
    }
}

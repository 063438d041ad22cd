//! Asks DNS as a pod would. What it finds goes to the metrics, the log, history and one Event, and bears on nothing else.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::metrics::Metrics;
use crate::cluster::{Cache, Events, Incident, lookup};
use crate::dns::{DnsPath, evidence, is_dns_on_every_node};
use crate::history::recorder::Inbox;
use crate::history::{History, Record, Timeline, digest};
use crate::objects::port::DNS_PORT;
use crate::objects::{Key, Text};
use crate::policy::Policy;
use crate::tasks;
use crate::text::printable;

const INTERVAL: Duration = Duration::from_secs(5);
const SYNC_CHECK: Duration = Duration::from_millis(250);
/// One failed round can be a pod that is stopping. By the second, history also has the change that caused it.
const ROUNDS_BEFORE_EVENT: u32 = 2;
const HISTORY_DEADLINE: Duration = Duration::from_secs(3);

/// The Services and names that one round of the probe asks.
struct Plan {
    services: Vec<Target>,
    /// A Service that was only discovered may serve some other zone, so then one that answers is enough.
    needs_all: bool,
    domain: String,
    more_names: Vec<String>,
}

#[derive(Clone, Debug)]
struct Target {
    key: Key,
    uid: Text,
    address: Option<SocketAddr>,
}

#[derive(Debug)]
struct Failure {
    service: Target,
    why: String,
}

#[derive(Default)]
struct Outage {
    /// An outage is the end of answers. In a new cluster there have been none yet.
    answered_domain: Option<String>,
    began: Option<Timestamp>,
    rounds: u32,
}

pub fn spawn(
    history: History,
    inbox: Arc<Inbox>,
    events: Events,
    cache: Arc<Cache>,
    policy: watch::Receiver<Arc<Policy>>,
    metrics: Arc<Metrics>,
) {
    tasks::spawn("probe", async move {
        while !cache.is_synced() {
            sleep(SYNC_CHECK).await;
        }
        let (mut rounds, mut outage) = (interval(INTERVAL), Outage::default());
        rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            rounds.tick().await;
            let policy = Arc::clone(&policy.borrow());
            let store = evidence::attach(&cache.read(), &policy);
            if !policy.probe.enabled || is_dns_on_every_node(&store) {
                metrics.dns_is_up(None);
                *inbox.dns_is_up.lock() = None;
                outage = Outage::default();
                continue;
            }
            let plan = Plan::of(&DnsPath::new(&store, &policy));
            drop(store);
            let outcome = plan.ask(outage.answered_domain.as_deref(), &metrics).await;
            metrics.dns_is_up(Some(outcome.is_ok()));
            *inbox.dns_is_up.lock() = Some(outcome.is_ok());
            if let Some((failure, began)) = outage.follow(outcome, Timestamp::now()) {
                let listing = timeout(HISTORY_DEADLINE, history.list()).await.ok().and_then(Result::ok);
                if !events.publish(incident(failure, began, listing.as_ref().map(|it| &it.records[..]))) {
                    metrics.event_dropped();
                }
            }
        }
    });
}

impl Plan {
    fn of(path: &DnsPath<'_>) -> Self {
        let services = path.services.iter().filter(|service| !service.is_auxiliary).map(|service| Target {
            key: service.key.clone(),
            uid: service.object.map(|it| it.uid.clone()).unwrap_or_default(),
            address: service.spec.and_then(|spec| spec.addresses().next()).map(|ip| (ip, DNS_PORT).into()),
        });
        let mut services: Vec<_> = services.collect();
        let missing = path.policy.named_services().filter(|key| path.store.get(key).is_none());
        let missing = missing
            .filter(|key| !path.policy.discovers_services() && path.services.iter().all(|it| it.key != *key));
        services.extend(missing.map(|key| Target { key: key.clone(), uid: Text::default(), address: None }));
        Self {
            services,
            needs_all: !path.policy.discovers_services(),
            domain: path.domain(),
            more_names: path.policy.probe.names.iter().map(|name| name.0.clone()).collect(),
        }
    }

    /// Returns the domain that was answered. A stored Corefile may have lost the one that the pods still serve.
    async fn ask(&self, earlier_domain: Option<&str>, metrics: &Metrics) -> Result<String, Failure> {
        let in_domain = async |domain: &str| {
            let own = format!("kubernetes.default.svc.{domain}");
            let names = || [&own].into_iter().chain(&self.more_names);
            let outcomes = join_all(self.services.iter().map(|service| service.ask(names(), metrics))).await;
            let is_enough = !self.needs_all && outcomes.iter().any(Result::is_ok);
            outcomes
                .into_iter()
                .find_map(Result::err)
                .filter(|_| !is_enough)
                .map_or(Ok(domain.to_owned()), Err)
        };
        match (in_domain(&self.domain).await, earlier_domain) {
            (Err(_), Some(earlier)) if earlier != self.domain => in_domain(earlier).await,
            (outcome, _) => outcome,
        }
    }
}

impl Target {
    async fn ask(&self, names: impl Iterator<Item = &String>, metrics: &Metrics) -> Result<(), Failure> {
        let failure = |why| Failure { service: self.clone(), why };
        let address =
            self.address.ok_or_else(|| failure("it is not there, or has no cluster IP".to_owned()))?;
        let look_up = async |name: &String| {
            let started = Instant::now();
            lookup::resolve(address, name)
                .await
                .map_err(|error| failure(format!("{name} at {address}: {error}")))?;
            metrics.looked_up(started.elapsed());
            Ok(())
        };
        join_all(names.map(look_up)).await.into_iter().collect()
    }
}

impl Outage {
    /// Returns the failure, and when the outage began, if it is time for its Event.
    fn follow(&mut self, outcome: Result<String, Failure>, now: Timestamp) -> Option<(Failure, Timestamp)> {
        match outcome {
            Ok(domain) => {
                if self.began.is_some() {
                    tracing::info!("DNS answers");
                }
                *self = Self { answered_domain: Some(domain), ..Self::default() };
                None
            }
            Err(failure) => {
                if self.began.is_none() {
                    tracing::warn!(
                        object = failure.service.key.described(),
                        error = failure.why,
                        "DNS does not answer"
                    );
                }
                self.rounds = self.rounds.saturating_add(1);
                let began = *self.began.get_or_insert(now);
                (self.rounds == ROUNDS_BEFORE_EVENT && self.answered_domain.is_some())
                    .then_some((failure, began))
            }
        }
    }
}

/// `records` are newest first, or `None` if history could not be read.
fn incident(Failure { service, why }: Failure, began: Timestamp, records: Option<&[Record]>) -> Incident {
    let earlier: Vec<_> =
        records.unwrap_or_default().iter().filter(|it| it.is_change() && it.time <= began).cloned().collect();
    let (last, set) = (earlier.first(), Timeline::of(&earlier).undoable().next());
    let lead = match (last, set.as_ref().and_then(|set| Some((set, set.main()?)))) {
        (Some(last), Some((set, main))) if !set.0.contains(&last) && !last.is_incidental => {
            format!(
                "The last change before that: {}. The last by hand: {} ({}).",
                last.described(),
                main.described(),
                set.undo_command()
            )
        }
        (_, Some((set, main))) => {
            format!("The last change before that: {} ({}).", main.described(), set.undo_command())
        }
        (Some(last), None) => format!("The last change before that: {}.", last.described()),
        (None, _) if records.is_some() => "History has no change before that.".to_owned(),
        (None, _) => "History could not be read: try `dnsguard history`.".to_owned(),
    };
    Incident {
        note: printable(&format!(
            "DNS stopped answering at {began:.0}. {lead} Through {}: {why}.",
            service.key
        ))
        .into_owned(),
        name: Some(format!("dnsguard-dns-{:.12}", digest(last.map_or("", |change| &change.id)))),
        object: service.key,
        uid: service.uid,
        reason: "DnsDown",
        action: "Resolve".into(),
    }
}

#[cfg(test)]
mod tests;

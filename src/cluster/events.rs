//! Kubernetes Events, written off the request's path.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::{Event, EventSeries};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::objects::{Key, Text};
use crate::policy::Policy;
use crate::text::shorten;

const MAX_WAITING: usize = 256;
/// Repeats of an Event within this time are combined into one write.
const PAUSE: Duration = Duration::from_millis(500);
/// The most Events that are written after one pause.
const MAX_WRITES: usize = 16;
const DEADLINE: Duration = Duration::from_secs(5);
/// A repeat adds to an Event for this long. The API server keeps one for an hour.
const SERIES: Duration = Duration::from_secs(600);
const MAX_SERIES: usize = 512;
/// The API server's limit.
const MAX_NOTE: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Incident {
    pub object: Key,
    pub uid: Text,
    pub reason: &'static str,
    pub action: Text,
    pub note: String,
    /// For what every replica notices: of the Events with one name, only the first is stored.
    pub name: Option<String>,
}

/// kube's recorder would do, but that it writes once for every repeat and takes two denials of one
/// object by different rules for the same.
#[derive(Clone)]
pub struct Events(Arc<Waiting>);

#[derive(Default)]
struct Waiting {
    counts: Mutex<HashMap<Incident, i32>>,
    arrival: Notify,
}

impl Events {
    /// `on_drop` is called for each Event that could not be written.
    pub fn spawn(
        client: Client,
        policy: watch::Receiver<Arc<Policy>>,
        on_drop: impl Fn() + Send + 'static,
    ) -> Self {
        let waiting = Arc::new(Waiting::default());
        let events = Self(Arc::clone(&waiting));
        crate::tasks::spawn("events", async move {
            let mut writer = Writer { client, policy, series: HashMap::default() };
            loop {
                waiting.arrival.notified().await;
                let counts = std::mem::take(&mut *waiting.counts.lock());
                for (written, (incident, count)) in counts.into_iter().enumerate() {
                    if written >= MAX_WRITES || !writer.record(incident, count).await {
                        on_drop();
                    }
                }
                sleep(PAUSE).await;
            }
        });
        events
    }

    /// Returns false if too many others are waiting.
    pub fn publish(&self, mut incident: Incident) -> bool {
        // Each attempt to create an object gives it a new uid.
        if incident.action == "CREATE" {
            incident.uid = Text::default();
        }
        incident.note = shorten(incident.note.as_str(), MAX_NOTE).into_owned();
        let mut counts = self.0.counts.lock();
        if let Some(count) = counts.get_mut(&incident) {
            *count = count.saturating_add(1);
        } else if counts.len() < MAX_WAITING {
            counts.insert(incident, 1);
            self.0.arrival.notify_one();
        } else {
            return false;
        }
        true
    }
}

struct Writer {
    client: Client,
    policy: watch::Receiver<Arc<Policy>>,
    series: HashMap<Incident, Series>,
}

struct Series {
    name: String,
    count: i32,
    began: Instant,
}

impl Writer {
    async fn record(&mut self, incident: Incident, count: i32) -> bool {
        self.series.retain(|_, series| series.began.elapsed() < SERIES);
        let known = self.series.remove(&incident);
        match timeout(DEADLINE, self.write(&incident, known, count)).await {
            Ok(Ok(series)) => {
                self.series.extend((self.series.len() < MAX_SERIES).then_some((incident, series)));
                return true;
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 409 && incident.name.is_some() => {
                return true;
            }
            Ok(Err(error)) => tracing::warn!(%error, "cannot write an Event"),
            Err(_) => tracing::warn!("cannot write an Event: the API server did not answer"),
        }
        false
    }

    async fn write(&self, incident: &Incident, known: Option<Series>, count: i32) -> kube::Result<Series> {
        let key = &incident.object;
        let namespace = home_of(key, &self.policy.borrow());
        let api = Api::<Event>::namespaced(self.client.clone(), &namespace);
        let now = MicroTime(jiff::Timestamp::now());
        if let Some(mut series) = known {
            series.count = series.count.saturating_add(count);
            let patch = serde_json::json!({"series": EventSeries { count: series.count, last_observed_time: now.clone() }});
            match api.patch(&series.name, &PatchParams::default(), &Patch::Merge(patch)).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                patched => return patched.map(|_| series),
            }
        }
        let filled = |text: &Text| (!text.is_empty()).then(|| text.to_string());
        let event = Event {
            metadata: ObjectMeta {
                name: incident.name.clone(),
                generate_name: Some("dnsguard-".to_owned()),
                ..ObjectMeta::default()
            },
            type_: Some("Warning".to_owned()),
            reason: Some(incident.reason.to_owned()),
            action: Some(incident.action.to_string()),
            note: Some(incident.note.clone()),
            regarding: Some(ObjectReference {
                api_version: Some(key.kind.api_version()),
                kind: Some(key.kind.name().to_owned()),
                // The API server takes an Event about an object of no namespace only in kube-system and default.
                namespace: filled(&key.namespace).or((namespace != "kube-system").then(|| namespace.clone())),
                name: filled(&key.name),
                uid: filled(&incident.uid),
                ..ObjectReference::default()
            }),
            reporting_controller: Some("dnsguard.dev/dnsguard".to_owned()),
            reporting_instance: Some(std::env::var("HOSTNAME").unwrap_or_else(|_| "dnsguard".to_owned())),
            series: (count > 1).then(|| EventSeries { count, last_observed_time: now.clone() }),
            event_time: Some(now),
            ..Event::default()
        };
        let created = api.create(&PostParams::default(), &event).await?;
        Ok(Series { name: created.name_any(), count, began: Instant::now() })
    }
}

/// The guard may write Events only in the guarded namespaces, so those about other objects go to one of them.
fn home_of(object: &Key, policy: &Policy) -> String {
    let guarded = policy.guarded_namespaces();
    let mut choices = [object.namespace.as_str(), "kube-system"].into_iter().chain(guarded.first().copied());
    choices.find(|namespace| guarded.contains(namespace)).unwrap_or_default().to_owned()
}

//! Where reviews and watches leave what they saw for the recorder. Neither ever waits for it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::admission::{self, headline};
use crate::cluster::watches::Seen;
use crate::dns::DnsPath;
use crate::engine::{Outcome, Verdict};
use crate::history::record::{LetThrough, Operation, Review};
use crate::objects::{Key, Kind, Object, Store};
use crate::policy::Policy;
use crate::text::shorten;

/// For the reviews that wait for their write, and as much again for the writes that wait to be recorded.
const MAX_BYTES: usize = 4 << 20;
const MAX_WAITING: usize = 256;
/// The API server gives a request a minute.
const REVIEW_LIFETIME: Duration = Duration::from_secs(60);
const MAX_FINDINGS: usize = 16;
const MAX_USER: usize = 256;

#[derive(Default)]
pub struct Inbox {
    pub(super) followed: ArcSwap<BTreeSet<Key>>,
    /// Oldest first.
    admitted: Mutex<VecDeque<Arc<Admitted>>>,
    changes: Mutex<VecDeque<ObservedChange>>,
    pub(super) arrival: Notify,
    /// A change was dropped because the queue was full.
    pub(super) has_missed: AtomicBool,
    /// Whether the probe was last answered. `None` while it is off.
    pub dns_is_up: Mutex<Option<bool>>,
}

/// A write that was reviewed, and may or may not be stored.
struct Admitted {
    key: Key,
    body: Box<[u8]>,
    /// This is set only once the write has been allowed.
    review: OnceLock<Review>,
    at: Instant,
}

/// A write whose verdict is not final yet. It does not keep the body alive.
pub struct Expected(Weak<Admitted>);

/// A write that a watch has shown.
pub(super) struct ObservedChange {
    pub key: Key,
    pub json: Box<str>,
    pub operation: Operation,
    /// The resourceVersion before it.
    pub previous: Option<u64>,
    pub time: Timestamp,
    pub is_part: bool,
    /// If not, it is history only for a denial that was lifted.
    pub is_of_path: bool,
}

/// A pod or ReplicaSet that comes and goes as its controller sees fit.
pub(super) fn is_part(object: &Object) -> bool {
    object.is_owned() || object.foreign_controller().is_some()
}

impl Admitted {
    fn lifts_a_denial(&self) -> bool {
        self.review
            .get()
            .into_iter()
            .flat_map(|it| &it.findings)
            .any(|it| it.outcome != Outcome::Warned.name())
    }
}

impl Inbox {
    /// Keeps the body of a write that could become history. A live read may still overturn the `verdict` so far.
    pub fn expect(
        &self,
        review: &admission::Review,
        verdict: &Verdict,
        is_read_live: bool,
        body: &[u8],
    ) -> Option<Expected> {
        let key = review.written().filter(|_| !review.dry_run && body.len() <= MAX_BYTES)?;
        if !is_read_live && !self.is_of_interest(key, verdict) {
            return None;
        }
        let new = Arc::new(Admitted {
            key: key.clone(),
            body: body.into(),
            review: OnceLock::new(),
            at: Instant::now(),
        });
        let (expected, mut admitted) = (Expected(Arc::downgrade(&new)), self.admitted.lock());
        admitted.push_back(new);
        let mut bytes: usize = admitted.iter().map(|it| it.body.len()).sum();
        while bytes > MAX_BYTES || admitted.len() > MAX_WAITING {
            bytes -= admitted.pop_front().map_or(bytes, |it| it.body.len());
        }
        Some(expected)
    }

    pub fn reviewed(
        &self,
        expected: &Expected,
        review: &admission::Review,
        verdict: &Verdict,
        now: Timestamp,
    ) {
        let Some(admitted) = expected.0.upgrade() else { return };
        if !self.is_of_interest(&admitted.key, verdict) {
            return self.forget(&admitted);
        }
        let findings =
            verdict.outcomes().into_iter().take(MAX_FINDINGS).map(|(finding, outcome)| LetThrough {
                rule: finding.rule.to_owned(),
                cause: finding.cause.to_owned(),
                outcome: outcome.name().to_owned(),
                message: headline(finding),
            });
        let user = shorten(review.user.username.as_str(), MAX_USER).into_owned();
        let manager = review.manager.as_ref().map(|name| shorten(name.as_str(), MAX_USER).into_owned());
        admitted.review.get_or_init(|| Review { time: now, user, manager, findings: findings.collect() });
    }

    fn is_of_interest(&self, key: &Key, verdict: &Verdict) -> bool {
        let lifts_a_denial = || verdict.outcomes().iter().any(|(.., outcome)| *outcome != Outcome::Warned);
        !verdict.is_denied()
            && (verdict.changes_path || self.followed.load().contains(key) || lifts_a_denial())
    }

    fn forget(&self, admitted: &Arc<Admitted>) {
        self.admitted.lock().retain(|it| !Arc::ptr_eq(it, admitted));
    }

    pub fn saw(&self, Seen { key, json, is_deletion, before, after, policy }: Seen<'_>) {
        let (old, new) = (before.get(key), after.get(key));
        // A terminating object's deletion was recorded when it began.
        if key.kind == Kind::Node || old.is_some_and(|old| old.terminating) {
            return;
        }
        let is_part = old.into_iter().chain(new).any(is_part);
        let is_of_path = !is_part
            && (self.followed.load().contains(key)
                || [after, before].iter().any(|it| is_member(it, policy, key)));
        if !is_of_path && !self.admitted.lock().iter().any(|it| it.key == *key && it.lifts_a_denial()) {
            return;
        }
        let is_new = before.lacks(key) || old.zip(new).is_some_and(|(old, new)| old.uid != new.uid);
        let operation = match (is_deletion, is_new) {
            (true, _) => Operation::Delete,
            (false, true) => Operation::Create,
            (false, false) => Operation::Update,
        };
        let (previous, time) = (old.map(|old| old.version), Timestamp::now());
        let mut changes = self.changes.lock();
        if changes.len() < MAX_WAITING
            && changes.iter().map(|it| it.json.len()).sum::<usize>() + json.len() <= MAX_BYTES
        {
            changes.push_back(ObservedChange {
                key: key.clone(),
                json: json.into(),
                operation,
                previous,
                time,
                is_part,
                is_of_path,
            });
        } else {
            self.has_missed.store(true, Ordering::Relaxed);
        }
        self.arrival.notify_one();
    }

    pub(super) fn next_change(&self) -> Option<ObservedChange> {
        self.changes.lock().pop_front()
    }

    /// Takes out the newest review of this object whose body `is_wanted`, which runs outside the lock.
    pub(super) fn take_review(&self, key: &Key, is_wanted: impl Fn(&[u8]) -> bool) -> Option<Review> {
        let candidates: Vec<_> = self.admitted.lock().iter().filter(|it| it.key == *key).cloned().collect();
        let found = candidates.into_iter().rfind(|it| it.review.get().is_some() && is_wanted(&it.body))?;
        self.forget(&found);
        found.review.get().cloned()
    }

    pub(super) fn forget_old_reviews(&self) {
        self.admitted.lock().retain(|it| it.at.elapsed() < REVIEW_LIFETIME);
    }
}

fn is_member(store: &Store, policy: &Policy, key: &Key) -> bool {
    let is_elsewhere = key.kind.is_namespaced() && !policy.guards(&key.namespace);
    !is_elsewhere && store.get(key).is_some_and(|object| DnsPath::new(store, policy).includes(object))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{Cluster, NOW, decode, named, workload};

    /// Whether a watch's news of this object is passed on.
    fn is_passed_on(inbox: &Inbox, cluster: Cluster, object: &Value) -> bool {
        let before = cluster.store();
        let (cluster, key) = (cluster.with(object.clone()), &decode(object).key);
        let (json, policy) = (&object.to_string(), &cluster.policy);
        inbox.saw(Seen { key, json, is_deletion: false, before: &before, after: &cluster.store(), policy });
        inbox.next_change().is_some()
    }

    fn review_of(object: &Value, padding: usize) -> Vec<u8> {
        let request = json!({
            "uid": "1", "operation": "DELETE", "kind": {"kind": object["kind"]}, "oldObject": object,
            "userInfo": {"username": "u".repeat(padding)},
        });
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string()
            .into()
    }

    #[test]
    fn objects_that_are_on_the_path_join_it_or_leave_it_are_passed_on_and_no_others() {
        let (inbox, cluster) = (Inbox::default(), || Cluster::healthy().with_revision("coredns-a", 1));
        let with_rival = || cluster().with(workload("Deployment", "web", "kube-dns"));
        assert!(is_passed_on(&inbox, cluster(), &cluster().get("ConfigMap", "coredns")));
        assert!(is_passed_on(&inbox, cluster(), &workload("Deployment", "web", "kube-dns")));
        assert!(is_passed_on(&inbox, with_rival(), &workload("Deployment", "web", "web")));
        assert!(!is_passed_on(&inbox, cluster(), &workload("Deployment", "web", "web")));
        assert!(!is_passed_on(&inbox, cluster(), &named("ConfigMap", "other")));
        assert!(!is_passed_on(&inbox, cluster(), &cluster().get("Pod", "coredns-a-1")));
        assert!(!is_passed_on(&inbox, cluster(), &cluster().get("ReplicaSet", "coredns-a")));
    }

    #[test]
    fn what_waits_is_bounded_in_bytes() {
        let (inbox, cluster) = (Inbox::default(), Cluster::healthy());
        let (object, store) = (cluster.get("ConfigMap", "coredns"), cluster.store());
        let (body, verdict) =
            (review_of(&object, 1 << 20), Verdict { changes_path: true, ..Verdict::default() });
        let review = admission::Review::decode(&review_of(&object, 1000)).unwrap();
        let (key, json) = (&decode(&object).key, &" ".repeat(1 << 20));
        for _ in 0..20 {
            let expected = inbox.expect(&review, &verdict, false, &body).unwrap();
            inbox.reviewed(&expected, &review, &verdict, NOW);
            inbox.saw(Seen {
                key,
                json,
                is_deletion: false,
                before: &store,
                after: &store,
                policy: &cluster.policy,
            });
        }
        assert_eq!((inbox.admitted.lock().len(), inbox.changes.lock().len()), (3, 4));
        assert!(inbox.has_missed.load(Ordering::Relaxed));
        assert_eq!(inbox.take_review(key, |_| true).unwrap().user.len(), MAX_USER);
    }
}

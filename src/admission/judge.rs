//! Lays a request over a view of the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::review::{Change, Review};
use crate::objects::{Key, Object, View};
use crate::policy::Policy;
use crate::rules::{self, Finding, Scene, Severity, Write, missing_dependency, service_deletion};

#[derive(Default)]
pub struct Judgement {
    pub write: Option<Write>,
    pub findings: Vec<Finding>,
    pub shifts: Vec<Shift>,
    /// It creates a name that exists, so the API server will refuse it.
    pub is_duplicate: bool,
    /// It takes away something that a provider uses.
    pub takes_dependency: bool,
    /// It needs an object that the view lacks.
    pub is_incomplete: bool,
}

/// A provider comes behind a Service, or leaves it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub service: Key,
    pub provider: Key,
    pub from: Presence,
    pub to: Presence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Presence {
    #[default]
    Absent,
    /// Selected, with zero replicas.
    Idle,
    Running,
}

impl Shift {
    pub fn adds(&self) -> bool {
        self.to > self.from
    }
}

impl Presence {
    /// Of each provider behind each Service.
    pub fn of_all<'a>(scene: &'a Scene<'_>) -> BTreeMap<(&'a Key, &'a Key), Self> {
        let mut all = BTreeMap::new();
        for (service, provider) in scene.providers() {
            let presence = all.entry((service.key, &provider.identity)).or_insert(Self::Idle);
            if provider.is_running() {
                *presence = Self::Running;
            }
        }
        all
    }
}

impl Judgement {
    /// Whether a stale cache could have made it wrong in a way that matters.
    pub fn needs_live_read(&self) -> bool {
        let rests_on_others = |finding: &Finding| {
            (finding.severity == Severity::Error && finding.rule != service_deletion::ID) || self.is_duplicate
        };
        self.is_incomplete
            || self.takes_dependency
            || !self.shifts.is_empty()
            || self.findings.iter().any(rests_on_others)
    }
}

pub fn judge(review: &Review, view: View<'_>, policy: &Policy) -> Judgement {
    let write = match &review.change {
        Change::None => None,
        Change::Write { old, new } => Write::shared(view, old.clone(), new.clone()),
        Change::Scale { from, to, .. } if (*from == 0) == (*to == 0) => None,
        Change::Scale { workload, from, to } => {
            let Some(stored) = view.get(workload) else {
                return Judgement {
                    is_incomplete: policy.guards(&workload.namespace),
                    ..Judgement::default()
                };
            };
            Write::new(view, Some(scaled(stored, *from)), Some(scaled(stored, *to)))
        }
        Change::BlindDeletion(service) => {
            let stored = view.get(&service.key).map(|stored| Arc::new(stored.clone()));
            Write::shared(view, stored.or_else(|| Some(Arc::clone(service))), None)
        }
    };
    let Some(write) = write else { return Judgement::default() };
    let (findings, effects) =
        rules::compare(view, std::slice::from_ref(&write), policy, |before, after| Judgement {
            shifts: shifts(before, after),
            takes_dependency: missing_dependency::takes_something_used(before),
            is_incomplete: after.unread_config_maps().next().is_some(),
            ..Judgement::default()
        });
    let is_duplicate = write.old.is_none() && view.get(&write.key).is_some();
    Judgement { write: Some(write), findings, is_duplicate, ..effects }
}

fn scaled(stored: &Object, replicas: u32) -> Object {
    let mut object = stored.clone();
    if let Some(workload) = object.workload_mut() {
        workload.replicas = replicas;
    }
    object
}

fn shifts(before: &Scene<'_>, after: &Scene<'_>) -> Vec<Shift> {
    let (mut was, is) = (Presence::of_all(before), Presence::of_all(after));
    let present: Vec<_> =
        is.into_iter().map(|(pair, to)| (pair, was.remove(&pair).unwrap_or_default(), to)).collect();
    let gone = was.into_iter().map(|(pair, from)| (pair, from, Presence::Absent));
    let changed = present.into_iter().chain(gone).filter(|(_, from, to)| from != to);
    changed
        .map(|((service, provider), from, to)| Shift {
            service: service.clone(),
            provider: provider.clone(),
            from,
            to,
        })
        .collect()
}

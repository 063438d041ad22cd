//! The webhook sees one write at a time. This tries a change that way, to find an order in which it passes.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Change, Finding, Lift, Request, Ruling, Verdict, evaluate, standing};
use crate::objects::pod::Pod;
use crate::objects::workload::{Progress, Rollout, Workload};
use crate::objects::{Key, Kind, Object, Store, Write};
use crate::policy::{Policy, User};
use crate::rules::{Basis, Source, Timing, service_deletion};

/// A DaemonSet in a file does not say how many pods it has.
const ASSUMED_NODES: u32 = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// `CREATE`, `UPDATE` or `DELETE`.
    pub operation: &'static str,
    pub object: Key,
    /// Whether the next step has to wait for this one's pods.
    pub wait_for_rollout: bool,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wait = if self.wait_for_rollout { ", and wait for its rollout" } else { "" };
        write!(f, "{} {}{wait}", self.operation.to_lowercase(), self.object.described())
    }
}

pub struct Rehearsal<'a> {
    policy: &'a Policy,
    user: &'a User,
    now: Timestamp,
    start: &'a Store,
    /// The state once every write is made and every rollout is over.
    end: Store,
    /// The writes that pass, in order, and then those that never do.
    passed: Vec<(&'a Write, Verdict)>,
    stuck: Vec<(&'a Write, Verdict)>,
}

/// Audit mode counts, so that a team gets the order before it begins to enforce.
pub fn is_blocking(finding: &Finding) -> bool {
    matches!(finding.ruling, Ruling::Enforced | Ruling::Lifted(Lift::AuditMode))
}

fn is_blocked(verdict: &Verdict) -> bool {
    verdict.findings.iter().any(is_blocking)
}

impl<'a> Rehearsal<'a> {
    /// Makes every write that passes, as a GitOps tool that retries would, until no more do.
    pub fn of(
        start: &'a Store,
        policy: &'a Policy,
        writes: &'a [Write],
        user: &'a User,
        now: Timestamp,
    ) -> Self {
        let (passed, stuck) = Default::default();
        let mut this = Self { policy, user, now, start, end: start.clone(), passed, stuck };
        let mut waiting: Vec<_> = writes.iter().collect();
        // What is needed comes before what needs it, and nothing is taken away until the end.
        waiting.sort_by_key(|it| (it.new.is_none(), it.key.kind == Kind::Service, it.key.kind.is_workload()));
        loop {
            let count = waiting.len();
            for write in waiting {
                let verdict = this.verdict(&this.end, write);
                if is_blocked(&verdict) {
                    this.stuck.push((write, verdict));
                } else {
                    complete(&mut this.end, write);
                    this.passed.push((write, verdict));
                }
            }
            if this.stuck.len() == count {
                break;
            }
            waiting = this.stuck.drain(..).map(|(write, _)| write).collect();
        }
        this.stuck.iter().for_each(|(write, _)| complete(&mut this.end, write));
        this
    }

    /// Corrects the findings on the change as a whole. Taken as one write, it has faults that waiting for a rollout
    /// avoids, and lacks those of the states on the way.
    pub fn review(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        let lasting = standing(&self.end, self.policy, Source::Cluster, self.now);
        findings.retain(|finding| {
            let is_met = |(_, verdict): &(_, Verdict)| has(&verdict.findings, finding);
            has(&lasting, finding)
                || self.stuck.iter().any(is_met)
                || (!is_blocking(finding) && self.passed.iter().any(is_met))
        });
        if !findings.iter().any(is_blocking) {
            let denials = self.stuck.iter().flat_map(|(write, verdict)| {
                verdict.findings.iter().filter(|it| is_blocking(it)).map(move |it| (write, it))
            });
            findings.extend(denials.map(|(write, finding)| {
                let (key, summary) = (&write.key, &finding.summary);
                let summary = format!(
                    "The result would work, but the webhook sees one write at a time and no order was found that it admits, so it needs `dnsguard approve`. After the write to {key}: {summary}"
                );
                let mut finding = finding.clone();
                finding.fault.summary = summary;
                finding
            }));
        }
        findings
    }

    /// The errors that the change leaves once it is over, whatever its order. `whole` are the findings on it as one write.
    pub fn lasting_errors(&self, whole: &[Finding]) -> Vec<Finding> {
        let [mut before, after] =
            [self.start, &self.end].map(|it| standing(it, self.policy, Source::Cluster, self.now));
        before.retain(is_blocking);
        let losses = whole.iter().filter(|it| it.rule == service_deletion::ID || it.basis == Basis::Loss);
        let losses: Vec<_> =
            losses.filter(|it| !after.iter().any(|lasting| lasting.rule == it.rule)).cloned().collect();
        after.into_iter().filter(|it| !has(&before, it)).chain(losses).filter(is_blocking).collect()
    }

    /// Each fault that would stop answers if the write to its key came first.
    pub fn gaps(&self) -> impl Iterator<Item = (&'a Key, Finding)> {
        self.passed.iter().chain(&self.stuck).filter_map(|(write, _)| {
            let mut findings = self.verdict(self.start, write).findings.into_iter();
            Some((&write.key, findings.find(|it| is_blocking(it) && it.timing >= Timing::Reload)?))
        })
    }

    /// The objects whose writes change the path, or could be denied in some order.
    pub fn bearing_on_dns(&self) -> impl Iterator<Item = &'a Key> {
        let bears = |(write, verdict): &&(&Write, Verdict)| {
            self.extremes(write).iter().chain([verdict]).any(|it| it.changes_path || is_blocked(it))
        };
        self.passed.iter().chain(&self.stuck).filter(bears).map(|(write, _)| &write.key)
    }

    /// The verdicts on a write that comes first, and on one that comes last.
    fn extremes(&self, write: &Write) -> [Verdict; 2] {
        let mut without_it = self.end.clone();
        without_it.set(&write.key, self.start.get(&write.key).cloned().map(Arc::new));
        [self.start, &without_it].map(|state| self.verdict(state, write))
    }

    /// The objects, in the order in which their writes pass. Those that never do come last.
    pub fn keys(&self) -> impl Iterator<Item = &'a Key> {
        self.passed.iter().chain(&self.stuck).map(|(write, _)| &write.key)
    }

    /// The object whose write draws this finding.
    pub fn culprit(&self, finding: &Finding) -> Option<&Key> {
        let mut tried = self.stuck.iter().chain(&self.passed);
        tried.find(|(_, verdict)| has(&verdict.findings, finding)).map(|(write, _)| &write.key)
    }

    /// The writes that bear on DNS, in an order that passes. Empty unless one would be denied if it came first or last.
    pub fn order(&self) -> Vec<Step> {
        let (mut steps, mut matters) = (Vec::new(), false);
        for (write, verdict) in &self.passed {
            let extremes = self.extremes(write);
            let is_constrained = extremes.iter().any(is_blocked);
            matters |= is_constrained;
            if is_constrained || extremes.iter().chain([verdict]).any(|it| it.changes_path) {
                steps.push(step(write));
            }
        }
        if matters && self.stuck.is_empty() { steps } else { Vec::new() }
    }

    fn verdict(&self, state: &Store, write: &Write) -> Verdict {
        let change =
            Change::Write { old: state.get(&write.key).cloned().map(Arc::new), new: write.new.clone() };
        evaluate(state, self.policy, &Request::new(&[change], self.user, self.now))
    }
}

fn has(findings: &[Finding], finding: &Finding) -> bool {
    findings.iter().any(|other| other.identity() == finding.identity())
}

fn step(write: &Write) -> Step {
    let operation = match (&write.old, &write.new) {
        (None, _) => "CREATE",
        (_, None) => "DELETE",
        _ => "UPDATE",
    };
    let wait_for_rollout = write.new.as_ref().is_some_and(|new| new.workload().is_some());
    Step { operation, object: write.key.clone(), wait_for_rollout }
}

/// Makes the write, and lets its rollout finish. With its old pods gone, a workload's status speaks for the new ones.
fn complete(state: &mut Store, write: &Write) {
    let [old, new] = [&write.old, &write.new].map(|object| object.as_deref().and_then(Object::workload));
    if let Some(old) = old
        && new.is_none_or(|new| new.rollout != Rollout::Manual && !old.has_same_template(new))
    {
        let pods = state.selected(Kind::Pod, &write.key.namespace, &old.selector);
        let replaced: Vec<_> =
            pods.into_iter().filter(|pod| pod.is_owned()).map(|pod| pod.key.clone()).collect();
        replaced.iter().for_each(|pod| drop(state.remove(pod)));
    }
    state.set(&write.key, write.new.as_deref().map(running).map(Arc::new));
}

/// The object with all of its pods Ready.
pub fn running(object: &Object) -> Object {
    let object = object.clone().edited(|it: &mut Workload| {
        if object.key.kind == Kind::DaemonSet && it.status.desired == 0 {
            it.status.desired = ASSUMED_NODES;
        }
        (it.status.ready, it.status.progress) = (it.replicas.max(it.status.desired), Progress::Unknown);
    });
    object.edited(|it: &mut Pod| it.ready = true)
}

//! Takes a state, or writes to one, through the five steps.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::blame::{self, Charge};
use super::change::{Change, states};
use super::faults;
use super::impact::{self, Impact, Severity};
use super::moves::Set;
use super::ruling::{Finding, Plea, Ruling, is_override_over, rule_on};
use super::verdict::Verdict;
use crate::dns::{DnsPath, Transition, evidence};
use crate::objects::{Key, Object, Store, Write, approval};
use crate::placement;
use crate::policy::{Policy, User};
use crate::rules::{Context, Fault, RULES, Rule, Source, service_deletion};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// They are judged as one.
    pub changes: &'a [Change],
    pub user: &'a User,
    pub now: Timestamp,
    pub set: Set<'a>,
    /// The name by which an approval knows the change, if there is only one.
    pub digest: Option<&'a str>,
    /// When this eviction was first refused.
    pub held_since: Option<Timestamp>,
    pub rules: &'static [&'static Rule],
}

impl<'a> Request<'a> {
    pub fn new(changes: &'a [Change], user: &'a User, now: Timestamp) -> Self {
        Self { changes, user, now, set: Set::default(), digest: None, held_since: None, rules: RULES }
    }

    /// The same request, for the one rule that needs nothing but the request.
    pub fn for_service_deletion(self) -> Self {
        static ALONE: [&Rule; 1] = [&service_deletion::RULE];
        Self { rules: &ALONE, ..self }
    }
}

/// Every fault in `store`. The override counts on a fault's subject, and on the object where it lies.
pub fn standing(store: &Store, policy: &Policy, source: Source, now: Timestamp) -> Vec<Finding> {
    let store = &if store.has_evidence() { store.clone() } else { evidence::attach(store, policy) };
    let (path, transition) = (&DnsPath::new(store, policy), &Transition::default());
    let impacts = assess(RULES, &Context { path, source, writes: &[], before: None, transition });
    let rule_on = |charge: Charge| {
        let involved = [&charge.fault.subject, &charge.fault.reference.object].map(|key| store.get(key));
        rule_on(policy, charge, involved.into_iter().flatten(), Plea::new(&User::default(), now))
    };
    blame::of_state(path, impacts, source).into_iter().map(rule_on).collect()
}

/// The finding for a fault that was found outside the rules, in `object`.
pub fn finding_for(policy: &Policy, fault: Fault, object: &Object, user: &User, now: Timestamp) -> Finding {
    let charge = Charge { severity: impact::severity(&fault), fault, excuse: None };
    rule_on(policy, charge, [object], Plea::new(user, now))
}

/// The verdict on the faults that a request causes in `store`.
pub fn evaluate(store: &Store, policy: &Policy, request: &Request<'_>) -> Verdict {
    // The webhook that fails closed asks this, so its denial must not wait for a pass over a large cluster.
    if let [Change::Write { old: Some(old), new: None }] = request.changes
        && old.service().is_some()
        && let verdict = verdict(store, policy, &request.for_service_deletion())
        && verdict.is_denied()
    {
        return verdict;
    }
    verdict(store, policy, request)
}

fn verdict(store: &Store, policy: &Policy, request: &Request<'_>) -> Verdict {
    let resolved = request.changes.iter().filter_map(|change| change.resolve(store));
    let (unjudged, mut writes): (Vec<_>, _) =
        resolved.partition(|it| it.object().is_some_and(Object::is_too_large));
    writes.retain(|write| !write.is_inert());
    // Or the other writes would be judged as if those were not made.
    let mut store = Cow::Borrowed(store);
    unjudged.iter().for_each(|write| store.to_mut().leave_out(&write.key, true));
    let store = &*store;
    let Judged { charges, changes_path, crowding, provider } = judge(store, policy, &writes, request);
    let starts_or_stops_the_unknown = request.changes.iter().any(|change| match change {
        Change::Scale { workload, from, to } => {
            (*from == 0) != (*to == 0) && policy.guards(&workload.namespace) && store.get(workload).is_none()
        }
        _ => false,
    });
    let unknown =
        unjudged.iter().map(|write| &write.key).chain(left_out(store, policy, &writes, changes_path));
    let notices = unknown.map(Key::left_out).chain(crowding).collect();
    let mut verdict = Verdict { provider, changes_path, notices, ..Verdict::default() };
    // The API server refuses a name that exists by itself, and kubeadm relies on getting that answer.
    if writes.iter().any(|write| write.old.is_none() && store.get(&write.key).is_some()) {
        return Verdict { needs_live_read: changes_path || !charges.is_empty(), ..Verdict::default() };
    }
    verdict.findings = findings(store, policy, request, &writes, charges, verdict.provider.as_ref());
    // A Service's deletion is judged by the request alone.
    let rests_on_others = verdict.denials().any(|finding| finding.rule != service_deletion::ID);
    Verdict {
        needs_live_read: changes_path || rests_on_others || starts_or_stops_the_unknown,
        writes,
        ..verdict
    }
}

/// An object that the store left out, and that could have borne on these writes.
fn left_out<'s>(store: &'s Store, policy: &Policy, writes: &[Write], changes_path: bool) -> Option<&'s Key> {
    store.missed().find(|key| {
        let is_neighbour = |write: &Write| write.key.kind == key.kind && write.key.namespace == key.namespace;
        (changes_path && (!key.kind.is_namespaced() || policy.guards(&key.namespace)))
            || (DnsPath::is_affected_by(key.kind) && writes.iter().any(is_neighbour))
    })
}

/// The verdict on a pod that is being created, with the patch that places it.
pub fn mutate(store: &Store, policy: &Policy, request: &Request<'_>) -> Verdict {
    let pod = request.changes.first().and_then(Change::created);
    let placed = pod.and_then(|pod| Some((pod, placement::place(store, policy, pod)?)));
    let Some((pod, placement::Move { fault, patch })) = placed else { return Verdict::default() };
    let finding = finding_for(policy, fault, pod, request.user, request.now);
    let patch = if finding.ruling == Ruling::Enforced { patch } else { Vec::new() };
    Verdict { findings: vec![finding], patch, ..Verdict::default() }
}

fn assess<'a>(rules: &[&Rule], context: &Context<'a>) -> Vec<Impact<'a>> {
    faults::find(rules, context).into_iter().map(|fault| Impact::of(fault, context.transition)).collect()
}

#[derive(Default)]
struct Judged {
    charges: Vec<Charge>,
    changes_path: bool,
    crowding: Option<String>,
    provider: Option<Object>,
}

fn judge(store: &Store, policy: &Policy, writes: &[Write], request: &Request<'_>) -> Judged {
    if writes.is_empty() {
        return Judged::default();
    }
    let (old_store, new_store) = states(store, writes);
    let (before, after) =
        (&DnsPath::around(&old_store, policy, writes), &DnsPath::around(&new_store, policy, writes));
    let is_on_path = writes.iter().any(|write| {
        write.old.as_ref().is_some_and(|old| before.includes(old))
            || write.new.as_ref().is_some_and(|new| after.includes(new))
    });
    let bears_on_path = |write: &Write| {
        DnsPath::is_affected_by(write.key.kind)
            || write.old.as_ref().is_some_and(|old| before.is_cache_pod(old))
    };
    if !is_on_path && !writes.iter().any(bears_on_path) {
        return Judged::default();
    }
    // Most writes end above, so only now is the evidence worth gathering.
    if !store.has_evidence() {
        return judge(&evidence::attach(&old_store, policy), policy, writes, request);
    }
    let transition = &Transition::between(before, after, writes);
    let context = Context { path: after, source: Source::Cluster, writes, before: Some(before), transition };
    let impacts_after = assess(request.rules, &context);
    // Nearly always nothing is found and no pod is removed, and then what was there before does not matter.
    let is_clean = impacts_after.is_empty() && !transition.stops.iter().any(|stop| stop.is_removal());
    let impacts_before = if is_clean {
        Vec::new()
    } else {
        assess(request.rules, &Context { path: before, before: None, ..context })
    };
    let charges = blame::of_writes(writes, (before, &impacts_before), (after, impacts_after), request.set);

    let removed = writes
        .iter()
        .find_map(|write| write.old.as_deref().filter(|old| write.new.is_none() && old.is_owned()));
    let provider = removed.and_then(|part| before.providers().find(|it| it.owns(&old_store, part)));
    // The request alone decides the deletion of a DNS Service, so that has no need of a live read or of its turn.
    let deletes_dns = |write: &Write| {
        write.new.is_none() && write.old.as_ref().is_some_and(|old| policy.is_dns_service(old))
    };
    let changes_path = is_on_path && !writes.iter().all(deletes_dns);
    let crowding = changes_path.then(|| after.crowding()).flatten();
    Judged { charges, changes_path, crowding, provider: provider.map(|it| it.object.clone()) }
}

/// The override counts on the object that is written. Of several writes, it counts unless those that lack it are
/// enough to cause the fault, so that one object's override excuses no other's mistake.
fn findings(
    store: &Store,
    policy: &Policy,
    request: &Request<'_>,
    writes: &[Write],
    charges: Vec<Charge>,
    provider: Option<&Object>,
) -> Vec<Finding> {
    let overrides = |write: &Write, rule| {
        write.object().is_some_and(|it| {
            it.allowed_rules().any(|id| id == rule) && is_override_over(it, request.now).is_none()
        })
    };
    let unexcused = |rule| {
        let plain: Vec<_> = writes.iter().filter(|write| !overrides(write, rule)).cloned().collect();
        let is_mixed = (1..writes.len()).contains(&plain.len());
        let charges = if is_mixed {
            judge(store, policy, &plain, &Request { set: Set::default(), ..*request }).charges
        } else {
            Vec::new()
        };
        let faults = charges.into_iter().filter(|it| it.fault.rule == rule && it.severity > Severity::Advice);
        faults
            .map(|Charge { fault, .. }| (fault.identity().2.to_owned(), fault.owner))
            .collect::<HashSet<_>>()
    };
    let is_approved = !charges.is_empty() && is_approved(store, policy, request, writes);
    let mut by_rule = HashMap::default();
    let rule_on = |charge: Charge| {
        let fault = &charge.fault;
        let is_overridable = writes.len() == 1 || {
            let unexcused = by_rule.entry(fault.rule).or_insert_with(|| unexcused(fault.rule));
            !unexcused.contains(&(fault.identity().2.to_owned(), fault.owner.clone()))
        };
        let annotated =
            writes.iter().filter_map(Write::object).chain(provider).take_while(|_| is_overridable);
        rule_on(
            policy,
            charge,
            annotated,
            Plea { user: request.user, now: request.now, held_since: request.held_since, is_approved },
        )
    };
    charges.into_iter().map(rule_on).collect()
}

/// An object holds the approval of its own update or deletion.
fn is_approved(store: &Store, policy: &Policy, request: &Request<'_>, writes: &[Write]) -> bool {
    let ([write], Some(digest)) = (writes, request.digest) else { return false };
    let holder = write.old.as_deref().or_else(|| holder_of_creations(store, policy));
    holder.is_some_and(|holder| approval::covers(holder, digest, request.now))
}

/// An object that is not there yet cannot hold its own approval, so the first DNS Service does.
pub fn holder_of_creations<'a>(store: &'a Store, policy: &'a Policy) -> Option<&'a Object> {
    DnsPath::without_providers(store, policy, &[]).services.iter().find_map(|service| service.object)
}

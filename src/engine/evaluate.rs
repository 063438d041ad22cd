//! Runs the rules: on one state for the faults that stand, on two for those that writes cause.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::change::{Change, states};
use super::difference::{self, Circumstances, Difference, condensed};
use super::ruling::{Lift, Ruling, is_override_over, rule_on};
use super::verdict::Verdict;
use crate::dns::DnsPath;
use crate::objects::{FieldPath, Key, Kind, Object, Store, Write};
use crate::placement;
use crate::policy::{Mode, Policy, User};
use crate::rules::{Basis, Context, Finding, RULES, Severity, Source, no_provider, service_deletion};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// They are judged as one.
    pub changes: &'a [Change],
    pub user: &'a User,
    pub now: Timestamp,
    /// It is the dry run of one object of an apply, whose other objects are not stored yet.
    pub is_part_of_a_set: bool,
    /// When this eviction was first refused.
    pub held_since: Option<Timestamp>,
    /// Whether the caller may see any file of the state. Anyone who reaches the webhook can send it a review.
    pub may_read_state: bool,
}

impl<'a> Request<'a> {
    pub fn new(changes: &'a [Change], user: &'a User, now: Timestamp) -> Self {
        Self { changes, user, now, is_part_of_a_set: false, held_since: None, may_read_state: true }
    }
}

/// Every fault in `store`. The override counts on a fault's subject, and on the object where it lies.
pub fn standing(store: &Store, policy: &Policy, source: Source, now: Timestamp) -> Vec<(Finding, Ruling)> {
    let path = &DnsPath::new(store, policy);
    let findings = check(&Context { path, source, writes: &[], before: None }, |_| true);
    let may_be_elsewhere =
        |it: &Finding| source == Source::Manifests && matches!(it.basis, Basis::Absence | Basis::Dependency);
    let findings =
        findings.into_iter().map(|it| if may_be_elsewhere(&it) { it.at_most(Severity::Advice) } else { it });
    let judge = |finding: Finding| {
        let involved = [&finding.subject, &finding.reference.object].map(|key| store.get(key));
        rule_on(policy, finding, involved.into_iter().flatten(), &User::default(), now)
    };
    condensed(findings.collect()).into_iter().map(judge).collect()
}

/// The verdict on the faults that a request causes in `store`.
pub fn evaluate(store: &Store, policy: &Policy, request: &Request<'_>) -> Verdict {
    let resolved = request.changes.iter().filter_map(|change| change.resolve(store));
    let (unjudged, mut writes): (Vec<_>, _) =
        resolved.partition(|it| it.object().is_some_and(Object::is_too_large));
    writes.retain(|write| !write.is_inert());
    // Or the other writes would be judged as if those were not made.
    let mut store = Cow::Borrowed(store);
    unjudged.iter().for_each(|write| store.to_mut().leave_out(&write.key));
    let store = &*store;
    let Judged { mut findings, changes_path, crowding, provider } =
        judge(store, policy, &writes, request.is_part_of_a_set);
    if !request.may_read_state {
        withhold_private_text(store, policy, &writes, &mut findings);
    }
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
        return Verdict { needs_live_read: changes_path || !findings.is_empty(), ..Verdict::default() };
    }
    verdict.rulings = rulings(store, policy, request, &writes, findings, verdict.provider.as_ref());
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
    store.left_out().find(|key| {
        let is_neighbour = |write: &Write| write.key.kind == key.kind && write.key.namespace == key.namespace;
        (changes_path && (!key.kind.is_namespaced() || policy.guards(&key.namespace)))
            || (DnsPath::is_affected_by(key.kind) && writes.iter().any(is_neighbour))
    })
}

/// The verdict on a pod that is being created, with the patch that places it.
pub fn mutate(store: &Store, policy: &Policy, request: &Request<'_>) -> Verdict {
    let pod = request.changes.first().and_then(Change::created);
    let Some(placement::Move { finding, patch }) = pod.and_then(|pod| placement::place(store, policy, pod))
    else {
        return Verdict::default();
    };
    let (finding, ruling) = rule_on(policy, finding, pod, request.user, request.now);
    let patch = if ruling == Ruling::Enforced { patch } else { Vec::new() };
    Verdict { rulings: vec![(finding, ruling)], patch, ..Verdict::default() }
}

fn check(context: &Context<'_>, is_wanted: impl Fn(&str) -> bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rule in
        RULES.iter().filter(|rule| is_wanted(rule.id) && context.policy.mode(rule.id) != Mode::Disabled)
    {
        (rule.check)(context, &mut findings);
    }
    findings
}

#[derive(Default)]
struct Judged {
    findings: Vec<Finding>,
    changes_path: bool,
    crowding: Option<String>,
    provider: Option<Object>,
}

fn judge(store: &Store, policy: &Policy, writes: &[Write], is_part_of_a_set: bool) -> Judged {
    let all = |test: fn(&Write) -> bool| writes.iter().all(test);
    if writes.is_empty() {
        return Judged::default();
    }
    let (old_store, new_store) = states(store, writes);
    // A deleted DNS Service stays on the path, so no other rule would see a difference.
    let is_dns = |write: &Write| write.old.as_ref().is_some_and(|old| policy.is_dns_service(old));
    if all(|write| write.key.kind == Kind::Service && write.new.is_none()) && writes.iter().all(is_dns) {
        let (path, mut findings) = (DnsPath::without_providers(&new_store, policy, writes), Vec::new());
        if policy.mode(service_deletion::ID) != Mode::Disabled {
            (service_deletion::RULE.check)(
                &Context { path: &path, source: Source::Cluster, writes, before: None },
                &mut findings,
            );
        }
        return Judged {
            findings: findings.into_iter().map(|it| unless_being_emptied(store, it)).collect(),
            ..Judged::default()
        };
    }
    let (before, mut after) =
        (DnsPath::around(&old_store, policy, writes), DnsPath::around(&new_store, policy, writes));
    after.examine_no_more_than(&before);
    let changes_path = writes.iter().any(|write| {
        write.old.as_ref().is_some_and(|old| before.includes(old))
            || write.new.as_ref().is_some_and(|new| after.includes(new))
    });
    let bears_on_path = |write: &Write| {
        DnsPath::is_affected_by(write.key.kind)
            || write.old.as_ref().is_some_and(|old| before.is_cache_pod(old))
    };
    if !changes_path && !writes.iter().any(bears_on_path) {
        return Judged::default();
    }
    let context = Context { path: &after, source: Source::Cluster, writes, before: Some(&before) };
    let are = check(&context, |_| true);
    let crowding = changes_path.then(|| after.crowding()).flatten();
    // Nearly always nothing is found, and then what was there before does not matter.
    if are.is_empty() {
        return Judged { changes_path, crowding, ..Judged::default() };
    }
    let earlier = Context { path: &before, before: None, ..context };
    let has_found = |rule: &str| are.iter().any(|it| it.rule == rule);
    let mut were = check(&earlier, has_found);
    // The other rules' faults bear only on who is to blame for a new one.
    if difference::has_new(&were, &are) {
        were.extend(check(&earlier, |rule| !has_found(rule)));
    }
    let existed = |owner: &Key| {
        (!owner.kind.is_workload() && old_store.get(owner).is_some())
            || before.providers().any(|it| it.identity == *owner)
            || before.autoscalers().iter().any(|it| it.object.key == *owner)
    };
    let Difference { mut new, kept } =
        difference::between(&were, are, Circumstances { existed: &existed, is_part_of_a_set });
    let may_be_mended =
        |it: &Finding| is_part_of_a_set && matches!(it.basis, Basis::Dependency | Basis::Mismatch);
    new.iter_mut().filter(|it| !may_be_mended(it)).for_each(|it| follow_rollout(&context, it));
    if policy.mode(no_provider::ID) != Mode::Disabled {
        no_provider::check_restarts(&context, &kept, &mut new);
    }
    // A new Service may be the repair, and nodes have to be maintained whatever runs on them.
    let is_never_denied =
        all(|write| write.key.kind == Kind::Node || (write.key.kind == Kind::Service && write.old.is_none()));
    let settle = |it: Finding| {
        if is_never_denied { it.at_most(Severity::Advice) } else { unless_being_emptied(store, it) }
    };
    let removed = writes
        .iter()
        .find_map(|write| write.old.as_deref().filter(|old| write.new.is_none() && old.is_owned()));
    let provider = removed
        .and_then(|part| before.providers().find(|it| it.owns(&old_store, part)))
        .map(|it| it.object.clone());
    Judged { findings: condensed(new.into_iter().map(settle).collect()), changes_path, crowding, provider }
}

/// A fault that would leave time to notice it leaves none where the old pods are stopped first.
fn follow_rollout(context: &Context<'_>, finding: &mut Finding) {
    if finding.severity == Severity::Warning
        && finding.stops_new_pods
        && context.stops_every_pod(&finding.owner)
    {
        finding.severity = Severity::Error;
        finding.summary += " This rollout stops the old pods first, so DNS would be gone in seconds.";
    }
}

/// The deletion of its namespace was judged already. To hold back the contents now would only leave it stuck.
fn unless_being_emptied(store: &Store, finding: Finding) -> Finding {
    let namespace = store.named(Kind::Namespace, "", &finding.subject.namespace);
    if namespace.is_some_and(|it| it.terminating) { finding.at_most(Severity::Advice) } else { finding }
}

/// A made-up review could mount any ConfigMap as a Corefile, and read its words in the answer.
fn withhold_private_text(store: &Store, policy: &Policy, writes: &[Write], findings: &mut [Finding]) {
    let quotes = |finding: &Finding| matches!(finding.reference.field_path, FieldPath::Text { .. });
    if !findings.iter().any(quotes) {
        return;
    }
    let mut public = DnsPath::new(store, policy).members(Kind::ConfigMap);
    public.extend(writes.iter().map(|write| write.key.clone()));
    let (before, after) = states(store, writes);
    let mut mounted = [&before, &after]
        .into_iter()
        .flat_map(|state| DnsPath::around(state, policy, writes).members(Kind::ConfigMap));
    if mounted.all(|key| public.contains(&key) || store.get(&key).is_none()) {
        return;
    }
    for finding in findings {
        if let FieldPath::Text { key, line, .. } = &finding.reference.field_path {
            let (file, subject, cause) = (&finding.reference.object, &finding.subject, finding.cause);
            finding.summary =
                format!("{file}, key {key}, line {line}, has a fault ({cause}) as {subject} would read it.");
            finding.fix = "Run `dnsguard check --live` on the manifest to see it. The webhook quotes only ConfigMaps that are in use.".to_owned();
        }
    }
}

/// The override counts on the object that is written. Of several writes, it counts unless those that lack it are
/// enough to cause the fault, so that one object's override excuses no other's mistake.
fn rulings(
    store: &Store,
    policy: &Policy,
    request: &Request<'_>,
    writes: &[Write],
    findings: Vec<Finding>,
    provider: Option<&Object>,
) -> Vec<(Finding, Ruling)> {
    let overrides = |write: &Write, rule| {
        write.object().is_some_and(|it| {
            it.allowed_rules().any(|id| id == rule) && is_override_over(it, request.now).is_none()
        })
    };
    let unexcused = |rule| {
        let plain: Vec<_> = writes.iter().filter(|write| !overrides(write, rule)).cloned().collect();
        let is_mixed = (1..writes.len()).contains(&plain.len());
        let faults = if is_mixed { judge(store, policy, &plain, false).findings } else { Vec::new() };
        let faults = faults.iter().filter(|it| it.rule == rule && it.severity > Severity::Advice);
        faults.map(|it| (it.owner.clone(), it.identity().2.to_owned())).collect::<HashSet<_>>()
    };
    let is_hold_over =
        request.held_since.is_some_and(|since| request.now.duration_since(since) >= no_provider::MAX_HOLD);
    let mut by_rule = HashMap::default();
    let rule_on = |finding: Finding| {
        let is_excusable = writes.len() == 1 || {
            let unexcused = by_rule.entry(finding.rule).or_insert_with(|| unexcused(finding.rule));
            !unexcused.contains(&(finding.owner.clone(), finding.identity().2.to_owned()))
        };
        let annotated = writes.iter().filter_map(Write::object).chain(provider).take_while(|_| is_excusable);
        match rule_on(policy, finding, annotated, request.user, request.now) {
            (finding, Ruling::Enforced) if is_hold_over => (finding, Ruling::Lifted(Lift::EndOfHold)),
            ruled => ruled,
        }
    };
    findings.into_iter().map(rule_on).collect()
}

//! Runs the rules: on one scene for the faults that stand, on two for those that a write brings in.

use foldhash::{HashMap, HashSet};

use super::{Finding, RULES, Rule, Scene, Severity, Source, Write, service_deletion};
use crate::objects::{Kind, View};
use crate::policy::{Mode, Policy};

/// Every fault in `view`.
pub fn standing(view: View<'_>, policy: &Policy, source: Source) -> Vec<Finding> {
    let scene = Scene::new(view, policy, source, &[]);
    let mut findings = Vec::new();
    for rule in enabled(policy) {
        (rule.check)(&scene, &mut findings);
    }
    let may_be_elsewhere = |finding: &Finding| source == Source::Manifests && finding.absence.is_some();
    report(findings.into_iter().map(|finding| (may_be_elsewhere(&finding), finding)))
}

/// The faults that `writes`, taken as one, bring into `view`.
pub fn brought_in(view: View<'_>, writes: &[Write], policy: &Policy) -> Vec<Finding> {
    compare(view, writes, policy, |_, _| ()).0
}

/// As [`brought_in`], and what `inspect` makes of the scenes before and after.
pub fn compare<T: Default>(
    view: View<'_>,
    writes: &[Write],
    policy: &Policy,
    inspect: impl FnOnce(&Scene<'_>, &Scene<'_>) -> T,
) -> (Vec<Finding>, T) {
    let writes: Vec<_> = writes.iter().filter(|write| !write.is_inert()).cloned().collect();
    if writes.is_empty() {
        return Default::default();
    }
    let (old, new) = Write::layers(&writes);
    let (mut were, mut are) = (Vec::new(), Vec::new());
    let after = Scene::new(view.with(&new), policy, Source::Cluster, &writes);
    // A deleted DNS Service stays in the scene, so no other rule would see a difference.
    if writes.iter().all(|write| write.key.kind == Kind::Service && write.new.is_none()) {
        for rule in enabled(policy).filter(|rule| rule.id == service_deletion::ID) {
            (rule.check)(&after, &mut are);
        }
        return (new_faults(&after, &were, are), T::default());
    }

    let before = Scene::new(view.with(&old), policy, Source::Cluster, &writes);
    for rule in enabled(policy).filter(|rule| after.writes_any(rule.reads)) {
        let known = are.len();
        (rule.check)(&after, &mut are);
        // Nearly always the rule finds nothing, and then what was there before does not matter.
        if are.len() > known {
            (rule.check)(&before, &mut were);
        }
    }
    (new_faults(&before, &were, are), inspect(&before, &after))
}

fn enabled(policy: &Policy) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().copied().filter(|rule| policy.mode(rule.id) != Mode::Disabled)
}

fn new_faults(before: &Scene<'_>, were: &[Finding], mut are: Vec<Finding>) -> Vec<Finding> {
    if are.is_empty() {
        return are;
    }
    let mut worst = HashMap::default();
    for old in were {
        let severity =
            worst.entry((old.rule, old.subject.clone(), old.cause.clone())).or_insert(old.severity);
        *severity = old.severity.max(*severity);
    }
    are.retain(|new| {
        worst.get(&(new.rule, new.subject.clone(), new.cause.clone())).is_none_or(|old| *old < new.severity)
    });

    let lacked: HashSet<_> = were.iter().filter_map(|old| Some((&old.subject, old.absence?))).collect();
    let masked: HashSet<_> =
        were.iter().filter(|old| old.masks).map(|old| (&old.subject, old.rule)).collect();
    // A new Service may be the repair.
    let may_repair = before.writes.iter().all(|write| write.key.kind == Kind::Service && write.old.is_none());
    let is_forgiven = |new: &Finding| {
        let subject = &new.subject;
        let not_there_yet = |what| !before.has_subject(subject) || lacked.contains(&(subject, what));
        may_repair
            || new.absence.is_some_and(not_there_yet)
            || masked.contains(&(subject, new.rule))
            || before.is_being_emptied(&subject.namespace)
    };
    report(are.into_iter().map(|new| (is_forgiven(&new), new)))
}

/// Settles each severity, puts the errors first, and says nothing twice.
fn report(findings: impl Iterator<Item = (bool, Finding)>) -> Vec<Finding> {
    let shown = findings.filter(|(_, finding)| !finding.implied).map(|(forgiven, finding)| {
        let lenient = forgiven || finding.excused;
        finding.warning_if(lenient)
    });
    let mut findings: Vec<_> = shown.collect();
    findings.sort_by_key(|finding| finding.severity == Severity::Warning);
    if findings.len() > 1 {
        let mut said = HashSet::default();
        findings.retain(|finding| said.insert((finding.rule, finding.summary.clone())));
    }
    findings
}

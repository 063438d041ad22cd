//! From the rules' findings to a report's entries.
//!
//! The webhook honours the annotation of the one object that is written. Here there are many objects, so
//! each way of judging says whose annotation counts.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::report::Diagnostic;
use crate::manifests::{File, Location};
use crate::objects::{Object, View};
use crate::policy::{Policy, User};
use crate::rules::{self, FieldPath, Finding, Reference, Severity, Source, Write};

/// The faults in `view`. The annotation counts on a fault's subject, and on the object where it lies.
pub fn standing(
    view: View<'_>,
    policy: &Policy,
    source: Source,
) -> impl Iterator<Item = (Finding, Diagnostic)> {
    rules::standing(view, policy, source).into_iter().map(move |finding| {
        let involved = [&finding.subject, &finding.place.object].map(|key| view.get(key));
        let annotated = involved.into_iter().flatten().find(|object| allows(object, finding.rule));
        let diagnostic = diagnostic(policy, &finding, annotated, &User::default());
        (finding, diagnostic)
    })
}

/// The faults that `writes` bring in. The annotation counts unless the writes that lack it are enough to
/// bring the fault in, so that one object's annotation excuses no other's mistake.
pub fn brought_in(
    view: View<'_>,
    writes: &[Write],
    policy: &Policy,
    user: &User,
) -> Vec<(Finding, Diagnostic)> {
    let identity = |finding: &Finding| (finding.rule, finding.subject.clone(), finding.cause.clone());
    let without_annotated = |rule| {
        let (annotated, plain): (Vec<_>, Vec<_>) =
            writes.iter().partition(|write| write.object().is_some_and(|object| allows(object, rule)));
        let annotated = annotated.first().copied()?.object()?;
        let remaining = rules::brought_in(view, &plain.into_iter().cloned().collect::<Vec<_>>(), policy);
        let denied: HashSet<_> =
            remaining.iter().filter(|it| it.severity == Severity::Error).map(identity).collect();
        Some((annotated, denied))
    };
    let mut by_rule = HashMap::new();
    let judged = rules::brought_in(view, writes, policy).into_iter().map(|finding| {
        let excuse = by_rule.entry(finding.rule).or_insert_with(|| without_annotated(finding.rule)).as_ref();
        let annotated =
            excuse.filter(|(_, denied)| !denied.contains(&identity(&finding))).map(|(object, _)| *object);
        let diagnostic = diagnostic(policy, &finding, annotated, user);
        (finding, diagnostic)
    });
    judged.collect()
}

pub fn diagnostic(policy: &Policy, finding: &Finding, annotated: Option<&Object>, user: &User) -> Diagnostic {
    Diagnostic::ruled(finding, policy.rule_on(finding, annotated, user, Timestamp::now()))
}

fn allows(object: &Object, rule: &str) -> bool {
    object.allowed_rules().any(|allowed| allowed == rule)
}

/// The place of a fault inside a value of a live ConfigMap.
pub fn excerpt(view: View<'_>, place: &Reference) -> Option<Location> {
    let FieldPath::Text { key, line, column, length } = &place.field_path else { return None };
    let text = view.get(&place.object)?.config_map()?.data.get(key)?.as_deref()?;
    let file = File::new(format!("{}, key {key}", place.object), text);
    Some(Location::in_text(&file, *line, *column, *length))
}

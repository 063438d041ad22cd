//! The log lines and the Events that a verdict leaves.

use crate::admission::{Review, headline};
use crate::cluster::Incident;
use crate::engine::{self, Finding, Outcome, Verdict};
use crate::objects::{Key, Object, Write};
use crate::text::{printable, shorten};

/// Of a user's name or an annotation in an Event. Either can be megabytes long.
const MAX_QUOTED: usize = 256;

/// One line for each rule and outcome, and none for a plain allow.
pub fn log(review: &Review, verdict: &Verdict) {
    let line = |found: Option<(&Finding, Outcome)>, findings: &str| {
        tracing::info!(
            message = "review",
            verdict = verdict.name(),
            rule = found.map(|(finding, _)| finding.rule),
            excuse = found.and_then(|(finding, _)| finding.excuse),
            outcome = found.map(|(_, outcome)| outcome.name()),
            operation = review.operation.as_str(),
            object = review.key().map(Key::described),
            user = review.user.username.as_str(),
            dry_run = review.dry_run,
            uid = review.uid.as_str(),
            findings,
        );
    };
    let notices = verdict.notices.join(" ");
    let notices = printable(&notices);
    for (finding, outcome) in verdict.outcomes() {
        line(Some((finding, outcome)), [&headline(finding), " ", &notices].concat().trim_end());
    }
    if verdict.findings.is_empty() && !notices.is_empty() {
        line(None, &notices);
    }
}

/// One for each rule that denied the write or would have, and one for the override or approval that it sets.
pub fn incidents(review: &Review, verdict: &Verdict, overridden: Option<&Object>) -> Vec<Incident> {
    let Some(key) = review.key() else { return Vec::new() };
    let object = verdict.writes.first().and_then(Write::object).or(overridden);
    let incident = |reason, text: String| Incident {
        object: key.clone(),
        uid: object.map(|it| quoted(&it.uid).into()).unwrap_or_default(),
        reason,
        action: quoted(&review.operation).into(),
        note: format!("{text} ({} by {})", quoted(&review.operation), quoted(&review.user.username)),
        name: None,
    };
    let of_rules = verdict.outcomes().into_iter().filter_map(|(finding, outcome)| {
        let reason = match outcome {
            Outcome::Denied => "WriteDenied",
            Outcome::Audited | Outcome::Annotated | Outcome::Approved | Outcome::Exempted => "DenialLifted",
            Outcome::Patched | Outcome::Warned => return None,
        };
        Some(incident(reason, headline(finding)))
    });
    let of_override = overridden.filter(|_| !verdict.is_denied()).map(|object| {
        let end = object
            .allow_until
            .as_ref()
            .map_or("with no end".to_owned(), |it| format!("until {}", quoted(it)));
        incident("OverrideSet", format!("An override of {} was set, {end}", quoted(&object.allow)))
    });
    let of_approval =
        review.change.as_ref().and_then(engine::newly_approved).filter(|_| !verdict.is_denied());
    let of_approval = of_approval.map(|(object, until)| Incident {
        uid: quoted(&object.uid).into(),
        ..incident("ApprovalSet", format!("A change was approved until {}", quoted(until)))
    });
    of_rules.chain(of_override).chain(of_approval).collect()
}

fn quoted(text: &str) -> String {
    shorten(printable(&shorten(text, MAX_QUOTED)), MAX_QUOTED).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::newly_overridden;
    use crate::fixtures::{merged, named};

    #[test]
    fn an_event_keeps_only_the_start_of_a_huge_name_or_annotation() {
        let huge = "\u{1b}".repeat(100_000);
        let annotations =
            json!({"dnsguard.dev/allow": format!("no-provider,{huge}"), "dnsguard.dev/allow-until": huge});
        let object = merged(named("ConfigMap", "coredns"), json!({"metadata": {"annotations": annotations}}));
        let request = json!({
            "uid": "1", "operation": "CREATE", "kind": {"kind": "ConfigMap"}, "object": object, "userInfo": {"username": huge},
        });
        let body =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let review = Review::decode(body.to_string().as_bytes()).unwrap();
        let overridden = review.change.as_ref().and_then(newly_overridden);
        let [Incident { reason, note, .. }] = &incidents(&review, &Verdict::default(), overridden)[..] else {
            panic!("not one Event")
        };
        assert_eq!(*reason, "OverrideSet");
        assert!(
            note.starts_with("An override of no-provider,") && note.len() < 1024 && !note.contains('\u{1b}'),
            "{note}"
        );
    }
}

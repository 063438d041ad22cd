//! The one place where modes, exemptions and the override apply.

use std::fmt;

use jiff::Timestamp;

use crate::objects::{ALLOW_ANNOTATION, Object, UNTIL_ANNOTATION};
use crate::policy::{Mode, Policy, User};
use crate::rules::{Finding, Severity};
use crate::text::shorten;

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Enforced,
    /// It would have been enforced.
    Lifted(Lift),
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lift {
    AuditMode,
    Annotation,
    Exemption {
        reason: String,
    },
    /// An eviction has been refused for as long as one ever is.
    EndOfHold,
}

impl fmt::Display for Lift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AuditMode => f.write_str("audit mode"),
            Self::Annotation => write!(f, "the annotation {ALLOW_ANNOTATION}"),
            Self::Exemption { reason } => write!(f, "an exemption ({reason})"),
            Self::EndOfHold => f.write_str("the end of the hold"),
        }
    }
}

/// Why the object's override lifts nothing any more, if that is so.
pub fn is_override_over(object: &Object, now: Timestamp) -> Option<String> {
    let (key, until) = (&object.key, object.allow_until.as_deref()?);
    match until.trim().parse::<Timestamp>() {
        Ok(end) => (end <= now).then(|| format!("The override on {key} ended at {end}.")),
        Err(_) => Some(format!(
            "The override on {key} lifts nothing: its {UNTIL_ANNOTATION}, \"{}\", is no RFC 3339 time such as 2030-01-31T18:00:00Z.",
            shorten(until, 40)
        )),
    }
}

/// What becomes of a finding. `annotated` are the objects whose override counts.
pub fn rule_on<'a>(
    policy: &Policy,
    mut finding: Finding,
    annotated: impl IntoIterator<Item = &'a Object>,
    user: &User,
    now: Timestamp,
) -> (Finding, Ruling) {
    let (rule, mode) = (finding.rule, policy.mode(finding.rule));
    if finding.severity < if mode == Mode::Strict { Severity::Warning } else { Severity::Error } {
        return (finding, Ruling::Warning);
    }
    let overriding =
        annotated.into_iter().filter(|it| policy.allow_annotation && it.allowed_rules().any(|id| id == rule));
    match overriding.map(|object| is_override_over(object, now)).min() {
        Some(None) => return (finding, Ruling::Lifted(Lift::Annotation)),
        Some(Some(why)) => finding.fix = format!("{why} {}", finding.fix),
        None => {}
    }
    let ruling = match policy.exemption(rule, user, now) {
        Some(reason) => Ruling::Lifted(Lift::Exemption { reason: reason.to_owned() }),
        None if mode.enforces() => Ruling::Enforced,
        // Last, so that what audit mode lifts is exactly what enforcing would deny.
        None => Ruling::Lifted(Lift::AuditMode),
    };
    (finding, ruling)
}

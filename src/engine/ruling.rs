//! The last step of a verdict: deny, warn or allow? Modes, exemptions, overrides and approvals apply here alone.

use std::fmt;
use std::ops::Deref;

use jiff::Timestamp;

use super::blame::Charge;
use super::impact::Severity;
use crate::objects::{ALLOW_ANNOTATION, Object, UNTIL_ANNOTATION};
use crate::policy::{Mode, Policy, User};
use crate::rules::{Fault, no_provider, second_provider, service_deletion};
use crate::text::shorten;

/// A fault, after every step has had its say.
#[derive(Clone, Debug)]
pub struct Finding {
    pub fault: Fault,
    severity: Severity,
    pub ruling: Ruling,
    /// The name of the excuse that lowered its severity.
    pub excuse: Option<&'static str>,
}

impl Finding {
    /// How severe the finding is, regardless of the mode, the annotation and the exemptions.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether the fault may last only until the rest of a larger change is written.
    pub fn may_be_settled_by_another_write(&self) -> bool {
        self.rule != service_deletion::ID
            && (self.basis.spans_objects() || self.basis.is_absence() || self.rule == second_provider::ID)
    }
}

impl Deref for Finding {
    type Target = Fault;

    fn deref(&self) -> &Fault {
        &self.fault
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Enforced,
    /// The finding would have been enforced, but for this reason.
    Lifted(Lift),
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lift {
    AuditMode,
    Annotation,
    Approval,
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
            Self::Approval => f.write_str("an approval"),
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

/// Who asks, and when.
#[derive(Clone, Copy)]
pub struct Plea<'a> {
    pub user: &'a User,
    pub now: Timestamp,
    /// When this eviction was first refused.
    pub held_since: Option<Timestamp>,
    pub is_approved: bool,
}

impl<'a> Plea<'a> {
    pub fn new(user: &'a User, now: Timestamp) -> Self {
        Self { user, now, held_since: None, is_approved: false }
    }
}

/// `annotated` are the objects whose override counts.
pub fn rule_on<'a>(
    policy: &Policy,
    charge: Charge,
    annotated: impl IntoIterator<Item = &'a Object>,
    plea: Plea<'_>,
) -> Finding {
    let Charge { mut fault, severity, excuse } = charge;
    let (rule, mode) = (fault.rule, policy.mode(fault.rule));
    if severity < if mode == Mode::Strict { Severity::Warning } else { Severity::Error } {
        return Finding { fault, severity, ruling: Ruling::Warning, excuse };
    }
    let overriding =
        annotated.into_iter().filter(|it| policy.allow_annotation && it.allowed_rules().any(|id| id == rule));
    let overridden = overriding.map(|object| is_override_over(object, plea.now)).min();
    if let Some(Some(why_not)) = &overridden {
        fault.fix = format!("{why_not} {}", fault.fix);
    }
    let is_hold_over =
        plea.held_since.is_some_and(|since| plea.now.duration_since(since) >= no_provider::MAX_HOLD);
    let ruling = match policy.exemption(rule, plea.user, plea.now) {
        _ if overridden == Some(None) => Ruling::Lifted(Lift::Annotation),
        _ if plea.is_approved && policy.allow_annotation => Ruling::Lifted(Lift::Approval),
        Some(reason) => Ruling::Lifted(Lift::Exemption { reason: reason.to_owned() }),
        // Audit mode comes after the annotation and the exemptions, so that it lifts exactly what enforcing would deny.
        None if !mode.enforces() => Ruling::Lifted(Lift::AuditMode),
        None if is_hold_over => Ruling::Lifted(Lift::EndOfHold),
        None => Ruling::Enforced,
    };
    Finding { fault, severity, ruling, excuse }
}

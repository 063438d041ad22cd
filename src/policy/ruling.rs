//! The one place where modes, exemptions and the annotation apply.

use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;

use super::{Exemption, Mode, Policy};
use crate::objects::{ALLOW_ANNOTATION, List, Object, Text};
use crate::rules::{Finding, Severity};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: Text,
    pub groups: List<Text>,
}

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
    Exemption { reason: String },
}

impl fmt::Display for Lift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AuditMode => f.write_str("audit mode"),
            Self::Annotation => write!(f, "the annotation {ALLOW_ANNOTATION}"),
            Self::Exemption { reason } => write!(f, "an exemption ({reason})"),
        }
    }
}

impl Exemption {
    fn covers(&self, rule: &str, user: &User, now: Timestamp) -> bool {
        self.rules.iter().any(|id| id.0 == rule)
            && self.expires.is_none_or(|expires| now < expires)
            && (self.users.iter().any(|name| *name == user.username)
                || self.groups.iter().any(|name| user.groups.iter().any(|group| group == name)))
    }
}

impl Policy {
    /// What becomes of a finding. `annotated` is the object whose annotation counts: the one that is
    /// written or deleted.
    pub fn rule_on(
        &self,
        finding: &Finding,
        annotated: Option<&Object>,
        user: &User,
        now: Timestamp,
    ) -> Ruling {
        let rule = finding.rule;
        if finding.severity == Severity::Warning {
            Ruling::Warning
        } else if self.allow_annotation && annotated.is_some_and(|it| it.allowed_rules().any(|id| id == rule))
        {
            Ruling::Lifted(Lift::Annotation)
        } else if let Some(exemption) = self.exemptions.iter().find(|it| it.covers(rule, user, now)) {
            Ruling::Lifted(Lift::Exemption { reason: exemption.reason.clone() })
        } else if self.mode(rule) == Mode::Enforce {
            Ruling::Enforced
        } else {
            // Last, so that what audit mode lifts is exactly what enforcing would deny.
            Ruling::Lifted(Lift::AuditMode)
        }
    }
}

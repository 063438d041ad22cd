//! The answer to a request, once the policy has had its say.

use json_patch::PatchOperation;

use super::ruling::{Finding, Lift, Ruling};
use crate::objects::{Object, Write};

#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub patch: Vec<PatchOperation>,
    /// Warnings that are about the review itself, and belong to no rule.
    pub notices: Vec<String>,
    /// What was judged: the changes, less those that cannot cause a fault.
    pub writes: Vec<Write>,
    /// If a pod or a ReplicaSet is removed, this is its provider, which is where an override belongs.
    pub provider: Option<Object>,
    /// Whether the write changes an object of the path. If allowed, it must be ordered against other such writes.
    pub changes_path: bool,
    /// Whether a stale store could have made the verdict wrong in a way that matters.
    pub needs_live_read: bool,
}

/// What became of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Denied,
    Patched,
    Audited,
    Annotated,
    Approved,
    Exempted,
    Warned,
}

impl Outcome {
    pub const ALL: [Self; 7] = [
        Self::Denied,
        Self::Patched,
        Self::Audited,
        Self::Annotated,
        Self::Approved,
        Self::Exempted,
        Self::Warned,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Patched => "patched",
            Self::Audited => "audited",
            Self::Annotated => "annotated",
            Self::Approved => "approved",
            Self::Exempted => "exempted",
            Self::Warned => "warned",
        }
    }
}

impl Verdict {
    /// The findings for which the write is denied.
    pub fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.ruling == Ruling::Enforced && self.patch.is_empty())
    }

    pub fn is_denied(&self) -> bool {
        self.denials().next().is_some()
    }

    /// A denied eviction, which is only told to try again, and not for ever.
    pub fn is_hold(&self) -> bool {
        self.is_denied() && self.writes.iter().any(|write| write.is_eviction)
    }

    pub fn is_plain_allow(&self) -> bool {
        self.findings.is_empty() && self.notices.is_empty()
    }

    /// `denied`, `patched`, `warned` or `allowed`.
    pub fn name(&self) -> &'static str {
        match self {
            _ if self.is_plain_allow() => "allowed",
            _ if self.is_denied() => "denied",
            _ if !self.patch.is_empty() => "patched",
            _ => "warned",
        }
    }

    /// Each rule that found something, once for each outcome.
    pub fn outcomes(&self) -> Vec<(&Finding, Outcome)> {
        let mut outcomes: Vec<(&Finding, Outcome)> = Vec::new();
        for finding in &self.findings {
            let outcome = match finding.ruling {
                Ruling::Enforced if self.patch.is_empty() => Outcome::Denied,
                Ruling::Enforced => Outcome::Patched,
                Ruling::Lifted(Lift::AuditMode) => Outcome::Audited,
                Ruling::Lifted(Lift::Annotation) => Outcome::Annotated,
                Ruling::Lifted(Lift::Approval) => Outcome::Approved,
                Ruling::Lifted(Lift::Exemption { .. }) => Outcome::Exempted,
                Ruling::Lifted(Lift::EndOfHold) | Ruling::Warning => Outcome::Warned,
            };
            if !outcomes.iter().any(|(other, its)| other.rule == finding.rule && *its == outcome) {
                outcomes.push((finding, outcome));
            }
        }
        outcomes
    }
}

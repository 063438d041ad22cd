//! What a rule finds.

use std::borrow::Cow;

use crate::dns::Server;
use crate::objects::{FieldPath, Key, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Shown as a warning, and never denied, not even in Strict mode.
    Advice,
    /// Likely to hurt.
    Warning,
    /// Certain to, and denied unless the policy lifts it.
    Error,
}

/// What a finding rests on, from which the engine tells when a write is not to blame for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// Something is wrong as it is written.
    Defect,
    /// A file could not be read to its end. What its repair uncovers was there all along.
    Unreadable,
    /// Two objects disagree, and a write to the other could settle it.
    Mismatch,
    /// A part of the subject is not there. In a first install that is only "not yet".
    Absence,
    /// The same, for another object that the subject needs.
    Dependency,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: &'static str,
    pub subject: Key,
    /// A stable word for the kind of fault.
    pub cause: &'static str,
    pub severity: Severity,
    pub basis: Basis,
    /// It keeps new pods from serving, and spares those that run.
    pub stops_new_pods: bool,
    /// What breaks, in a sentence or two.
    pub summary: String,
    pub fix: String,
    pub reference: Reference,
    /// With the rule, these two are its identity: whose fault it is, and which of theirs.
    pub owner: Key,
    detail: Text,
}

/// Where a fault is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub object: Key,
    pub field_path: FieldPath,
}

impl Finding {
    pub fn error(rule: &'static str, subject: &Key, cause: &'static str) -> Self {
        Self {
            rule,
            subject: subject.clone(),
            cause,
            severity: Severity::Error,
            basis: Basis::Defect,
            stops_new_pods: false,
            summary: String::new(),
            fix: String::new(),
            reference: Reference { object: subject.clone(), field_path: FieldPath::Whole },
            owner: subject.clone(),
            detail: Text::const_new(cause),
        }
    }

    /// A fault of a server. It is only a warning where no query depends on that server: in a provider that is
    /// scaled to zero, or an earlier revision whose successor is Ready.
    pub fn of(rule: &'static str, server: Server<'_>, cause: &'static str) -> Self {
        let provider = server.provider;
        let is_spare = if server.is_next { !provider.is_running() } else { provider.next.ready > 0 };
        Self { owner: provider.identity.clone(), ..Self::error(rule, &provider.object.key, cause) }
            .warning_if(is_spare)
    }

    /// As [`Self::of`], for a fault that a pod meets when it is made or started.
    pub fn at_start(rule: &'static str, server: Server<'_>, cause: &'static str) -> Self {
        Self {
            stops_new_pods: server.is_next && server.provider.is_running(),
            ..Self::of(rule, server, cause)
        }
    }

    /// What is the same before and after a write, if the fault is.
    pub fn identity(&self) -> (&'static str, &Key, &str) {
        (self.rule, &self.owner, &self.detail)
    }

    /// Tells it from the owner's other faults, where its cause does not. Never a position, a count or an image
    /// tag, or an old fault would look new.
    pub fn detail(self, detail: impl Into<Text>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn says(self, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { summary: summary.into(), fix: fix.into(), ..self }
    }

    pub fn basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    pub fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.min(severity), ..self }
    }

    pub fn warning(self) -> Self {
        self.at_most(Severity::Warning)
    }

    /// For a fault that is only likely, which is no reason to speak up at every restart.
    pub fn warning_if(self, is_uncertain: bool) -> Self {
        if is_uncertain { Self { stops_new_pods: false, ..self.warning() } } else { self }
    }

    pub fn at(self, object: &Key, field_path: FieldPath) -> Self {
        Self { reference: Reference { object: object.clone(), field_path }, ..self }
    }

    pub fn at_field(mut self, path: impl Into<Cow<'static, str>>) -> Self {
        self.reference.field_path = FieldPath::Field(path.into());
        self
    }
}

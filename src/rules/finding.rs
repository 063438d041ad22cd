//! What a rule finds.

use std::borrow::Cow;

use crate::objects::{Key, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Likely to hurt.
    Warning,
    /// Certain to, and denied unless the policy lifts it.
    Error,
}

/// A fault. Its identity is its rule, subject and cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: &'static str,
    pub subject: Key,
    /// Never a position, a count or an image tag, or an old fault would look new.
    pub cause: Text,
    pub severity: Severity,
    /// What breaks, in a sentence or two.
    pub summary: String,
    pub fix: String,
    pub place: Reference,
    /// The kind of thing that is missing, when the fault is an absence.
    pub(super) absence: Option<&'static str>,
    /// Another finding says it better. It still counts as a fault that was there.
    pub(super) implied: bool,
    /// Reported as a warning, though it keeps its severity in comparisons.
    pub(super) excused: bool,
    /// It may hide other faults of its rule and subject, so its repair is not denied for them.
    pub(super) masks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub object: Key,
    pub field_path: FieldPath,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FieldPath {
    Whole,
    /// A dotted path, such as `spec.selector`.
    Field(Cow<'static, str>),
    /// In a ConfigMap's value. Lines and columns start at 1, and columns count characters.
    Text {
        key: Text,
        line: usize,
        column: usize,
        length: usize,
    },
}

impl Finding {
    pub fn error(rule: &'static str, subject: &Key, cause: impl Into<Text>) -> Self {
        Self {
            rule,
            subject: subject.clone(),
            cause: cause.into(),
            severity: Severity::Error,
            summary: String::new(),
            fix: String::new(),
            place: Reference { object: subject.clone(), field_path: FieldPath::Whole },
            absence: None,
            implied: false,
            excused: false,
            masks: false,
        }
    }

    pub fn says(self, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { summary: summary.into(), fix: fix.into(), ..self }
    }

    pub fn warning(self) -> Self {
        self.warning_if(true)
    }

    pub fn warning_if(self, uncertain: bool) -> Self {
        if uncertain { Self { severity: Severity::Warning, ..self } } else { self }
    }

    pub fn at(self, object: &Key, field_path: FieldPath) -> Self {
        Self { place: Reference { object: object.clone(), field_path }, ..self }
    }

    pub fn at_field(mut self, path: impl Into<Cow<'static, str>>) -> Self {
        self.place.field_path = FieldPath::Field(path.into());
        self
    }

    pub(super) fn absence_of(self, what: &'static str) -> Self {
        Self { absence: Some(what), ..self }
    }

    pub(super) fn implied_if(self, implied: bool) -> Self {
        Self { implied, ..self }
    }

    pub(super) fn excused_if(self, excused: bool) -> Self {
        Self { excused: self.excused || excused, ..self }
    }
}

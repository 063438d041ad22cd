//! What a rule finds. A fault says what is wrong and how sure that is. The engine decides how severe it is.

use std::borrow::Cow;

use crate::corefile::secrets::Secrets;
use crate::dns::Server;
use crate::objects::{FieldPath, Key, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The fault is only a remark, such as that a check was skipped.
    Remark,
    Likely,
    /// The fault holds unless the nodes are set up in an unusual way, which pods that already have it would prove.
    Presumed,
    /// The fault holds in the cluster as it is, but a new node or a setting that dnsguard cannot see may lift it.
    Provisional,
    Certain,
}

/// When a fault stops queries from being answered, latest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// The fault is in a file that does not load, so it has no effect until the file does.
    OnceLoaded,
    /// The fault keeps new pods from serving, and spares the running ones.
    Restart,
    /// The running pods meet the fault when they next reload their Corefile.
    Reload,
    Now,
}

/// What a fault rests on. The engine's excuses go by this.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// Something is wrong as it is written.
    Defect,
    /// A file could not be read to its end, so its repair may uncover other faults.
    Unreadable,
    /// Two objects disagree, and a write to the other could settle it.
    Mismatch,
    /// The Corefile is written for a newer release of CoreDNS than the image has.
    NewerRelease,
    /// An object disagrees with what the kubelets are configured to give pods.
    KubeletConfig,
    /// A part of the subject is not there.
    Absence,
    /// Another object that the subject needs is not there.
    Dependency,
    /// The writes take something away, and the state after them does not show that it was needed.
    Loss,
}

impl Basis {
    pub fn is_absence(self) -> bool {
        matches!(self, Self::Absence | Self::Dependency)
    }

    /// Whether a write to another object could repair the fault.
    pub fn spans_objects(self) -> bool {
        matches!(self, Self::Mismatch | Self::NewerRelease | Self::KubeletConfig | Self::Dependency)
    }
}

/// The part that a fault's revision plays for its provider.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RevisionRole {
    /// Whether the revision is an earlier one, and not the template.
    pub is_earlier: bool,
    /// Whether no query depends on the revision: its provider is scaled to zero, or its successor is Ready.
    pub is_spare: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub rule: &'static str,
    pub subject: Key,
    /// A stable word for the kind of fault.
    pub cause: &'static str,
    pub certainty: Certainty,
    pub timing: Timing,
    pub basis: Basis,
    pub revision: RevisionRole,
    /// What breaks, in a sentence or two.
    pub summary: String,
    pub fix: String,
    pub reference: Reference,
    /// The object whose fault it is. The rule, the owner and the detail are the fault's identity.
    pub owner: Key,
    detail: Text,
}

/// Where a fault is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub object: Key,
    pub field_path: FieldPath,
}

impl Fault {
    /// A certain fault that bites at once.
    pub fn new(rule: &'static str, subject: &Key, cause: &'static str) -> Self {
        Self {
            rule,
            subject: subject.clone(),
            cause,
            certainty: Certainty::Certain,
            timing: Timing::Now,
            basis: Basis::Defect,
            revision: RevisionRole::default(),
            summary: String::new(),
            fix: String::new(),
            reference: Reference { object: subject.clone(), field_path: FieldPath::Whole },
            owner: subject.clone(),
            detail: Text::const_new(cause),
        }
    }

    /// A fault of one revision of a provider.
    pub fn of(rule: &'static str, server: Server<'_>, cause: &'static str) -> Self {
        let provider = server.provider;
        let is_spare = if server.is_next { !provider.is_running() } else { provider.next.ready > 0 };
        let revision = RevisionRole { is_earlier: !server.is_next, is_spare };
        Self { owner: provider.identity.clone(), revision, ..Self::new(rule, &provider.object.key, cause) }
    }

    /// A fault that a pod of this revision meets when it is made or started.
    pub fn at_start(rule: &'static str, server: Server<'_>, cause: &'static str) -> Self {
        Self::of(rule, server, cause).bites(Timing::Restart)
    }

    /// A fault that is there both before and after a write has the same identity in both states.
    pub fn identity(&self) -> (&'static str, &Key, &str) {
        (self.rule, &self.owner, &self.detail)
    }

    /// Sets what tells this fault from others with its owner and cause. The detail must never hold a position, a
    /// count or an image tag, or an old fault would look new.
    pub fn detail(self, detail: impl Into<Text>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn says(self, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { summary: summary.into(), fix: fix.into(), ..self }
    }

    /// Messages put the user's text between backticks.
    pub fn has_quotation(&self) -> bool {
        self.summary.contains('`') || self.fix.contains('`')
    }

    pub fn hiding(mut self, secrets: &Secrets) -> Self {
        secrets.hide_in(&mut self.summary);
        secrets.hide_in(&mut self.fix);
        self
    }

    pub fn basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    pub fn bites(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    pub fn at_most(self, certainty: Certainty) -> Self {
        Self { certainty: self.certainty.min(certainty), ..self }
    }

    pub fn likely(self) -> Self {
        self.at_most(Certainty::Likely)
    }

    pub fn likely_if(self, is_uncertain: bool) -> Self {
        if is_uncertain { self.likely() } else { self }
    }

    pub fn provisional(self) -> Self {
        self.at_most(Certainty::Provisional)
    }

    pub fn at(self, object: &Key, field_path: FieldPath) -> Self {
        Self { reference: Reference { object: object.clone(), field_path }, ..self }
    }

    pub fn at_field(mut self, path: impl Into<Cow<'static, str>>) -> Self {
        self.reference.field_path = FieldPath::Field(path.into());
        self
    }
}

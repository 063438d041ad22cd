//! What `audit` and `check` have to say, and its formats.

mod json;
pub mod openreports;
mod output;
mod sarif;
mod text;

use jiff::Timestamp;
pub use output::Output;
use serde::Serialize;

use super::overview::Overview;
pub use crate::engine::Step;
use crate::engine::{Finding, Ruling, Severity};
use crate::manifests::{File, Location};
use crate::objects::{FieldPath, Key, Store};
use crate::policy::{Mode, Policy};
use crate::rules::{self, Reference};

pub const COULD_NOT_RUN: u8 = 2;

#[derive(Default)]
pub struct Report {
    /// The kubeconfig's name for the cluster.
    pub context: Option<String>,
    /// When an audit began.
    pub time: Option<Timestamp>,
    pub guard: GuardFacts,
    /// The ids of the rules that were run.
    pub rules: Vec<&'static str>,
    /// What an audit found in the cluster.
    pub overview: Option<Overview>,
    pub diagnostics: Vec<Diagnostic>,
    /// What could not be read or proved. While there is any, the report is not a clean one.
    pub unchecked: Vec<String>,
    pub notes: Vec<String>,
    /// The order in which to apply a change, where the webhook would deny another.
    pub order: Vec<Step>,
    /// Whether it was saved in the cluster.
    pub is_stored: bool,
}

/// What an audit found out about the installed guard.
#[derive(Default)]
pub struct GuardFacts {
    pub version: Option<String>,
    pub mode: Option<Mode>,
}

/// A finding, after the policy has had its say.
pub struct Diagnostic {
    pub rule: &'static str,
    /// A stable word for the kind of fault.
    pub cause: &'static str,
    pub level: Level,
    /// What it is by itself, whatever the mode, the annotation and the exemptions.
    pub own_level: Level,
    pub subject: Option<Key>,
    pub summary: String,
    pub fix: String,
    /// The mode, annotation or exemption that turned a denial into a warning.
    pub lifted_by: Option<String>,
    /// How to let it through on purpose.
    pub way_out: Option<String>,
    /// Where it is in the input.
    pub location: Option<Location>,
    /// Where it is in a live object, for people to read.
    pub excerpt: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
}

impl Diagnostic {
    pub fn new(rule: &'static str, level: Level, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        let (subject, lifted_by, way_out, location, excerpt) = Default::default();
        Self {
            rule,
            cause: rule,
            level,
            own_level: level,
            subject,
            summary: summary.into(),
            fix: fix.into(),
            lifted_by,
            way_out,
            location,
            excerpt,
        }
    }

    pub fn ruled(finding: &Finding) -> Self {
        let level = if finding.ruling == Ruling::Enforced { Level::Error } else { Level::Warning };
        Self {
            subject: Some(finding.subject.clone()),
            cause: finding.cause,
            own_level: if finding.severity() == Severity::Error { Level::Error } else { Level::Warning },
            lifted_by: if let Ruling::Lifted(lift) = &finding.ruling { Some(lift.to_string()) } else { None },
            ..Self::new(finding.rule, level, &finding.summary, &finding.fix)
        }
    }
}

/// The place of a fault inside a value of a live ConfigMap.
pub fn excerpt(store: &Store, reference: &Reference) -> Option<Location> {
    let FieldPath::Text { key, line, column, length } = &reference.field_path else { return None };
    let text = store.get(&reference.object)?.config_map()?.text(key)?;
    let file = File::new(format!("{}, key {key}", reference.object), text);
    Some(Location::in_text(&file, *line, *column, *length))
}

impl Report {
    pub fn under(policy: &Policy) -> Self {
        let rules = rules::ids().into_iter().filter(|id| policy.mode(id) != Mode::Disabled).collect();
        Self { rules, ..Self::default() }
    }

    /// Such as `1 error, 0 warnings`.
    fn counts(&self) -> String {
        let counted = |level, noun| match self.count(level) {
            1 => format!("1 {noun}"),
            count => format!("{count} {noun}s"),
        };
        format!("{}, {}", counted(Level::Error, "error"), counted(Level::Warning, "warning"))
    }

    /// The outcome in a few words.
    pub fn tally(&self) -> String {
        match (self.is_complete(), &self.overview) {
            (true, _) => self.counts(),
            (false, Some(_)) => format!("{}, incomplete", self.counts()),
            (false, None) => "not audited".to_owned(),
        }
    }

    fn gravest_first(&self) -> impl Iterator<Item = &Diagnostic> {
        let of = |level| self.diagnostics.iter().filter(move |diagnostic| diagnostic.level == level);
        of(Level::Error).chain(of(Level::Warning))
    }

    fn count(&self, level: Level) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.level == level).count()
    }

    fn is_complete(&self) -> bool {
        self.unchecked.is_empty()
    }
}

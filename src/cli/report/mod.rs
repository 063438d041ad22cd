//! What `audit` and `check` have to say, and its three formats.

mod json;
mod sarif;
mod text;

use std::process::ExitCode;

use serde::Serialize;

use super::overview::Overview;
use crate::engine::Ruling;
use crate::manifests::{File, Location};
use crate::objects::{FieldPath, Key, Store};
use crate::rules::{Finding, Reference};

pub const COULD_NOT_RUN: u8 = 2;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Default)]
pub struct Report {
    /// What an audit found in the cluster.
    pub overview: Option<Overview>,
    pub diagnostics: Vec<Diagnostic>,
    /// What could not be read or proved. While there is any, the report is not a clean one.
    pub unchecked: Vec<String>,
    pub notes: Vec<String>,
}

/// A finding, after the policy has had its say.
pub struct Diagnostic {
    pub rule: &'static str,
    /// A stable word for the kind of fault.
    pub cause: &'static str,
    pub level: Level,
    pub subject: Option<Key>,
    pub summary: String,
    pub fix: String,
    /// What made a warning of a denial.
    pub lifted_by: Option<String>,
    /// How to let it through on purpose.
    pub way_out: Option<String>,
    /// Where it is in the input.
    pub location: Option<Location>,
    /// Where it is in a live object, for people to read.
    pub excerpt: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
            subject,
            summary: summary.into(),
            fix: fix.into(),
            lifted_by,
            way_out,
            location,
            excerpt,
        }
    }

    pub fn ruled(finding: &Finding, ruling: Ruling) -> Self {
        let level = if ruling == Ruling::Enforced { Level::Error } else { Level::Warning };
        Self {
            subject: Some(finding.subject.clone()),
            cause: finding.cause,
            lifted_by: if let Ruling::Lifted(lift) = ruling { Some(lift.to_string()) } else { None },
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
    pub fn print(mut self, format: Format) -> anyhow::Result<ExitCode> {
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.level);
        match format {
            Format::Text => super::print::styled(&text::render(&self))?,
            Format::Json => super::print::plain(&format!("{:#}\n", json::document(&self)))?,
            Format::Sarif => super::print::plain(&format!("{:#}\n", sarif::log(&self)))?,
        }
        Ok(match (self.count(Level::Error), self.is_complete()) {
            (0, true) => ExitCode::SUCCESS,
            (0, false) => ExitCode::from(COULD_NOT_RUN),
            _ => ExitCode::FAILURE,
        })
    }

    fn count(&self, level: Level) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.level == level).count()
    }

    fn is_complete(&self) -> bool {
        self.unchecked.is_empty()
    }
}

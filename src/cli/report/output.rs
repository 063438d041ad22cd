//! Prints reports in the format that was asked for, and gives the exit status.

use std::process::ExitCode;

use anyhow::Result;

use super::{COULD_NOT_RUN, Diagnostic, Level, Report, json, openreports, sarif, text};
use crate::cli::print;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Openreports,
}

#[derive(clap::Args)]
pub struct Output {
    /// The report's format
    #[arg(long = "output", short = 'o', value_enum, default_value = "text")]
    format: Format,
    /// Exit 1 for a finding whose own severity is this or worse, whatever the policy makes of it
    #[arg(long, value_enum, value_name = "SEVERITY")]
    fail_on: Option<Level>,
    /// The repository's file that SARIF names for a finding in a cluster or a pipe
    #[arg(long, value_name = "PATH")]
    sarif_location: Option<String>,
}

impl Output {
    pub fn print(&self, report: Report) -> Result<ExitCode> {
        self.write(vec![report], false)
    }

    pub fn print_fleet(&self, reports: Vec<Report>) -> Result<ExitCode> {
        self.write(reports, true)
    }

    fn write(&self, mut reports: Vec<Report>, is_fleet: bool) -> Result<ExitCode> {
        for report in reports.iter_mut().filter(|_| self.fail_on.is_some()) {
            let surprise = match (self.fails(report), report.count(Level::Error)) {
                (true, 0) => "the exit status is 1 because of --fail-on",
                (false, 1..) => {
                    "these errors are warnings that Strict mode denies, so --fail-on error lets them pass"
                }
                _ => continue,
            };
            report.notes.push(surprise.to_owned());
        }
        match self.format {
            Format::Text if is_fleet => print::styled(&text::render_fleet(&reports)),
            Format::Text => print::styled(&reports.iter().map(text::render).collect::<String>()),
            Format::Json => reports.iter().try_for_each(|report| print::json(&json::document(report))),
            Format::Sarif => print::json(&sarif::log(&reports, self.sarif_location.as_deref())),
            Format::Openreports => {
                let contexts = reports.iter().map(|it| it.context.as_deref().filter(|_| is_fleet));
                let named = openreports::names(contexts).into_iter().zip(&reports);
                let objects: Vec<_> =
                    named.map(|(name, report)| openreports::object(&name, report)).collect();
                print::plain(&serde_saphyr::to_string_multiple(&objects)?)
            }
        }?;
        Ok(if reports.iter().any(|report| self.fails(report)) {
            ExitCode::FAILURE
        } else if reports.iter().all(Report::is_complete) {
            ExitCode::SUCCESS
        } else {
            ExitCode::from(COULD_NOT_RUN)
        })
    }

    fn fails(&self, report: &Report) -> bool {
        let fails = |it: &Diagnostic| match self.fail_on {
            Some(threshold) => it.own_level <= threshold,
            // A Job that did its work must not be retried.
            None => it.level == Level::Error && !report.is_stored,
        };
        report.diagnostics.iter().any(fails)
    }
}

//! Arguments and output.

mod approve;
mod audit;
mod causes;
mod check;
mod explain;
mod history;
mod options;
mod overrides;
mod overview;
mod print;
mod program;
mod reach;
mod report;
mod serve;
mod topics;
mod try_change;
mod undo;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::policy::Policy;
use crate::text::printable;

#[derive(Parser)]
#[command(version, about, bin_name = program::name())]
#[command(
    after_help = "Exit status: 0 clean or only warnings, 1 a finding that would be denied, 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(serve::Args),
    /// Show the DNS faults in a live cluster
    Audit(audit::Args),
    /// Show the DNS faults in manifests, or those that applying them would introduce
    Check(check::Args),
    /// Start one DNS pod as a change would make it, and compare its answers with a live pod's
    Try(try_change::Args),
    /// Let the writes of one correct change through, in any order, for a short time
    Approve(approve::Args),
    /// List the latest changes to the objects of cluster DNS, or show one
    History(history::Args),
    /// Take back the latest change to DNS, or go back to a time
    Undo(undo::Args),
    /// Describe the rules
    Explain(explain::Args),
    /// Print the policy file's JSON Schema
    Schema,
    /// Print a shell's completion script
    Completions { shell: Shell },
}

/// Runs the command line, and returns the process's exit status.
pub fn run() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Audit(args) => audit::run(args),
        Command::Check(args) => check::run(args),
        Command::Try(args) => try_change::run(args),
        Command::Approve(args) => approve::run(args),
        Command::History(args) => history::run(args),
        Command::Undo(args) => undo::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Schema => schema(),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(report::COULD_NOT_RUN)
    })
}

fn schema() -> Result<ExitCode> {
    // Draft 7 is the newest that editors' YAML support reads in full.
    let mut schema = schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Policy>()
        .to_value();
    let ids = crate::rules::ids();
    schema["definitions"]["RuleId"]["enum"] = ids.clone().into();
    schema["properties"]["rules"]["propertyNames"] = serde_json::json!({"enum": ids});
    print::plain(&(serde_json::to_string_pretty(&schema)? + "\n")).map(|()| ExitCode::SUCCESS)
}

fn completions(shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    print::plain(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}

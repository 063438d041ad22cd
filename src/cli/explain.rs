//! `dnsguard explain`, and the rule reference.

use std::process::ExitCode;

use clap::builder::PossibleValuesParser;

use crate::rules::RULES;

#[derive(clap::Args)]
pub struct Args {
    /// A rule's id; without one, list them all
    #[arg(value_parser = PossibleValuesParser::new(topics().map(|topic| topic.id)))]
    rule: Option<String>,
    /// Print every rule in full, as Markdown
    #[arg(long, conflicts_with = "rule")]
    markdown: bool,
}

/// Whatever a finding can be named for.
#[derive(Clone, Copy)]
pub struct Topic {
    pub id: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
}

/// The rules, and then the checks that only an audit makes.
pub fn topics() -> impl Iterator<Item = Topic> {
    let rules =
        RULES.iter().map(|rule| Topic { id: rule.id, summary: rule.summary, explanation: rule.explanation });
    rules.chain([super::reach::UNREACHABLE, super::audit::LEFTOVER])
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let text = match topics().find(|topic| Some(topic.id) == args.rule.as_deref()) {
        Some(Topic { id, summary, explanation }) => format!("{id}: {summary}\n\n{explanation}\n"),
        None if args.markdown => reference(),
        None => topics().map(|Topic { id, summary, .. }| format!("{id:<24}{summary}\n")).collect(),
    };
    super::print::plain(&text).map(|()| ExitCode::SUCCESS)
}

fn reference() -> String {
    let rows: String =
        topics().map(|Topic { id, summary, .. }| format!("| [`{id}`](#{id}) | {summary} |\n")).collect();
    let sections: String =
        topics().map(|Topic { id, explanation, .. }| format!("\n## {id}\n\n{explanation}\n")).collect();
    format!(
        "<!-- Generated from the rules' source by `make generate`. -->\n\n# Rules\n\n\
         A write is denied only for a fault that it brings in. The [policy](policy.md) sets each rule's mode, and\n\
         `dnsguard explain RULE` prints a section of this page.\n\n| Id | The fault |\n|---|---|\n{rows}{sections}"
    )
}

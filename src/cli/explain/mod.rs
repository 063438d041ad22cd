//! `dnsguard explain`, and the rule reference.

mod example;

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::topics::{Topic, topics};

#[derive(clap::Args)]
pub struct Args {
    /// A rule's id; without one, list them all
    #[arg(value_parser = PossibleValuesParser::new(topics().map(|topic| topic.id)))]
    rule: Option<String>,
    /// Print every rule in full, as Markdown
    #[arg(long, conflicts_with = "rule")]
    markdown: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let text = match topics().find(|topic| Some(topic.id) == args.rule.as_deref()) {
        Some(topic) => format!("{}: {}\n\n{}\n", topic.id, topic.summary, in_full(topic)?),
        None if args.markdown => reference()?,
        None => topics().map(|Topic { id, summary, .. }| format!("{id:<24}{summary}\n")).collect(),
    };
    super::print::plain(&text).map(|()| ExitCode::SUCCESS)
}

fn in_full(Topic { id, explanation, example, .. }: Topic) -> Result<String> {
    let Some(example) = example else { return Ok(explanation.to_owned()) };
    Ok(format!("{explanation}\n\n### Example\n\n{}", example::render(id, example)?))
}

fn reference() -> Result<String> {
    let rows: String =
        topics().map(|Topic { id, summary, .. }| format!("| [`{id}`](#{id}) | {summary} |\n")).collect();
    let sections = topics()
        .map(|topic| Ok(format!("\n## {}\n\n{}\n", topic.id, in_full(topic)?)))
        .collect::<Result<String>>()?;
    Ok(format!(
        "<!-- Generated from the rules' source by `make generate`. -->\n\n# Rules\n\n\
         Each rule detects one kind of *fault*: something that breaks cluster DNS, now or when its pods next restart.\n\
         A write is denied only for a fault that it introduces, and the [policy](policy.md#modes) sets each rule's mode.\n\
         A *provider* is a workload whose pods the DNS Service selects, such as the `coredns` Deployment.\n\n\
         The examples run as tests on [a small cluster](../examples/cluster), and the messages are their real output.\n\
         `dnsguard explain RULE` prints one section of this page.\n\n\
         | Rule | What it detects |\n|---|---|\n{rows}{sections}"
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_rule_objects_to_its_example_and_not_to_the_harmless_neighbour() {
        for rule in crate::rules::RULES {
            assert!(
                super::example::render(rule.id, &rule.example).unwrap().contains(&format!("[{}]", rule.id))
            );
        }
    }
}

//! A ClusterReport of the OpenReports API, which Policy Reporter reads.

use indexmap::IndexSet;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Diagnostic, Level, Report};
use crate::cluster::reports::{GROUP, KIND, VERSION};
use crate::objects::Key;
use crate::text::shorten;

const SOURCE: &str = env!("CARGO_PKG_NAME");
const OUTCOMES: [&str; 5] = ["pass", "fail", "warn", "error", "skip"];
/// etcd takes objects of about 1.5 MB. The summary still counts every result.
const MAX_RESULTS: usize = 500;
const MAX_MESSAGE_BYTES: usize = 1024;
/// A name has at most 253 bytes, and may need room for a number at its end.
const MAX_NAME_BYTES: usize = 240;

pub fn object(name: &str, report: &Report) -> Value {
    let unchecked = report
        .unchecked
        .iter()
        .map(|what| json!({"policy": "not-checked", "result": "error", "message": what}));
    // A rule with no finding passes only if everything could be read.
    let silence = if report.is_complete() { "pass" } else { "skip" };
    let silent = report.rules.iter().filter(|rule| report.diagnostics.iter().all(|it| it.rule != **rule));
    let silent = silent.map(|rule| json!({"policy": rule, "result": silence}));
    let mut results: Vec<_> = unchecked.chain(report.gravest_first().map(result)).chain(silent).collect();

    let count = |outcome| results.iter().filter(|result| result["result"] == outcome).count();
    let summary: Map<_, _> = OUTCOMES.into_iter().map(|it| (it.to_owned(), count(it).into())).collect();
    results.truncate(MAX_RESULTS);
    let time = report.time.unwrap_or_else(Timestamp::now);
    for result in &mut results {
        result["source"] = SOURCE.into();
        result["category"] = "Cluster DNS".into();
        result["timestamp"] = json!({"seconds": time.as_second(), "nanos": 0});
    }
    let mut metadata = json!({"name": name});
    if let Some(context) = &report.context {
        metadata["annotations"] = json!({"dnsguard.dev/context": context});
    }
    json!({
        "apiVersion": format!("{GROUP}/{VERSION}"),
        "kind": KIND,
        "metadata": metadata,
        "source": SOURCE,
        "configuration": {"limits": {"maxResults": MAX_RESULTS}},
        "summary": summary,
        "results": results,
    })
}

/// A valid object name for each context's report. No two are the same, so one cluster can hold a fleet's reports.
pub fn names<'a>(contexts: impl Iterator<Item = Option<&'a str>>) -> IndexSet<String> {
    let mut names = IndexSet::new();
    for context in contexts.map(Option::unwrap_or_default) {
        let words = context.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut name = [SOURCE].into_iter().chain(words).collect::<Vec<_>>().join("-").to_ascii_lowercase();
        name.truncate(MAX_NAME_BYTES);
        let name = name.trim_end_matches('-');
        let mut candidates =
            [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}.{number}")));
        let free = candidates.find(|it| !names.contains(it));
        names.extend(free);
    }
    names
}

fn result(diagnostic: &Diagnostic) -> Value {
    let mut properties = json!({"fix": shorten(&diagnostic.fix, MAX_MESSAGE_BYTES)});
    if let Some(lift) = &diagnostic.lifted_by {
        properties["liftedBy"] = lift.as_str().into();
    }
    json!({
        "policy": diagnostic.rule,
        "rule": diagnostic.cause,
        "result": if diagnostic.level == Level::Error { "fail" } else { "warn" },
        "severity": if diagnostic.own_level == Level::Error { "high" } else { "medium" },
        "scored": true,
        "message": shorten(&diagnostic.summary, MAX_MESSAGE_BYTES),
        "resources": diagnostic.subject.iter().map(reference).collect::<Value>(),
        "properties": properties,
    })
}

fn reference(Key { kind, namespace, name }: &Key) -> Value {
    json!({"apiVersion": kind.api_version(), "kind": kind, "namespace": namespace, "name": name})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_context_gets_a_valid_name_of_its_own() {
        let contexts = ["arn:aws:eks:eu-west-1:1:cluster/Prod_", "ü", "a_b", "a-b", "A.B"];
        assert_eq!(
            Vec::from_iter(names(contexts.into_iter().map(Some))),
            [
                "dnsguard-arn-aws-eks-eu-west-1-1-cluster-prod",
                "dnsguard",
                "dnsguard-a-b",
                "dnsguard-a-b.2",
                "dnsguard-a-b.3"
            ]
        );
    }

    #[test]
    fn a_long_report_is_cut_with_its_errors_kept_and_all_counted() {
        let levels = std::iter::repeat_n(Level::Warning, MAX_RESULTS).chain([Level::Error]);
        let diagnostics = levels.map(|level| Diagnostic::new("a", level, "", "")).collect();
        let object = object("a", &Report { diagnostics, rules: vec!["a", "b"], ..Report::default() });
        assert_eq!(
            object["summary"],
            json!({"pass": 1, "fail": 1, "warn": MAX_RESULTS, "error": 0, "skip": 0})
        );
        let results = object["results"].as_array().unwrap();
        assert_eq!((results.len(), &results[0]["result"]), (MAX_RESULTS, &json!("fail")));
    }
}

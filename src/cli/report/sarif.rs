//! SARIF 2.1.0, for code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Diagnostic, Report};
use crate::cli::topics::{Topic, topics};
use crate::manifests::Location;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(report: &Report) -> Value {
    let notify = |level| move |text| json!({"level": level, "message": {"text": text}});
    let notifications =
        report.unchecked.iter().map(notify("error")).chain(report.notes.iter().map(notify("note")));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": topics().map(rule).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.is_complete(),
                "toolExecutionNotifications": notifications.collect::<Value>(),
            }],
            "columnKind": "unicodeCodePoints",
            "results": report.diagnostics.iter().map(result).collect::<Value>(),
        }],
    })
}

fn rule(topic: Topic) -> Value {
    json!({
        "id": topic.id,
        "shortDescription": {"text": topic.summary},
        "help": {"text": topic.explanation, "markdown": topic.explanation},
    })
}

fn result(diagnostic: &Diagnostic) -> Value {
    let mut place = json!({});
    if let Some(location) = &diagnostic.location {
        place["physicalLocation"] = physical(location);
    }
    if let Some(subject) = &diagnostic.subject {
        let name = subject.to_string();
        place["logicalLocations"] =
            json!([{"kind": "resource", "name": subject.name, "fullyQualifiedName": name}]);
    }
    let lifted = diagnostic
        .lifted_by
        .as_ref()
        .map(|lift| format!("\nIt would be denied but for {lift}."))
        .unwrap_or_default();
    json!({
        "ruleId": diagnostic.rule,
        "level": diagnostic.level,
        "message": {"text": format!("{}\n{}{lifted}", diagnostic.summary, diagnostic.fix)},
        "locations": [place],
    })
}

fn physical(location: &Location) -> Value {
    let path = location.file.name.trim_start_matches("./");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let ((line, column), (end_line, end_column)) = (location.start(), location.end());
    json!({
        "artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_A_PATH))},
        "region": {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column},
    })
}

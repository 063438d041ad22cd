//! SARIF 2.1.0, for code scanning.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Diagnostic, Report, text};
use crate::cli::topics::{Topic, topics};
use crate::manifests::Location;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Puts all clusters into one run, because code scanning accepts one run for each tool. `stand_in` is the path
/// to name for a finding that is in no file.
pub fn log(reports: &[Report], stand_in: Option<&str>) -> Value {
    let results =
        reports.iter().flat_map(|report| report.gravest_first().map(move |it| result(report, it, stand_in)));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": topics().map(rule).collect::<Value>(),
            }},
            "invocations": reports.iter().map(invocation).collect::<Value>(),
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Value>(),
        }],
    })
}

fn invocation(report: &Report) -> Value {
    let notify = |level| move |text: &String| json!({"level": level, "message": message(report, text)});
    let order = text::order(&report.order);
    let notes = report.notes.iter().chain(&order).map(notify("note"));
    let notifications = report.unchecked.iter().map(notify("error")).chain(notes);
    json!({
        "executionSuccessful": report.is_complete(),
        "toolExecutionNotifications": notifications.collect::<Value>(),
    })
}

fn message(report: &Report, text: &str) -> Value {
    let context = report.context.as_ref().map(|name| format!("\nContext: {name}")).unwrap_or_default();
    json!({"text": format!("{text}{context}")})
}

fn rule(topic: Topic) -> Value {
    json!({
        "id": topic.id,
        "shortDescription": {"text": topic.summary},
        "help": {"text": topic.explanation, "markdown": topic.explanation},
    })
}

fn result(report: &Report, diagnostic: &Diagnostic, stand_in: Option<&str>) -> Value {
    let mut place = json!({"physicalLocation": physical(report, diagnostic, stand_in)});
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
        "message": message(report, &format!("{}\n{}{lifted}", diagnostic.summary, diagnostic.fix)),
        "locations": [place],
    })
}

/// Code scanning refuses the whole log if one result lacks a path.
fn physical(report: &Report, diagnostic: &Diagnostic, stand_in: Option<&str>) -> Value {
    let first_line = json!({"startLine": 1});
    let (path, region) = match (&diagnostic.location, stand_in) {
        (Some(it), _) if is_in_a_file(it) => (it.file.name.clone(), region(it)),
        (_, Some(path)) => (path.to_owned(), first_line),
        (Some(it), None) => (made_up_path(&["manifests"], diagnostic), region(it)),
        (None, None) => {
            let context = report.context.as_deref().unwrap_or_default();
            (made_up_path(&["cluster", context], diagnostic), first_line)
        }
    };
    let path = path.trim_start_matches("./");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_A_PATH));
    json!({"artifactLocation": {"uri": uri}, "region": region})
}

fn is_in_a_file(location: &Location) -> bool {
    let path = Path::new(&location.file.name);
    path.is_file() && !path.starts_with("/dev")
}

/// The same for the same object in every run, so that code scanning keeps one alert for it.
fn made_up_path(folders: &[&str], diagnostic: &Diagnostic) -> String {
    let name = diagnostic
        .subject
        .as_ref()
        .map_or(vec![diagnostic.rule], |key| vec![&key.namespace, key.kind.plural(), &key.name]);
    let parts: Vec<_> = folders.iter().copied().chain(name).filter(|part| !part.is_empty()).collect();
    parts.join("/")
}

fn region(location: &Location) -> Value {
    let ((line, column), (end_line, end_column)) = (location.start(), location.end());
    json!({"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column})
}

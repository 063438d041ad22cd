//! The JSON format. `docs/output.md` promises these fields: add to them, and change none.

use serde_json::{Value, json};

use super::{Entry, Report};
use crate::manifests::Location;

pub fn document(report: &Report) -> Value {
    json!({
        "findings": report.entries.iter().map(finding).collect::<Value>(),
        "complete": report.is_complete(),
        "unchecked": report.unchecked,
        "notes": report.notes,
        "cluster": report.overview,
    })
}

fn finding(entry: &Entry) -> Value {
    json!({
        "rule": entry.rule,
        "severity": entry.level,
        "subject": entry.subject,
        "message": entry.summary,
        "fix": entry.fix,
        "liftedBy": entry.lifted_by,
        "location": entry.location.as_ref().map(location),
    })
}

fn location(location: &Location) -> Value {
    let ((line, column), (end_line, end_column)) = (location.start(), location.end());
    json!({"file": location.file.name, "line": line, "column": column, "endLine": end_line, "endColumn": end_column})
}

//! The JSON format. `docs/output.md` promises these fields: add to them, and change none.

use serde_json::{Value, json};

use super::{Diagnostic, Report};
use crate::manifests::Location;

pub fn document(report: &Report) -> Value {
    json!({
        "context": report.context,
        "time": report.time.map(|time| format!("{time:.0}")),
        "version": env!("CARGO_PKG_VERSION"),
        "mode": report.guard.mode,
        "guardVersion": report.guard.version,
        "order": report.order,
        "findings": report.gravest_first().map(finding).collect::<Value>(),
        "complete": report.is_complete(),
        "unchecked": report.unchecked,
        "notes": report.notes,
        "cluster": report.overview,
    })
}

fn finding(diagnostic: &Diagnostic) -> Value {
    json!({
        "rule": diagnostic.rule,
        "cause": diagnostic.cause,
        "severity": diagnostic.level,
        "ownSeverity": diagnostic.own_level,
        "subject": diagnostic.subject,
        "message": diagnostic.summary,
        "fix": diagnostic.fix,
        "liftedBy": diagnostic.lifted_by,
        "location": diagnostic.location.as_ref().map(location),
    })
}

fn location(location: &Location) -> Value {
    let ((line, column), (end_line, end_column)) = (location.start(), location.end());
    json!({"file": location.file.name, "line": line, "column": column, "endLine": end_line, "endColumn": end_column})
}

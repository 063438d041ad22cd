//! Why DNS pods are not Ready, and what was changed last, as `audit` and `history` print them.

use serde::Serialize;

use crate::history::{LetThrough, Operation, Record, Set, Timeline};
use crate::objects::Key;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Causes {
    pub obstacles: Vec<Obstacle>,
    /// The changes, newest first.
    pub changes: Vec<Change>,
    /// Why history could not be read.
    pub history_error: Option<String>,
}

#[derive(Serialize)]
pub struct Obstacle {
    pub object: Key,
    pub reason: String,
}

/// A change as JSON. `docs/history.md` promises these fields: add to them, and change none.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    id: String,
    time: String,
    user: String,
    /// Whether dnsguard reviewed the write. If it did not, `user` is a field manager and the findings are unknown.
    reviewed: bool,
    automatic: bool,
    operation: Option<Operation>,
    object: Key,
    findings: Vec<LetThrough>,
    undo: Option<String>,
    /// The id of the first write of its set.
    set: String,
    summary: Option<String>,
    bears_on_queries: bool,
    undoes: Vec<String>,
    undone_by: Option<String>,
    dns_before: Option<bool>,
    dns_after: Option<bool>,
    #[serde(skip)]
    described: String,
    /// Takes back what is left of its set. One write of a set may be denied without the others.
    #[serde(skip)]
    undo_of_set: Option<String>,
}

impl Change {
    pub fn of(record: &Record, timeline: &Timeline<'_>) -> Self {
        let id = record.id.as_str();
        let set = timeline.sets.iter().find(|set| set.0.iter().any(|it| it.id == id));
        let is_left = |it: &&Record| {
            !it.is_part && !timeline.undone_by.contains_key(&*it.id) && !timeline.undid.contains_key(&*it.id)
        };
        let left = Set(set.map_or(&[record][..], |set| &set.0).iter().copied().filter(is_left).collect());
        Self {
            id: record.id.clone(),
            time: format!("{:.0}", record.time),
            user: record.user().to_owned(),
            reviewed: record.review.is_some(),
            automatic: record.is_automatic(),
            operation: record.operation,
            object: record.object.clone(),
            findings: record.findings().to_vec(),
            undo: record.undo_command(),
            set: set.map_or(id, Set::id).to_owned(),
            summary: record.summary.clone(),
            bears_on_queries: !record.is_incidental,
            undoes: timeline.undid.get(id).into_iter().flatten().map(|id| (*id).to_owned()).collect(),
            undone_by: timeline.undone_by.get(id).map(|undo| undo.id.clone()),
            dns_before: record.dns_before,
            dns_after: record.dns_after,
            described: record.described(),
            undo_of_set: (!left.0.is_empty()).then(|| left.undo_command()),
        }
    }
}

impl Causes {
    pub fn lines(&self, may_have_history: bool) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.obstacles.is_empty() {
            lines.extend([String::new(), "Why pods are missing or not Ready:".to_owned()]);
        }
        lines
            .extend(self.obstacles.iter().map(|Obstacle { object, reason }| format!("  {object}: {reason}")));
        if !self.changes.is_empty() {
            lines.extend([String::new(), "The latest changes, newest first:".to_owned()]);
        }
        for set in self.changes.chunk_by(|one, other| one.set == other.set) {
            lines.extend(set.iter().map(|change| format!("  {}", change.described)));
            let command = set.first().and_then(|change| change.undo_of_set.as_ref());
            lines.extend(command.map(|command| format!("    {command}")));
        }
        let error = self.history_error.iter().filter(|_| may_have_history);
        lines.extend(error.map(|why| format!("History: not read ({why})")));
        lines
    }
}

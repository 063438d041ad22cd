//! The write that takes back some of the changes to one object, and keeps the others.

use serde_json::{Value, json};

use super::content::{Content, Stored};
use super::fields::{self, Path};
use super::record::{Objects, Record};
use crate::admission::UNDO_MANAGER;
use crate::objects::{ALLOW_ANNOTATION, Key, Kind, UNTIL_ANNOTATION, approval};

const OVERRIDE: [&str; 2] = [ALLOW_ANNOTATION, UNTIL_ANNOTATION];
/// So many ids fit into a field manager's name.
const MAX_IDS: usize = 10;

/// The object as it is and as it will be. `None` is an object that is not there.
#[derive(Debug)]
pub struct Undo {
    pub key: Key,
    /// The changes that it takes back, newest first.
    pub changes: Vec<Record>,
    pub current: Option<Stored>,
    pub to: Option<Content>,
}

/// What becomes of a field that has changed again since.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Refuse,
    /// It keeps its value if an autoscaler or a controller has written to the object since.
    YieldToAutomation,
    Overwrite,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0} belongs to a controller, which replaces it by itself")]
    Part(Key),
    #[error("to undo the creation of {0} would delete all that is in it. If you mean that, use kubectl")]
    Namespace(Key),
    #[error("{0} is still being deleted, and can be written only once its finalizers are done")]
    Terminating(Key),
    #[error("{1} of {0} has changed since. To take the newer changes back too, run: dnsguard undo {2}")]
    Superseded(Key, String, String),
    #[error(
        "{1} of {0} has changed since, and history has no record of how. Compare it with `dnsguard history {2}`"
    )]
    Unrecorded(Key, String, String),
}

impl Undo {
    /// `changes` are of one object. They and `records`, which are all of history, are newest first.
    pub fn of(
        key: &Key,
        changes: &[(&Record, Objects)],
        current: Option<Stored>,
        records: &[Record],
        on_conflict: OnConflict,
    ) -> Result<Self, Refusal> {
        if current.as_ref().is_some_and(Stored::is_terminating) {
            return Err(Refusal::Terminating(key.clone()));
        }
        let mut to = current.as_ref().map(|it| it.content.clone());
        for (change, objects) in changes {
            if change.is_part {
                return Err(Refusal::Part(key.clone()));
            }
            if key.kind == Kind::Namespace && objects.before.is_none() {
                return Err(Refusal::Namespace(key.clone()));
            }
            let (content, mut conflicts) =
                taken_back(change, objects, to, on_conflict == OnConflict::Overwrite);
            conflicts.retain(|path| fields::bears_on_queries(key.kind, path));
            let newer = records
                .iter()
                .take_while(|it| it.id != change.id)
                .filter(|it| it.is_change() && it.object == *key);
            let newer: Vec<_> = newer.filter(|it| !it.is_incidental).collect();
            let yields =
                on_conflict == OnConflict::YieldToAutomation && newer.iter().any(|it| it.is_automatic());
            if !conflicts.is_empty() && on_conflict != OnConflict::Overwrite && !yields {
                let field = Some(fields::summary(&conflicts))
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| "the whole".to_owned());
                let ids: Vec<_> = newer.iter().chain([change]).map(|it| it.id.as_str()).collect();
                let is_recorded = newer.iter().any(|it| changes.iter().all(|(own, _)| own.id != it.id));
                return Err(match is_recorded {
                    true => Refusal::Superseded(key.clone(), field, ids.join(" ")),
                    false => Refusal::Unrecorded(key.clone(), field, change.id.clone()),
                });
            }
            to = content;
        }
        // An approval is for one write, so an old one must not come back.
        let approval = current.as_ref().and_then(|it| it.content.annotation(approval::ANNOTATION));
        to.iter_mut().for_each(|to| to.annotate(approval::ANNOTATION, approval.cloned()));
        Ok(Self {
            key: key.clone(),
            changes: changes.iter().map(|(it, _)| (*it).clone()).collect(),
            current,
            to,
        })
    }

    pub fn from(&self) -> Option<&Content> {
        self.current.as_ref().map(|it| &it.content)
    }

    pub fn is_done(&self) -> bool {
        self.from() == self.to.as_ref()
    }

    /// The field manager to write as. It tells history which changes are undone.
    pub fn manager(&self) -> String {
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|change| change.is_incidental);
        changes
            .iter()
            .take(MAX_IDS)
            .fold(UNDO_MANAGER.to_owned(), |name, change| format!("{name}:{:.10}", change.id))
    }

    /// The object to send in place of `current`. Its name is the record's, whatever the content says.
    pub fn manifest(&self, current: Option<&Stored>) -> Option<Value> {
        let (mut content, key) = (self.to.clone()?, &self.key);
        if let Some(Stored { metadata, progress, .. }) = current {
            for (path, value) in progress {
                content.set(path, Some(value.clone()));
            }
            content.set(&["metadata", "resourceVersion"], Some(json!(metadata.resource_version)));
        }
        content.set(&["apiVersion"], Some(json!(key.kind.api_version())));
        content.set(&["kind"], Some(json!(key.kind.name())));
        content.set(&["metadata", "name"], Some(json!(key.name)));
        Some(content.to_value())
    }
}

/// The object without one change, and the fields of that change which have changed again. An empty path is the whole object.
fn taken_back(
    change: &Record,
    objects: &Objects,
    now: Option<Content>,
    overwrites: bool,
) -> (Option<Content>, Vec<Path>) {
    match (&objects.before, &objects.after, now) {
        (Some(before), Some(after), Some(now)) => {
            let (content, conflicts) = fields::reverted([before, after, &now], overwrites);
            (Some(content), conflicts)
        }
        (Some(before), Some(_), None) => (overwrites.then(|| before.clone()), vec![Path::new()]),
        // An object of the same name may have been created since.
        (Some(before), None, _) => (Some(made_again(before.clone(), change)), Vec::new()),
        (None, Some(after), Some(now)) => {
            let conflicts = fields::changed(after, &now);
            let is_changed = conflicts.iter().any(|path| {
                fields::bears_on_queries(change.object.kind, path) && path != &["spec", "replicas"]
            });
            if is_changed && !overwrites { (Some(now), conflicts) } else { (None, Vec::new()) }
        }
        (None, _, _) => (None, Vec::new()),
    }
}

/// A deleted object, without what would have it deleted again.
fn made_again(mut content: Content, deletion: &Record) -> Content {
    // The garbage collector removes an object whose owner is gone, which may be how this one went.
    content.set(&["metadata", "ownerReferences"], None);
    let is_spent = |id: &str| deletion.findings().iter().any(|it| it.rule == id && it.outcome == "annotated");
    let allowed = content.annotation(ALLOW_ANNOTATION).and_then(Value::as_str).unwrap_or_default();
    let (spent, left): (Vec<_>, Vec<_>) = allowed.split(',').map(str::trim).partition(|id| is_spent(id));
    match (spent.is_empty(), left.join(",")) {
        (true, _) => {}
        (false, left) if left.is_empty() => OVERRIDE.iter().for_each(|name| content.annotate(name, None)),
        (false, left) => content.annotate(ALLOW_ANNOTATION, Some(left.into())),
    }
    // A Job's selector names the uid of the deleted Job.
    if deletion.object.kind == Kind::Job {
        content.set(&["spec", "manualSelector"], Some(true.into()));
    }
    content
}

//! The write that puts back what a change replaced.

use serde_json::{Value, json};

use super::content::{Content, Stored};
use super::record::{Objects, Record};
use crate::objects::{ALLOW_ANNOTATION, Key, Kind, UNTIL_ANNOTATION};

/// The field manager of an undo.
pub const UNDO_MANAGER: &str = "dnsguard-undo";
const OVERRIDE: [&str; 2] = [ALLOW_ANNOTATION, UNTIL_ANNOTATION];
const REPLICAS: [&str; 2] = ["spec", "replicas"];

/// The object as it is and as it will be. `None` is an object that is not there.
#[derive(Debug, PartialEq)]
pub struct Undo {
    pub from: Option<Content>,
    pub to: Option<Content>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0} belongs to a controller, which replaces it by itself")]
    Part(Key),
    #[error("to undo the creation of {0} would delete all that is in it. If you mean that, use kubectl")]
    Namespace(Key),
    #[error("{0} is still being deleted, and can be written only once its finalizers are done")]
    Terminating(Key),
    #[error("{0} has changed since. Undo the newer change first: dnsguard undo {1}")]
    Superseded(Key, String),
    #[error(
        "{0} has changed since, and history has no record of how. Compare it with `dnsguard history {1}`"
    )]
    Unrecorded(Key, String),
}

impl Undo {
    /// `records` are newest first.
    pub fn of(
        change: &Record,
        objects: &Objects,
        current: Option<&Stored>,
        records: &[Record],
    ) -> Result<Self, Refusal> {
        let key = change.object.clone();
        if change.is_part {
            return Err(Refusal::Part(key));
        }
        if key.kind == Kind::Namespace && objects.before.is_none() {
            return Err(Refusal::Namespace(key));
        }
        if current.is_some_and(Stored::is_terminating) {
            return Err(Refusal::Terminating(key));
        }
        let newer = records
            .iter()
            .take_while(|it| it.id != change.id)
            .filter(|it| it.is_change() && it.object == key);
        let newer: Vec<_> = newer.collect();
        let from = current.map(|it| it.content.clone());
        let [before, after] = [&objects.before, &objects.after].map(|content| match (content, &from) {
            (Some(content), Some(now)) => Some(with_what_may_differ(content, now, objects, &newer)),
            _ => content.clone(),
        });
        let to = before.map(|it| if objects.after.is_none() { made_again(it, change) } else { it });
        if from == after || from == to {
            return Ok(Self { from, to });
        }
        // The oldest that left the object as it is: those after it were taken back already.
        let digest = from.as_ref().map(Content::digest);
        let at = newer.iter().rposition(|it| it.digest == digest);
        Err(match at.and_then(|at| newer[at..].iter().find(|it| !it.is_automatic()).or(newer.get(at))) {
            Some(newer) => Refusal::Superseded(key, newer.id.clone()),
            None => Refusal::Unrecorded(key, change.id.clone()),
        })
    }

    /// The object to send. Its name is the record's, whatever the content says.
    pub fn manifest(&self, key: &Key, current: Option<&Stored>) -> Option<Value> {
        let mut content = self.to.clone()?;
        if let Some(Stored { metadata, progress, .. }) = current {
            for (path, value) in progress {
                content.set(path, Some(value.clone()));
            }
            content.set(&["metadata", "resourceVersion"], Some(json!(metadata.resource_version)));
        }
        let api_version = format!("{}/{}", key.kind.group(), key.kind.version());
        content.set(&["apiVersion"], Some(json!(api_version.trim_start_matches('/'))));
        content.set(&["kind"], Some(json!(key.kind.name())));
        content.set(&["metadata", "name"], Some(json!(key.name)));
        Some(json!(content))
    }
}

/// Two things are left as they are now, unless the change was about them: the override, which the undo itself may
/// need, and a number of replicas that an autoscaler has set.
fn with_what_may_differ(content: &Content, now: &Content, objects: &Objects, newer: &[&Record]) -> Content {
    let is_untouched = |path: &[&str]| {
        objects
            .before
            .as_ref()
            .zip(objects.after.as_ref())
            .is_none_or(|(old, new)| old.at(path) == new.at(path))
    };
    let mut content = content.clone();
    if OVERRIDE.iter().all(|name| is_untouched(&["metadata", "annotations", name])) {
        OVERRIDE.iter().for_each(|name| content.annotate(name, now.annotation(name).cloned()));
    }
    if let Some(replicas) = now.at(&REPLICAS)
        && is_untouched(&REPLICAS)
        && newer.iter().any(|it| it.is_automatic())
    {
        content.set(&REPLICAS, Some(replicas.clone()));
    }
    content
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

//! Warnings of the overrides that objects carry, in a cluster or in manifests.

use jiff::Timestamp;

use super::report::{Diagnostic, Level};
use super::topics::LEFTOVER;
use crate::engine;
use crate::manifests::Input;
use crate::objects::{ALLOW_ANNOTATION, Kind, Object, Store, UNTIL_ANNOTATION};
use crate::policy::Policy;
use crate::text::shorten;

const MAX_QUOTED: usize = 200;

pub fn in_cluster(store: &Store, policy: &Policy, now: Timestamp) -> Vec<Diagnostic> {
    let leftover = |object: &Object| {
        let until =
            if object.allow_until.is_some() { format!(" {UNTIL_ANNOTATION}-") } else { String::new() };
        let fix = format!("{} {ALLOW_ANNOTATION}-{until}", object.key.kubectl("annotate"));
        warning(object, "still has", fix, policy, now)
    };
    Kind::ALL
        .into_iter()
        .flat_map(|kind| store.all(kind))
        .filter(|it| has_override(it))
        .map(leftover)
        .collect()
}

pub fn in_manifests(input: &Input, policy: &Policy, now: Timestamp) -> Vec<Diagnostic> {
    let fix =
        "Take it out of the manifest once the write that needs it is done, or every apply puts it back.";
    let overridden = input.manifests.values().filter(|manifest| has_override(&manifest.object));
    overridden
        .map(|manifest| Diagnostic {
            location: Some(manifest.locate_annotation(ALLOW_ANNOTATION)),
            ..warning(&manifest.object, "has", fix.to_owned(), policy, now)
        })
        .collect()
}

/// A Deployment copies its annotations to its ReplicaSets, where they lift nothing.
fn has_override(object: &Object) -> bool {
    !object.allow.is_empty() && !object.is_owned()
}

fn warning(object: &Object, has: &str, fix: String, policy: &Policy, now: Timestamp) -> Diagnostic {
    let (key, allow) = (&object.key, shorten(object.allow.as_str(), MAX_QUOTED));
    let flaws = engine::override_flaws(object, policy, now);
    let effect = match &object.allow_until {
        _ if !flaws.is_empty() => format!(". {}", flaws.join(" ")),
        Some(end) => format!(", which lets later mistakes through too, until {}.", end.trim()),
        None => ", which lets later mistakes through too.".to_owned(),
    };
    let summary = format!("{key} {has} the annotation {ALLOW_ANNOTATION}: {allow}{effect}");
    Diagnostic { subject: Some(key.clone()), ..Diagnostic::new(LEFTOVER.id, Level::Warning, summary, fix) }
}

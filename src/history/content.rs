//! An object as someone wrote it, apart from what the API server and the controllers keep in it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::objects::Kind;

/// What the API server takes in one request.
const MAX_CONFIG_MAP_BYTES: usize = 3 << 20;
/// Other kinds are trees, which can take a hundred times their size in memory.
const MAX_BYTES: usize = 256 << 10;
const WRITTEN_METADATA: [&str; 6] =
    ["name", "namespace", "labels", "annotations", "ownerReferences", "finalizers"];
/// Status in all but name: two counts of rollouts, and the scheduler's choice.
const PROGRESS: [&[&str]; 3] = [
    &["metadata", "annotations", "deployment.kubernetes.io/revision"],
    &["metadata", "annotations", "deprecated.daemonset.template.generation"],
    &["spec", "nodeName"],
];
/// The API server adds these finalizers during a deletion.
const DELETION_FINALIZERS: [&str; 2] = ["foregroundDeletion", "orphan"];

/// An object's content. It leaves out `apiVersion` and `kind`, because the items of a list have neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Content(Map<String, Value>);

/// An object as the API server gave it.
#[derive(Debug)]
pub struct Stored {
    pub content: Content,
    pub metadata: Metadata,
    /// The fields that were left out of its content, and that a write has to keep.
    pub(super) progress: Vec<(&'static [&'static str], Value)>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub(super) managed_fields: Vec<ManagedFields>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ManagedFields {
    pub manager: String,
    pub time: Option<Timestamp>,
    pub subresource: String,
    pub fields_v1: Value,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is {0} bytes of JSON, and history keeps objects of its kind up to {1}")]
    TooLarge(usize, usize),
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
}

impl Stored {
    pub fn parse(kind: Kind, json: &str) -> Result<Self, Unreadable> {
        let limit = if kind == Kind::ConfigMap { MAX_CONFIG_MAP_BYTES } else { MAX_BYTES };
        if json.len() > limit {
            return Err(Unreadable::TooLarge(json.len(), limit));
        }
        let mut object: Map<String, Value> = serde_json::from_str(json)?;
        object.retain(|field, _| !["apiVersion", "kind", "status"].contains(&field.as_str()));
        let mut written = Map::deserialize(object.remove("metadata").unwrap_or_default())?;
        drop_empty_fields(&mut written);
        let metadata = Metadata::deserialize(&written)?;
        written.retain(|field, _| WRITTEN_METADATA.contains(&field.as_str()));
        if let Some(Value::Array(finalizers)) = written.get_mut("finalizers") {
            finalizers.retain(|name| !DELETION_FINALIZERS.iter().any(|added| name == added));
        }
        object.insert("metadata".to_owned(), written.into());
        drop_empty_fields(&mut object);
        let mut content = Content(object);
        let progress =
            PROGRESS.into_iter().filter_map(|path| Some((path, content.set(path, None)?))).collect();
        Ok(Self { content, metadata, progress })
    }

    pub fn version(&self) -> u64 {
        self.metadata.resource_version.parse().unwrap_or(0)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

/// Storage does not tell `null` and `[]` from a field that is absent. An empty map can mean something: "select all".
fn drop_empty_fields(fields: &mut Map<String, Value>) {
    fn within(value: &mut Value) {
        match value {
            Value::Object(fields) => drop_empty_fields(fields),
            Value::Array(items) => items.iter_mut().for_each(within),
            _ => {}
        }
    }
    fields.retain(|_, value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty));
    fields.values_mut().for_each(within);
}

impl Content {
    pub fn fields(&self) -> &Map<String, Value> {
        &self.0
    }

    pub fn to_value(&self) -> Value {
        Value::Object(self.0.clone())
    }

    pub fn without_approval(&self) -> Self {
        let mut content = self.clone();
        content.annotate(crate::objects::approval::ANNOTATION, None);
        content
    }

    pub fn digest(&self) -> String {
        digest(&serde_json::to_string(self).unwrap_or_default())
    }

    pub(super) fn at(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.0.get(*first)?, |value, field| value.get(field))
    }

    pub(super) fn annotation(&self, name: &str) -> Option<&Value> {
        self.at(&["metadata", "annotations", name])
    }

    pub(super) fn annotate(&mut self, name: &str, value: Option<Value>) {
        self.set(&["metadata", "annotations", name], value);
    }

    /// Sets a field, or with `None` removes it, and returns what it held.
    pub(super) fn set(&mut self, path: &[&str], value: Option<Value>) -> Option<Value> {
        set(&mut self.0, path, value)
    }

    /// The path of each field in which the two differ. A list is one field.
    pub(super) fn differences<'a>(&'a self, other: &'a Self) -> Vec<Vec<&'a str>> {
        let mut found = Vec::new();
        compare([Some(&self.0), Some(&other.0)], &[], &mut found);
        found
    }
}

/// The maps on the way are made as they are needed, and go with their last field.
fn set(fields: &mut Map<String, Value>, path: &[&str], value: Option<Value>) -> Option<Value> {
    let (field, rest) = path.split_first()?;
    if rest.is_empty() {
        return match value {
            Some(value) => fields.insert((*field).to_owned(), value),
            None => fields.remove(*field),
        };
    }
    if value.is_some() {
        fields.entry(*field).or_insert_with(|| Map::new().into());
    }
    let inner = fields.get_mut(*field)?.as_object_mut()?;
    let old = set(inner, rest, value);
    if old.is_some() && inner.is_empty() {
        fields.remove(*field);
    }
    old
}

fn compare<'a>(maps: [Option<&'a Map<String, Value>>; 2], path: &[&'a str], found: &mut Vec<Vec<&'a str>>) {
    let fields: std::collections::BTreeSet<_> = maps.into_iter().flatten().flat_map(Map::keys).collect();
    for field in fields {
        let values = maps.map(|map| map?.get(field));
        if values[0] == values[1] {
            continue;
        }
        let (path, count) = ([path, &[field.as_str()]].concat(), found.len());
        if values.into_iter().flatten().all(Value::is_object) {
            compare(values.map(|value| value?.as_object()), &path, found);
        }
        if found.len() == count {
            found.push(path);
        }
    }
}

/// 128 bits of SHA-256, in hexadecimal.
pub fn digest(text: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hash.as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

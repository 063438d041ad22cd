//! One object, and where each part of it is written.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use serde_path_to_error::{Deserializer, Segment, Track};

use super::file::{File, Location};
use super::tree::Node;
use crate::objects::{FieldPath, Kind, Object};
use crate::text::shorten;

pub struct Manifest {
    pub object: Object,
    file: Rc<File>,
    node: Rc<Node>,
}

impl Manifest {
    pub(super) fn decode(kind: Kind, file: &Rc<File>, node: &Rc<Node>) -> Result<Self> {
        let mut track = Track::new();
        let decoded = Object::decode(kind, Deserializer::new(&**node, &mut track));
        let object = decoded.map_err(|error| {
            let path = track.path();
            let steps: Vec<_> = path.iter().map(step).collect();
            let span = node.find(steps.iter().map(String::as_str)).unwrap_or_else(|| node.opening());
            let field = if steps.is_empty() { String::new() } else { format!("{path}: ") };
            // serde's error quotes the value, which here may be a credential.
            let holds_text = steps.iter().any(|step| step == "env" || step == "data" || step == "args");
            let error = if holds_text {
                "expected text in quotes, or a list or a map where one belongs".to_owned()
            } else {
                error.to_string()
            };
            file.error(span.start, shorten(format!("not a valid {}: {field}{error}", kind.name()), 400))
        })?;
        if object.key.name.is_empty() {
            return Err(
                file.error(node.opening().start, format_args!("this {} has no metadata.name", kind.name()))
            );
        }
        let json = object.workload().and_then(|_| Value::deserialize(&**node).ok());
        let object = object.with_template_digest(&json.unwrap_or_default().to_string());
        Ok(Self { object, file: Rc::clone(file), node: Rc::clone(node) })
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::Value::deserialize(&*self.node).unwrap_or_default()
    }

    pub fn names_namespace(&self) -> bool {
        self.node.get("metadata").is_some_and(|metadata| metadata.string_at("namespace").is_some())
    }

    /// Whether it gives a value to the field at a dotted path.
    pub fn sets(&self, path: &str) -> bool {
        path.split('.').try_fold(&*self.node, Node::get).is_some()
    }

    /// The value at a dotted path. To the API server, an empty one is the same as none.
    pub fn value(&self, path: &str) -> Option<Value> {
        let value = Value::deserialize(path.split('.').try_fold(&*self.node, Node::get)?).ok()?;
        (![json!(""), json!([]), json!({})].contains(&value)).then_some(value)
    }

    /// Where `field_path` is written, or the nearest thing to it that is.
    pub fn locate(&self, field_path: &FieldPath) -> Location {
        let span = match field_path {
            FieldPath::Whole => None,
            FieldPath::Field(path) => self.node.find(path.split('.')),
            FieldPath::Text { key, line, column, length } => {
                self.in_value(key, *line, *column, *length).or_else(|| self.node.find(["data", key]))
            }
        };
        self.file.at(span.or_else(|| self.name()).unwrap_or_else(|| self.node.opening()))
    }

    pub fn locate_annotation(&self, name: &str) -> Location {
        let span = self.node.find(["metadata", "annotations", name]);
        span.map_or_else(|| self.locate(&FieldPath::Whole), |span| self.file.at(span))
    }

    fn name(&self) -> Option<Range<usize>> {
        Some(self.node.get("metadata")?.get("name")?.span.clone())
    }

    fn in_value(&self, key: &str, line: usize, column: usize, length: usize) -> Option<Range<usize>> {
        let value = self.node.get("data")?.get(key)?;
        let within = value.text()?.locate(self.file.text.get(value.span.clone())?, line, column, length)?;
        Some(value.span.start + within.start..value.span.start + within.end)
    }
}

fn step(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

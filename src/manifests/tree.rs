//! A document's values, each with its place in the file.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::string::Text;

pub struct Node {
    pub value: Value,
    /// A scalar's source, or where a collection opens.
    pub span: Range<usize>,
}

pub enum Value {
    /// Null, a boolean or a number.
    Atom(serde_json::Value),
    Text(Text),
    /// Children are shared, so that an alias costs nothing until its object is decoded.
    List(Vec<Rc<Node>>),
    Map(IndexMap<String, Field>),
}

#[derive(Clone)]
pub struct Field {
    pub key_span: Range<usize>,
    pub node: Rc<Node>,
}

impl Node {
    pub fn entry(&self, key: &str) -> Option<&Field> {
        match &self.value {
            Value::Map(entries) => entries.get(key),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &*entry.node).filter(|node| !node.is_null())
    }

    fn is_null(&self) -> bool {
        matches!(self.value, Value::Atom(serde_json::Value::Null))
    }

    pub fn text(&self) -> Option<&Text> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn string_at(&self, key: &str) -> Option<&str> {
        Some(self.get(key)?.text()?.as_str()).filter(|string| !string.is_empty())
    }

    pub fn items(&self) -> &[Rc<Node>] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// Where the deepest part of a path that exists is named. A step is a key, or a list's index.
    pub fn find<'a>(&self, steps: impl IntoIterator<Item = &'a str>) -> Option<Range<usize>> {
        let mut node = self;
        let mut found = None;
        for step in steps {
            if let Some(entry) = node.entry(step) {
                (node, found) = (&entry.node, Some(entry.key_span.clone()));
            } else if let Some(item) = step.parse().ok().and_then(|index: usize| node.items().get(index)) {
                (node, found) = (item, Some(item.opening()));
            } else {
                break;
            }
        }
        found
    }

    /// A mapping's first key, or else the node's own span.
    pub fn opening(&self) -> Range<usize> {
        match &self.value {
            Value::Map(entries) => entries.first().map_or(&self.span, |(_, entry)| &entry.key_span).clone(),
            _ => self.span.clone(),
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Atom(atom) => atom.serialize(serializer),
            Value::Text(text) => serializer.serialize_str(text.as_str()),
            Value::List(items) => serializer.collect_seq(items.iter().map(|item| &**item)),
            // To the API server, a field that is null is not there.
            Value::Map(entries) => serializer.collect_map(
                entries.iter().map(|(key, entry)| (key, &*entry.node)).filter(|(_, node)| !node.is_null()),
            ),
        }
    }
}

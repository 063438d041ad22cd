//! A document's values, each with its place in the file.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde_json::Error;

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

    /// To the API server, a field that is null is not there.
    fn fields(&self) -> impl Iterator<Item = (&str, &Node)> {
        let entries = if let Value::Map(entries) = &self.value { Some(entries) } else { None };
        let fields = entries.into_iter().flatten().map(|(key, entry)| (key.as_str(), &*entry.node));
        fields.filter(|(_, node)| !node.is_null())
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

/// Objects are decoded straight from the tree, so a field that no rule reads is never expanded, however often aliased.
impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Atom(atom) => atom.deserialize_any(visitor),
            Value::Text(text) => visitor.visit_borrowed_str(text.as_str()),
            Value::List(items) => {
                SeqDeserializer::new(items.iter().map(|item| &**item)).deserialize_any(visitor)
            }
            Value::Map(_) => MapDeserializer::new(self.fields()).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        match self.text() {
            Some(text) => visitor.visit_enum(text.as_str().into_deserializer()),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

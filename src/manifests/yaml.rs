//! YAML and JSON, read into trees as kubectl reads them, within bounds.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag, options};

use super::file::File;
use super::scalar;
use super::string::Text;
use super::tree::{Field, Node, Value};

const MAX_DEPTH: usize = 128;
/// The most bytes that a file's aliases may expand to. Each value counts as its text plus `VALUE_SIZE`.
const MAX_ALIASED: usize = 16 << 20;
const VALUE_SIZE: usize = 32;

/// Hands over each document as it is read, so that one of no interest is not kept.
pub fn each_document(file: &File, mut take: impl FnMut(Rc<Node>) -> Result<()>) -> Result<()> {
    let mut alias_bytes_left = MAX_ALIASED;
    for part in parts(&file.text) {
        let parser =
            Parser::new_from_str_with_options(&file.text[part.clone()], options! { emit_comments: false });
        let mut reader = Reader {
            file,
            base: part.start,
            parser,
            anchors: HashMap::new(),
            alias_bytes_left: &mut alias_bytes_left,
        };
        loop {
            match reader.next()?.0 {
                Event::StreamEnd => break,
                Event::DocumentStart(..) => {
                    reader.anchors.clear();
                    reader.node(0)?.map_or(Ok(()), |document| take(document.node))?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Splits the text into each leading JSON object and the rest, because JSON values in a row are not valid YAML.
fn parts(text: &str) -> Vec<Range<usize>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut parts = Vec::new();
    let mut start = 0;
    loop {
        let rest = text[start..].trim_start();
        if !rest.starts_with('{') || !matches!(values.next(), Some(Ok(_))) {
            parts.push(start..text.len());
            return parts;
        }
        parts.push(text.len() - rest.len()..values.byte_offset());
        start = values.byte_offset();
    }
}

/// A node, with the size and the depth that it has once its aliases are written out.
#[derive(Clone)]
struct MeasuredNode {
    node: Rc<Node>,
    extent: Extent,
}

#[derive(Clone, Copy)]
struct Extent {
    size: usize,
    depth: usize,
}

impl Extent {
    fn add_child(&mut self, child: Extent) {
        self.size += child.size;
        self.depth = self.depth.max(child.depth + 1);
    }
}

struct Reader<'a> {
    file: &'a File,
    /// Where in the file the parser's input starts.
    base: usize,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, MeasuredNode>,
    alias_bytes_left: &'a mut usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>)> {
        match self.parser.next() {
            Some(Ok((event, span))) => {
                let span = span.byte_range().unwrap_or_default();
                Ok((event, self.base + span.start..self.base + span.end))
            }
            Some(Err(error)) => {
                let offset = self.base + error.marker().byte_offset().unwrap_or_default();
                Err(self.malformed(offset, &error.info()))
            }
            None => Ok((Event::StreamEnd, 0..0)),
        }
    }

    fn malformed(&self, offset: usize, why: &str) -> anyhow::Error {
        let line = self.file.lines().span(self.file.position(offset).0);
        let hint = if self.file.text[line].contains("{{") {
            " (if this is a template, render it first)"
        } else {
            ""
        };
        self.file.error(offset, format_args!("not valid YAML or JSON: {why}{hint}"))
    }

    /// The next node, or `None` at the end of the collection around it.
    fn node(&mut self, depth: usize) -> Result<Option<MeasuredNode>> {
        let (event, span) = self.next()?;
        self.within_depth(depth, &span)?;
        let anchor = event.anchor_id();
        let mut extent = Extent { size: VALUE_SIZE, depth: 0 };
        let value = match event {
            Event::Alias(anchor) => return self.alias(anchor, depth, &span).map(Some),
            Event::Scalar(word, style, _, tag) => {
                extent.size += word.len();
                scalar_value(word.into_owned(), style, tag.as_deref())
            }
            Event::SequenceStart(..) => self.list(depth, &mut extent)?,
            Event::MappingStart(..) => self.map(depth, &mut extent)?,
            _ => return Ok(None),
        };
        let measured = MeasuredNode { node: Rc::new(Node { value, span }), extent };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(Some(measured))
    }

    fn within_depth(&self, depth: usize, span: &Range<usize>) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self
                .file
                .error(span.start, format_args!("nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, depth: usize, span: &Range<usize>) -> Result<MeasuredNode> {
        let Some(target) = self.anchors.get(&anchor) else {
            return Err(self.malformed(span.start, "this alias is inside the value that it names"));
        };
        self.within_depth(depth + target.extent.depth, span)?;
        *self.alias_bytes_left = self.alias_bytes_left.checked_sub(target.extent.size).ok_or_else(|| {
            self.file
                .error(span.start, format_args!("aliases expand past the limit of {} MiB", MAX_ALIASED >> 20))
        })?;
        Ok(target.clone())
    }

    fn list(&mut self, depth: usize, extent: &mut Extent) -> Result<Value> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            extent.add_child(item.extent);
            items.push(item.node);
        }
        Ok(Value::List(items))
    }

    /// As in kubectl, the later of two entries with the same key wins, even if it comes from a `<<` merge.
    fn map(&mut self, depth: usize, extent: &mut Extent) -> Result<Value> {
        let mut entries = IndexMap::new();
        while let Some(key) = self.node(depth + 1)?
            && let Some(value) = self.node(depth + 1)?
        {
            extent.add_child(key.extent);
            extent.add_child(value.extent);
            let key_span = key.node.span.clone();
            let name = match &key.node.value {
                _ if self.file.text.get(key_span.clone()) == Some("<<") => {
                    self.merge(&value.node, &mut entries, key_span.start)?;
                    continue;
                }
                Value::Text(text) => text.as_str().to_owned(),
                Value::Atom(atom) => atom.to_string(),
                _ => return Err(self.malformed(key_span.start, "a key must be a string")),
            };
            entries.insert(name, Field { key_span, node: value.node });
        }
        entries.shrink_to_fit();
        Ok(Value::Map(entries))
    }

    fn merge(&self, from: &Node, into: &mut IndexMap<String, Field>, offset: usize) -> Result<()> {
        match &from.value {
            Value::Map(entries) => {
                into.extend(entries.iter().map(|(key, entry)| (key.clone(), entry.clone())))
            }
            // Among the mappings of one merge, the earlier wins.
            Value::List(items) => items.iter().rev().try_for_each(|item| self.merge(item, into, offset))?,
            _ => return Err(self.malformed(offset, "`<<` takes a mapping, or a list of mappings")),
        }
        Ok(())
    }
}

fn scalar_value(word: String, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let typed = match tag {
        Some(tag) => matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")),
        None => style == ScalarStyle::Plain,
    };
    match typed.then(|| scalar::resolve(&word)).flatten() {
        Some(atom) => Value::Atom(atom),
        None => Value::Text(Text::new(word, style)),
    }
}

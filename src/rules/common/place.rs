//! Where in a ConfigMap a fault lies.

use crate::dns::Revision;
use crate::objects::{FieldPath, Key, Object, Store};
use crate::rules::Fault;

/// Points at the first `word` in a value, or else at the value's start.
pub fn in_value(fault: Fault, store: &Store, (config_map, key): (&Key, &str), word: &str) -> Fault {
    let text =
        store.get(config_map).and_then(Object::config_map).and_then(|it| it.text(key)).unwrap_or_default();
    let (before, length) = text.find(word).map_or(("", 1), |at| (&text[..at], word.chars().count()));
    let line = before.matches('\n').count() + 1;
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    fault.at(config_map, FieldPath::Text { key: key.into(), line, column, length })
}

/// The same, in a server's Corefile.
pub fn in_configuration(fault: Fault, store: &Store, server: &Revision<'_>, word: &str) -> Fault {
    match server.configuration() {
        Some((config_map, key)) => in_value(fault, store, (&config_map, &key), word),
        None => fault,
    }
}

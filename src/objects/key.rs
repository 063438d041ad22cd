//! How objects, and places in them, are named.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Kind, Text};
use crate::text::shell_word;

/// An object's kind and name. The namespace of a cluster-wide object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// Names the object as messages do, such as `Service kube-system/kube-dns`.
    pub fn described(&self) -> String {
        self.to_string()
    }

    /// The notice to give when a store has left this object out.
    pub fn left_out(&self) -> String {
        let what = match (self.name.as_str(), self.namespace.as_str()) {
            ("", "") => format!("some {} are", self.kind.plural()),
            ("", namespace) => format!("some {} in {namespace} are", self.kind.plural()),
            _ => format!("{self} is"),
        };
        format!("{what} past dnsguard's limits on size, so the checks that depend on that are skipped")
    }

    /// The command that applies `verb` to this object.
    pub fn kubectl(&self, verb: &str) -> String {
        let (kind, name) = (self.kind.qualified().to_ascii_lowercase(), shell_word(&self.name));
        // Only RBAC names can start with a dash, and kubectl would take one for a flag.
        let separator = if self.name.starts_with('-') { "/" } else { " " };
        if self.kind.is_namespaced() {
            format!("kubectl -n {} {verb} {kind}{separator}{name}", shell_word(&self.namespace))
        } else {
            format!("kubectl {verb} {kind}{separator}{name}")
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.qualified(), self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FieldPath {
    Whole,
    /// A dotted path, such as `spec.selector`.
    Field(Cow<'static, str>),
    /// A span in a ConfigMap's value. Lines and columns start at 1, and columns count characters.
    Text {
        key: Text,
        line: usize,
        column: usize,
        length: usize,
    },
}

//! The few facts about a cluster that rules need.
//!
//! An [`Object`] is distilled once, as it is decoded: fields that no rule reads are skipped. A
//! [`Store`] holds objects by [`Key`], indexed so that no question costs more in a large cluster
//! than in a small one. A [`View`] is a store with some objects laid over it, which is how a
//! write is judged without copying anything.

mod decode;
#[cfg(test)]
pub mod fixtures;
mod index;
mod key;
mod labels;
mod list;
pub mod network;
mod object;
pub mod pod_spec;
mod quantity;
pub mod rbac;
pub mod scheduling;
mod store;
mod view;

pub use key::{Key, Kind};
pub use labels::{Labels, Operator, Requirement, Selector};
pub use list::List;
pub use object::{ALLOW_ANNOTATION, Body, ConfigMap, Object, Pod, Workload};
pub use store::Store;
pub use view::{Layer, View};

/// Most names are short enough to need no allocation.
pub type Text = compact_str::CompactString;

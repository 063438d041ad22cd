//! The few facts about a cluster that rules need.
//!
//! An [`Object`] is distilled once, as it is decoded: fields that no rule reads are skipped. Each kind has a
//! file here, and a row in the table in `kinds.rs`. A [`Store`] holds objects by [`Key`]. It is immutable
//! and shares its structure, so a write is judged on a copy that costs almost nothing. [`CacheLimits`] bound its size.

pub mod affinity;
pub mod approval;
mod cache_limits;
pub mod config_map;
pub mod endpoint_slice;
mod entries;
pub mod evidence;
pub mod horizontal_pod_autoscaler;
mod key;
mod kinds;
mod labels;
pub mod limit_range;
mod list;
mod metadata;
mod meter;
pub mod namespace;
pub mod network_policy;
pub mod node;
mod object;
pub mod plugin_policy;
pub mod pod;
pub mod pod_spec;
pub mod port;
pub mod priority_class;
pub mod program;
pub mod quantity;
pub mod rbac;
pub mod resource_quota;
pub mod runtime_class;
pub mod service;
pub mod service_account;
mod store;
pub mod workload;
mod write;

pub use cache_limits::{CacheLimits, PathNeeds};
pub use key::{FieldPath, Key};
pub use kinds::{Facts, Kind, Operation, Scope};
pub use labels::{Labels, Operator, Requirement, Selector};
pub use list::List;
pub use metadata::{ALLOW_ANNOTATION, Controller, UNTIL_ANNOTATION};
pub use meter::MAX_OBJECT;
pub use object::{Object, Template};
pub use store::Store;
pub use write::{Undone, Write};

/// Most names are short enough to need no allocation.
pub type Text = compact_str::CompactString;

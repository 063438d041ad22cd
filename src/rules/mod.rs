//! The rules. Each is a function from a [`Scene`] to [`Finding`]s, in a file of its own with its
//! explanation and its tests, and has one line in [`RULES`].

mod blocked_traffic;
pub mod broken_config;
mod broken_service;
mod difference;
mod finding;
pub mod malformed_address;
pub mod misplaced_pod;
pub mod missing_dependency;
mod no_provider;
mod scene;
mod second_provider;
pub mod service_deletion;
mod unschedulable_provider;
mod write;

pub use difference::{brought_in, compare, standing};
pub use finding::{FieldPath, Finding, Reference, Severity};
pub use scene::{DnsService, Provider, Scene, Source};
pub use write::Write;

use crate::objects::Kind;

pub static RULES: &[&Rule] = &[
    &service_deletion::RULE,
    &second_provider::RULE,
    &misplaced_pod::RULE,
    &malformed_address::RULE,
    &broken_service::RULE,
    &no_provider::RULE,
    &unschedulable_provider::RULE,
    &broken_config::RULE,
    &missing_dependency::RULE,
    &blocked_traffic::RULE,
];

pub struct Rule {
    pub id: &'static str,
    /// The fault, in one line.
    pub summary: &'static str,
    /// Markdown, for `dnsguard explain` and the rule reference.
    pub explanation: &'static str,
    /// Whether a write of this kind can change what the rule finds.
    reads: fn(Kind) -> bool,
    check: fn(&Scene<'_>, &mut Vec<Finding>),
}

/// The kinds that decide which pods are behind a DNS Service.
fn service_or_workload(kind: Kind) -> bool {
    kind == Kind::Service || kind.is_workload()
}

//! The rules. Each is a function from a [`Context`] to [`Fault`]s, in a file of its own with its explanation,
//! its example and its tests, and has one line in the table below. What two rules share is in `common`.

mod common;
mod context;
pub mod example;
mod fault;
mod rule;

pub use common::corefile::unmounted_fault;
pub use context::{Context, Source};
pub use fault::{Basis, Certainty, Fault, Reference, Timing};
pub use rule::Rule;

mod blocked_traffic;
mod broken_autoscaler;
mod broken_config;
mod broken_service;
mod fragile_provider;
mod lost_zone;
mod malformed_address;
mod misplaced_pod;
pub mod missing_dependency;
pub mod no_provider;
pub mod refused_pod;
pub mod second_provider;
pub mod service_deletion;
mod undone_change;
mod unschedulable_provider;
mod unstartable_pod;
mod wrong_address;

pub static RULES: &[&Rule] = &[
    &service_deletion::RULE,
    &second_provider::RULE,
    &misplaced_pod::RULE,
    &malformed_address::RULE,
    &broken_service::RULE,
    &no_provider::RULE,
    &refused_pod::RULE,
    &unschedulable_provider::RULE,
    &unstartable_pod::RULE,
    &fragile_provider::RULE,
    &broken_config::RULE,
    &missing_dependency::RULE,
    &blocked_traffic::RULE,
    &wrong_address::RULE,
    &broken_autoscaler::RULE,
    &lost_zone::RULE,
    &undone_change::RULE,
];

pub fn ids() -> Vec<&'static str> {
    RULES.iter().map(|rule| rule.id).collect()
}

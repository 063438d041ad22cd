//! Keeps a write to the Kubernetes API from taking cluster DNS down.
//!
//! The product is the `dnsguard` program; [`run`] is all that this library offers.

mod admission;
mod cli;
mod cluster;
mod corefile;
mod dns;
mod engine;
#[cfg(test)]
mod fixtures;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
mod manifests;
mod network;
mod objects;
mod pki;
mod placement;
mod policy;
#[cfg(test)]
mod project_tests;
mod rules;
mod server;
mod tasks;
mod text;

pub use cli::run;

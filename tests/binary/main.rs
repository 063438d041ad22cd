//! The real program, with no cluster.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod change;
mod check;
mod kubeconfig;
mod output;
mod partial;
mod program;
mod reference;
mod serve;
mod usage;

//! The real program, with no cluster.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod program;
mod serve;
mod usage;

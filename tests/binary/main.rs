//! The real program, with no cluster.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod program;
mod usage;

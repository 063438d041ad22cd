//! The chart and the real binary, behind a real kube-apiserver.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod chart;
mod install;
mod installers;
mod monitoring;
mod registration;

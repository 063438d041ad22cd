//! The chart and the real binary, behind a real kube-apiserver.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cert_manager;
mod certificates;
mod chart;
mod faults;
mod history;
mod install;
mod installers;
mod monitoring;
mod openreports;
mod placement;
mod pressure;
mod races;
mod registration;
mod release;
mod releases;
mod rules;
mod safety;
mod signals;
mod tools;

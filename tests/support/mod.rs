//! A real control plane on loopback, and the real chart and binary guarding it.
//!
//! ```ignore
//! let cluster = Cluster::with_dns();
//! let guard = Guard::install(&cluster, json!({"mode": "Audit"}));
//! cluster.dry_run("delete service kube-dns").warned("service-deletion");
//! ```
//!
//! Everything is synchronous, can be shared with scoped threads, and stops when it is dropped.

// Each program that includes this module uses a part of it.
#![allow(dead_code, unused_imports, clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod api;
mod api_server;
mod cluster;
mod control_plane;
mod etcd;
pub mod floods;
mod guard;
pub mod https;
mod kubelet;
mod metrics;
pub mod objects;
mod outcome;
mod process;
mod replica;
mod service_proxy;
mod traffic;
pub mod usage;
mod wait;

pub use api::Api;
pub use cluster::Cluster;
pub use control_plane::ControlPlane;
pub use guard::{CHART, Guard};
pub use metrics::Metrics;
pub use outcome::Outcome;
pub use process::{DNSGUARD, Process, ROOT, command};
pub use replica::{Replica, admin_get};
pub use rustix::process::Signal;
pub use wait::{eventually, wait_for};

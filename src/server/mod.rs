//! The webhook's process: listeners, certificates, probes and metrics, around the [`guard`].

mod callers;
mod dns_probe;
mod example;
pub mod guard;
mod http;
mod lifecycle;
mod live_review;
mod logging;
pub mod metrics;
pub mod policy_file;
mod readiness;
mod reload;
mod reporting;
mod routes;
mod tls;

pub use self::http::Address;
pub use self::lifecycle::{Settings, Source, run};
pub use self::logging::{LogFormat, log_to_stderr};

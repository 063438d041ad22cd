//! The path of a query, worked out once for a state. Rules read it, and do not search for it themselves.
//!
//! ```text
//! DnsPath ─> DnsService ─> Provider ─> Revision ─> CoreDns ─> Corefile
//!                            │           └─ the next pod, and each earlier spec that Ready pods still run
//!                            └─ the top owner of what the Service selects
//! ```

mod coredns;
mod files;
pub mod flags;
mod image;
mod members;
mod path;
mod provider;
mod revision;
pub mod rights;
pub mod scheduling;
mod service;

pub use path::{DnsPath, Server};
pub use provider::Provider;
pub use revision::Revision;
pub use service::DnsService;

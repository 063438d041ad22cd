//! The path of a query, worked out once for a state. Rules read it, and do not search for it themselves.
//!
//! ```text
//! DnsPath ─> DnsService ─> Provider ─> Revision ─> CoreDns ─> Corefile ─> Routes
//!  │                         │           └─ the next pod, and each earlier spec that Ready pods still run
//!  │                         └─ the top owner of what the Service selects
//!  ├─> NodeCache ─> Provider, as above
//!  ├─> Autoscaler
//!  └─> PodResolvConf: the address and domain in each pod's resolv.conf
//! ```

mod address;
mod autoscaler;
mod coredns;
pub mod evidence;
mod files;
pub mod flags;
pub mod image;
pub mod limit_ranges;
mod members;
pub mod next_pod;
mod node_cache;
mod path;
mod provider;
mod resolv_conf;
mod revision;
pub mod rights;
pub mod routes;
pub mod scheduling;
mod service;
mod transition;

pub use address::is_link_local;
pub use autoscaler::Autoscaler;
pub use members::needs;
pub use node_cache::NodeCache;
pub use path::{DnsPath, Server};
pub use provider::Provider;
pub use resolv_conf::{KUBELET_CONFIG, USUAL_DOMAIN};
pub use revision::Revision;
pub use service::{DnsService, is_dns_on_every_node};
pub use transition::{Stop, Transition, Trigger};

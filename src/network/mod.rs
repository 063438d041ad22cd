//! Whether network policies let a flow through, over all their kinds together. It does no I/O, and knows nothing of DNS pods.

mod agent;
mod flow;
mod order;
mod tiers;

pub use agent::{Agent, CILIUM_CONFIG};
pub use flow::{End, Flow, Place, Pod, some_pod_of};
pub use order::{Block, Network, Verdict};

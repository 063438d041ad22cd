//! What the scheduler, and then the kubelet, ask of a node before a pod runs there.

mod demands;
mod neighbours;
pub mod workers;

pub use demands::{Demands, Obstacle};
pub use neighbours::Neighbours;

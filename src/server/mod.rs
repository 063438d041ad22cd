//! The HTTPS and probe listeners.

pub mod guard;
pub mod metrics;

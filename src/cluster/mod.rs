//! All that talks to the API server.

mod cache;
pub mod certificates;
mod claims;
mod confirm;
pub mod connect;
mod events;
mod live;
mod needs;
mod objects;
pub mod probe;
pub mod rights;
pub mod watches;

pub use cache::Cache;
pub use confirm::Confirmer;
pub use events::{Events, Incident};
pub use needs::require_rights;
pub use objects::{Unread, read_snapshot};

//! All that talks to the API server.

pub mod certificates;
mod claims;
mod confirm;
pub mod connect;
mod events;
mod live;
mod mirror;
mod needs;
mod objects;
pub mod probe;
pub mod rights;
pub mod watches;

pub use confirm::Confirmer;
pub use events::{Events, Incident};
pub use mirror::Mirror;
pub use needs::require_rights;
pub use objects::{Unread, read_snapshot};

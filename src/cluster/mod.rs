//! The code that talks to the API server. It decides nothing.

mod cache;
pub mod certificates;
pub mod claims;
pub mod connect;
mod events;
mod live;
pub mod lookup;
pub mod next_pod;
mod objects;
pub mod plugin_policies;
pub mod probe;
pub mod raw_objects;
pub mod rehearse;
pub mod reports;
pub mod rights;
pub mod trial;
pub mod watches;
pub mod webhook_tokens;

pub use cache::Cache;
pub use events::{Events, Incident};
pub use live::{LiveReader, ReadError};
pub use objects::{Unread, is_unavailable, read_store};

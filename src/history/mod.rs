//! The changes that were stored to the path's objects, and the way back from each. Only `storage` and `recorder`
//! talk to the API server.
//!
//! A [`Record`] is either a change, with the object before and after, or a copy of an object as it was last seen,
//! which is the "before" of its next change. Its [`Objects`] can be megabytes, so they are read apart.

mod author;
mod content;
pub mod diff;
mod owners;
mod record;
pub mod recorder;
mod retention;
mod storage;
#[cfg(test)]
mod tests;
mod undo;

pub use content::{Stored, digest};
pub use owners::owner;
pub use record::{LetThrough, Objects, Operation, Record, latest_by_hand};
pub use storage::{History, Listing};
pub use undo::{Refusal, UNDO_MANAGER, Undo};

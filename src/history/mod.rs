//! The changes that were stored to the path's objects, and the way back from each. Only `storage` and `recorder`
//! talk to the API server.
//!
//! A [`Record`] is either a change, with the object before and after, or a copy of an object as it was last seen,
//! which is the "before" of its next change. Its [`Objects`] can be megabytes, so they are read apart.

mod author;
mod content;
pub mod diff;
mod fields;
mod owners;
mod record;
pub mod recorder;
mod retention;
mod sets;
mod storage;
#[cfg(test)]
mod tests;
mod undo;

pub use content::{Content, Stored, digest};
pub use owners::owner;
pub use record::{LetThrough, Objects, Operation, Record};
pub use retention::since;
pub use sets::{Set, Timeline};
pub use storage::{History, Listing};
pub use undo::{OnConflict, Undo};

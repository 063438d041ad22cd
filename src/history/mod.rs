//! The changes that were stored to the path's objects, and the way back from each. It does no I/O.
//!
//! A [`Record`] is either a change, with the object before and after, or a copy of an object as it was last seen,
//! which is the "before" of its next change. Its [`Objects`] can be megabytes, so they are read apart.

mod author;
mod content;
mod owners;
mod record;
mod retention;
#[cfg(test)]
mod tests;
mod undo;

pub use author::{is_review_of, manager};
pub use content::{Content, Stored, digest};
pub use owners::owner;
pub use record::{LetThrough, Objects, Operation, Record, Review, latest_by_hand, newest_first};
pub use retention::{MAX_COPIES, has_room_for_copy, surplus};
pub use undo::{Refusal, UNDO_MANAGER, Undo};

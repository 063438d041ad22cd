//! A change to one object.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Key, Object};

#[derive(Clone, Debug)]
pub struct Write {
    pub key: Key,
    /// `None` for a creation.
    pub old: Option<Arc<Object>>,
    /// `None` for a deletion.
    pub new: Option<Arc<Object>>,
    /// The deletion of a pod that was asked for through the Eviction API.
    pub is_eviction: bool,
}

impl Write {
    /// `None` when there is no object at all.
    pub fn new(old: Option<Arc<Object>>, new: Option<Arc<Object>>) -> Option<Self> {
        let key = new.as_ref().or(old.as_ref())?.key.clone();
        Some(Self { key, old, new, is_eviction: false })
    }

    /// The object that is written or deleted.
    pub fn object(&self) -> Option<&Object> {
        self.new.as_deref().or(self.old.as_deref())
    }

    /// Whether the write changes nothing that can cause a fault.
    pub fn is_inert(&self) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_some_and(|(old, new)| old.is_equivalent(new))
    }
}

/// A change that `dnsguard undo` took back.
#[derive(Clone)]
pub struct Undone {
    pub key: Key,
    /// The change's id in history, and the time of the undo.
    pub id: String,
    pub time: Timestamp,
    /// The object before the change, and after it.
    pub restored: Option<Arc<Object>>,
    pub taken_away: Option<Arc<Object>>,
}

impl Undone {
    pub const LIFETIME: SignedDuration = SignedDuration::from_hours(24);
}

//! What is asked for, and the write that it comes to in a given state.

use std::sync::Arc;

use crate::objects::workload::{Progress, Status, Workload};
use crate::objects::{Key, Object, Store, Write};

#[derive(Clone, Debug)]
pub enum Change {
    Write {
        old: Option<Arc<Object>>,
        new: Option<Arc<Object>>,
    },
    /// Through the `scale` subresource, which carries nothing else of the workload.
    Scale {
        workload: Key,
        from: u32,
        to: u32,
    },
    Evict(Key),
    /// The deletion of a Service that could be decoded only as far as its metadata, if that.
    BlindDeletion(Arc<Object>),
}

impl Change {
    /// The object that is written, deleted, scaled or evicted.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Write { old, new } => new.as_ref().or(old.as_ref()).map(|object| &object.key),
            Self::Scale { workload: key, .. } | Self::Evict(key) => Some(key),
            Self::BlindDeletion(service) => Some(&service.key),
        }
    }

    /// The objects that the change carries.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let sides =
            if let Self::Write { old, new } = self { [old.as_deref(), new.as_deref()] } else { [None; 2] };
        sides.into_iter().flatten()
    }

    pub fn created(&self) -> Option<&Object> {
        if let Self::Write { old: None, new } = self { new.as_deref() } else { None }
    }

    /// Returns `None` if the change needs an object that `store` lacks.
    pub(super) fn resolve(&self, store: &Store) -> Option<Write> {
        let stored = store.get(self.key()?);
        let copy = || stored.cloned().map(Arc::new);
        match self {
            Self::Write { old, new } => {
                // A request's status is whatever its sender last saw, or made up.
                let status =
                    stored.filter(|_| old.is_some()).and_then(Object::workload).map(|it| it.status.clone());
                let status = status.unwrap_or_default();
                let templates =
                    old.as_ref().and_then(|it| it.workload()).zip(new.as_ref().and_then(|it| it.workload()));
                let is_new_template = templates.is_some_and(|(old, new)| !old.has_same_template(new));
                let progress = if is_new_template { Progress::NotStarted } else { status.progress.clone() };
                let with_status = |object: &Arc<Object>, status: Status| {
                    Arc::new(Object::clone(object).edited(|it: &mut Workload| it.status = status))
                };
                let old = old.as_ref().map(|old| with_status(old, status.clone()));
                Write::new(old, new.as_ref().map(|new| with_status(new, Status { progress, ..status })))
            }
            Self::Scale { from, to, .. } => {
                let scaled = |replicas| {
                    Some(stored?.clone().edited(|it: &mut Workload| it.replicas = replicas).into())
                };
                Write::new(scaled(*from), scaled(*to))
            }
            Self::Evict(_) => Some(Write { is_eviction: true, ..Write::new(copy(), None)? }),
            Self::BlindDeletion(service) => Write::new(copy().or_else(|| Some(Arc::clone(service))), None),
        }
    }
}

/// The state before the writes, and after them.
pub(super) fn states(store: &Store, writes: &[Write]) -> (Store, Store) {
    let mut before = store.clone();
    for write in writes {
        let is_stored = write.old.as_ref().zip(store.get(&write.key)).is_some_and(|(old, stored)| {
            old.version == stored.version
                && old.terminating == stored.terminating
                && old.is_equivalent(stored)
        });
        if !is_stored {
            before.set(&write.key, write.old.clone());
        }
    }
    let mut after = before.clone();
    for write in writes {
        // A controller's pod lingers, and says that there is a controller to replace it.
        let lingering = write
            .old
            .as_deref()
            .filter(|old| write.new.is_none() && old.pod().is_some() && old.controller.is_some());
        let lingering = lingering.cloned().map(|mut pod| {
            pod.terminating = true;
            Arc::new(pod)
        });
        after.set(&write.key, write.new.clone().or(lingering));
    }
    (before, after)
}

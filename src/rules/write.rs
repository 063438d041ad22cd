//! A change to one object.

use std::sync::Arc;

use crate::objects::{Key, Layer, Object, View};

#[derive(Clone, Debug)]
pub struct Write {
    pub key: Key,
    /// `None` for a creation.
    pub old: Option<Arc<Object>>,
    /// `None` for a deletion.
    pub new: Option<Arc<Object>>,
}

impl Write {
    /// `None` when there is no object at all. Readiness is taken from `view`: a request's status is
    /// whatever its sender last saw, or made up.
    pub fn new(view: View<'_>, old: Option<Object>, new: Option<Object>) -> Option<Self> {
        Self::shared(view, old.map(Arc::new), new.map(Arc::new))
    }

    /// As [`Self::new`]. The objects are copied only if their readiness is out of date.
    pub fn shared(
        view: View<'_>,
        mut old: Option<Arc<Object>>,
        mut new: Option<Arc<Object>>,
    ) -> Option<Self> {
        let key = new.as_ref().or(old.as_ref())?.key.clone();
        let ready =
            view.get(&key).filter(|_| old.is_some()).and_then(Object::workload).map_or(0, |it| it.ready);
        for object in old.iter_mut().chain(&mut new) {
            if object.workload().is_some_and(|workload| workload.ready != ready)
                && let Some(workload) = Arc::make_mut(object).workload_mut()
            {
                workload.ready = ready;
            }
        }
        Some(Self { key, old, new })
    }

    /// The object that is written or deleted.
    pub fn object(&self) -> Option<&Object> {
        self.new.as_deref().or(self.old.as_deref())
    }

    /// Whether it leaves alone all that can bring in a fault. Owners are left out, since
    /// controllers and the garbage collector must be able to adopt and release.
    pub fn is_inert(&self) -> bool {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return false };
        old.body == new.body && old.labels == new.labels
    }

    /// The objects before these writes, and after them.
    pub fn layers(writes: &[Self]) -> (Layer, Layer) {
        writes
            .iter()
            .map(|write| ((write.key.clone(), write.old.clone()), (write.key.clone(), write.new.clone())))
            .unzip()
    }
}

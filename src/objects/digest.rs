//! What is worked out once from many objects, and kept until one of them changes.

use std::any::{Any, TypeId};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Kind, Object, Text};

/// It outlives a review and is not weighed, so it should point to objects and copy nothing of them.
pub trait Digest: Any + Send + Sync {
    const KIND: Kind;

    /// `objects` are those of one namespace, in order of name.
    fn of(objects: &[&Arc<Object>]) -> Self;
}

/// Those of one kind. The copies of a store share them until that kind changes.
#[derive(Clone, Default)]
pub(super) struct Digests(Arc<Mutex<ByNamespace>>);

type ByNamespace = HashMap<(TypeId, Text), Arc<dyn Any + Send + Sync>>;

impl Digests {
    /// `None` if there are no objects, so a made-up namespace takes no room.
    pub fn get<'s, T: Digest>(
        &self,
        namespace: &str,
        objects: impl FnOnce() -> Vec<&'s Arc<Object>>,
    ) -> Option<Arc<T>> {
        let key = (TypeId::of::<T>(), namespace.into());
        if let Some(kept) = self.0.lock().get(&key) {
            return Arc::clone(kept).downcast().ok();
        }
        // Outside the lock: two reviews may both do the work, but neither waits for the other.
        let digest = Arc::new(T::of(&Some(objects()).filter(|all| !all.is_empty())?));
        self.0.lock().insert(key, Arc::clone(&digest) as _);
        Some(digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::{Key, Store};

    struct Count(usize);

    impl Digest for Count {
        const KIND: Kind = Kind::ServiceAccount;

        fn of(objects: &[&Arc<Object>]) -> Self {
            Self(objects.len())
        }
    }

    fn account(namespace: &str, name: &str) -> Object {
        Object::bare(Key::new(Kind::ServiceAccount, namespace, name), ())
    }

    #[test]
    fn a_copy_of_a_store_shares_a_digest_until_its_kind_changes() {
        let store = Store::from_iter([account("a", "one"), account("a", "two"), account("b", "one")]);
        let count = |store: &Store, namespace| store.digest::<Count>(namespace).map(|it| it.0);
        assert_eq!(["a", "b", "c"].map(|it| count(&store, it)), [Some(2), Some(1), None]);

        let mut copy = store.clone();
        copy.insert(Object::bare(Key::new(Kind::Namespace, "", "a"), ()));
        assert!(Arc::ptr_eq(&store.digest::<Count>("a").unwrap(), &copy.digest("a").unwrap()));
        copy.insert(account("a", "three"));
        assert_eq!(count(&copy, "a"), Some(3));
        copy.remove(&account("a", "one").key);
        assert_eq!(count(&copy, "a"), Some(2));
        copy.leave_out(&account("a", "two").key);
        assert_eq!([&copy, &store].map(|it| count(it, "a")), [Some(1), Some(2)]);
    }
}

//! Finds objects by a label or a subject without looking at the others.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;

use super::network::Protocol;
use super::{Labels, Object};

#[derive(Clone, Copy, Hash)]
pub(super) enum Term<'a> {
    /// A Service with port 53/UDP, in any namespace.
    DnsPort,
    /// A possible provider, by namespace and one label of its pods.
    Provider(&'a str, &'a str),
    /// A pod, by namespace and one label.
    Pod(&'a str, &'a str),
    /// A ClusterRoleBinding, by one subject.
    Subject(&'a str),
}

/// Terms are kept only as hashes, so what a look-up returns are candidates, to be checked.
#[derive(Default)]
pub(super) struct Index {
    buckets: HashMap<u64, Vec<Arc<Object>>>,
    hasher: foldhash::quality::RandomState,
}

impl Index {
    pub fn insert(&mut self, object: &Arc<Object>) {
        for hash in self.hashes(object) {
            self.buckets.entry(hash).or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(object));
        }
    }

    pub fn remove(&mut self, object: &Arc<Object>) {
        for hash in self.hashes(object) {
            let Some(bucket) = self.buckets.get_mut(&hash) else { continue };
            if let Some(position) = bucket.iter().position(|other| Arc::ptr_eq(other, object)) {
                bucket.swap_remove(position);
            }
            if bucket.is_empty() {
                self.buckets.remove(&hash);
            }
        }
    }

    pub fn find(&self, term: Term<'_>) -> &[Arc<Object>] {
        self.buckets.get(&self.hasher.hash_one(term)).map_or(&[], Vec::as_slice)
    }

    /// The candidates under the rarest of `labels`.
    pub fn narrowest<'t>(&self, labels: &'t Labels, term: impl Fn(&'t str) -> Term<'t>) -> &[Arc<Object>] {
        labels.pairs().map(|pair| self.find(term(pair))).min_by_key(|bucket| bucket.len()).unwrap_or_default()
    }

    fn hashes(&self, object: &Object) -> Vec<u64> {
        let namespace = object.key.namespace.as_str();
        let service =
            object.service().and_then(|service| service.dns_target(Protocol::Udp)).map(|_| Term::DnsPort);
        let provider = object.as_provider().into_iter().flat_map(|workload| workload.pod_labels.pairs());
        let pod = object.pod().into_iter().flat_map(|_| object.labels.pairs());
        let subjects = object.binding().into_iter().flat_map(|binding| &binding.subjects);
        service
            .into_iter()
            .chain(provider.map(|pair| Term::Provider(namespace, pair)))
            .chain(pod.map(|pair| Term::Pod(namespace, pair)))
            .chain(subjects.map(|subject| Term::Subject(subject)))
            .map(|term| self.hasher.hash_one(term))
            .collect()
    }
}

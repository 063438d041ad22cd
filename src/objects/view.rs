//! A store with other objects laid over it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::index::Term;
use super::{Key, Kind, Labels, Object, Operator, Selector, Store, Text};

/// Objects that replace the store's; `None` takes one away.
pub type Layer = BTreeMap<Key, Option<Arc<Object>>>;

#[derive(Clone, Copy)]
pub struct View<'a> {
    store: &'a Store,
    top: Option<(&'a Layer, &'a View<'a>)>,
}

impl<'a> View<'a> {
    pub(super) fn of(store: &'a Store) -> Self {
        Self { store, top: None }
    }

    pub fn with(&'a self, layer: &'a Layer) -> Self {
        Self { store: self.store, top: Some((layer, self)) }
    }

    /// Whether objects of this kind could be read at all.
    pub fn knows(self, kind: Kind) -> bool {
        self.store.knows(kind)
    }

    pub fn get(self, key: &Key) -> Option<&'a Object> {
        match self.layers().find_map(|layer| layer.get(key)) {
            Some(laid) => laid.as_deref(),
            None => self.store.get(key),
        }
    }

    pub fn named(self, kind: Kind, namespace: &str, name: &str) -> Option<&'a Object> {
        self.get(&Key::new(kind, namespace, name))
    }

    pub fn all(self, kind: Kind) -> impl Iterator<Item = &'a Object> {
        self.run(Key::new(kind, "", ""), move |key| key.kind == kind)
    }

    pub fn in_namespace(self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'a Object> {
        self.run(Key::new(kind, namespace, ""), move |key| key.kind == kind && key.namespace == namespace)
    }

    /// At least every Service that has port 53/UDP.
    pub fn dns_candidates(self) -> impl Iterator<Item = &'a Object> {
        self.indexed(self.store.index.find(Term::DnsPort)).filter(|object| object.key.kind == Kind::Service)
    }

    /// The workloads that a Service with this selector has for providers.
    pub fn providers(self, namespace: &str, selector: &Labels) -> impl Iterator<Item = &'a Object> {
        let candidates = self.store.index.narrowest(selector, |pair| Term::Provider(namespace, pair));
        self.indexed(candidates).filter(move |object| {
            !selector.is_empty()
                && object.key.namespace == namespace
                && object.as_provider().is_some_and(|workload| workload.pod_labels.includes(selector))
        })
    }

    /// The pods that have these labels and are neither finished nor terminating.
    pub fn pods(self, namespace: &str, labels: &Labels) -> impl Iterator<Item = &'a Object> {
        let candidates = self.store.index.narrowest(labels, |pair| Term::Pod(namespace, pair));
        self.indexed(candidates).filter(move |object| {
            is_live_pod(object) && object.key.namespace == namespace && object.labels.includes(labels)
        })
    }

    /// As [`Self::pods`], for a full selector.
    pub fn selected_pods(self, namespace: &str, selector: &Selector) -> Vec<&'a Object> {
        let matches = |pod: &&Object| is_live_pod(pod) && selector.matches(&pod.labels);
        if !selector.match_labels.is_empty() {
            self.pods(namespace, &selector.match_labels).filter(matches).collect()
        } else if let Some(listed) = selector.match_expressions.iter().find(|it| it.operator == Operator::In)
        {
            let labels: Vec<_> = listed.values.iter().map(|value| Labels::one(&listed.key, value)).collect();
            labels.iter().flat_map(|label| self.pods(namespace, label)).filter(matches).collect()
        } else {
            self.in_namespace(Kind::Pod, namespace).filter(matches).collect()
        }
    }

    /// The ClusterRoleBindings that name any of these users and groups.
    pub fn bindings(self, subjects: &[Text]) -> impl Iterator<Item = &'a Object> {
        let stored = subjects.iter().flat_map(move |subject| self.store.index.find(Term::Subject(subject)));
        self.indexed(stored).filter(|object| {
            object
                .binding()
                .is_some_and(|binding| binding.subjects.iter().any(|named| subjects.contains(named)))
        })
    }

    /// Whether any node passes `test`. The search starts at the node that passed last time, so it
    /// is as quick for the few control-plane nodes among thousands as for any worker.
    pub fn any_node(self, mut test: impl FnMut(&'a Object) -> bool) -> bool {
        let start =
            Key { kind: Kind::Node, namespace: Text::default(), name: self.store.last_node.lock().clone() };
        let earlier =
            self.store.starting_at(Key::new(Kind::Node, "", "")).take_while(|node| node.key < start);
        let mut nodes = self.merged(self.store.starting_at(start.clone()).chain(earlier), Layer::iter);
        let Some(found) = nodes.find(|node| node.key.kind == Kind::Node && test(node)) else { return false };
        self.store.last_node.lock().clone_from(&found.key.name);
        true
    }

    /// The layers, topmost first.
    fn layers(self) -> impl Iterator<Item = &'a Layer> {
        std::iter::successors(self.top, |(_, below)| below.top).map(|(layer, _)| layer)
    }

    fn indexed(self, stored: impl IntoIterator<Item = &'a Arc<Object>>) -> impl Iterator<Item = &'a Object> {
        self.merged(stored.into_iter().map(|object| &**object), Layer::iter)
    }

    /// The objects from `start` on, for as long as their keys belong.
    fn run(self, start: Key, belongs: impl Fn(&Key) -> bool + Copy) -> impl Iterator<Item = &'a Object> {
        let stored = self.store.starting_at(start.clone()).take_while(move |object| belongs(&object.key));
        self.merged(stored, move |layer| {
            layer.range(start.clone()..).take_while(move |(key, _)| belongs(key))
        })
    }

    /// Those of `stored` that no layer covers, and the visible objects in that `part` of each layer.
    fn merged<Part: Iterator<Item = (&'a Key, &'a Option<Arc<Object>>)>>(
        self,
        stored: impl Iterator<Item = &'a Object>,
        part: impl Fn(&'a Layer) -> Part,
    ) -> impl Iterator<Item = &'a Object> {
        let covered =
            move |key: &Key, depth: usize| self.layers().take(depth).any(|layer| layer.contains_key(key));
        let laid = self.layers().enumerate().flat_map(move |(depth, layer)| {
            part(layer)
                .filter(move |(key, _)| !covered(key, depth))
                .filter_map(|(_, object)| object.as_deref())
        });
        stored.filter(move |object| !covered(&object.key, usize::MAX)).chain(laid)
    }
}

fn is_live_pod(object: &Object) -> bool {
    !object.terminating && object.pod().is_some_and(|pod| !pod.finished)
}

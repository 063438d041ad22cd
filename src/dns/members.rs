//! Which objects the path is made of. A write to one of them is judged on a live read of them all.

use std::collections::BTreeSet;

use super::path::DnsPath;
use super::rights;
use crate::objects::{Key, Kind, Object};

impl DnsPath<'_> {
    /// The keys of its objects of one kind, and of those that it names and lacks. Pods are found by label instead.
    pub fn members(&self, kind: Kind) -> BTreeSet<Key> {
        let namespaces = || self.services.iter().map(|service| service.key.namespace.as_str());
        let mut keys: BTreeSet<_> = match kind {
            Kind::Service => self.services.iter().map(|service| service.key.clone()).collect(),
            Kind::Namespace => namespaces().map(|name| Key::new(kind, "", name)).collect(),
            Kind::ConfigMap => self.servers().flat_map(|server| server.revision.config_maps()).collect(),
            Kind::ServiceAccount => self.accounts(),
            Kind::ClusterRole | Kind::ClusterRoleBinding => self
                .accounts()
                .iter()
                .flat_map(|account| rights::granted(self.store, account).through)
                .collect(),
            Kind::NetworkPolicy => namespaces()
                .flat_map(|name| self.store.in_namespace(kind, name))
                .map(|it| it.key.clone())
                .collect(),
            _ if kind.is_workload() => self.workloads(),
            _ => BTreeSet::new(),
        };
        keys.retain(|key| key.kind == kind);
        keys
    }

    pub fn includes(&self, object: &Object) -> bool {
        let Key { kind, namespace, .. } = &object.key;
        if *kind != Kind::Pod {
            return self.providers().any(|it| it.object.key == object.key)
                || self.members(*kind).contains(&object.key);
        }
        let selectors = self.services.iter().filter(|service| service.key.namespace == *namespace);
        selectors.map(|service| service.selector).any(|it| !it.is_empty() && object.labels.includes(it))
    }

    /// Whether any object of this kind can cause a fault, without being a part of the path.
    pub fn is_affected_by(kind: Kind) -> bool {
        matches!(kind, Kind::Node | Kind::NetworkPolicy)
    }

    /// The ConfigMaps of the path whose text was left out of the store.
    pub fn unread_config_maps(&self) -> impl Iterator<Item = Key> {
        let is_unread =
            |key: &Key| self.store.get(key).and_then(Object::config_map).is_some_and(|it| it.text_dropped);
        self.members(Kind::ConfigMap).into_iter().filter(is_unread)
    }

    fn accounts(&self) -> BTreeSet<Key> {
        self.servers().map(|server| server.service_account()).collect()
    }

    /// The providers, and every owner between them and their pods.
    fn workloads(&self) -> BTreeSet<Key> {
        let mut pods: Vec<_> = self.services.iter().flat_map(|service| service.pods(self.store)).collect();
        pods.dedup_by(|a, b| a.controller == b.controller);
        let owners = pods
            .into_iter()
            .flat_map(|pod| std::iter::successors(pod.owner(), |key| self.store.get(key)?.owner()));
        owners.chain(self.providers().map(|provider| provider.object.key.clone())).collect()
    }
}

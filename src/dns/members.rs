//! Which objects the path is made of. A write to one of them is judged on a live read of them all.

use std::collections::BTreeSet;

use super::path::DnsPath;
use super::resolv_conf::KUBELET_CONFIG;
use super::rights;
use crate::objects::rbac::account_names;
use crate::objects::{Key, Kind, Object, PathNeeds, Store};
use crate::policy::Policy;

/// What a cache has to keep first, going by the path that it has now.
pub fn needs(store: &Store, policy: &Policy) -> PathNeeds {
    let path = DnsPath::new(store, policy);
    let named_kinds =
        Kind::ALL.into_iter().filter(|kind| *kind == Kind::Namespace || !kind.matters_unnamed());
    let fronts = path.fronts().filter(|front| !front.selector.is_empty());
    PathNeeds {
        keys: named_kinds.flat_map(|kind| path.members(kind)).collect(),
        selectors: fronts.map(|front| (front.key.namespace.clone(), front.selector.clone())).collect(),
        subjects: path.accounts().iter().flat_map(|key| account_names(&key.namespace, &key.name)).collect(),
    }
}

impl DnsPath<'_> {
    /// The keys of the path's objects of one kind, including missing ones that it names. Pods are found by label instead.
    pub fn members(&self, kind: Kind) -> BTreeSet<Key> {
        let namespaces = || self.services.iter().map(|service| service.key.namespace.as_str());
        let mut keys: BTreeSet<_> = match kind {
            Kind::Service => self.service_keys(),
            Kind::Namespace => namespaces().map(|name| Key::new(kind, "", name)).collect(),
            Kind::ConfigMap => self.config_maps(),
            Kind::HorizontalPodAutoscaler => {
                self.horizontal_autoscalers().iter().map(|(it, _)| it.key.clone()).collect()
            }
            Kind::ServiceAccount => self.accounts(),
            Kind::ClusterRole | Kind::ClusterRoleBinding => self
                .accounts()
                .iter()
                .flat_map(|account| rights::granted(self.store, account).through)
                .collect(),
            Kind::PriorityClass | Kind::RuntimeClass => {
                self.providers().flat_map(|it| it.next.classes()).collect()
            }
            _ if kind.is_network_policy() && !kind.is_namespaced() => {
                self.store.all(kind).map(|it| it.key.clone()).collect()
            }
            _ if kind.is_network_policy() || matches!(kind, Kind::ResourceQuota | Kind::LimitRange) => {
                namespaces()
                    .flat_map(|name| self.store.in_namespace(kind, name))
                    .map(|it| it.key.clone())
                    .collect()
            }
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
        kind.is_network_policy() || matches!(kind, Kind::Node | Kind::Namespace)
    }

    /// Whether the object is a node cache's pod. There are too many to order their writes, so they are judged from memory.
    pub fn is_cache_pod(&self, object: &Object) -> bool {
        self.caches.iter().any(|cache| object.owner().as_ref() == Some(cache.key()))
    }

    /// Includes every Service that a cache might use, because that is cheaper than reading the cache's Corefile.
    fn service_keys(&self) -> BTreeSet<Key> {
        let is_near = |key: &&Key| self.caches.iter().any(|cache| cache.key().namespace == key.namespace);
        let others = self.store.dns_candidates().take_while(|_| !self.caches.is_empty()).map(|it| &it.key);
        let found = self.services.iter().map(|service| service.key).chain(others.filter(is_near));
        found.cloned().chain(self.caches.iter().filter_map(|cache| cache.named_upstream())).collect()
    }

    fn config_maps(&self) -> BTreeSet<Key> {
        let kubelets = self.policy.guards(&KUBELET_CONFIG.namespace).then(|| KUBELET_CONFIG.clone());
        let guarded = self.policy.guarded_namespaces();
        let cilium = guarded.into_iter().filter_map(|namespace| {
            self.store.named(Kind::ConfigMap, namespace, crate::network::CILIUM_CONFIG)
        });
        let autoscalers = self.autoscalers().into_iter().filter_map(|it| it.config_map());
        let autoscalers = autoscalers.filter(|key| self.policy.guards(&key.namespace));
        self.servers()
            .flat_map(|server| server.revision.config_maps())
            .chain(kubelets)
            .chain(autoscalers)
            .chain(cilium.map(|it| it.key.clone()))
            .collect()
    }

    fn accounts(&self) -> BTreeSet<Key> {
        self.servers().map(|server| server.service_account()).collect()
    }

    /// The providers, every owner between them and their pods, and their autoscalers.
    fn workloads(&self) -> BTreeSet<Key> {
        let mut pods: Vec<_> = self.services.iter().flat_map(|service| service.pods(self.store)).collect();
        pods.dedup_by(|a, b| a.controller == b.controller);
        let owners = pods
            .into_iter()
            .flat_map(|pod| std::iter::successors(pod.owner(), |key| self.store.get(key)?.owner()));
        let tops =
            self.providers().map(|it| it.object).chain(self.autoscalers().into_iter().map(|it| it.object));
        owners.chain(tops.map(|object| object.key.clone())).collect()
    }
}

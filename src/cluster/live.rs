//! Reads what a judgement rests on from the API server, as a layer over the cache.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::{try_join, try_join_all};
use kube::Client;

use super::Cache;
use super::objects::{self, Scope};
use crate::admission::Judgement;
use crate::objects::{Key, Kind, Layer, Object};
use crate::policy::Policy;
use crate::rules::{Scene, Source, Write, missing_dependency};

/// Controllers put these labels on their pods, of which a DaemonSet has thousands. Orphans keep the
/// labels, and are read by name instead.
const WITHOUT_CONTROLLER: &str = "!pod-template-hash,!controller-revision-hash";

pub struct LiveRead<'a> {
    pub client: &'a Client,
    pub cache: &'a Cache,
    pub policy: &'a Policy,
}

impl LiveRead<'_> {
    /// `judgement` is the one from memory, of a write to `written`.
    pub async fn around(&self, written: &Key, judgement: &Judgement) -> kube::Result<Layer> {
        let namespaces = self.namespaces(written);
        let kinds = || Kind::CONTROLLERS.into_iter().chain([Kind::Service]);
        let mut scopes: Vec<_> =
            namespaces.iter().flat_map(|it| kinds().map(|kind| Scope::of(kind, it))).collect();
        let is_rbac = matches!(written.kind, Kind::ClusterRole | Kind::ClusterRoleBinding);
        if is_rbac || judgement.findings.iter().any(|finding| finding.rule == missing_dependency::ID) {
            scopes.extend([Kind::ClusterRole, Kind::ClusterRoleBinding].map(|kind| Scope::of(kind, "")));
        }
        let mut keys: BTreeSet<_> =
            namespaces.iter().map(|name| Key::new(Kind::Namespace, "", name)).collect();
        keys.insert(written.clone());

        let mut layer = Layer::new();
        let lists = try_join_all(scopes.iter().map(|scope| scope.list(self.client, None)));
        let (lists, named) = try_join(lists, self.get_all(keys)).await?;
        for (scope, list) in scopes.iter().zip(lists) {
            layer.extend(scope.keys(&self.cache.read()).into_iter().map(|key| (key, None)));
            layer.extend(list.into_iter().map(entry));
        }
        layer.extend(named);

        // Only now is it known which pods and dependencies matter.
        let (selectors, keys) = self.references(&layer, judgement.write.as_slice());
        let lists = selectors.iter().map(|(namespace, labels)| async move {
            Scope::of(Kind::Pod, namespace)
                .list(self.client, Some(format!("{labels},{WITHOUT_CONTROLLER}")))
                .await
        });
        let (lists, named) = try_join(try_join_all(lists), self.get_all(keys)).await?;
        layer.extend(lists.into_iter().flatten().map(entry).chain(named));
        Ok(layer)
    }

    fn namespaces(&self, written: &Key) -> BTreeSet<String> {
        if written.kind.is_namespaced() && written.kind != Kind::NetworkPolicy {
            return [written.namespace.to_string()].into();
        }
        self.policy.guarded_namespaces().into_iter().map(str::to_owned).collect()
    }

    async fn get_all(&self, keys: BTreeSet<Key>) -> kube::Result<Vec<(Key, Option<Arc<Object>>)>> {
        let named = keys.into_iter().filter(|key| !key.name.is_empty());
        try_join_all(named.map(|key| async move {
            let found = objects::get(self.client, &key).await?;
            Ok((key, found.map(Arc::new)))
        }))
        .await
    }

    /// The Services' selectors by namespace, and the objects that providers are or use, before the
    /// write and after it.
    fn references(&self, layer: &Layer, writes: &[Write]) -> (BTreeSet<(String, String)>, BTreeSet<Key>) {
        let store = self.cache.read();
        let (memory, (old, new)) = (store.view(), Write::layers(writes));
        let live = memory.with(layer);
        let (mut selectors, mut keys) = (BTreeSet::new(), BTreeSet::new());
        for view in [live.with(&old), live.with(&new)] {
            let scene = Scene::new(view, self.policy, Source::Cluster, writes);
            let selecting = scene.services.iter().filter(|service| !service.selector.is_empty());
            selectors.extend(
                selecting.map(|service| (service.key.namespace.to_string(), service.selector.to_string())),
            );
            keys.extend(scene.config_maps());
            for (_, provider) in scene.providers() {
                let key = &provider.object.key;
                keys.insert(Key::new(
                    Kind::ServiceAccount,
                    &key.namespace,
                    provider.workload.spec.service_account(),
                ));
                keys.extend((key.kind == Kind::Pod).then(|| key.clone()));
            }
        }
        keys.retain(|key| !layer.contains_key(key));
        (selectors, keys)
    }
}

fn entry(object: Object) -> (Key, Option<Arc<Object>>) {
    (object.key.clone(), Some(Arc::new(object)))
}

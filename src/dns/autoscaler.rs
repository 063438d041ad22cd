//! What sets a provider's replicas: cluster-proportional-autoscaler, or a HorizontalPodAutoscaler.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::flags;
use super::service::DnsService;
use crate::objects::horizontal_pod_autoscaler::HorizontalPodAutoscaler;
use crate::objects::pod_spec::Container;
use crate::objects::program::Program;
use crate::objects::{Key, Kind, Object, Store};

/// A cluster-proportional-autoscaler.
pub struct Autoscaler<'a> {
    pub object: &'a Object,
    pub container: &'a Container,
    /// The index of the autoscaler's container in the pod spec.
    pub index: usize,
    /// The namespace of the autoscaler's ConfigMap and targets.
    namespace: Cow<'a, str>,
    /// The value of `--target`, as written.
    pub target: Cow<'a, str>,
    /// The workloads that this names, less any that it cannot scale.
    pub targets: Vec<Key>,
}

impl<'a> Autoscaler<'a> {
    /// Returns `None` if the object is no autoscaler, has no replicas, or has a target that cannot be known.
    pub fn of(object: &'a Object) -> Option<Self> {
        let containers = &object.as_provider().filter(|it| it.replicas > 0)?.spec.containers;
        let (index, container) =
            containers.iter().enumerate().find(|(_, it)| Program::Autoscaler.runs_in(it))?;
        // An unknown variable in `--namespace` nearly always holds the pod's own namespace.
        let namespace = flags::values(container, &["namespace"]).last().flatten();
        let namespace = namespace.unwrap_or(object.key.namespace.as_str().into());
        let target = flags::last(container, "target", "")?;
        let targets = target.split(',').filter_map(|it| scalable(it, &namespace)).collect();
        Some(Self { object, container, index, namespace, target, targets })
    }

    pub fn config_map(&self) -> Option<Key> {
        let name = flags::last(self.container, "configmap", "").filter(|name| !name.is_empty())?;
        Some(Key::new(Kind::ConfigMap, &self.namespace, &name))
    }

    /// Others scale other add-ons. Once the target is wrong, only a name tells which this is.
    pub(super) fn is_for_dns(&self, store: &Store, services: &[DnsService<'_>]) -> bool {
        let names_dns = self.target.to_ascii_lowercase().contains("dns");
        let is_named_for_dns = self.object.key.name.contains("dns");
        match self.targets.iter().any(|key| store.get(key).is_some()) {
            true => {
                services
                    .iter()
                    .flat_map(DnsService::examined_providers)
                    .any(|it| self.targets.contains(&it.object.key))
                    || (is_named_for_dns && !names_dns)
            }
            false => is_named_for_dns || names_dns,
        }
    }
}

/// Parses a `kind/name` target. Case is ignored, and the kind may be plural or have its group.
fn scalable(target: &str, namespace: &str) -> Option<Key> {
    let target = target.trim().to_ascii_lowercase();
    let (resource, name) = target.split_once('/')?;
    let resource = resource.split('.').next()?;
    let is_it = |kind: &Kind| kind.plural() == resource || kind.name().eq_ignore_ascii_case(resource);
    [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet]
        .into_iter()
        .find(is_it)
        .map(|it| Key::new(it, namespace, name))
}

fn provider_keys<'s>(services: &'s [DnsService<'_>]) -> impl Iterator<Item = &'s Key> {
    services.iter().flat_map(|service| &service.providers).map(|provider| &provider.object.key)
}

/// Each HorizontalPodAutoscaler of a provider, and that provider's key.
pub(super) fn horizontal<'a>(store: &'a Store, services: &[DnsService<'_>]) -> Vec<(&'a Object, Key)> {
    let providers: BTreeSet<_> = provider_keys(services).collect();
    let with_target = |object: &'a Object| {
        let named = &object.facts::<HorizontalPodAutoscaler>()?.scale_target_ref;
        let target = Key::new(Kind::find("apps", &named.kind)?, &object.key.namespace, &named.name);
        (!object.terminating && providers.contains(&target)).then_some((object, target))
    };
    store.all(Kind::HorizontalPodAutoscaler).filter_map(with_target).collect()
}

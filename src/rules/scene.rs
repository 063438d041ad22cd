//! What every rule starts from: the DNS Services, and the providers behind each.

use std::cell::OnceCell;
use std::sync::LazyLock;

use super::broken_config::CoreDns;
use super::{Finding, Write};
use crate::objects::network::Service;
use crate::objects::{Key, Kind, Labels, Object, Text, View, Workload};
use crate::policy::Policy;

static USUAL_SELECTOR: LazyLock<Labels> = LazyLock::new(|| Labels::one("k8s-app", "kube-dns"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A whole cluster, where what is absent is missing.
    Cluster,
    /// Files, which may be a part of the whole.
    Manifests,
}

pub struct Scene<'a> {
    pub view: View<'a>,
    pub policy: &'a Policy,
    pub source: Source,
    /// The writes being judged, in the scene before them as in the scene after. None in an audit.
    pub writes: &'a [Write],
    pub services: Vec<DnsService<'a>>,
}

pub struct DnsService<'a> {
    pub key: &'a Key,
    /// `None` while there is no DNS Service, and the usual one is assumed.
    pub spec: Option<&'a Service>,
    pub selector: &'a Labels,
    /// In order of identity.
    pub providers: Vec<Provider<'a>>,
}

pub struct Provider<'a> {
    /// Its own key, or that of the workload that would adopt it.
    pub identity: Key,
    pub object: &'a Object,
    pub workload: &'a Workload,
    /// Filled by the first rule that asks.
    pub(super) coredns: OnceCell<Option<CoreDns>>,
}

impl<'a> Scene<'a> {
    pub fn new(view: View<'a>, policy: &'a Policy, source: Source, writes: &'a [Write]) -> Self {
        let named = policy.named_services().filter_map(|key| view.get(key));
        let discovered = view.dns_candidates().filter(|object| policy.is_dns_service(object));
        // Or a write could escape by making the Service cease to be discovered.
        let former =
            writes.iter().filter_map(|write| write.old.as_deref()).filter(|old| policy.is_dns_service(old));
        let mut objects: Vec<_> =
            named.chain(discovered).chain(former.map(|old| view.get(&old.key).unwrap_or(old))).collect();
        objects.sort_by_key(|object| &object.key);
        objects.dedup_by_key(|object| &object.key);

        let mut services: Vec<_> = objects
            .into_iter()
            .filter_map(|object| Some(DnsService::new(view, &object.key, Some(object.service()?))))
            .collect();
        if services.is_empty() {
            let usual = policy.named_services().find(|key| key.namespace == "kube-system");
            services.extend(usual.map(|key| DnsService::new(view, key, None)));
        }
        Self { view, policy, source, writes, services }
    }

    pub fn providers(&self) -> impl Iterator<Item = (&DnsService<'a>, &Provider<'a>)> {
        self.services
            .iter()
            .flat_map(|service| service.providers.iter().map(move |provider| (service, provider)))
    }

    /// The ConfigMaps that the providers read.
    pub fn config_maps(&self) -> impl Iterator<Item = Key> {
        self.providers().flat_map(|(service, provider)| {
            let sources = provider.workload.spec.config_maps();
            sources.map(|source| Key::new(Kind::ConfigMap, &service.key.namespace, &source.name))
        })
    }

    /// Those of them whose text was left out of the store.
    pub fn unread_config_maps(&self) -> impl Iterator<Item = Key> {
        self.config_maps()
            .filter(|key| self.view.get(key).and_then(Object::config_map).is_some_and(|it| it.text_dropped))
    }

    pub fn write_to(&self, key: &Key) -> Option<&'a Write> {
        self.writes.iter().find(|write| write.key == *key)
    }

    pub fn writes_any(&self, kind: impl Fn(Kind) -> bool) -> bool {
        self.writes.iter().any(|write| kind(write.key.kind))
    }

    /// Whether `key` is a DNS Service that exists, or a provider.
    pub(super) fn has_subject(&self, key: &Key) -> bool {
        self.services.iter().any(|service| service.key == key && service.spec.is_some())
            || self.providers().any(|(_, provider)| provider.object.key == *key)
    }

    /// Its deletion was judged already. To hold back its contents now would only leave it stuck.
    pub(super) fn is_being_emptied(&self, namespace: &str) -> bool {
        self.view.named(Kind::Namespace, "", namespace).is_some_and(|namespace| namespace.terminating)
    }
}

impl<'a> DnsService<'a> {
    fn new(view: View<'a>, key: &'a Key, spec: Option<&'a Service>) -> Self {
        let selector = spec.map_or(&*USUAL_SELECTOR, |spec| &spec.selector);
        let mut providers: Vec<_> = view
            .providers(&key.namespace, selector)
            .filter_map(|object| {
                Some(Provider {
                    identity: identity(view, object),
                    object,
                    workload: object.workload()?,
                    coredns: OnceCell::new(),
                })
            })
            .collect();
        providers.sort_by(|a, b| (&a.identity, &a.object.key).cmp(&(&b.identity, &b.object.key)));
        Self { key, spec, selector, providers }
    }

    pub fn running(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.providers.iter().filter(|provider| provider.is_running())
    }

    pub fn pods(&self, view: View<'a>) -> impl Iterator<Item = &'a Object> {
        view.pods(&self.key.namespace, self.selector)
    }
}

impl Provider<'_> {
    pub fn is_running(&self) -> bool {
        self.workload.replicas > 0
    }

    /// A fault of this provider. One that is scaled to zero harms nobody, so it draws only warnings.
    pub fn fault(&self, rule: &'static str, cause: impl Into<Text>) -> Finding {
        Finding::error(rule, &self.object.key, cause).excused_if(!self.is_running())
    }

    /// The path of a field of its pod spec, for [`Finding::at_field`].
    pub fn pod_field(&self, field: &str) -> String {
        [if self.object.key.kind == Kind::Pod { "spec." } else { "spec.template.spec." }, field].concat()
    }
}

fn identity(view: View<'_>, object: &Object) -> Key {
    let adopting_kinds: &[Kind] = match object.key.kind {
        Kind::ReplicaSet => &[Kind::Deployment],
        Kind::Pod => &[Kind::ReplicaSet, Kind::DaemonSet, Kind::StatefulSet],
        _ => &[],
    };
    let mut candidates =
        adopting_kinds.iter().flat_map(|kind| view.in_namespace(*kind, &object.key.namespace));
    let Some(adopter) = candidates.find(|candidate| would_adopt(candidate, object)) else {
        return object.key.clone();
    };
    match &adopter.controller {
        Some(owner) if owner.kind == Kind::Deployment.name() => {
            Key::new(Kind::Deployment, &object.key.namespace, &owner.name)
        }
        _ => identity(view, adopter),
    }
}

fn would_adopt(adopter: &Object, orphan: &Object) -> bool {
    let is_member = || {
        let ordinal =
            orphan.key.name.strip_prefix(adopter.key.name.as_str()).and_then(|rest| rest.strip_prefix('-'));
        ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    };
    !adopter.terminating
        && adopter.workload().is_some_and(|it| !it.selector.is_empty() && it.selector.matches(&orphan.labels))
        && (adopter.key.kind != Kind::StatefulSet || is_member())
}

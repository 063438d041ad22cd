//! The DNS Services.

use std::sync::LazyLock;

use super::coredns::ServerContext;
use super::provider::{self, MAX_EXAMINED, Provider};
use crate::objects::service::Service;
use crate::objects::{Key, Kind, Labels, Object, Store, Write};
use crate::policy::Policy;

static USUAL_SELECTOR: LazyLock<Labels> = LazyLock::new(|| Labels::one("k8s-app", "kube-dns"));

/// A node with one of these labels answers its pods' queries itself, outside the API, as in EKS Auto Mode.
const NODES_WITH_OWN_DNS: [(&str, &str); 1] = [("eks.amazonaws.com/compute-type", "auto")];

/// Whether no pod depends on a DNS Service.
pub fn is_dns_on_every_node(store: &Store) -> bool {
    let has_own =
        |node: &Object| NODES_WITH_OWN_DNS.iter().any(|(key, value)| node.labels.get(key) == Some(value));
    store.all(Kind::Node).next().is_some()
        && store.all(Kind::Node).all(has_own)
        && store.knows_all_in(Kind::Node, "")
}

pub struct DnsService<'a> {
    pub key: &'a Key,
    /// `object` and `spec` are `None` while there is no DNS Service, and the usual one is assumed.
    pub object: Option<&'a Object>,
    pub spec: Option<&'a Service>,
    pub selector: &'a Labels,
    /// Providers with Ready pods come first.
    pub providers: Vec<Provider<'a>>,
    /// Whether another Service is the cluster's main DNS Service.
    pub is_auxiliary: bool,
}

impl<'a> DnsService<'a> {
    /// A Service that leads to DNS pods, though pods are not given its address.
    pub(super) fn second_way(store: &'a Store, policy: &'a Policy, object: &'a Object) -> Option<Self> {
        let (key, spec) = (&object.key, object.service()?);
        let (selector, providers) = (&spec.selector, Vec::new());
        let mut service =
            Self { key, object: Some(object), spec: Some(spec), selector, providers, is_auxiliary: false };
        service.find_providers(store, policy);
        Some(service)
    }

    pub(super) fn find_providers(&mut self, store: &'a Store, policy: &'a Policy) {
        let (namespace, service, is_auxiliary) = (&self.key.namespace, self.spec, self.is_auxiliary);
        self.providers =
            provider::find(ServerContext { store, policy, namespace, service, is_auxiliary }, self.selector);
    }

    pub fn addresses(&self) -> impl Iterator<Item = std::net::IpAddr> {
        self.spec.into_iter().flat_map(Service::addresses)
    }

    pub fn running(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.providers.iter().filter(|provider| provider.is_running())
    }

    /// The providers whose pod specs the rules look into. The pods of the others still count as endpoints.
    pub fn examined_providers(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.providers.iter().filter(|provider| !provider.object.is_trimmed).take(MAX_EXAMINED)
    }

    /// The examined providers that will go on making pods.
    pub fn examined(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.examined_providers().filter(|provider| provider.is_running())
    }

    /// How many Ready pods the Service selects, leaving out those that are about to go.
    pub fn endpoints(&self) -> u32 {
        self.providers.iter().map(Provider::ready).sum()
    }

    /// The pods that the Service selects, Ready or not.
    pub fn pods(&self, store: &'a Store) -> impl Iterator<Item = &'a Object> {
        store.pods(&self.key.namespace, self.selector).filter(|object| object.live_pod().is_some())
    }

    /// Whether something outside Kubernetes writes its endpoints, as far as can be told: it has no selector, and
    /// no workload looks like the one that it should select.
    pub fn has_manual_endpoints(&self, store: &Store) -> bool {
        self.selector.is_empty() && store.providers(&self.key.namespace, &USUAL_SELECTOR).next().is_none()
    }
}

/// The DNS Services. Those that the policy names come first, and then those that are written.
pub(super) fn find<'a>(store: &'a Store, policy: &'a Policy, writes: &'a [Write]) -> Vec<&'a Object> {
    let is_dns = |object: &&Object| {
        policy.is_dns_service(object)
            && !is_alias(store, policy, object)
            && !store.evidence().other_services.contains(&object.key)
    };
    let stored = policy.named_services().filter_map(|key| store.get(key)).chain(store.dns_candidates());
    // Former DNS Services count too. Otherwise a write could escape review by making its Service undiscoverable.
    let former = writes.iter().filter_map(|write| write.old.as_deref()).filter(is_dns);
    let mut objects: Vec<_> =
        stored.filter(is_dns).chain(former.map(|old| store.get(&old.key).unwrap_or(old))).collect();
    let written: foldhash::HashSet<_> = writes.iter().map(|write| &write.key).collect();
    objects.sort_by_key(|object| {
        (!policy.names_service(&object.key), !written.contains(&object.key), &object.key)
    });
    objects.dedup_by_key(|object| &object.key);
    objects
}

pub(super) fn of<'a>(policy: &'a Policy, mut objects: Vec<&'a Object>) -> Vec<DnsService<'a>> {
    objects.sort_by_key(|object| &object.key);
    let has_named = objects.iter().any(|object| policy.names_service(&object.key));
    let service = |key: &'a Key, object: Option<&'a Object>| {
        let (spec, is_auxiliary) =
            (object.and_then(Object::service), has_named && !policy.names_service(key));
        let selector = spec.map_or(&*USUAL_SELECTOR, |spec| &spec.selector);
        DnsService { key, object, spec, selector, providers: Vec::new(), is_auxiliary }
    };
    if objects.is_empty() {
        let usual = policy.named_services().find(|key| key.namespace == "kube-system");
        return usual.map(|key| service(key, None)).into_iter().collect();
    }
    objects.into_iter().map(|object| service(&object.key, Some(object))).collect()
}

/// An ExternalName Service that only gives another DNS Service a second name.
fn is_alias(store: &Store, policy: &Policy, object: &Object) -> bool {
    let target = object.service().filter(|service| !service.has_cluster_ip()).and_then(|service| {
        let mut labels = service.external_name.split('.');
        let (name, namespace) = (labels.next()?, labels.next()?);
        store.named(object.key.kind, namespace, name).filter(|_| labels.next() == Some("svc"))
    });
    target.is_some_and(|target| {
        policy.is_dns_service(target) && target.service().is_some_and(Service::has_cluster_ip)
    })
}

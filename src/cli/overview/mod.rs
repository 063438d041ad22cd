//! What an audit found, before any fault: the whole path of a query, in its order.

mod text;

use std::net::IpAddr;

use serde::Serialize;

use super::causes::Causes;
use crate::dns::{DnsPath, DnsService, NodeCache, Provider, routes};
use crate::objects::node::is_control_plane;
use crate::objects::{Key, Kind, Object, Store, Text};

#[derive(Serialize)]
pub struct Overview {
    given: Option<GivenFacts>,
    caches: Vec<CacheFacts>,
    services: Vec<ServiceFacts>,
    guard: Guard,
    #[serde(flatten)]
    causes: Causes,
}

/// What the kubelets give each pod.
#[derive(Serialize)]
struct GivenFacts {
    addresses: Vec<IpAddr>,
    domain: Option<String>,
}

#[derive(Serialize)]
struct CacheFacts {
    #[serde(flatten)]
    server: ProviderFacts,
    addresses: Vec<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Guard {
    NotInstalled,
    Reached,
    NotReached,
    NotTried,
    Unknown,
}

#[derive(Serialize)]
struct ServiceFacts {
    #[serde(flatten)]
    key: Key,
    addresses: Vec<String>,
    selector: String,
    providers: Vec<ProviderFacts>,
    pods: Vec<PodFacts>,
}

#[derive(Serialize)]
struct ProviderFacts {
    #[serde(flatten)]
    key: Key,
    images: Vec<Text>,
    /// The release of CoreDNS, if it is known.
    release: Option<String>,
    ready: u32,
    /// The ConfigMap of its Corefile, or of kube-dns's settings.
    configuration: Option<Key>,
    /// The domains in which the server answers for Services.
    domains: Vec<String>,
    zones: Vec<ZoneFacts>,
    autoscalers: Vec<Key>,
}

#[derive(Serialize)]
struct ZoneFacts {
    name: String,
    /// The servers that the zone's queries are forwarded to. The list is empty if the zone is answered locally.
    servers: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodFacts {
    name: Text,
    node: Option<Text>,
    control_plane: Option<bool>,
    ready: bool,
}

impl Overview {
    pub fn of(path: &DnsPath<'_>, guard: Guard, causes: Causes) -> Self {
        let (addresses, domain) = (path.resolv_conf().addresses.clone(), path.resolv_conf().domain.clone());
        Self {
            given: (!addresses.is_empty() || domain.is_some()).then_some(GivenFacts { addresses, domain }),
            caches: path.caches.iter().map(|cache| cache_facts(path, cache)).collect(),
            services: path.services.iter().filter_map(|service| service_facts(path, service)).collect(),
            guard,
            causes,
        }
    }
}

fn service_facts(path: &DnsPath<'_>, service: &DnsService<'_>) -> Option<ServiceFacts> {
    let mut addresses: Vec<_> = service.spec?.addresses().map(|address| address.to_string()).collect();
    addresses.dedup();
    let mut pods: Vec<_> = service.pods(path.store).filter_map(|pod| pod_facts(path.store, pod)).collect();
    pods.sort_by(|a, b| a.name.cmp(&b.name));
    Some(ServiceFacts {
        key: service.key.clone(),
        addresses,
        selector: service.selector.to_string(),
        providers: service.providers.iter().map(|provider| provider_facts(path, provider)).collect(),
        pods,
    })
}

fn cache_facts(path: &DnsPath<'_>, cache: &NodeCache<'_>) -> CacheFacts {
    let mut server = provider_facts(path, cache.provider());
    // The pods look that address up for themselves, so it is the Service that counts.
    if let Some((service, address)) =
        cache.facts().and_then(|it| it.upstream.as_ref().zip(it.upstream_address))
    {
        let servers = server.zones.iter_mut().flat_map(|zone| &mut zone.servers);
        servers.filter(|to| routes::address(to) == Some(address)).for_each(|to| *to = service.to_string());
    }
    CacheFacts { server, addresses: cache.addresses() }
}

fn provider_facts(path: &DnsPath<'_>, provider: &Provider<'_>) -> ProviderFacts {
    let (key, next) = (&provider.object.key, &provider.next);
    let proportional =
        path.autoscalers().into_iter().filter(|it| it.targets.contains(key)).map(|it| it.object);
    let horizontal =
        path.horizontal_autoscalers().into_iter().filter(|(_, target)| target == key).map(|(it, _)| it);
    let mut zones: Vec<_> = next.routes().into_iter().flat_map(|routes| routes.zones.into_owned()).collect();
    zones.sort_by_key(|(name, _)| name == routes::ROOT);
    ProviderFacts {
        key: key.clone(),
        images: next.spec.containers.iter().map(|container| Text::new(&*container.image)).collect(),
        release: next.coredns().and_then(|it| it.release).map(|release| release.to_string()),
        ready: provider.ready(),
        configuration: next.configuration().map(|(config_map, _)| config_map),
        domains: next.domains().into_owned(),
        zones: zones.into_iter().map(|(name, servers)| ZoneFacts { name, servers }).collect(),
        autoscalers: proportional.chain(horizontal).map(|object| object.key.clone()).collect(),
    }
}

fn pod_facts(store: &Store, object: &Object) -> Option<PodFacts> {
    let pod = object.pod()?;
    let node = store.named(Kind::Node, "", &pod.node);
    Some(PodFacts {
        name: object.key.name.clone(),
        node: Some(pod.node.clone()).filter(|name| !name.is_empty()),
        control_plane: node.map(|node| is_control_plane(&node.labels)),
        ready: pod.ready,
    })
}

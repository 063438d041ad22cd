//! The whole path.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Deref;

use super::autoscaler::{self, Autoscaler};
use super::node_cache::NodeCache;
use super::provider::{MAX_EXAMINED, Provider};
use super::resolv_conf::{PodResolvConf, USUAL_DOMAIN};
use super::revision::Revision;
use super::service::{self, DnsService};
use crate::objects::program::Program;
use crate::objects::{Key, Kind, Labels, Object, Store, Write};
use crate::policy::Policy;

pub struct DnsPath<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub services: Vec<DnsService<'a>>,
    pub caches: Vec<NodeCache<'a>>,
    /// This is parsed on demand, because a path is built for every write and YAML is slow to parse.
    resolv_conf: OnceCell<PodResolvConf>,
}

/// One revision of one provider behind one Service, or of a node cache.
#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub service: &'a DnsService<'a>,
    pub provider: &'a Provider<'a>,
    pub revision: &'a Revision<'a>,
}

impl<'a> DnsPath<'a> {
    pub fn new(store: &'a Store, policy: &'a Policy) -> Self {
        Self::around(store, policy, &[])
    }

    /// The path before or after these writes. A Service that was a DNS Service before them is one in both.
    pub fn around(store: &'a Store, policy: &'a Policy, writes: &'a [Write]) -> Self {
        let mut path = Self::without_providers(store, policy, writes);
        path.services.iter_mut().for_each(|service| service.find_providers(store, policy));
        let sets =
            path.running(Program::NodeCache).filter(|it| it.key.kind == Kind::DaemonSet).take(MAX_EXAMINED);
        path.caches = sets.filter_map(|set| NodeCache::of(store, policy, writes, set)).collect();
        path
    }

    /// Builds the path only as far as the Services, for a question that their selectors settle.
    pub fn without_providers(store: &'a Store, policy: &'a Policy, writes: &'a [Write]) -> Self {
        let mut objects = service::find(store, policy, writes);
        objects.truncate(MAX_EXAMINED);
        Self {
            store,
            policy,
            services: if service::is_dns_on_every_node(store) {
                Vec::new()
            } else {
                service::of(policy, objects)
            },
            caches: Vec::new(),
            resolv_conf: OnceCell::new(),
        }
    }

    fn running(&self, program: Program) -> impl Iterator<Item = &'a Object> + use<'a> {
        let policy = self.policy;
        self.store.running(program).filter(move |object| policy.guards(&object.key.namespace))
    }

    /// The notice to give if the path has so many parts that some may not be examined.
    pub fn crowding(&self) -> Option<String> {
        let providers = self.services.iter().map(|service| service.providers.len());
        let revisions = self.providers().map(|provider| provider.earlier.len());
        let others = [self.services.len(), self.caches.len(), self.running(Program::Autoscaler).count()];
        providers.chain(revisions).chain(others).any(|count| count >= MAX_EXAMINED).then(|| {
            format!("the DNS path has {MAX_EXAMINED} or more Services, providers, revisions, caches or autoscalers, and no more are checked")
        })
    }

    /// The address and the domain that pods are given, as far as kubeadm's `kubelet-config` says.
    pub fn resolv_conf(&self) -> &PodResolvConf {
        self.resolv_conf.get_or_init(|| PodResolvConf::read(self.store).unwrap_or_default())
    }

    /// The cluster's domain: the one that pods are given, or else the one that is served.
    pub fn domain(&self) -> String {
        let served = || {
            let mut servers =
                self.servers().filter(|it| !it.service.is_auxiliary && it.provider.is_running());
            let domains = servers.find_map(|it| Some(it.revision.domains()).filter(|it| !it.is_empty()))?;
            domains.iter().find(|it| *it == USUAL_DOMAIN).or(domains.first()).cloned()
        };
        self.resolv_conf().domain.clone().or_else(served).unwrap_or_else(|| USUAL_DOMAIN.to_owned())
    }

    /// The DNS Services, and then what stands in a Service's place for each node cache.
    pub fn fronts(&self) -> impl Iterator<Item = &DnsService<'a>> {
        self.services.iter().chain(self.caches.iter().map(|cache| &cache.front))
    }

    /// The caches that pods send their queries to, or may.
    pub fn used_caches(&self) -> impl Iterator<Item = &NodeCache<'a>> {
        self.caches.iter().filter(|cache| !cache.used_addresses(self.resolv_conf()).is_empty())
    }

    /// The Services besides the DNS Services that a cache forwards to.
    pub fn cache_upstreams(&self) -> Vec<DnsService<'a>> {
        let is_upstream = |object: &&Object| {
            self.caches
                .iter()
                .any(|cache| cache.key().namespace == object.key.namespace && cache.forwards_to(object))
                && !self.services.iter().any(|service| *service.key == object.key)
        };
        let upstreams = self.store.all(Kind::Service).filter(is_upstream).take(MAX_EXAMINED);
        upstreams.filter_map(|object| DnsService::second_way(self.store, self.policy, object)).collect()
    }

    /// The cluster-proportional-autoscalers that are meant for a provider.
    pub fn autoscalers(&self) -> Vec<Autoscaler<'a>> {
        let all = self.running(Program::Autoscaler).take(MAX_EXAMINED).filter_map(Autoscaler::of);
        all.filter(|it| it.is_for_dns(self.store, &self.services)).collect()
    }

    /// The HorizontalPodAutoscalers of providers, each with its target.
    pub fn horizontal_autoscalers(&self) -> Vec<(&'a Object, Key)> {
        autoscaler::horizontal(self.store, &self.services)
    }

    /// The providers of every DNS Service, and the node caches.
    pub fn providers(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.fronts().flat_map(|service| &service.providers)
    }

    /// Each revision of each examined provider and node cache.
    pub fn servers(&self) -> impl Iterator<Item = Server<'_>> {
        self.fronts().flat_map(|service| {
            service.examined_providers().flat_map(move |provider| {
                provider.revisions().map(move |revision| Server { service, provider, revision })
            })
        })
    }

    /// The ConfigMap and its key that hold the Corefile of the next DNS pod.
    pub fn corefile(&self) -> Option<(Key, String)> {
        let mut servers =
            self.servers().filter(|it| it.is_next && !it.is_cache() && !it.service.is_auxiliary);
        servers.find_map(|server| server.coredns().and(server.configuration()))
    }

    /// The labels of the pods in `namespace` that the policy's `placement` is about.
    pub fn placed_labels(&self, namespace: &str) -> impl Iterator<Item = &'a Labels> {
        let services = self.services.iter().filter(move |service| service.key.namespace == namespace);
        let is_guarded = self.policy.guards(namespace);
        let all = services.map(|service| service.selector).chain(&self.policy.placement.companions);
        all.filter(move |labels| is_guarded && !labels.is_empty())
    }
}

impl<'a> Deref for Server<'a> {
    type Target = Revision<'a>;

    fn deref(&self) -> &Revision<'a> {
        self.revision
    }
}

impl Server<'_> {
    /// Whether this is a node cache, which serves only its own node.
    pub fn is_cache(&self) -> bool {
        self.service.key.kind != Kind::Service
    }

    /// The path of a field of the CoreDNS container.
    pub fn container_field(&self, field: &str) -> String {
        let index = self.coredns().map_or(0, |coredns| coredns.container);
        self.provider.pod_field(&format!("containers.{index}.{field}"))
    }
}

impl fmt::Display for Server<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let revision = if self.is_next { "" } else { " (an earlier revision, which still serves)" };
        write!(f, "{}{revision}", self.provider)
    }
}

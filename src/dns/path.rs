//! The whole path.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Deref;

use foldhash::HashMap;

use super::autoscaler::{self, Autoscaler};
use super::crowd::{self, Examined, MAX_EXAMINED};
use super::given::{Given, USUAL_DOMAIN};
use super::node_cache::NodeCache;
use super::provider::Provider;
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
    writes: &'a [Write],
    given: OnceCell<Given>,
    /// Some Services or caches are left out.
    is_thinned: bool,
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
        path.services.iter_mut().for_each(|service| service.find_providers(store, policy, writes));
        let mut sets = path.running(Program::NodeCache);
        sets.retain(|it| it.key.kind == Kind::DaemonSet);
        path.is_thinned |= path.thin(&mut sets);
        path.caches = sets.into_iter().filter_map(|it| NodeCache::of(store, policy, writes, it)).collect();
        path
    }

    /// Only as far as the Services, for a question that their selectors settle.
    pub fn without_providers(store: &'a Store, policy: &'a Policy, writes: &'a [Write]) -> Self {
        let (services, caches, given, is_thinned) = Default::default();
        let mut path = Self { store, policy, services, caches, writes, given, is_thinned };
        let mut objects = service::find(store, policy, writes);
        path.is_thinned = path.thin(&mut objects);
        path.services = service::of(policy, objects);
        path
    }

    fn thin(&self, objects: &mut Vec<&Object>) -> bool {
        crowd::thin(objects, self.writes, |object| &object.key)
    }

    fn running(&self, program: Program) -> Vec<&'a Object> {
        self.store.running(program).filter(|it| self.policy.guards(&it.key.namespace)).collect()
    }

    /// Or the old faults of a provider that moves up in a crowd would look new.
    pub fn examine_no_more_than(&mut self, before: &DnsPath<'_>) {
        if !before.has_unexamined_providers() {
            return;
        }
        // Static pods share an identity.
        let mut most = HashMap::default();
        for provider in before.providers() {
            let examined = most.entry(&provider.identity).or_insert(Examined::Nothing);
            *examined = provider.examined.max(*examined);
        }
        for provider in self.services.iter_mut().flat_map(|service| &mut service.providers) {
            if let Some(examined) = most.get(&provider.identity) {
                provider.examined = provider.examined.min(*examined);
            }
        }
    }

    fn has_unexamined_providers(&self) -> bool {
        self.providers().any(|it| it.examined < Examined::EveryRevision)
    }

    /// What to say if some of it is not examined.
    pub fn crowding(&self) -> Option<String> {
        let mut others = [self.running(Program::Autoscaler), self.upstream_objects()];
        let is_crowded =
            self.is_thinned || self.has_unexamined_providers() || others.iter_mut().any(|it| self.thin(it));
        is_crowded.then(|| {
            format!("the DNS path has more than {MAX_EXAMINED} Services, providers, revisions, caches or autoscalers, and the rest are not checked")
        })
    }

    /// The address and the domain that pods are given, as far as kubeadm's `kubelet-config` says.
    pub fn given(&self) -> &Given {
        self.given.get_or_init(|| Given::read(self.store).unwrap_or_default())
    }

    /// The cluster's domain: the one that pods are given, or else the one that is served.
    pub fn domain(&self) -> String {
        let served = || {
            let mut servers =
                self.servers().filter(|it| !it.service.is_auxiliary && it.provider.is_running());
            let domains = servers.find_map(|it| Some(it.revision.domains()).filter(|it| !it.is_empty()))?;
            domains.iter().find(|it| *it == USUAL_DOMAIN).or(domains.first()).cloned()
        };
        self.given().domain.clone().or_else(served).unwrap_or_else(|| USUAL_DOMAIN.to_owned())
    }

    /// The DNS Services, and then what stands in a Service's place for each node cache.
    pub fn fronts(&self) -> impl Iterator<Item = &DnsService<'a>> {
        self.services.iter().chain(self.caches.iter().map(|cache| &cache.front))
    }

    /// The caches that pods send their queries to, or may.
    pub fn used_caches(&self) -> impl Iterator<Item = &NodeCache<'a>> {
        self.caches.iter().filter(|cache| !cache.used_addresses(self.given()).is_empty())
    }

    /// The Services besides the DNS Services that a cache forwards to.
    pub fn cache_upstreams(&self) -> Vec<DnsService<'a>> {
        let mut objects = self.upstream_objects();
        self.thin(&mut objects);
        let second_way = |object| DnsService::second_way(self.store, self.policy, self.writes, object);
        objects.into_iter().filter_map(second_way).collect()
    }

    fn upstream_objects(&self) -> Vec<&'a Object> {
        let mut objects: Vec<_> = self.caches.iter().flat_map(|cache| cache.upstreams(self.store)).collect();
        objects.retain(|object| {
            self.caches.iter().any(|cache| cache.key().namespace == object.key.namespace)
                && !self.services.iter().any(|service| *service.key == object.key)
        });
        objects.sort_by_key(|object| &object.key);
        objects.dedup_by_key(|object| &object.key);
        objects
    }

    /// The cluster-proportional-autoscalers that are meant for a provider.
    pub fn autoscalers(&self) -> Vec<Autoscaler<'a>> {
        let mut objects = self.running(Program::Autoscaler);
        self.thin(&mut objects);
        let all = objects.into_iter().filter_map(Autoscaler::of);
        all.filter(|it| it.is_for_dns(self.store, &self.services)).collect()
    }

    /// The HorizontalPodAutoscalers of providers, each with its target.
    pub fn horizontal_autoscalers(&self) -> Vec<(&'a Object, Key)> {
        autoscaler::horizontal(self.store, &self.services)
    }

    /// The node caches too.
    pub fn providers(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.fronts().flat_map(|service| &service.providers)
    }

    /// Those that are examined, which is all but in a crowd.
    pub fn servers(&self) -> impl Iterator<Item = Server<'_>> {
        self.fronts().flat_map(|service| {
            service.providers.iter().flat_map(move |provider| {
                provider.examined_revisions().map(move |revision| Server { service, provider, revision })
            })
        })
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
    /// It is a node's cache, which serves its own node alone.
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

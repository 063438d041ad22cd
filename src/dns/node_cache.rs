//! NodeLocal DNSCache: a DaemonSet that holds the pods' DNS address on every node, and forwards what it does not know.

use std::cell::OnceCell;
use std::net::IpAddr;

use foldhash::HashSet;

use super::coredns::{CacheFacts, ServerContext};
use super::provider::Provider;
use super::resolv_conf::PodResolvConf;
use super::routes::Routes;
use super::service::DnsService;
use super::{flags, routes};
use crate::objects::pod_spec::Container;
use crate::objects::program::Program;
use crate::objects::{Key, Kind, Object, Store, Write};
use crate::policy::Policy;

/// There is a pod on every node, and the path is worked out for every write. Pods come in the order of their random
/// names, so the first few show the revisions that most nodes run.
const SAMPLED_PODS: usize = 16;

pub struct NodeCache<'a> {
    /// The cache in the role of a Service. The key is the DaemonSet's, and there is no spec.
    pub front: DnsService<'a>,
    pub container: &'a Container,
    /// The addresses that the cache forwards to. They are kept, because every Service is looked up in them.
    targets: OnceCell<HashSet<IpAddr>>,
}

impl<'a> NodeCache<'a> {
    pub(super) fn of(
        store: &'a Store,
        policy: &'a Policy,
        writes: &'a [Write],
        object: &'a Object,
    ) -> Option<Self> {
        let (template, namespace) = (object.as_provider()?, object.key.namespace.as_str());
        let container = template.spec.containers.iter().find(|it| Program::NodeCache.runs_in(it))?;
        let context = ServerContext { store, policy, namespace, service: None, is_auxiliary: false };
        let selector = &object.workload()?.selector.match_labels;
        let mut pods: Vec<_> = store.pods(namespace, selector).take(SAMPLED_PODS).collect();
        let written = writes.iter().filter(|write| write.key.kind == Kind::Pod).take(SAMPLED_PODS);
        pods.extend(written.filter_map(|write| store.get(&write.key)));
        pods.sort_by_key(|pod| &pod.key);
        pods.dedup_by_key(|pod| &pod.key);
        pods.retain(|pod| pod.owner().as_ref() == Some(&object.key));
        let providers = vec![Provider::with_pods(context, object, template, &pods)];
        let front = DnsService {
            key: &object.key,
            object: None,
            spec: None,
            selector,
            providers,
            is_auxiliary: false,
        };
        Some(Self { front, container, targets: OnceCell::new() })
    }

    pub fn key(&self) -> &'a Key {
        self.front.key
    }

    pub fn provider(&self) -> &Provider<'a> {
        &self.front.providers[0]
    }

    /// `None` while its Corefile cannot be read.
    pub fn facts(&self) -> Option<&CacheFacts> {
        self.provider().next.coredns().filter(|it| it.report.is_some())?.cache.as_ref()
    }

    /// The addresses that the cache holds on each node.
    pub fn addresses(&self) -> Vec<IpAddr> {
        flags::local_addresses(self.container)
    }

    /// The cache's addresses that pods send queries to, or all of them if the pods' name servers are unknown.
    pub fn used_addresses(&self, resolv_conf: &PodResolvConf) -> Vec<IpAddr> {
        let mut addresses = self.addresses();
        addresses
            .retain(|address| resolv_conf.addresses.is_empty() || resolv_conf.addresses.contains(address));
        addresses
    }

    /// The Service that the cache's arguments name, whether or not its Corefile uses that Service.
    pub fn named_upstream(&self) -> Option<Key> {
        flags::upstream_service(self.container, &self.key().namespace)
    }

    /// Whether the cache sends queries to this Service, by name or by address.
    pub fn forwards_to(&self, service: &Object) -> bool {
        self.facts().is_some_and(|facts| facts.upstream.as_ref() == Some(&service.key))
            || service.service().is_some_and(|spec| spec.addresses().any(|own| self.targets().contains(&own)))
    }

    fn targets(&self) -> &HashSet<IpAddr> {
        self.targets.get_or_init(|| {
            let routes = self.provider().next.routes();
            routes.iter().flat_map(Routes::servers).filter_map(|it| routes::address(it)).collect()
        })
    }
}

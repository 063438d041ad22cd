//! The whole path.

use std::fmt;
use std::ops::Deref;

use super::provider::Provider;
use super::revision::Revision;
use super::service::{self, DnsService};
use crate::objects::{Labels, Store, Write};
use crate::policy::Policy;

pub struct DnsPath<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub services: Vec<DnsService<'a>>,
}

/// One revision of one provider behind one Service.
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
        path
    }

    /// Only as far as the Services, for a question that their selectors settle.
    pub fn without_providers(store: &'a Store, policy: &'a Policy, writes: &'a [Write]) -> Self {
        Self { store, policy, services: service::find(store, policy, writes) }
    }

    pub fn providers(&self) -> impl Iterator<Item = &Provider<'a>> {
        self.services.iter().flat_map(|service| &service.providers)
    }

    pub fn servers(&self) -> impl Iterator<Item = Server<'_>> {
        self.services.iter().flat_map(|service| {
            service.providers.iter().flat_map(move |provider| {
                provider.revisions().map(move |revision| Server { service, provider, revision })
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

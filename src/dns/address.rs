//! Who holds the addresses that queries are sent to, and which one a lost Service had.

use std::net::IpAddr;

use super::node_cache::NodeCache;
use super::path::DnsPath;
use super::routes;
use super::service::DnsService;
use crate::objects::port::DNS_PORT;
use crate::objects::{Key, Object};

impl DnsPath<'_> {
    /// Whether a DNS Service has it, or another Service with port 53.
    pub fn is_a_services(&self, address: IpAddr) -> bool {
        let others = self.store.dns_candidates().filter_map(Object::service).flat_map(|it| it.addresses());
        self.services.iter().flat_map(DnsService::addresses).chain(others).any(|own| own == address)
    }

    /// Whether a Service or a node cache has this address.
    pub fn holds(&self, address: IpAddr) -> bool {
        self.is_a_services(address) || self.caches.iter().any(|cache| cache.addresses().contains(&address))
    }

    /// Whether a cache's `forward` to this server goes to the cluster's DNS.
    pub fn is_cluster_dns(&self, cache: &NodeCache<'_>, server: &str) -> bool {
        routes::endpoint(server).filter(|to| to.port() == DNS_PORT).is_some_and(|to| {
            cache.facts().is_some_and(|it| it.upstream_address == Some(to.ip()))
                || self.is_a_services(to.ip())
        })
    }

    /// The address to bring a Service back with: the one that pods are given, that it was seen with, that a node
    /// cache asks or stands in for, or that a Service of another name was seen with.
    pub fn address_to_restore(&self, service: &Key) -> Option<IpAddr> {
        let domain = self.domain();
        let of_cache = |cache: &NodeCache<'_>| {
            let routes = cache
                .provider()
                .next
                .routes()
                .filter(|_| cache.facts().is_some_and(|it| it.upstream.is_none()));
            let asked =
                routes.as_ref().and_then(|it| it.of(&domain)).filter(|(zone, _)| *zone != routes::ROOT);
            let asked =
                asked.into_iter().flat_map(|(_, servers)| servers).filter_map(|it| routes::address(it));
            asked.chain(cache.addresses().into_iter().skip(1)).collect::<Vec<_>>()
        };
        let is_a_caches_own = |address: &IpAddr| {
            is_link_local(*address) || self.caches.iter().any(|it| it.addresses().first() == Some(address))
        };
        let name_servers =
            self.resolv_conf().addresses.iter().copied().filter(|address| !is_a_caches_own(address));
        let seen = self.store.first_addresses().iter().map(|(_, address)| *address);
        let all = name_servers
            .chain(self.store.first_address(service))
            .chain(self.caches.iter().flat_map(of_cache));
        all.chain(seen).find(|address| !is_link_local(*address) && !self.is_a_services(*address))
    }
}

/// No Service has such an address, and node caches usually do.
pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

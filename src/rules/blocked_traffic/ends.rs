//! The ends of the flows that DNS needs.

use std::net::IpAddr;

use crate::dns::{DnsService, Provider};
use crate::network::{End, Flow, Network, Place, Pod, Verdict};
use crate::objects::port::{DNS_PORT, Port, Protocol};
use crate::objects::{Key, Kind, Labels};
use crate::rules::Context;

pub const PROTOCOLS: [Protocol; 2] = [Protocol::Udp, Protocol::Tcp];
static NO_LABELS: Labels = Labels::NONE;

pub struct Ends<'a> {
    pub context: &'a Context<'a>,
    pub network: Network<'a>,
    /// The Services that lead to the DNS pods, and some of those pods' addresses.
    services: Vec<&'a Key>,
    samples: Vec<IpAddr>,
    domain: String,
    /// The node cache on the host's network that pods send their queries to, with its addresses.
    pub cache: Option<(&'a Key, Vec<IpAddr>)>,
}

impl<'a> Ends<'a> {
    pub fn of(context: &'a Context<'a>) -> Self {
        let store = context.path.store;
        let pods = context.path.services.iter().flat_map(|service| service.pods(store));
        let leads_to_dns = |selector: &Labels| {
            !selector.is_empty() && context.providers().any(|it| it.next.labels.includes(selector))
        };
        let others = store
            .dns_candidates()
            .filter(|it| it.service().is_some_and(|spec| leads_to_dns(&spec.selector)))
            .map(|it| &it.key);
        let cache = context.path.used_caches().find(|cache| cache.provider().next.spec.host_network);
        Self {
            context,
            network: Network::new(store, context.writes),
            services: context
                .path
                .services
                .iter()
                .map(|service| service.key)
                .chain(others.take(16))
                .collect(),
            samples: pods.filter_map(|it| it.pod()?.address).take(16).collect(),
            domain: context.domain(),
            cache: cache.map(|cache| (cache.key(), cache.used_addresses(context.resolv_conf()))),
        }
    }

    /// A pod of this namespace with no labels.
    pub fn pod_in<'s>(&'s self, namespace: &'s str) -> Pod<'s> {
        let namespace_labels =
            self.context.store.named(Kind::Namespace, "", namespace).map_or(&NO_LABELS, |it| &it.labels);
        let samples =
            (&self.samples[..], self.context.services.iter().flat_map(DnsService::addresses).next());
        Pod {
            namespace,
            namespace_labels,
            labels: &NO_LABELS,
            account: "default",
            is_any: false,
            spec: None,
            services: &[],
            samples,
        }
    }

    /// Without a provider, the Service's selector stands in for its pods' labels.
    pub fn server<'s>(&'s self, service: &'s DnsService<'s>, provider: Option<&'s Provider<'s>>) -> End<'s> {
        let (pod, spec) = (self.pod_in(&service.key.namespace), provider.map(|it| it.next.spec));
        if spec.is_some_and(|spec| spec.host_network) {
            return End::Host(Place::OtherNode, None);
        }
        let (labels, account) = (
            provider.map_or(service.selector, |it| it.next.labels),
            spec.map_or("coredns", |it| it.service_account()),
        );
        End::Pod(Pod { labels, account, spec, services: &self.services, ..pod })
    }

    /// The flows that would take a query from `client` to the DNS pods, one for each Service and provider.
    pub fn to_servers<'s>(&'s self, from: End<'s>, protocol: Protocol) -> impl Iterator<Item = Flow<'s>> {
        self.context.path.services.iter().flat_map(move |service| {
            let providers =
                service.examined().map(Some).chain(service.examined().next().is_none().then_some(None));
            providers.filter_map(move |provider| {
                let port = match service
                    .spec
                    .map_or(Some(&Port::Number(DNS_PORT)), |spec| spec.dns_target(protocol))?
                {
                    Port::Number(number) => *number,
                    named => provider?.next.spec.port_number(named, protocol)?,
                };
                Some(Flow {
                    from,
                    to: self.server(service, provider),
                    protocol,
                    port,
                    domain: Some(&self.domain),
                })
            })
        })
    }

    /// As [`Self::to_servers`], unless a node cache takes the queries first.
    pub fn queries<'s>(&'s self, client: Pod<'s>, protocol: Protocol) -> Vec<Flow<'s>> {
        let (from, domain) = (End::Pod(client), Some(self.domain.as_str()));
        match &self.cache {
            Some((_, addresses)) => addresses
                .iter()
                .map(|it| Flow {
                    from,
                    to: End::Host(Place::Cache, Some(*it)),
                    protocol,
                    port: DNS_PORT,
                    domain,
                })
                .collect(),
            None => self.to_servers(from, protocol).collect(),
        }
    }

    /// One flow that gets through is enough, since a client falls back on the next server.
    pub fn block_of<'s>(
        &self,
        flows: impl IntoIterator<Item = Flow<'s>>,
    ) -> Option<(crate::network::Block<'a>, u16)> {
        let block = |flow: Flow<'_>| {
            if let Verdict::Deny(block) = self.network.verdict(&flow) {
                Some((block, flow.port))
            } else {
                None
            }
        };
        flows.into_iter().map(block).collect::<Option<Vec<_>>>()?.into_iter().next()
    }
}

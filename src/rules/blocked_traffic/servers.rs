//! Whether the DNS pods reach the API server and their upstream servers.

use std::net::IpAddr;

use super::ends::Ends;
use super::messages::{self, Blocked};
use crate::dns::{DnsService, Provider, rights, routes};
use crate::network::{End, Flow, Place};
use crate::objects::endpoint_slice::{API_SERVER, EndpointSlice};
use crate::objects::node::Node;
use crate::objects::port::{DNS_PORT, Protocol};
use crate::objects::rbac::Rights;
use crate::objects::{Kind, Object};
use crate::rules::Fault;

/// The ports that distributions give the API server, for when its EndpointSlice is not known.
const USUAL_API_PORTS: [u16; 5] = [6443, 443, 7443, 8443, 16443];

pub fn check(ends: &Ends<'_>, faults: &mut Vec<Fault>) {
    for service in
        ends.context.services.iter().filter(|service| ends.network.may_restrict(&service.key.namespace))
    {
        for provider in service.examined() {
            let from = ends.server(service, Some(provider));
            faults.extend(api_server(ends, service, provider, from));
            faults.extend(upstream(ends, service, provider, from));
        }
    }
}

fn api_server(
    ends: &Ends<'_>,
    service: &DnsService<'_>,
    provider: &Provider<'_>,
    from: End<'_>,
) -> Option<Fault> {
    let (store, needs) = (ends.context.store, rights::needed(&provider.next).certain != Rights::NONE);
    if !needs && provider.next.coredns().is_some() {
        return None;
    }
    let slice =
        store.named(Kind::EndpointSlice, API_SERVER.0, API_SERVER.1).and_then(Object::facts::<EndpointSlice>);
    let known = slice
        .and_then(|slice| Some((&slice.addresses, slice.port?)))
        .filter(|(addresses, _)| !addresses.is_empty());
    let place = |address: IpAddr| {
        let nodes = || {
            store.all(Kind::Node).filter_map(|node| Some((&node.key.name, &node.facts::<Node>()?.addresses)))
        };
        let node = nodes().find(|(_, addresses)| addresses.contains(&address)).map(|(name, _)| name);
        let is_on_node =
            (node.is_some() || nodes().any(|(_, addresses)| !addresses.is_empty())).then_some(node.is_some());
        let shares_node = nodes().nth(1).is_none()
            || service.pods(store).filter_map(Object::pod).any(|pod| Some(&pod.node) == node);
        End::Host(Place::ApiServer { is_on_node, shares_node }, Some(address))
    };
    let targets: Vec<_> = match known {
        Some((addresses, port)) => addresses.iter().map(|address| (place(*address), port)).collect(),
        None => USUAL_API_PORTS
            .map(|port| (End::Host(Place::ApiServer { is_on_node: None, shares_node: true }, None), port))
            .into(),
    };
    let (block, port) = ends.block_of(targets.into_iter().map(|(to, port)| Flow {
        from,
        to,
        protocol: Protocol::Tcp,
        port,
        domain: None,
    }))?;
    let fault =
        messages::api_server(service.key, provider, &Blocked { block, port, protocols: vec![Protocol::Tcp] });
    Some(fault.likely_if(!(needs && known.is_some() && ends.network.agent.is_certain)))
}

fn upstream(ends: &Ends<'_>, service: &DnsService<'_>, provider: &Provider<'_>, from: End<'_>) -> Vec<Fault> {
    let (found, resolv_conf) = (provider.next.routes(), ["/etc/resolv.conf".to_owned()]);
    let servers = found
        .as_ref()
        .filter(|_| provider.next.coredns().is_some())
        .map_or(&resolv_conf[..], |it| it.upstreams());
    let is_service = |address| {
        ends.context
            .store
            .dns_candidates()
            .filter_map(Object::service)
            .any(|it| it.addresses().any(|own| own == address))
    };
    if servers
        .iter()
        .filter_map(|server| routes::address(server))
        .any(|address| address.is_loopback() || is_service(address))
    {
        return Vec::new();
    }
    let flows = |protocol| {
        servers.iter().map(move |server| {
            let (to, port) = (
                End::Host(Place::Outside, routes::address(server)),
                routes::endpoint(server).map_or(DNS_PORT, |it| it.port()),
            );
            match server.starts_with("tls://") {
                true => Flow {
                    from,
                    to,
                    protocol: Protocol::Tcp,
                    port: if port == DNS_PORT { 853 } else { port },
                    domain: None,
                },
                false => Flow { from, to, protocol, port, domain: None },
            }
        })
    };
    Blocked::of(|protocol| ends.block_of(flows(protocol)))
        .map_or_else(Vec::new, |blocked| messages::upstream(service.key, provider, &blocked))
}

//! A pod's CoreDNS: its container, its release, and what the checker makes of its Corefile.

mod cache;

use std::net::IpAddr;

pub use cache::CacheFacts;

use super::files::Files;
use super::{flags, image};
use crate::corefile::{
    self, Build, Container as _, Expectations, Input, Lookup, Probe, Release, Report, resolve_path,
};
use crate::objects::Store;
use crate::objects::pod_spec::{Container, PodSpec};
use crate::objects::port::{DNS_PORT, Protocol};
use crate::objects::program::Program;
use crate::objects::service::Service;
use crate::policy::Policy;

/// Where a server runs, and what is sent to it.
#[derive(Clone, Copy)]
pub struct ServerContext<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub namespace: &'a str,
    /// `None` while there is no DNS Service.
    pub service: Option<&'a Service>,
    /// Another Service is the cluster's DNS, so this server need not know the cluster's names.
    pub is_auxiliary: bool,
}

impl ServerContext<'_> {
    fn target_port(&self, pod: &PodSpec, protocol: Protocol) -> Option<u16> {
        pod.port_number(self.service?.dns_target(protocol)?, protocol)
    }
}

pub struct CoreDns {
    /// The index of the CoreDNS container in the pod spec.
    pub container: usize,
    /// Whether the container runs a released image of CoreDNS, with the image's own command.
    pub is_stock: bool,
    /// `None` for a custom build that the policy does not name.
    pub release: Option<Release>,
    /// The release, if the image is the CoreDNS project's own, whose user and files are known.
    pub upstream: Option<Release>,
    /// The path of the Corefile in the container, if that is known.
    pub path: Option<String>,
    /// `None` when the Corefile cannot be read.
    pub report: Option<Report>,
    /// The Corefile is known not to be there.
    pub is_missing: bool,
    /// Whether the Corefile imports a file from an optional ConfigMap that may not have been created yet.
    pub awaits_config_map: bool,
    /// This is set only for the CoreDNS inside NodeLocal DNSCache.
    pub cache: Option<CacheFacts>,
}

impl CoreDns {
    /// `None` for a pod that runs some other server.
    pub(super) fn find(context: ServerContext<'_>, pod: &PodSpec) -> Option<Self> {
        if let Some(index) = pod.containers.iter().position(|it| Program::NodeCache.runs_in(it)) {
            return Some(cache::read(context, pod, index, &pod.containers[index]));
        }
        let (index, container) = server_container(context, pod)?;
        let tagged = image::stock_release(container);
        let release =
            tagged.filter(|release| release.is_in_table()).or(context.policy.coredns.version).or(tagged);
        let is_stock =
            tagged.is_some() && flags::program(container).is_none_or(|program| program == "coredns");
        let files = Files::new(context.store, context.namespace, pod, container, is_stock);
        let builds = || {
            context.store.evidence().builds.iter().filter(|it| it.repository == container.image.repository())
        };
        let usual = || {
            // The image runs without `-conf`, so its entrypoint names the Corefile.
            let mounted = container.volume_mounts.iter().flat_map(|it| {
                [format!("{}/Corefile", it.mount_path.trim_end_matches('/')), it.mount_path.to_string()]
            });
            let mut found = mounted
                .filter(|path| path.ends_with("/Corefile") && matches!(files.entry(path), Lookup::File(_)));
            match builds().next() {
                Some(_) => found.next().map(Into::into),
                None => is_stock.then_some("Corefile".into()),
            }
        };
        let conf = flags::values(container, &["conf"]).last().unwrap_or_else(usual);
        let path = conf.map(|conf| resolve_path(files.working_directory(), &conf));
        let plugins = builds().flat_map(|it| &it.plugins).chain(&context.policy.coredns.extra_plugins);
        let plugins: Vec<_> = plugins.cloned().collect();
        let found = path.as_deref().map_or(Lookup::Unknown, |path| files.entry(path));
        let report = path.as_deref().and_then(|path| {
            let Lookup::File(text) = found else { return None };
            let build = Build::new(release, &plugins);
            let input = Input { path, text, build, default_port: default_port(container), container: &files };
            let needs_kubernetes = context.policy.coredns.extra_plugins.is_empty()
                && builds().any(|it| it.has_kubernetes && !it.plugins.is_empty());
            let expected = Expectations { needs_kubernetes, ..expectations(context, pod, container, &files) };
            let mut report = corefile::check(&input, Some(&expected));
            report.faults.retain(|fault| {
                !builds().any(|it| it.image == *container.image && it.tolerated.contains(&fault.cause))
            });
            Some(report)
        });
        Some(Self {
            container: index,
            is_stock,
            release,
            upstream: image::upstream_release(container),
            is_missing: matches!(found, Lookup::Missing | Lookup::Directory),
            awaits_config_map: files.awaits_config_map.get(),
            cache: None,
            path,
            report,
        })
    }
}

fn default_port(container: &Container) -> Option<u16> {
    flags::values(container, &["dns.port", "p"]).last().map_or(Some(DNS_PORT), |port| port?.parse().ok())
}

fn declares(container: &Container, number: u16, protocol: Protocol) -> bool {
    container.ports.iter().any(|port| port.container_port == number && port.protocol == protocol)
}

/// The container that looks most like CoreDNS by its image, its arguments and its port.
fn server_container<'a>(context: ServerContext<'_>, pod: &'a PodSpec) -> Option<(usize, &'a Container)> {
    let port = context.target_port(pod, Protocol::Udp).unwrap_or(DNS_PORT);
    let candidates = pod.containers.iter().enumerate().rev().filter_map(|(index, container)| {
        let has_conf = flags::values(container, &["conf"]).next().is_some();
        let (is_stock, has_port) =
            (image::has_stock_name(container), declares(container, port, Protocol::Udp));
        let is_like = container.image.name().contains("coredns") && (has_port || pod.containers.len() == 1);
        let score = [is_stock, has_conf, has_port].into_iter().filter(|sign| *sign).count();
        (is_stock || has_conf || is_like).then_some(((score, is_stock), (index, container)))
    });
    candidates.max_by_key(|(likeness, _)| *likeness).map(|(_, found)| found)
}

/// What the Service, the kubelet and the pod's DNS settings expect of `container`.
fn expectations<'a>(
    context: ServerContext<'_>,
    pod: &'a PodSpec,
    container: &'a Container,
    files: &Files<'_>,
) -> Expectations<'a> {
    let port = |protocol| {
        let number = context.target_port(pod, protocol)?;
        // Another container, such as a cache, may stand in front.
        let is_anothers = !declares(container, number, protocol)
            && pod.containers.iter().chain(&pod.init_containers).any(|it| declares(it, number, protocol));
        (!is_anothers).then_some(number)
    };
    let has_own_resolv_conf = files.is_mounted("/etc/resolv.conf");
    let is_cluster_first = pod.is_cluster_first();
    let resolvers = pod.dns_config.nameservers.iter().filter(|_| !has_own_resolv_conf);
    Expectations {
        addresses: context.service.iter().flat_map(|spec| spec.addresses()).collect(),
        pod_addresses: pod_addresses(context),
        is_alone: !has_sidecars(pod),
        port: port(Protocol::Udp),
        tcp_port: port(Protocol::Tcp),
        is_auxiliary: context.is_auxiliary,
        probes: probes(pod, container, &[]),
        resolvers: resolvers.filter_map(|address| address.parse().ok()).collect(),
        has_other_resolvers: !is_cluster_first
            && (&*pod.dns_policy != "None" || pod.dns_config.nameservers.len() > 1),
        resolves_through_itself: is_cluster_first && !context.is_auxiliary && !has_own_resolv_conf,
        ..Expectations::default()
    }
}

/// The DNS pods are on the same network as their clients, and their addresses are at hand.
fn pod_addresses(context: ServerContext<'_>) -> Vec<IpAddr> {
    const SAMPLED_PODS: usize = 16;
    let selector = context.service.map(|service| &service.selector).filter(|selector| !selector.is_empty());
    let pods = selector.into_iter().flat_map(|selector| context.store.pods(context.namespace, selector));
    pods.take(SAMPLED_PODS)
        .filter_map(|it| it.live_pod().filter(|pod| !pod.spec.host_network)?.address)
        .collect()
}

fn has_sidecars(pod: &PodSpec) -> bool {
    pod.containers.len() + pod.init_containers.len() > 1 || pod.host_network
}

/// The container's probes that are sent to the pod itself, or to one of the `held` addresses.
fn probes<'a>(pod: &PodSpec, container: &'a Container, held: &[IpAddr]) -> Vec<Probe<'a>> {
    let has_sidecars = has_sidecars(pod);
    let probes = container.probes().filter_map(|(kind, probe)| {
        let target = probe.http_get.as_ref().or(probe.tcp_socket.as_ref())?;
        let is_local = pod.host_network && ["127.0.0.1", "::1", "localhost"].contains(&&*target.host);
        let path = probe.http_get.as_ref().map(|get| &*get.path);
        let port = container.port_number(&target.port)?;
        let host = target.host.parse().ok();
        let is_own = target.host.is_empty() || host.is_some_and(|host| held.contains(&host));
        (is_local || is_own).then_some(Probe { kind, port, path, host, is_local, has_sidecars })
    });
    probes.collect()
}

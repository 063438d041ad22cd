//! A provider's CoreDNS: its container, its release, and what the checker makes of its Corefile.

use super::files::Files;
use super::flags;
use crate::corefile::{
    self, Build, Cluster, Container as _, Input, Lookup, Probe, Release, Report, resolve_path,
};
use crate::objects::network::{DNS_PORT, Protocol};
use crate::objects::pod_spec::{Container, PodSpec};
use crate::rules::{DnsService, Provider, Scene};

/// The last part of the path under which registries and distributions ship CoreDNS as released.
const STOCK_NAMES: &[&str] = &[
    "coredns",
    "coredns-coredns",
    "mirrored-coredns-coredns",
    "hardened-coredns",
    "coredns-amd64",
    "coredns-arm64",
];

pub struct CoreDns {
    /// Its index among the pod's containers.
    container: usize,
    pub(super) is_stock: bool,
    /// `None` for a custom build that the policy does not name.
    pub release: Option<Release>,
    /// `None` when the Corefile cannot be read.
    pub report: Option<Report>,
    /// The path of a Corefile that is known not to be there.
    pub(super) missing: Option<String>,
    pub(super) awaits_config_map: bool,
}

/// Worked out once in a scene, however many rules ask. `None` for a provider that is not CoreDNS.
pub fn coredns<'p>(
    scene: &Scene<'_>,
    service: &DnsService<'_>,
    provider: &'p Provider<'_>,
) -> Option<&'p CoreDns> {
    provider.coredns.get_or_init(|| CoreDns::find(scene, service, provider)).as_ref()
}

impl CoreDns {
    fn find(scene: &Scene<'_>, service: &DnsService<'_>, provider: &Provider<'_>) -> Option<Self> {
        let containers = || provider.workload.spec.containers.iter().enumerate();
        let (index, container) = containers()
            .find(|(_, container)| container.image_name_and_tag().0.contains("coredns"))
            .or_else(|| {
                containers().find(|(_, container)| flags::values(container, &["conf"]).next().is_some())
            })?;
        let tagged = stock_release(container);
        let release =
            tagged.filter(|release| release.is_in_table()).or(scene.policy.coredns.version).or(tagged);
        let is_stock =
            tagged.is_some() && flags::program(container).is_none_or(|program| program == "coredns");
        let mut coredns = Self {
            container: index,
            is_stock,
            release,
            report: None,
            missing: None,
            awaits_config_map: false,
        };

        let files = Files::new(scene.view, provider, container, is_stock);
        let conf =
            flags::values(container, &["conf"]).last().unwrap_or(is_stock.then_some("Corefile".into()));
        let Some(path) = conf.map(|conf| resolve_path(files.working_directory(), &conf)) else {
            return Some(coredns);
        };
        match files.entry(&path) {
            Lookup::File(text) => {
                let port = flags::values(container, &["dns.port", "p"]).last();
                let default_port = port.map_or(Some(DNS_PORT), |port| port?.parse().ok());
                let build = Build::new(release, &scene.policy.coredns.extra_plugins);
                let input = Input { path: &path, text, build, default_port, container: &files };
                let cluster = cluster(scene, service, &provider.workload.spec, container, &files);
                coredns.report = Some(corefile::check(&input, Some(&cluster)));
                coredns.awaits_config_map = files.awaits_config_map.get();
            }
            Lookup::Missing | Lookup::Directory => coredns.missing = Some(path),
            Lookup::Unknown => {}
        }
        Some(coredns)
    }

    pub(super) fn container<'a>(&self, provider: &Provider<'a>) -> &'a Container {
        &provider.workload.spec.containers[self.container]
    }

    /// The path of a field of its container.
    pub(super) fn field(&self, provider: &Provider<'_>, field: &str) -> String {
        provider.pod_field(&format!("containers.{}.{field}", self.container))
    }

    pub(super) fn files<'a>(&self, scene: &Scene<'a>, provider: &Provider<'a>) -> Files<'a> {
        Files::new(scene.view, provider, self.container(provider), self.is_stock)
    }
}

fn stock_release(container: &Container) -> Option<Release> {
    let (name, tag) = container.image_name_and_tag();
    STOCK_NAMES.contains(&name).then(|| Release::starting(tag))?
}

/// What the Service, the kubelet and the pod's DNS settings expect of `container`.
fn cluster<'a>(
    scene: &Scene<'_>,
    service: &DnsService<'_>,
    pod: &'a PodSpec,
    container: &'a Container,
    files: &Files<'_>,
) -> Cluster<'a> {
    let port = |protocol| {
        let number = pod.port_number(service.spec?.dns_target(protocol)?, protocol)?;
        let declares = |it: &Container| {
            it.ports.iter().any(|port| port.container_port == number && port.protocol == protocol)
        };
        // Another container, such as a cache, may stand in front.
        let is_anothers =
            !declares(container) && pod.containers.iter().chain(&pod.init_containers).any(declares);
        (!is_anothers).then_some(number)
    };
    let is_named = |service: &DnsService<'_>| scene.policy.named_services().any(|key| key == service.key);
    let is_auxiliary = !is_named(service) && scene.services.iter().any(is_named);
    let has_own_resolv_conf = files.is_mounted("/etc/resolv.conf");
    let is_cluster_first = match &*pod.dns_policy {
        "" | "ClusterFirst" => !pod.host_network,
        policy => policy == "ClusterFirstWithHostNet",
    };
    let resolvers = pod.dns_config.nameservers.iter().filter(|_| !has_own_resolv_conf);
    Cluster {
        addresses: service.spec.iter().flat_map(|spec| spec.addresses()).collect(),
        port: port(Protocol::Udp),
        tcp_port: port(Protocol::Tcp),
        is_auxiliary,
        is_cache: false,
        probes: probes(pod, container),
        resolvers: resolvers.filter_map(|address| address.parse().ok()).collect(),
        resolves_through_itself: is_cluster_first && !is_auxiliary && !has_own_resolv_conf,
    }
}

fn probes<'a>(pod: &PodSpec, container: &'a Container) -> Vec<Probe<'a>> {
    let declared = [
        ("liveness", &container.liveness_probe),
        ("readiness", &container.readiness_probe),
        ("startup", &container.startup_probe),
    ];
    let has_neighbours = pod.containers.len() + pod.init_containers.len() > 1 || pod.host_network;
    let probes = declared.into_iter().filter_map(|(kind, probe)| {
        let probe = probe.as_ref()?;
        let target = probe.http_get.as_ref().or(probe.tcp_socket.as_ref())?;
        let is_local = pod.host_network && ["127.0.0.1", "::1", "localhost"].contains(&&*target.host);
        let path = probe.http_get.as_ref().map(|get| &*get.path);
        let port = pod.port_number(&target.port, Protocol::Tcp)?;
        (is_local || target.host.is_empty()).then_some(Probe { kind, port, path, is_local, has_neighbours })
    });
    probes.collect()
}

//! The CoreDNS inside NodeLocal DNSCache, which writes its own Corefile from a template before it reads it.

use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr};

use super::{CoreDns, ServerContext, default_port, probes};
use crate::corefile::{self, Build, Container as _, Expectations, Input, Lookup, resolve_path};
use crate::dns::files::Files;
use crate::dns::routes::{self, Routes};
use crate::dns::{flags, image};
use crate::objects::pod_spec::{Container, PodSpec};
use crate::objects::port::DNS_PORT;
use crate::objects::{Key, Object};

const CLUSTER_DNS: &str = "__PILLAR__CLUSTER__DNS__";
/// Stands for the address of a Service that is not there, or has not been given one yet.
const UNKNOWN_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 0));
/// A template that grows past this size when filled in is not read. It is twice what a ConfigMap can hold.
const MAX_FILLED: usize = 2 << 20;

#[derive(Default)]
pub struct CacheFacts {
    /// Whether the container runs a released image of the cache, with the image's own command.
    pub is_stock: bool,
    /// The Service whose address its pods put into the Corefile.
    pub upstream: Option<Key>,
    /// The address that the pods put into the Corefile, or a stand-in for that address.
    pub upstream_address: Option<IpAddr>,
    /// Whether the cache forwards over TCP, whichever protocol its client used.
    pub forces_tcp: bool,
}

pub fn read(context: ServerContext<'_>, pod: &PodSpec, index: usize, container: &Container) -> CoreDns {
    let tag = image::node_cache_tag(container);
    let files = Files::new(context.store, context.namespace, pod, container, tag.is_some());
    let path_in = |flag, default| {
        Some(resolve_path(files.working_directory(), &flags::last(container, flag, default)?))
    };
    let (conf, base) = (path_in("conf", "Corefile"), path_in("basecorefile", "/etc/coredns/Corefile.base"));
    // The cache cannot write its Corefile into a ConfigMap's volume, and writes none without a template and `-conf`.
    let base = base.filter(|base| {
        flags::values(container, &["conf"]).next().is_some()
            && conf.as_deref().is_some_and(|conf| !files.is_read_only(conf))
            && (files.entry(base) != Lookup::Missing || files.origin(base).is_some())
    });
    let path = base.clone().or(conf);
    let found = path.as_deref().map_or(Lookup::Unknown, |path| files.entry(path));
    let (mut facts, addresses) =
        (CacheFacts { is_stock: tag.is_some(), ..CacheFacts::default() }, flags::local_addresses(container));
    let report = path.as_deref().and_then(|path| {
        let Lookup::File(written) = found else { return None };
        facts.forces_tcp = written.lines().any(|line| line.trim_start().starts_with("force_tcp"));
        let text = match base {
            Some(_) => {
                if written.contains(CLUSTER_DNS) {
                    find_upstream(context, container, &mut facts);
                }
                let folder = flags::last(container, "kubednscm", "/etc/kube-dns");
                let settings = folder.map(|folder| routes::from_settings(&files, &folder));
                filled(written, &addresses, facts.upstream_address, settings.filter(is_accepted))?.into()
            }
            None => std::borrow::Cow::from(written),
        };
        let is_cluster_first = pod.host_network && pod.dns_policy == "ClusterFirstWithHostNet";
        let cluster = Expectations {
            port: Some(DNS_PORT),
            is_cache: true,
            probes: probes(pod, container, &addresses),
            resolves_through_itself: is_cluster_first && !files.is_mounted("/etc/resolv.conf"),
            addresses: addresses.clone(),
            ..Expectations::default()
        };
        let (build, default_port) = (Build::node_cache(tag.unwrap_or_default()), default_port(container));
        let input = Input { path, text: &text, build, default_port, container: &files };
        let (mut report, lines) = (corefile::check(&input, Some(&cluster)), written.split('\n').count());
        for fault in report.faults.iter_mut().filter(|fault| fault.path == path && fault.line > lines) {
            fault.summary =
                format!("in a block that the cache adds for kube-dns's stubDomains, {}", fault.summary);
            (fault.line, fault.column) = (lines, 1);
        }
        Some(report)
    });
    CoreDns {
        container: index,
        is_stock: false,
        release: None,
        upstream: None,
        is_missing: matches!(found, Lookup::Missing | Lookup::Directory),
        awaits_config_map: false,
        cache: Some(facts),
        path,
        report,
    }
}

/// The address comes from the variable that the kubelet sets for each Service, unless the pod sets it itself.
fn find_upstream(context: ServerContext<'_>, container: &Container, facts: &mut CacheFacts) {
    let key = flags::upstream_service(container, context.namespace);
    let variable = key.as_ref().map(|key| key.name.replace('-', "_").to_ascii_uppercase() + "_SERVICE_HOST");
    let address = match variable.and_then(|name| flags::variable(container, &name)) {
        Some(own) => own.and_then(|address| address.parse().ok()),
        None => {
            facts.upstream = key;
            let service =
                facts.upstream.as_ref().and_then(|key| context.store.get(key)).and_then(Object::service);
            service.and_then(|service| service.addresses().next())
        }
    };
    facts.upstream_address = address.or(Some(UNKNOWN_ADDRESS));
}

/// The cache ignores all of kube-dns's settings if one server in them is not an address.
fn is_accepted(settings: &Routes<'_>) -> bool {
    let is_name = |zone: &str| zone.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    settings.servers().all(|server| routes::address(server).is_some())
        && settings.zones.iter().all(|(zone, _)| is_name(zone))
}

/// The template with the placeholders that the pod fills, and a block for each of kube-dns's stub domains. `None`
/// if its own addresses are not known.
fn filled(
    template: &str,
    addresses: &[IpAddr],
    cluster_dns: Option<IpAddr>,
    settings: Option<Routes<'_>>,
) -> Option<String> {
    addresses.first()?;
    let local = addresses.iter().map(IpAddr::to_string).collect::<Vec<_>>().join(" ");
    let upstreams = settings.as_ref().map(|it| it.upstreams().join(" ")).filter(|it| !it.is_empty());
    let mut text = template.to_owned();
    for (placeholder, value) in [
        ("__PILLAR__UPSTREAM__SERVERS__", upstreams.as_deref().unwrap_or("/etc/resolv.conf")),
        (CLUSTER_DNS, &cluster_dns.unwrap_or(UNKNOWN_ADDRESS).to_string()),
        ("__PILLAR__LOCAL__DNS__", &local),
        ("__PILLAR__DNS__SERVER__", ""),
    ] {
        if text.len() + text.matches(placeholder).count() * value.len() > MAX_FILLED {
            return None;
        }
        // Padded where a space follows, so that the next word keeps its column.
        let width = placeholder.len();
        text =
            text.replace(&format!("{placeholder} "), &format!("{value:width$} ")).replace(placeholder, value);
    }
    for (zone, servers) in settings.iter().flat_map(Routes::stub_zones) {
        write!(text, "\n{zone} {{\nbind {local}\nforward . {}\n}}", servers.join(" ")).ok()?;
        if text.len() > MAX_FILLED {
            return None;
        }
    }
    Some(text)
}

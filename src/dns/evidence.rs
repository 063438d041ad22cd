//! Gathers what the running pods prove.

use super::path::{DnsPath, Server};
use super::service::DnsService;
use super::{image, routes};
use crate::corefile::Certainty;
use crate::objects::evidence::{Additions, Build, Evidence};
use crate::objects::pod_spec::{Container, Resources};
use crate::objects::quantity::Amounts;
use crate::objects::{Kind, Object, Store};
use crate::policy::Policy;

/// The store with its evidence, which it then keeps through later writes.
pub fn attach(store: &Store, policy: &Policy) -> Store {
    let with = |evidence: Evidence| {
        let mut store = store.clone();
        store.set_evidence(evidence);
        store
    };
    // Knowing that an image runs can reveal where its Corefile is, and only then can that be read.
    let first = with(gather(&DnsPath::new(&with(Evidence::default()), policy)));
    match first.evidence().builds.is_empty() {
        true => first,
        false => {
            let builds = first.evidence().builds.iter().map(|it| Build {
                plugins: Vec::new(),
                tolerated: Vec::new(),
                ..it.clone()
            });
            with(gather(&DnsPath::new(
                &with(Evidence { builds: builds.collect(), ..Evidence::default() }),
                policy,
            )))
        }
    }
}

fn gather(path: &DnsPath<'_>) -> Evidence {
    let running = || path.servers().filter_map(|server| Some((server, server.revision.newest_ready_pod?)));
    Evidence {
        builds: running().filter_map(|(server, pod)| build(path.store, server, pod)).collect(),
        additions: running().filter_map(|(server, pod)| additions(path, server, pod)).collect(),
        other_services: path
            .services
            .iter()
            .filter(|it| is_other_dns(path, it))
            .map(|it| it.key.clone())
            .collect(),
    }
}

fn build(store: &Store, server: Server<'_>, pod: &Object) -> Option<Build> {
    if server.spec.containers.iter().any(image::is_official) {
        return None;
    }
    let image = &server.coredns_container()?.image;
    // A pod that was there before the Corefile may still run an earlier one. Times are in whole seconds.
    let is_earlier = |file: &Object| file.dated > 0 && (file.dated, file.version) < (pod.dated, pod.version);
    let has_loaded = server.config_maps().filter_map(|key| store.get(&key)).all(is_earlier);
    let faults = server.coredns()?.report.iter().flat_map(|report| &report.faults);
    let faults: Vec<_> = faults
        .filter(|it| has_loaded && it.topic.stops_loading() && it.certainty < Certainty::Likely)
        .collect();
    Some(Build {
        image: image.to_string(),
        repository: image.repository().to_owned(),
        plugins: faults.iter().filter_map(|fault| fault.unknown_plugin()).map(str::to_owned).collect(),
        has_kubernetes: !server.domains().is_empty(),
        tolerated: faults.iter().map(|fault| fault.cause.clone()).collect(),
    })
}

fn additions(path: &DnsPath<'_>, server: Server<'_>, object: &Object) -> Option<Additions> {
    let (pod, template) = (object.pod()?, Some(server).filter(|it| it.is_next || it.outlasts_template)?.spec);
    let without_defaults = |container: &Container| {
        let kept = |amounts: &Amounts, what| {
            amounts.iter().filter(|(name, _)| !pod.was_defaulted(&container.name, what, name)).collect()
        };
        let Resources { requests, limits } = &container.resources;
        (
            container.name.clone(),
            Resources { requests: kept(requests, "request"), limits: kept(limits, "limit") },
        )
    };
    let added = |own: &Container| {
        let (name, all) = without_defaults(pod.spec.containers.iter().find(|it| it.name == own.name)?);
        let requests =
            all.requests.iter().filter(|(name, _)| own.resources.request(name).is_none()).collect();
        let limits = all.limits.iter().filter(|(name, _)| own.resources.limits.get(name).is_none()).collect();
        Some((name, Resources { requests, limits })).filter(|(_, it)| *it != Resources::default())
    };
    // The model knows what the API server, a RuntimeClass and dnsguard's own placement add, and when they stop.
    let class = super::next_pod::runtime_class(path.store, template);
    let tolerations = pod.spec.tolerations().iter().filter(|it| {
        !template.tolerations().contains(it)
            && !["node.kubernetes.io/", "node-role.kubernetes.io/"]
                .iter()
                .any(|prefix| it.key.starts_with(prefix))
            && class.is_none_or(|class| !class.scheduling.tolerations.contains(it))
    });
    let is_own_template = server.provider.object.key.kind == Kind::Pod;
    let found = Additions {
        tolerations: tolerations.cloned().collect(),
        resources: template.containers.iter().filter_map(added).collect(),
        written: pod.spec.containers.iter().filter(|_| is_own_template).map(without_defaults).collect(),
        ..Additions::default()
    };
    let (namespace, labels) = (object.key.namespace.clone(), server.provider.next.labels.clone());
    (found != Additions::default()).then_some(Additions { namespace, labels, ..found })
}

/// Whether a Service that was only discovered shows that it is not cluster DNS, while another one is.
fn is_other_dns(path: &DnsPath<'_>, service: &DnsService<'_>) -> bool {
    if path.services.len() < 2 || path.policy.names_service(service.key) {
        return false;
    }
    let is_given =
        |it: &DnsService<'_>| it.addresses().any(|address| path.resolv_conf().addresses.contains(&address));
    let serves_cluster =
        |it: &DnsService<'_>| it.examined_providers().any(|provider| !provider.next.domains().is_empty());
    let mut others = path.services.iter().filter(|other| other.key != service.key);
    let Some(main) =
        others.find(|it| is_given(it) || serves_cluster(it) || path.policy.names_service(it.key))
    else {
        return false;
    };
    let routes: Vec<_> = service.examined_providers().filter_map(|provider| provider.next.routes()).collect();
    let mut upstreams = routes.iter().flat_map(|it| it.zones.iter()).flat_map(|(_, servers)| servers);
    let may_lead_to_main =
        upstreams.any(|to| routes::address(to).is_some_and(|to| main.addresses().any(|own| own == to)));
    let lacks_plugin = service
        .examined_providers()
        .filter_map(|it| it.next.coredns()?.report.as_ref())
        .any(|it| it.watches.is_none());
    let is_exposed =
        service.spec.is_some_and(|spec| ["LoadBalancer", "NodePort"].contains(&&*spec.service_type));
    !is_given(service)
        && !serves_cluster(service)
        && service.selector != main.selector
        && (is_given(main) || is_exposed || (lacks_plugin && !may_lead_to_main))
}

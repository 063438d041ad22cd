//! Which provider to try, and what its pod is made of.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use hickory_proto::rr::Name;
use kube::Client;
use serde_json::Value;

use super::answers::{self, Question};
use super::coverage;
use super::failure::Failed;
use super::overlay::Overlay;
use crate::corefile::secrets::Secrets;
use crate::dns::{DnsPath, DnsService, Server};
use crate::objects::pod_spec::PodSpec;
use crate::objects::port::{DNS_PORT, Protocol};
use crate::objects::{Key, Kind, List, Selector, Store};
use crate::policy::Policy;

pub struct Plan {
    pub provider: Key,
    /// The provider after the change.
    pub workload: Value,
    /// The changed ConfigMaps that its pods read, by name.
    pub config_maps: Vec<(String, Value)>,
    /// The container that serves DNS, and its port.
    pub container: String,
    pub port: u16,
    /// The selectors of the namespace's Services and workloads, none of which may match the trial pod.
    pub selectors: Vec<Selector>,
    /// A Ready pod behind the Service, and its port.
    pub live: Option<(Key, u16)>,
    pub questions: Vec<Question>,
    /// What the pod's log must not show.
    pub secrets: Secrets,
}

impl Plan {
    pub async fn make(
        client: &Client,
        policy: &Policy,
        overlay: &Overlay,
        names: &[Name],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (before, after) = (DnsPath::new(&overlay.before, policy), DnsPath::new(&overlay.after, policy));
        let server = choose(&before, &after, overlay, notes)?;
        coverage::ensure_dependencies_are_live(server, overlay)?;
        coverage::ensure_no_live_pod_is_upstream(server)?;
        let (provider, namespace) = (server.provider.object.key.clone(), &server.service.key.namespace);
        let workload = overlay.json(client, &provider).await?;
        ensure!(workload["spec"]["template"].is_object(), "{} has no pod template to try", server.provider);
        let port = dns_port(server.service, server.spec).ok_or_else(|| {
            Failed(format!("port 53 of {} leads to no UDP port of the pod", server.service.key))
        })?;
        let declaring =
            server.spec.containers.iter().position(|it| it.ports.iter().any(|it| it.container_port == port));
        let index = declaring.or(server.coredns().map(|it| it.container)).unwrap_or(0);

        let service =
            before.services.iter().find(|it| it.key == server.service.key).or(before.services.first());
        let live = service.and_then(|service| {
            let mut ready =
                service.pods(&overlay.before).filter_map(|it| Some((it, it.pod().filter(|pod| pod.ready)?)));
            ready.find_map(|(object, pod)| Some((object.key.clone(), dns_port(service, &pod.spec)?)))
        });
        let serving = service.and_then(|it| it.providers.first()).map(|it| &it.next);
        let mounted: BTreeSet<_> = server.config_maps().collect();
        let changed =
            overlay.written.iter().filter(|(key, written)| written.is_changed && mounted.contains(key));
        notes.extend(coverage::gaps(&after, overlay, namespace));
        Ok(Self {
            container: workload["spec"]["template"]["spec"]["containers"][index]["name"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            config_maps: changed.map(|(key, written)| (key.name.to_string(), written.json.clone())).collect(),
            selectors: [&overlay.before, &overlay.after]
                .into_iter()
                .flat_map(|it| selectors(it, namespace))
                .collect(),
            questions: answers::questions(&before, serving, server, names, notes),
            secrets: secrets(server, &overlay.after, &workload),
            provider,
            workload,
            port,
            live,
        })
    }
}

/// The provider that the change bears on, or else one that the files hold unchanged.
fn choose<'a>(
    before: &DnsPath<'_>,
    after: &'a DnsPath<'a>,
    overlay: &Overlay,
    notes: &mut Vec<String>,
) -> Result<Server<'a>> {
    for service in after.services.iter().filter(|it| it.running().next().is_none()) {
        if before.services.iter().any(|it| it.key == service.key && it.running().next().is_some()) {
            bail!(Failed(format!("after the change, no workload makes pods for {}", service.key)));
        }
    }
    let parts = |server: &Server<'_>| {
        let own = [server.provider.object.key.clone(), server.service.key.clone()];
        server.config_maps().chain(own).collect::<Vec<_>>()
    };
    let running = after.servers().filter(|it| it.is_next && it.provider.is_running());
    let held = running.filter(|it| parts(it).iter().any(|key| overlay.written.contains_key(key)));
    let (mut changed, unchanged): (Vec<_>, Vec<_>) =
        held.partition(|it| parts(it).iter().any(|key| overlay.changes(key)));
    changed.sort_by_key(|it| (it.is_cache(), it.service.is_auxiliary));
    let server = *changed.first().or(unchanged.first()).context(
        "the input has no DNS Service, provider or ConfigMap of one. If its objects name no namespace, set --namespace",
    )?;
    ensure!(!server.is_cache(), "{server} is a node cache, whose addresses a second pod cannot hold");
    if changed.is_empty() {
        notes.push("the input changes nothing in the DNS pods, so the pod was tried as it is".to_owned());
    }
    let others =
        changed.iter().filter(|it| !it.is_cache() && it.provider.identity != server.provider.identity);
    notes.extend(others.map(|other| format!("{other} changes too, and was not tried")));
    Ok(server)
}

/// The port that UDP queries reach. Most queries use that one, and DNS servers listen on it for TCP too.
fn dns_port(service: &DnsService<'_>, pod: &PodSpec) -> Option<u16> {
    service
        .spec
        .map_or(Some(DNS_PORT), |spec| pod.port_number(spec.dns_target(Protocol::Udp)?, Protocol::Udp))
}

fn selectors(store: &Store, namespace: &str) -> Vec<Selector> {
    let objects = Kind::ALL.into_iter().flat_map(|kind| store.in_namespace(kind, namespace));
    let all = objects.filter_map(|object| match object.service() {
        Some(service) => {
            Some(Selector { match_labels: service.selector.clone(), match_expressions: List::default() })
        }
        None => Some(object.workload()?.selector.clone()),
    });
    all.filter(|selector| !selector.is_empty()).collect()
}

fn secrets(server: Server<'_>, store: &Store, workload: &Value) -> Secrets {
    let mut secrets = Secrets::default();
    let config_maps = server.config_maps().filter_map(|key| store.get(&key)?.config_map());
    config_maps.flat_map(|it| it.data.values().flatten()).for_each(|text| secrets.add_credentials_in(text));
    let containers = workload["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    for variable in containers.filter_map(|it| it["env"].as_array()).flatten() {
        if let Some((name, value)) = variable["name"].as_str().zip(variable["value"].as_str()) {
            secrets.add_variable(name, value);
        }
    }
    secrets
}

//! What an audit found, before any fault: the Services, their providers, and where the pods run.

use std::fmt;

use serde::Serialize;

use crate::dns::{DnsPath, DnsService, Provider};
use crate::objects::node::is_control_plane;
use crate::objects::{Key, Kind, Object, Store, Text};
use crate::text::printable;

/// A DaemonSet has a pod on every node. The JSON lists them all.
const MAX_PODS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Overview {
    services: Vec<ServiceFacts>,
    guard: Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Guard {
    NotInstalled,
    Reached,
    NotReached,
    NotTried,
    Unknown,
}

#[derive(Serialize)]
struct ServiceFacts {
    #[serde(flatten)]
    key: Key,
    addresses: Vec<String>,
    selector: String,
    providers: Vec<ProviderFacts>,
    pods: Vec<PodFacts>,
}

#[derive(Serialize)]
struct ProviderFacts {
    #[serde(flatten)]
    key: Key,
    images: Vec<Text>,
    /// Of CoreDNS, where that can be told.
    release: Option<String>,
    ready: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PodFacts {
    name: Text,
    node: Option<Text>,
    control_plane: Option<bool>,
    ready: bool,
}

impl Overview {
    pub fn of(path: &DnsPath<'_>, guard: Guard) -> Self {
        Self {
            services: path.services.iter().filter_map(|service| service_facts(path, service)).collect(),
            guard,
        }
    }
}

fn service_facts(path: &DnsPath<'_>, service: &DnsService<'_>) -> Option<ServiceFacts> {
    let mut addresses: Vec<_> = service.spec?.addresses().map(|address| address.to_string()).collect();
    addresses.dedup();
    let provider_facts = |provider: &Provider<'_>| ProviderFacts {
        key: provider.object.key.clone(),
        images: provider.next.spec.containers.iter().map(|container| container.image.clone()).collect(),
        release: provider.next.coredns().and_then(|it| it.release).map(|release| release.to_string()),
        ready: provider.ready(),
    };
    let mut pods: Vec<_> = service.pods(path.store).filter_map(|pod| pod_facts(path.store, pod)).collect();
    pods.sort_by(|a, b| a.name.cmp(&b.name));
    Some(ServiceFacts {
        key: service.key.clone(),
        addresses,
        selector: service.selector.to_string(),
        providers: service.providers.iter().map(provider_facts).collect(),
        pods,
    })
}

fn pod_facts(store: &Store, object: &Object) -> Option<PodFacts> {
    let pod = object.pod()?;
    let node = store.named(Kind::Node, "", &pod.node);
    Some(PodFacts {
        name: object.key.name.clone(),
        node: Some(pod.node.clone()).filter(|name| !name.is_empty()),
        control_plane: node.map(|node| is_control_plane(&node.labels)),
        ready: pod.ready,
    })
}

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.services.is_empty() {
            writeln!(f, "No DNS Service was found.")?;
        }
        for line in self.services.iter().flat_map(ServiceFacts::lines) {
            writeln!(f, "{}", printable(&line))?;
        }
        f.write_str(match self.guard {
            Guard::NotInstalled => "Guard: not installed",
            Guard::Reached => "Guard: installed, and the API server reaches it",
            Guard::NotReached => "Guard: installed, and NOT reached",
            Guard::NotTried => "Guard: installed",
            Guard::Unknown => "Guard: unknown",
        })
    }
}

impl ServiceFacts {
    fn lines(&self) -> Vec<String> {
        let addresses =
            if self.addresses.is_empty() { "no address".to_owned() } else { self.addresses.join(", ") };
        let mut lines = vec![format!("{} ({addresses}) selects {}", self.key, self.selector)];
        lines.extend(self.providers.iter().map(|ProviderFacts { key, images, release, ready }| {
            let release =
                release.as_ref().map_or("no known CoreDNS release".to_owned(), |it| format!("CoreDNS {it}"));
            format!("  {key}: {release} ({}), {ready} Ready", images.join(", "))
        }));
        lines.extend(self.pods.iter().take(MAX_PODS_SHOWN).map(
            |PodFacts { name, node, control_plane, ready }| {
                let role = match control_plane {
                    Some(true) => " (control plane)",
                    Some(false) => " (worker)",
                    None => "",
                };
                let state = if *ready { "Ready" } else { "not Ready" };
                format!("  Pod {name}: {state} on {}{role}", node.as_deref().unwrap_or("no node"))
            },
        ));
        if self.pods.len() > MAX_PODS_SHOWN {
            lines.push(format!("  and {} more, which --output json lists", self.pods.len() - MAX_PODS_SHOWN));
        }
        lines
    }
}

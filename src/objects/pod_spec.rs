//! The parts of a pod's spec that decide whether it can serve DNS.

use std::path::Path;

use serde::Deserialize;

use super::affinity::{Affinity, NodeAffinity, NodeTerm, PodTerm, Preference, Toleration};
use super::node::Taint;
use super::port::{Port, Protocol};
use super::quantity::Amounts;
use super::{Labels, List, Text};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: List<Container>,
    pub init_containers: List<Container>,
    pub volumes: List<Volume>,
    service_account_name: Text,
    /// The deprecated spelling, which the API server still honours.
    service_account: Text,
    automount_service_account_token: Option<bool>,
    pub enable_service_links: Option<bool>,
    pub dns_policy: Text,
    pub dns_config: DnsConfig,
    pub host_network: bool,
    pub node_name: Text,
    pub node_selector: Labels,
    pub tolerations: Option<List<Toleration>>,
    pub affinity: Option<Box<Affinity>>,
}

impl PodSpec {
    pub fn service_account(&self) -> &str {
        let names = [&self.service_account_name, &self.service_account];
        names.into_iter().find(|name| !name.is_empty()).map_or("default", Text::as_str)
    }

    /// Whether the account's token is turned off, here or else by the account, and nothing is mounted that could
    /// stand in for it.
    pub fn lacks_token(&self, account_mounts_it: bool) -> bool {
        let token = Path::new("/var/run/secrets/kubernetes.io/serviceaccount/token");
        let mut mounts = self.containers.iter().flat_map(|container| &container.volume_mounts);
        !self.automount_service_account_token.unwrap_or(account_mounts_it)
            && !mounts.any(|mount| token.starts_with(&mount.mount_path))
    }

    /// Takes out what differs between the pods of one revision: the node, and the token's volume, which admission
    /// adds under a random name.
    pub(super) fn generalize(&mut self) {
        let is_token = |name: &Text| name.starts_with("kube-api-access-");
        self.node_name = Text::default();
        self.volumes.retain(|volume| !is_token(&volume.name));
        for container in self.containers.iter_mut().chain(self.init_containers.iter_mut()) {
            container.volume_mounts.retain(|mount| !is_token(&mount.name));
        }
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.containers.iter().chain(&self.init_containers).flat_map(|container| &container.ports)
    }

    /// The number that `port` stands for in these pods.
    pub fn port_number(&self, port: &Port, protocol: Protocol) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => self
                .ports()
                .find(|port| port.name == name && port.protocol == protocol)
                .map(|port| port.container_port),
        }
    }

    /// Every ConfigMap that a mounted volume draws on.
    pub fn mounted_config_maps(&self) -> impl Iterator<Item = &ConfigMapSource> {
        let mounts = self.containers.iter().chain(&self.init_containers).flat_map(|c| &c.volume_mounts);
        let mounted: std::collections::BTreeSet<_> = mounts.map(|mount| &mount.name).collect();
        self.volumes.iter().filter(move |volume| mounted.contains(&volume.name)).flat_map(Volume::config_maps)
    }

    /// Every ConfigMap that the pods read, as a volume or as variables.
    pub fn config_maps(&self) -> impl Iterator<Item = &ConfigMapSource> {
        let variables = self.containers.iter().chain(&self.init_containers).flat_map(|container| {
            let single =
                container.env.iter().filter_map(|var| var.value_from.as_ref()?.config_map_key_ref.as_ref());
            single.chain(container.env_from.iter().filter_map(|source| source.config_map_ref.as_ref()))
        });
        self.mounted_config_maps().chain(variables)
    }

    pub fn tolerations(&self) -> &[Toleration] {
        self.tolerations.as_deref().unwrap_or_default()
    }

    pub fn node_affinity(&self) -> Option<&NodeAffinity> {
        self.affinity.as_ref()?.node_affinity.as_ref()
    }

    pub fn required_terms(&self) -> &[NodeTerm] {
        let required = self.node_affinity().and_then(|affinity| affinity.required.as_ref());
        required.map_or(&[], |required| &required.node_selector_terms)
    }

    pub fn preferences(&self) -> &[Preference] {
        self.node_affinity().and_then(|affinity| affinity.preferred.as_deref()).unwrap_or_default()
    }

    pub fn anti_affinity(&self) -> &[PodTerm] {
        let rules = self.affinity.as_ref().and_then(|affinity| affinity.pod_anti_affinity.as_ref());
        rules.map_or(&[], |rules| &rules.required)
    }

    /// Whether the pod tolerates the taint that installers put on nodes with this role.
    pub fn tolerates_role(&self, role: &'static str) -> bool {
        let taint = Taint { key: Text::const_new(role), value: Text::default(), effect: "NoSchedule".into() };
        self.tolerates(&taint)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        taint.effect == "PreferNoSchedule" || self.tolerations().iter().any(|it| it.tolerates(taint))
    }

    pub fn is_barred_from_control_plane(&self) -> bool {
        let terms = self.required_terms();
        !terms.is_empty() && terms.iter().all(|term| term.is_empty() || term.rules_out_control_plane())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Text,
    pub image: Text,
    pub command: List<Text>,
    pub args: List<Text>,
    pub working_dir: Text,
    pub env: List<EnvVar>,
    pub env_from: List<EnvFrom>,
    pub ports: List<ContainerPort>,
    pub volume_mounts: List<VolumeMount>,
    pub resources: Resources,
    pub liveness_probe: Option<Box<Probe>>,
    pub readiness_probe: Option<Box<Probe>>,
    pub startup_probe: Option<Box<Probe>>,
    pub security_context: SecurityContext,
}

impl Container {
    /// Each probe that it has, after the word that a message calls it by.
    pub fn probes(&self) -> impl Iterator<Item = (&'static str, &Probe)> {
        let probes = [
            ("liveness", &self.liveness_probe),
            ("readiness", &self.readiness_probe),
            ("startup", &self.startup_probe),
        ];
        probes.into_iter().filter_map(|(kind, probe)| Some((kind, probe.as_deref()?)))
    }

    /// The last part of the image's path, and its tag, which may be empty.
    pub fn image_name_and_tag(&self) -> (&str, &str) {
        let reference = self.image.split('@').next().unwrap_or_default();
        let last = reference.rsplit('/').next().unwrap_or_default();
        last.split_once(':').unwrap_or((last, ""))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub name: Text,
    pub container_port: u16,
    pub protocol: Protocol,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVar {
    pub name: Text,
    pub value: Text,
    pub value_from: Option<Box<ValueFrom>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValueFrom {
    pub config_map_key_ref: Option<ConfigMapSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvFrom {
    pub config_map_ref: Option<ConfigMapSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMount {
    pub name: Text,
    pub mount_path: Text,
    pub sub_path: Text,
    pub sub_path_expr: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: Text,
    pub config_map: Option<ConfigMapSource>,
    pub projected: Option<Projected>,
}

impl Volume {
    pub fn config_maps(&self) -> impl Iterator<Item = &ConfigMapSource> {
        let projections = self.projected.iter().flat_map(|projected| &projected.sources);
        self.config_map.iter().chain(projections.filter_map(|source| source.config_map.as_ref()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Projected {
    pub sources: List<Projection>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Projection {
    pub config_map: Option<ConfigMapSource>,
}

/// A reference to a ConfigMap: a volume's has `items`, a variable's has `key`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ConfigMapSource {
    pub name: Text,
    /// In order of path, so that they can be searched.
    #[serde(deserialize_with = "by_path")]
    pub items: List<KeyToPath>,
    pub key: Option<Text>,
    pub optional: bool,
}

fn by_path<'de, D: serde::Deserializer<'de>>(source: D) -> Result<List<KeyToPath>, D::Error> {
    let mut items = List::<KeyToPath>::deserialize(source)?;
    for item in items.iter_mut() {
        item.path = item.path.trim_start_matches("./").trim_matches('/').into();
    }
    items.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(items)
}

impl ConfigMapSource {
    pub fn named_keys(&self) -> impl Iterator<Item = &Text> {
        self.items.iter().map(|item| &item.key).chain(&self.key)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct KeyToPath {
    pub key: Text,
    pub path: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<ProbeTarget>,
    pub tcp_socket: Option<ProbeTarget>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ProbeTarget {
    #[serde(default)]
    pub host: Text,
    #[serde(default)]
    pub path: Text,
    pub port: Port,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    pub capabilities: Capabilities,
    pub privileged: bool,
}

impl SecurityContext {
    /// Whether the container has a capability that runtimes give by default.
    pub fn keeps(&self, capability: &str) -> bool {
        let is_it = |name: &Text| {
            let name = name.to_ascii_uppercase();
            name == "ALL" || name.trim_start_matches("CAP_") == capability
        };
        self.privileged
            || self.capabilities.add.iter().any(is_it)
            || !self.capabilities.drop.iter().any(is_it)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    pub add: List<Text>,
    pub drop: List<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DnsConfig {
    pub nameservers: List<Text>,
}

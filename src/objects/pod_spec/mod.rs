//! The parts of a pod's spec that decide whether it can serve DNS.

mod container;
mod image;
mod resources;
mod security;
mod volume;

use std::collections::BTreeSet;
use std::path::Path;

use get_size2::GetSize;
use serde::Deserialize;

pub use self::container::{Container, ContainerPort, Probe};
pub use self::resources::Resources;
pub use self::security::{ProcMount, Profile, ProfileType, SAFE_SYSCTLS, SecurityContext};
pub use self::volume::{ConfigMapSource, Projected, Volume, VolumeMount, trim_path};
use super::affinity::{Affinity, NodeAffinity, NodeTerm, PodTerm, Preference, Spread, Toleration};
use super::node::Taint;
use super::port::{Port, Protocol};
use super::quantity::Amounts;
use super::{Labels, List, Text};

/// Where a container finds its ServiceAccount's token.
pub const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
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
    pub subdomain: Text,
    #[serde(rename = "setHostnameAsFQDN")]
    pub set_hostname_as_fqdn: bool,
    pub hostname: Text,
    pub host_network: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    #[serde(rename = "hostIPC")]
    pub host_ipc: bool,
    pub host_users: Option<bool>,
    pub security_context: SecurityContext,
    pub os: Named,
    pub runtime_class_name: Text,
    pub priority_class_name: Text,
    pub priority: Option<i32>,
    pub preemption_policy: Text,
    pub active_deadline_seconds: Option<u64>,
    pub resources: Resources,
    pub overhead: Amounts,
    pub resource_claims: List<Named>,
    pub readiness_gates: List<Named>,
    pub scheduling_gates: List<Named>,
    pub scheduler_name: Text,
    pub topology_spread_constraints: List<Spread>,
    pub node_name: Text,
    pub node_selector: Labels,
    pub tolerations: Option<List<Toleration>>,
    pub affinity: Option<Box<Affinity>>,
}

impl PodSpec {
    /// Whether the pod's resolv.conf names cluster DNS.
    pub fn is_cluster_first(&self) -> bool {
        match &*self.dns_policy {
            "" | "ClusterFirst" => !self.host_network,
            policy => policy == "ClusterFirstWithHostNet",
        }
    }

    /// The names of the Secrets without which the pod cannot start.
    pub fn required_secrets(&self) -> impl Iterator<Item = &str> {
        let variables = self.all_containers().flat_map(|container| {
            let single =
                container.env.iter().filter_map(|it| it.value_from.as_ref()?.secret_key_ref.as_ref());
            single.chain(container.env_from.iter().filter_map(|source| source.secret_ref.as_ref()))
        });
        let all = self.mounted_volumes().flat_map(Volume::secrets).chain(variables);
        all.filter(|it| !it.optional && !it.name.is_empty()).map(|it| it.name.as_str())
    }

    /// The scheduler waits for a claim even if no container mounts it.
    pub fn claims(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter_map(|it| Some(it.persistent_volume_claim.as_ref()?.claim_name.as_str()))
    }

    pub fn service_account(&self) -> &str {
        let names = [&self.service_account_name, &self.service_account];
        names.into_iter().find(|name| !name.is_empty()).map_or("default", Text::as_str)
    }

    /// Whether the account's token is turned off, here or else by the account, and nothing is mounted that could
    /// stand in for it.
    pub fn lacks_token(&self, account_mounts_it: bool) -> bool {
        let mut mounts = self.containers.iter().flat_map(|container| &container.volume_mounts);
        !self.automount_service_account_token.unwrap_or(account_mounts_it)
            && !mounts.any(|mount| Path::new(TOKEN_FOLDER).join("token").starts_with(&mount.mount_path))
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

    /// Keeps only what quotas count and the scheduler compares, which is all that DNS needs to know of other pods.
    pub(super) fn footprint(&self) -> Self {
        let pod_affinities = |all: &Affinity| Box::new(Affinity { node_affinity: None, ..all.clone() });
        Self {
            containers: self.containers.iter().map(Container::footprint).collect(),
            init_containers: self.init_containers.iter().map(Container::footprint).collect(),
            host_network: self.host_network,
            priority_class_name: self.priority_class_name.clone(),
            active_deadline_seconds: self.active_deadline_seconds,
            resources: self.resources.clone(),
            overhead: self.overhead.clone(),
            affinity: self.affinity.as_deref().map(pod_affinities),
            ..Self::default()
        }
    }

    /// The containers, followed by the init containers.
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    /// The ports that the pod takes on its node, each with its number on the node.
    pub fn host_ports(&self) -> impl Iterator<Item = (u16, &ContainerPort)> {
        let number =
            |port: &ContainerPort| if self.host_network { port.container_port } else { port.host_port };
        self.ports().map(move |port| (number(port), port)).filter(|(number, _)| *number != 0)
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.all_containers().flat_map(|container| &container.ports)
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

    /// The volumes that a container mounts. The kubelet sets up no others.
    pub fn mounted_volumes(&self) -> impl Iterator<Item = &Volume> {
        let mounts = self.all_containers().flat_map(|container| &container.volume_mounts);
        let mounted: BTreeSet<_> = mounts.map(|mount| &mount.name).collect();
        self.volumes.iter().filter(move |volume| mounted.contains(&volume.name))
    }

    /// Every ConfigMap that a mounted volume draws on.
    pub fn mounted_config_maps(&self) -> impl Iterator<Item = &ConfigMapSource> {
        self.mounted_volumes().flat_map(Volume::config_maps)
    }

    /// Every ConfigMap that the pods read, as a volume or as variables.
    pub fn config_maps(&self) -> impl Iterator<Item = &ConfigMapSource> {
        let variables = self.all_containers().flat_map(|container| {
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

    pub fn pod_affinity(&self) -> &[PodTerm] {
        let rules = self.affinity.as_ref().and_then(|affinity| affinity.pod_affinity.as_ref());
        rules.map_or(&[], |rules| &rules.required)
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

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct DnsConfig {
    pub nameservers: List<Text>,
}

/// A gate, a resource claim or an operating system.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Named {
    #[serde(alias = "conditionType")]
    pub name: Text,
}

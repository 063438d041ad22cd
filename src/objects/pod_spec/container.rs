//! A container.

use get_size2::GetSize;
use serde::Deserialize;

use super::image::Image;
use super::resources::Resources;
use super::security::SecurityContext;
use super::volume::{ConfigMapSource, SecretSource, VolumeMount};
use crate::objects::port::{Port, Protocol};
use crate::objects::{List, Text};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Text,
    pub image: Image,
    pub image_pull_policy: Text,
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
    pub lifecycle: Lifecycle,
    pub security_context: SecurityContext,
    restart_policy: Text,
}

impl Container {
    pub(super) fn footprint(&self) -> Self {
        let (ports, resources) = (self.ports.clone(), self.resources.clone());
        Self { ports, resources, restart_policy: self.restart_policy.clone(), ..Self::default() }
    }

    /// Whether, as an init container, it goes on running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    /// The number that a probe's port stands for. The kubelet looks for a name in this container alone.
    pub fn port_number(&self, port: &Port) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => self.ports.iter().find(|it| it.name == name).map(|it| it.container_port),
        }
    }

    /// Each of the container's probes, paired with the word that messages use for it.
    pub fn probes(&self) -> impl Iterator<Item = (&'static str, &Probe)> {
        let probes = [
            ("liveness", &self.liveness_probe),
            ("readiness", &self.readiness_probe),
            ("startup", &self.startup_probe),
        ];
        probes.into_iter().filter_map(|(kind, probe)| Some((kind, probe.as_deref()?)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub name: Text,
    pub container_port: u16,
    pub host_port: u16,
    #[serde(rename = "hostIP")]
    pub host_ip: Text,
    pub protocol: Protocol,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVar {
    pub name: Text,
    pub value: Text,
    pub value_from: Option<Box<ValueFrom>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValueFrom {
    pub config_map_key_ref: Option<ConfigMapSource>,
    pub secret_key_ref: Option<SecretSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvFrom {
    pub config_map_ref: Option<ConfigMapSource>,
    pub secret_ref: Option<SecretSource>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lifecycle {
    pub post_start: Option<Box<Probe>>,
}

/// A hook is a probe without its timing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<ProbeTarget>,
    pub tcp_socket: Option<ProbeTarget>,
    pub grpc: Option<ProbeTarget>,
    pub exec: Option<Exec>,
    pub initial_delay_seconds: u32,
    pub period_seconds: Option<u32>,
    pub success_threshold: Option<u32>,
}

impl Probe {
    pub fn target(&self) -> Option<&ProbeTarget> {
        self.http_get.as_ref().or(self.tcp_socket.as_ref()).or(self.grpc.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, GetSize)]
pub struct ProbeTarget {
    #[serde(default)]
    pub scheme: Text,
    #[serde(default)]
    pub host: Text,
    #[serde(default)]
    pub path: Text,
    pub port: Port,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub command: List<Text>,
}

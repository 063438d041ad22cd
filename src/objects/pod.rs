//! A Pod.

use std::net::IpAddr;
use std::sync::Arc;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::{Condition, Metadata, Parts, condition};
use super::node::CONTROL_PLANE;
use super::pod_spec::PodSpec;
use super::{List, Text};

#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct Pod {
    /// The node's name, which is empty until the pod is scheduled.
    pub node: Text,
    #[get_size(ignore)]
    pub address: Option<IpAddr>,
    pub ready: bool,
    pub finished: bool,
    /// The scheduler tried, and found no node.
    pub unschedulable: bool,
    /// A DaemonSet's pod or a mirror pod, which belongs on one particular node.
    pub pinned: bool,
    /// Whether the pod tolerates each of [`CONTROL_PLANE`]. The spec cannot tell, since placed and unplaced pods share it.
    pub tolerates_roles: [bool; 2],
    pub barred_from_control_plane: bool,
    /// What LimitRanges gave it, as in `cpu, memory limit for container dns; cpu request for container dns`.
    pub(super) defaulted: Option<Box<str>>,
    /// In a store, the pods of one revision share one spec.
    pub spec: Arc<PodSpec>,
}

impl Pod {
    /// `what` is `request` or `limit`.
    pub fn was_defaulted(&self, container: &str, what: &str, resource: &str) -> bool {
        let ending = format!(" {what} for container {container}");
        let mut lists = self
            .defaulted
            .iter()
            .flat_map(|text| text.split("; "))
            .filter_map(|part| part.strip_suffix(&ending));
        lists.any(|list| list.split([' ', ',']).any(|name| name == resource))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
    conditions: List<Condition>,
    #[serde(rename = "podIP")]
    pod_ip: Text,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, Pod), D::Error> {
    let Parts { metadata, spec, status } = Parts::<PodSpec, Status>::deserialize(source)?;
    let is_mirror = metadata.annotations.as_ref().is_some_and(|annotations| annotations.mirror.is_some());
    let pod = Pod {
        node: spec.node_name.clone(),
        address: status.pod_ip.parse().ok(),
        ready: condition(&status.conditions, "Ready", "True").is_some(),
        finished: status.phase == "Succeeded" || status.phase == "Failed",
        unschedulable: condition(&status.conditions, "PodScheduled", "False").is_some(),
        pinned: is_mirror || metadata.controller().is_some_and(|owner| owner.kind == "DaemonSet"),
        tolerates_roles: CONTROL_PLANE.map(|role| spec.tolerates_role(role)),
        barred_from_control_plane: spec.is_barred_from_control_plane(),
        defaulted: metadata.annotations.as_ref().and_then(|it| it.limit_ranger.as_deref()).map(Into::into),
        spec: Arc::new(spec),
    };
    Ok((metadata, pod))
}

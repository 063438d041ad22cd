//! A Node.

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::{Condition, Metadata, Parts, condition};
use super::quantity::{Amounts, Quantity};
use super::{Labels, List, Text};

/// The label and taint of a control-plane node, by its present name and its old one.
pub const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

pub fn is_control_plane(node_labels: &Labels) -> bool {
    CONTROL_PLANE.iter().any(|role| node_labels.get(role).is_some())
}

#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub struct Node {
    pub taints: List<Taint>,
    pub cordoned: bool,
    pub ready: bool,
    pub allocatable: Amounts,
    #[get_size(ignore)]
    pub addresses: List<std::net::IpAddr>,
    /// The kubelet's minor release. The API server's is the same, or up to three later.
    pub minor_release: Option<u16>,
    pub runs_containerd: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

impl Taint {
    pub fn is_control_plane(&self) -> bool {
        CONTROL_PLANE.contains(&self.key.as_str()) && self.effect == "NoSchedule"
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: List<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: Text,
    container_runtime_version: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    node_info: NodeInfo,
    conditions: List<Condition>,
    allocatable: Amounts,
    addresses: List<Address>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    address: Text,
}

pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, Node), D::Error> {
    let Parts { metadata, spec, status } = Parts::<Spec, Option<Status>>::deserialize(source)?;
    // A manifest may have no status at all, which says nothing against the node.
    let ready = status.as_ref().is_none_or(|status| condition(&status.conditions, "Ready", "True").is_some());
    // Nearly every node lists sizes of huge pages that it has none of.
    let is_kept = |(resource, it): &(&str, _)| *it != Quantity::ZERO || !resource.starts_with("hugepages-");
    let status = status.unwrap_or_default();
    let addresses = status.addresses.iter().filter_map(|it| it.address.parse().ok()).take(4).collect();
    let minor_release =
        status.node_info.kubelet_version.split('.').nth(1).and_then(|minor| minor.parse().ok());
    let allocatable = status.allocatable.iter().filter(is_kept).collect();
    Ok((
        metadata,
        Node {
            taints: spec.taints,
            cordoned: spec.unschedulable,
            ready,
            allocatable,
            addresses,
            minor_release,
            runs_containerd: status.node_info.container_runtime_version.starts_with("containerd:"),
        },
    ))
}

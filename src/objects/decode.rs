//! From an object as the API server writes it to an [`Object`], in one pass.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::object::Controller;
use super::pod_spec::PodSpec;
use super::quantity::Amounts;
use super::rbac::{Binding, PolicyRule, Rights, Role, Subject};
use super::scheduling::{CONTROL_PLANE, Node, Taint};
use super::{Body, ConfigMap, Key, Kind, Labels, List, Object, Pod, Selector, Text, Workload};

impl Object {
    /// Decodes an object of a known kind. Go writes `null` only for lists and maps, so that is
    /// where it is accepted; a manifest's other nulls must be taken out first.
    pub fn decode<'de, D: Deserializer<'de>>(kind: Kind, source: D) -> Result<Self, D::Error> {
        let (metadata, body) = match kind {
            Kind::Service => {
                let Parts::<_, IgnoredAny> { metadata, spec, .. } = Parts::deserialize(source)?;
                (metadata, Body::Service(spec))
            }
            Kind::NetworkPolicy => {
                let Parts::<_, IgnoredAny> { metadata, spec, .. } = Parts::deserialize(source)?;
                (metadata, Body::NetworkPolicy(spec))
            }
            Kind::ServiceAccount | Kind::Namespace => {
                (Parts::<IgnoredAny, IgnoredAny>::deserialize(source)?.metadata, Body::Empty)
            }
            Kind::Deployment | Kind::DaemonSet | Kind::StatefulSet | Kind::ReplicaSet => {
                workload(Parts::deserialize(source)?)
            }
            Kind::Pod => pod(Parts::deserialize(source)?),
            Kind::Node => node(Parts::deserialize(source)?),
            Kind::ConfigMap => config_map(ConfigMapParts::deserialize(source)?),
            Kind::ClusterRole | Kind::ClusterRoleBinding => rbac(kind, RbacParts::deserialize(source)?),
        };
        let Metadata { name, generate_name, namespace, uid, labels, annotations, .. } = metadata;
        let owner = metadata.owner_references.into_iter().flatten().find(|owner| owner.controller);
        Ok(Self {
            // While it is being mutated, a controller's pod has only the start of a name.
            key: Key::new(kind, &namespace, if name.is_empty() { &generate_name } else { &name }),
            uid,
            labels,
            allow: annotations.and_then(|annotations| annotations.allow).unwrap_or_default(),
            controller: owner.map(|Owner { kind, name, .. }| Controller { kind, name }),
            terminating: metadata.deletion_timestamp.is_some(),
            body,
        })
    }
}

#[derive(Deserialize)]
struct Parts<Spec, Status> {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Text,
    generate_name: Text,
    namespace: Text,
    uid: Text,
    labels: Labels,
    annotations: Option<Annotations>,
    owner_references: Option<Vec<Owner>>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "dnsguard.dev/allow")]
    allow: Option<Text>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: Text,
    name: Text,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Text,
    status: Text,
}

fn has(conditions: &[Condition], name: &str, status: &str) -> bool {
    conditions.iter().any(|condition| condition.r#type == name && condition.status == status)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WorkloadSpec {
    replicas: Option<u32>,
    selector: Option<Selector>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: TemplateMetadata,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatus {
    ready_replicas: u32,
    number_ready: u32,
}

fn workload(Parts { metadata, spec, status }: Parts<WorkloadSpec, WorkloadStatus>) -> (Metadata, Body) {
    let workload = Workload {
        replicas: spec.replicas.unwrap_or(1),
        ready: status.ready_replicas.max(status.number_ready),
        selector: spec.selector.unwrap_or_default(),
        pod_labels: spec.template.metadata.labels,
        spec: spec.template.spec,
    };
    (metadata, Body::Workload(Box::new(workload)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: Text,
    conditions: List<Condition>,
    #[serde(rename = "podIP")]
    pod_ip: Text,
}

fn pod(Parts { metadata, spec, status }: Parts<PodSpec, PodStatus>) -> (Metadata, Body) {
    let ready = has(&status.conditions, "Ready", "True");
    let mirror = metadata.annotations.as_ref().is_some_and(|annotations| annotations.mirror.is_some());
    let mut owners = metadata.owner_references.iter().flatten();
    let pod = Pod {
        node: spec.node_name.clone(),
        address: status.pod_ip.parse().ok(),
        ready,
        finished: status.phase == "Succeeded" || status.phase == "Failed",
        unschedulable: has(&status.conditions, "PodScheduled", "False"),
        pinned: mirror || owners.any(|owner| owner.controller && owner.kind == "DaemonSet"),
        tolerates_control_plane: CONTROL_PLANE.iter().all(|role| spec.tolerates_role(role)),
        barred_from_control_plane: spec.is_barred_from_control_plane(),
        workload: Some(Box::new(Workload {
            replicas: 1,
            ready: ready.into(),
            selector: Selector::default(),
            pod_labels: metadata.labels.clone(),
            spec,
        })),
    };
    (metadata, Body::Pod(pod))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: List<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    conditions: List<Condition>,
    allocatable: Amounts,
}

fn node(Parts { metadata, spec, status }: Parts<NodeSpec, Option<NodeStatus>>) -> (Metadata, Body) {
    // A manifest may have no status at all, which says nothing against the node.
    let ready = status.as_ref().is_none_or(|status| has(&status.conditions, "Ready", "True"));
    let allocatable = status.unwrap_or_default().allocatable;
    (metadata, Body::Node(Node { taints: spec.taints, cordoned: spec.unschedulable, ready, allocatable }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigMapParts {
    metadata: Metadata,
    data: Option<BTreeMap<Text, Option<String>>>,
    binary_data: Option<BTreeMap<Text, IgnoredAny>>,
}

fn config_map(parts: ConfigMapParts) -> (Metadata, Body) {
    let text = parts.data.into_iter().flatten().map(|(key, value)| (key, Some(value.unwrap_or_default())));
    let binary = parts.binary_data.into_iter().flatten().map(|(key, _)| (key, None));
    (parts.metadata, Body::ConfigMap(ConfigMap { data: text.chain(binary).collect(), text_dropped: false }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RbacParts {
    metadata: Metadata,
    rules: List<PolicyRule>,
    aggregation_rule: AggregationRule,
    role_ref: RoleRef,
    subjects: List<Subject>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AggregationRule {
    cluster_role_selectors: List<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RoleRef {
    name: Text,
}

fn rbac(kind: Kind, parts: RbacParts) -> (Metadata, Body) {
    let body = if kind == Kind::ClusterRole {
        let aggregates = parts.aggregation_rule.cluster_role_selectors;
        Body::Role(Role { rights: Rights::granted_by(&parts.rules), aggregates })
    } else {
        let subjects = parts.subjects.iter().filter_map(Subject::account_name).collect();
        Body::Binding(Binding { role: parts.role_ref.name, subjects })
    };
    (parts.metadata, body)
}

//! An object, distilled.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;

use super::network::{NetworkPolicy, Service};
use super::pod_spec::PodSpec;
use super::rbac::{Binding, Role};
use super::scheduling::Node;
use super::{Key, Kind, Labels, Selector, Text};

pub const ALLOW_ANNOTATION: &str = "dnsguard.dev/allow";

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: Key,
    pub uid: Text,
    pub labels: Labels,
    /// The value of [`ALLOW_ANNOTATION`].
    pub allow: Text,
    pub controller: Option<Controller>,
    pub terminating: bool,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Controller {
    pub kind: Text,
    pub name: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Service(Box<Service>),
    /// A Deployment, DaemonSet, StatefulSet or ReplicaSet.
    Workload(Box<Workload>),
    Pod(Pod),
    ConfigMap(ConfigMap),
    NetworkPolicy(Box<NetworkPolicy>),
    Role(Role),
    Binding(Binding),
    Node(Node),
    /// A ServiceAccount or a Namespace, of which only the metadata matters.
    Empty,
}

/// Something that runs pods. A pod is a workload of one replica.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// One for a DaemonSet, which has no such field.
    pub replicas: u32,
    pub ready: u32,
    pub selector: Selector,
    pub pod_labels: Labels,
    pub spec: PodSpec,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// Empty until the pod is scheduled.
    pub node: Text,
    pub address: Option<IpAddr>,
    pub ready: bool,
    pub finished: bool,
    /// The scheduler tried, and found no node.
    pub unschedulable: bool,
    /// A DaemonSet's pod or a mirror pod, which belongs on one particular node.
    pub pinned: bool,
    pub tolerates_control_plane: bool,
    pub barred_from_control_plane: bool,
    /// Dropped from the store for a pod that has a controller.
    pub workload: Option<Box<Workload>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigMap {
    /// A value is `None` where it is not known: binary, or left out to save memory.
    pub data: BTreeMap<Text, Option<String>>,
    pub text_dropped: bool,
}

impl ConfigMap {
    pub fn size(&self) -> usize {
        self.data.values().flatten().map(String::len).sum()
    }

    pub fn drop_text(&mut self) {
        self.data.values_mut().for_each(|value| *value = None);
        self.text_dropped = true;
    }
}

impl Object {
    pub fn bare(key: Key, body: Body) -> Self {
        let (uid, labels, allow) = Default::default();
        Self { key, uid, labels, allow, controller: None, terminating: false, body }
    }

    /// The rule ids that the annotation lists.
    pub fn allowed_rules(&self) -> impl Iterator<Item = &str> {
        self.allow.split(',').map(str::trim).filter(|rule| !rule.is_empty())
    }

    /// A ReplicaSet or a Pod that is merely part of a larger workload. A Deployment that an
    /// operator controls is still a workload of its own.
    pub fn is_controlled(&self) -> bool {
        self.controller.is_some() && matches!(self.key.kind, Kind::ReplicaSet | Kind::Pod)
    }

    /// The workload, if a Service that selected its pods would have it for a provider.
    pub fn as_provider(&self) -> Option<&Workload> {
        let finished = self.pod().is_some_and(|pod| pod.finished);
        self.workload().filter(|_| !self.is_controlled() && !self.terminating && !finished)
    }

    pub fn workload(&self) -> Option<&Workload> {
        match &self.body {
            Body::Workload(workload) => Some(workload),
            Body::Pod(pod) => pod.workload.as_deref(),
            _ => None,
        }
    }

    pub fn workload_mut(&mut self) -> Option<&mut Workload> {
        match &mut self.body {
            Body::Workload(workload) => Some(workload),
            Body::Pod(pod) => pod.workload.as_deref_mut(),
            _ => None,
        }
    }

    pub fn service(&self) -> Option<&Service> {
        if let Body::Service(service) = &self.body { Some(service) } else { None }
    }

    pub fn pod(&self) -> Option<&Pod> {
        if let Body::Pod(pod) = &self.body { Some(pod) } else { None }
    }

    pub fn config_map(&self) -> Option<&ConfigMap> {
        if let Body::ConfigMap(config_map) = &self.body { Some(config_map) } else { None }
    }

    pub fn network_policy(&self) -> Option<&NetworkPolicy> {
        if let Body::NetworkPolicy(policy) = &self.body { Some(policy) } else { None }
    }

    pub fn role(&self) -> Option<&Role> {
        if let Body::Role(role) = &self.body { Some(role) } else { None }
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let Body::Binding(binding) = &self.body { Some(binding) } else { None }
    }

    pub fn node(&self) -> Option<&Node> {
        if let Body::Node(node) = &self.body { Some(node) } else { None }
    }
}

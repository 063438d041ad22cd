//! The ways in which clusters run their DNS pods.

use serde_json::{Value, json};

use crate::support::objects;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A Deployment whose rollout stops its only pod first, as on k3s and minikube.
    OneReplica,
    /// A Deployment whose rollout keeps one of two pods, as with kubeadm.
    TwoReplicas,
    DaemonSet,
}

impl Layout {
    pub const ALL: [Self; 3] = [Self::OneReplica, Self::TwoReplicas, Self::DaemonSet];

    pub fn name(self) -> &'static str {
        match self {
            Self::OneReplica => "one-replica",
            Self::TwoReplicas => "two-replicas",
            Self::DaemonSet => "daemonset",
        }
    }

    pub fn pods(self) -> usize {
        if self == Self::TwoReplicas { 2 } else { 1 }
    }

    /// The provider, made from the Deployment of `stack.yaml`.
    pub fn provider(self, deployment: Value) -> Value {
        let patch = match self {
            Self::DaemonSet => json!({"kind": "DaemonSet", "spec": {"replicas": null, "strategy": null}}),
            _ => json!({"spec": {"replicas": self.pods()}}),
        };
        objects::with(deployment, patch)
    }
}

pub fn is_provider(object: &Value) -> bool {
    object["kind"] == "Deployment" || object["kind"] == "DaemonSet"
}

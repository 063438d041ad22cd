//! How objects are named.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Text;
use crate::text::shell_word;

/// The kinds that some rule reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Service,
    Deployment,
    DaemonSet,
    StatefulSet,
    ReplicaSet,
    Pod,
    ConfigMap,
    ServiceAccount,
    NetworkPolicy,
    ClusterRole,
    ClusterRoleBinding,
    Namespace,
    Node,
}

impl Kind {
    pub const ALL: [Self; 13] = [
        Self::Service,
        Self::Deployment,
        Self::DaemonSet,
        Self::StatefulSet,
        Self::ReplicaSet,
        Self::Pod,
        Self::ConfigMap,
        Self::ServiceAccount,
        Self::NetworkPolicy,
        Self::ClusterRole,
        Self::ClusterRoleBinding,
        Self::Namespace,
        Self::Node,
    ];
    pub const CONTROLLERS: [Self; 4] =
        [Self::Deployment, Self::DaemonSet, Self::StatefulSet, Self::ReplicaSet];

    pub fn find(group: &str, name: &str) -> Option<Self> {
        // By bytes, since `memcmp` is slow on the dangling pointer of the core group's empty name.
        Self::ALL.into_iter().find(|kind| kind.name() == name && kind.group().bytes().eq(group.bytes()))
    }

    const fn names(self) -> (&'static str, &'static str, &'static str) {
        const RBAC: &str = "rbac.authorization.k8s.io";
        match self {
            Self::Service => ("", "Service", "services"),
            Self::Deployment => ("apps", "Deployment", "deployments"),
            Self::DaemonSet => ("apps", "DaemonSet", "daemonsets"),
            Self::StatefulSet => ("apps", "StatefulSet", "statefulsets"),
            Self::ReplicaSet => ("apps", "ReplicaSet", "replicasets"),
            Self::Pod => ("", "Pod", "pods"),
            Self::ConfigMap => ("", "ConfigMap", "configmaps"),
            Self::ServiceAccount => ("", "ServiceAccount", "serviceaccounts"),
            Self::NetworkPolicy => ("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
            Self::ClusterRole => (RBAC, "ClusterRole", "clusterroles"),
            Self::ClusterRoleBinding => (RBAC, "ClusterRoleBinding", "clusterrolebindings"),
            Self::Namespace => ("", "Namespace", "namespaces"),
            Self::Node => ("", "Node", "nodes"),
        }
    }

    pub const fn group(self) -> &'static str {
        self.names().0
    }

    pub const fn name(self) -> &'static str {
        self.names().1
    }

    pub const fn plural(self) -> &'static str {
        self.names().2
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::ClusterRole | Self::ClusterRoleBinding | Self::Namespace | Self::Node)
    }

    pub fn is_workload(self) -> bool {
        self == Self::Pod || Self::CONTROLLERS.contains(&self)
    }
}

/// An object's kind and name. The namespace of a cluster-wide object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespace = if kind.is_namespaced() { namespace } else { "" };
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// As it is displayed, such as `Service kube-system/kube-dns`.
    pub fn described(&self) -> String {
        if self.namespace.is_empty() {
            [self.kind.name(), " ", &self.name].concat()
        } else {
            [self.kind.name(), " ", &self.namespace, "/", &self.name].concat()
        }
    }

    /// The command that applies `verb` to this object.
    pub fn kubectl(&self, verb: &str) -> String {
        let (kind, name) = (self.kind.name().to_ascii_lowercase(), shell_word(&self.name));
        // Only RBAC names can start with a dash, and kubectl would take one for a flag.
        let separator = if self.name.starts_with('-') { "/" } else { " " };
        if self.kind.is_namespaced() {
            ["kubectl -n ", &shell_word(&self.namespace), " ", verb, " ", &kind, separator, &name].concat()
        } else {
            ["kubectl ", verb, " ", &kind, separator, &name].concat()
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.described())
    }
}

//! The table of kinds. The watches, the rights that are checked at start-up, and the chart's RBAC and webhook
//! rules all follow from it.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer, Serialize};

use self::Operation::{Create, Delete, Evict, Scale, Update};
use self::Presence::{Optional, Required};
use self::Scope::{AllNamespaces, Cluster, GuardedNamespaces};
use super::horizontal_pod_autoscaler as hpa;
use super::metadata::Metadata;
use super::{
    config_map, limit_range, namespace, network_policy, node, pod, priority_class, rbac, resource_quota,
    runtime_class, service, service_account, workload,
};

const WRITES: &[Operation] = &[Create, Update, Delete];
const WRITES_AND_SCALE: &[Operation] = &[Create, Update, Delete, Scale];
const RBAC: &str = "rbac.authorization.k8s.io";

/// Turns the rows into the enum, and into one `match` for their data and one for their decoders.
macro_rules! kinds {
    ($($kind:ident: $group:expr, $version:expr, $plural:expr, $scope:expr, $presence:expr, $writes:expr, $decode:path;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind { $($kind),* }

        impl Kind {
            pub const ALL: [Self; [$(Self::$kind),*].len()] = [$(Self::$kind),*];

            const fn row(self) -> &'static Row {
                match self {
                    $(Self::$kind => &Row {
                        name: stringify!($kind), group: $group, version: $version, plural: $plural,
                        scope: $scope, presence: $presence, intercepted: $writes,
                    }),*
                }
            }

            pub(super) fn decode<'de, D: Deserializer<'de>>(self, source: D) -> Result<(Metadata, Arc<dyn Facts>), D::Error> {
                match self {
                    $(Self::$kind => $decode(source).map(|(metadata, facts)| (metadata, Arc::new(facts) as _))),*
                }
            }
        }
    };
}

kinds! {
    Service: "", "v1", "services", GuardedNamespaces, Required, WRITES, service::decode;
    Deployment: "apps", "v1", "deployments", GuardedNamespaces, Required, WRITES_AND_SCALE, workload::decode_deployment;
    DaemonSet: "apps", "v1", "daemonsets", GuardedNamespaces, Required, WRITES, workload::decode_set;
    StatefulSet: "apps", "v1", "statefulsets", GuardedNamespaces, Required, WRITES_AND_SCALE, workload::decode_set;
    ReplicaSet: "apps", "v1", "replicasets", GuardedNamespaces, Required, WRITES_AND_SCALE, workload::decode;
    CronJob: "batch", "v1", "cronjobs", GuardedNamespaces, Optional, WRITES, workload::decode_cron_job;
    Job: "batch", "v1", "jobs", GuardedNamespaces, Optional, WRITES, workload::decode;
    Pod: "", "v1", "pods", GuardedNamespaces, Required, &[Create, Update, Delete, Evict], pod::decode;
    ConfigMap: "", "v1", "configmaps", GuardedNamespaces, Required, WRITES, config_map::decode;
    ServiceAccount: "", "v1", "serviceaccounts", GuardedNamespaces, Required, WRITES, service_account::decode;
    HorizontalPodAutoscaler: "autoscaling", "v2", "horizontalpodautoscalers", GuardedNamespaces, Optional, WRITES, hpa::decode;
    ResourceQuota: "", "v1", "resourcequotas", GuardedNamespaces, Optional, WRITES, resource_quota::decode;
    LimitRange: "", "v1", "limitranges", GuardedNamespaces, Optional, WRITES, limit_range::decode;
    NetworkPolicy: "networking.k8s.io", "v1", "networkpolicies", AllNamespaces, Required, WRITES, network_policy::decode;
    ClusterRole: RBAC, "v1", "clusterroles", Cluster, Required, WRITES, rbac::decode_role;
    ClusterRoleBinding: RBAC, "v1", "clusterrolebindings", Cluster, Required, WRITES, rbac::decode_binding;
    PriorityClass: "scheduling.k8s.io", "v1", "priorityclasses", Cluster, Optional, WRITES, priority_class::decode;
    RuntimeClass: "node.k8s.io", "v1", "runtimeclasses", Cluster, Optional, WRITES, runtime_class::decode;
    Namespace: "", "v1", "namespaces", Cluster, Required, &[Update, Delete], namespace::decode;
    Node: "", "v1", "nodes", Cluster, Required, &[Update, Delete], node::decode;
}

struct Row {
    name: &'static str,
    group: &'static str,
    version: &'static str,
    plural: &'static str,
    scope: Scope,
    presence: Presence,
    intercepted: &'static [Operation],
}

/// Where a kind's objects are read, and their writes intercepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    GuardedNamespaces,
    AllNamespaces,
    Cluster,
}

enum Presence {
    Required,
    /// The cluster may lack the kind, or an account from an earlier release the right to read it. The rules
    /// that read it are then skipped, and nothing fails.
    Optional,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    /// An update of the `scale` subresource.
    Scale,
    /// A creation of the `eviction` subresource.
    Evict,
}

/// What is kept of an object besides its metadata.
pub trait Facts: Any + Debug + Send + Sync {
    fn equals(&self, other: &dyn Facts) -> bool;
    fn bytes(&self) -> usize;
}

impl<T: Any + Debug + PartialEq + GetSize + Send + Sync> Facts for T {
    fn bytes(&self) -> usize {
        self.get_size()
    }

    fn equals(&self, other: &dyn Facts) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

impl Kind {
    pub fn find(group: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name && kind.group() == group)
    }

    pub const fn name(self) -> &'static str {
        self.row().name
    }

    pub const fn group(self) -> &'static str {
        self.row().group
    }

    pub const fn version(self) -> &'static str {
        self.row().version
    }

    pub const fn plural(self) -> &'static str {
        self.row().plural
    }

    pub const fn scope(self) -> Scope {
        self.row().scope
    }

    pub fn is_optional(self) -> bool {
        matches!(self.row().presence, Optional)
    }

    pub fn intercepts(self, operation: Operation) -> bool {
        self.row().intercepted.contains(&operation)
    }

    pub fn is_namespaced(self) -> bool {
        self.scope() != Cluster
    }

    /// Whether any object of this kind can bear on DNS, though nothing on the DNS path names or selects it.
    pub fn matters_unnamed(self) -> bool {
        matches!(
            self,
            Self::Node | Self::Namespace | Self::NetworkPolicy | Self::ResourceQuota | Self::LimitRange
        )
    }

    /// Whether an object's own labels can bear on a query.
    pub fn has_meaningful_labels(self) -> bool {
        matches!(self, Self::Namespace | Self::ClusterRole | Self::Pod)
    }

    /// Whether an object of this kind makes pods, or is a pod.
    pub fn is_workload(self) -> bool {
        self == Self::Pod || matches!(self.group(), "apps" | "batch")
    }

    /// The kinds whose built-in controllers make objects of this kind.
    pub fn owners(self) -> &'static [Self] {
        match self {
            Self::ReplicaSet => &[Self::Deployment],
            Self::Job => &[Self::CronJob],
            Self::Pod => &[Self::ReplicaSet, Self::DaemonSet, Self::StatefulSet, Self::Job],
            _ => &[],
        }
    }
}

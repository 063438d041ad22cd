//! The table of kinds. The watches, the rights that are checked at start-up, and the chart's RBAC and webhook
//! rules all follow from it.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer, Serialize};

use self::Operation::{Create, Delete, Evict, Scale, Update};
use self::Presence::{Optional, Required};
use self::Scope::{AllNamespaces, Cluster, GuardedNamespaces, OneObject};
use super::horizontal_pod_autoscaler as hpa;
use super::metadata::Metadata;
use super::network_policy::{admin, calico, cilium, kubernetes};
use super::{
    config_map, endpoint_slice, limit_range, namespace, node, pod, priority_class, rbac, resource_quota,
    runtime_class, service, service_account, workload,
};

const WRITES: &[Operation] = &[Create, Update, Delete];
const WRITES_AND_SCALE: &[Operation] = &[Create, Update, Delete, Scale];
const RBAC: &str = "rbac.authorization.k8s.io";
const ADMIN: &str = "policy.networking.k8s.io";
const CALICO: &str = "crd.projectcalico.org";
const CALICO_V3: &str = "projectcalico.org";

/// Turns the rows into the enum, and into one `match` for their data and one for their decoders. Where groups share
/// a kind's name, the row gives the name with the group, as kubectl takes it.
macro_rules! kinds {
    ($($kind:ident $(as $name:literal)?: $group:expr, $version:expr, $plural:expr, $scope:expr, $presence:expr, $writes:expr, $decode:path;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind { $($(#[serde(rename = $name)])? $kind),* }

        impl Kind {
            pub const ALL: [Self; [$(Self::$kind),*].len()] = [$(Self::$kind),*];

            const fn row(self) -> &'static Row {
                match self {
                    $(Self::$kind => &const { Row {
                        name: [$($name,)? stringify!($kind)][0], group: $group, version: $version, plural: $plural,
                        scope: $scope, presence: $presence, intercepted: $writes,
                    } }),*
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
    NetworkPolicy: "networking.k8s.io", "v1", "networkpolicies", AllNamespaces, Required, WRITES, kubernetes::decode;
    CiliumNetworkPolicy: "cilium.io", "v2", "ciliumnetworkpolicies", AllNamespaces, Optional, WRITES, cilium::decode_namespaced;
    CiliumClusterwideNetworkPolicy: "cilium.io", "v2", "ciliumclusterwidenetworkpolicies", Cluster, Optional, WRITES, cilium::decode_cluster_wide;
    CalicoPolicy as "NetworkPolicy.crd.projectcalico.org": CALICO, "v1", "networkpolicies", AllNamespaces, Optional, WRITES, calico::decode::<true, true, _>;
    CalicoGlobalPolicy as "GlobalNetworkPolicy.crd.projectcalico.org": CALICO, "v1", "globalnetworkpolicies", Cluster, Optional, WRITES, calico::decode::<false, true, _>;
    CalicoTier as "Tier.crd.projectcalico.org": CALICO, "v1", "tiers", Cluster, Optional, WRITES, calico::decode_tier;
    CalicoV3Policy as "NetworkPolicy.projectcalico.org": CALICO_V3, "v3", "networkpolicies", AllNamespaces, Optional, WRITES, calico::decode::<true, false, _>;
    CalicoV3GlobalPolicy as "GlobalNetworkPolicy.projectcalico.org": CALICO_V3, "v3", "globalnetworkpolicies", Cluster, Optional, WRITES, calico::decode::<false, false, _>;
    CalicoV3Tier as "Tier.projectcalico.org": CALICO_V3, "v3", "tiers", Cluster, Optional, WRITES, calico::decode_tier;
    AdminNetworkPolicy: ADMIN, "v1alpha1", "adminnetworkpolicies", Cluster, Optional, WRITES, admin::decode::<false, _>;
    BaselineAdminNetworkPolicy: ADMIN, "v1alpha1", "baselineadminnetworkpolicies", Cluster, Optional, WRITES, admin::decode::<true, _>;
    ClusterNetworkPolicy: ADMIN, "v1alpha2", "clusternetworkpolicies", Cluster, Optional, WRITES, admin::decode::<false, _>;
    EndpointSlice: "discovery.k8s.io", "v1", "endpointslices", OneObject, Optional, &[], endpoint_slice::decode;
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
    /// Only the API server's own, `default/kubernetes`.
    OneObject,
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

    /// The name in a manifest's `kind`.
    pub fn name(self) -> &'static str {
        self.qualified().split_once('.').map_or(self.qualified(), |(name, _)| name)
    }

    /// A name that no other kind has.
    pub const fn qualified(self) -> &'static str {
        self.row().name
    }

    /// Whether it is a network policy of any family, or a tier of them.
    pub fn is_network_policy(self) -> bool {
        ["networking.k8s.io", "cilium.io", CALICO, CALICO_V3, ADMIN].contains(&self.group())
    }

    /// Whether only some clusters have the kind, since it comes with a network plugin.
    pub fn is_add_on(self) -> bool {
        self.is_network_policy() && self.is_optional()
    }

    /// The kind as which Calico shows the same object in its other group.
    pub fn calico_twin(self) -> Option<Self> {
        match self.group() {
            CALICO => Self::find(CALICO_V3, self.name()),
            CALICO_V3 => Self::find(CALICO, self.name()),
            _ => None,
        }
    }

    pub const fn group(self) -> &'static str {
        self.row().group
    }

    pub const fn version(self) -> &'static str {
        self.row().version
    }

    /// The value of a manifest's `apiVersion`.
    pub fn api_version(self) -> String {
        format!("{}/{}", self.group(), self.version()).trim_start_matches('/').to_owned()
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
        self.is_network_policy()
            || matches!(self, Self::Node | Self::Namespace | Self::ResourceQuota | Self::LimitRange)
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

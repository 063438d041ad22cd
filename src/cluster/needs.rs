//! The rights without which writes cannot be judged.

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Pod, Service, ServiceAccount};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::Client;

use super::rights::require;
use crate::policy::Policy;

const READ: &[&str] = &["get", "list", "watch"];

/// `name` is that of the Lease.
pub async fn require_rights(client: &Client, name: &str, policy: &Policy) -> anyhow::Result<()> {
    for namespace in policy.guarded_namespaces().into_iter().map(Some) {
        require::<Service>(client, READ, namespace, None).await?;
        require::<Deployment>(client, READ, namespace, None).await?;
        require::<DaemonSet>(client, READ, namespace, None).await?;
        require::<StatefulSet>(client, READ, namespace, None).await?;
        require::<ReplicaSet>(client, READ, namespace, None).await?;
        require::<Pod>(client, READ, namespace, None).await?;
        require::<ConfigMap>(client, READ, namespace, None).await?;
        require::<ServiceAccount>(client, READ, namespace, None).await?;
    }
    require::<NetworkPolicy>(client, READ, None, None).await?;
    require::<ClusterRole>(client, READ, None, None).await?;
    require::<ClusterRoleBinding>(client, READ, None, None).await?;
    require::<Namespace>(client, READ, None, None).await?;
    require::<Node>(client, READ, None, None).await?;
    let own = Some(client.default_namespace());
    require::<Lease>(client, &["get", "update"], own, Some(name)).await?;
    require::<Lease>(client, &["create"], own, None).await
}

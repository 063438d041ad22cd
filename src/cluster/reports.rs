//! Stores an audit's result as an OpenReports ClusterReport.

use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::core::GroupVersionKind;
use kube::{Api, Client};
use serde_json::Value;

pub const GROUP: &str = "openreports.io";
pub const VERSION: &str = "v1alpha1";
pub const KIND: &str = "ClusterReport";

/// By server-side apply, since RBAC can limit that to one name, which it cannot do for a plain create.
pub async fn store(client: &Client, name: &str, report: &Value) -> kube::Result<()> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, KIND));
    let params = PatchParams::apply("dnsguard-audit").force().validation_strict();
    let reports = Api::<DynamicObject>::all_with(client.clone(), &resource);
    reports.patch(name, &params, &Patch::Apply(report)).await.map(drop)
}

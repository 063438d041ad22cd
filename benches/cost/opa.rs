//! OPA, as a webhook with the rules of `guard.rego`.

use std::net::SocketAddr;

use serde_json::{Map, Value, json};

use crate::capture::Review;
use crate::load::Server;
use crate::support::{Cluster, Process};

/// It logs no request and no decision, which dnsguard does for a denial.
pub fn start(cluster: &Cluster, address: SocketAddr) -> Process {
    let by_name = |path| -> Map<String, Value> {
        let items = cluster.api.list(path).into_iter();
        items.map(|item| (item["metadata"]["name"].as_str().unwrap().to_owned(), item)).collect()
    };
    let services = by_name("/api/v1/namespaces/kube-system/services");
    let deployments = by_name("/apis/apps/v1/namespaces/kube-system/deployments");
    cluster.write("data.json", json!({"cluster": {"services": services, "deployments": deployments}}));
    cluster.write("guard.rego", include_str!("guard.rego"));
    let flags = "--skip-version-check --log-level=error --optimize-store-for-read-speed \
                 --tls-cert-file=tls/tls.crt --tls-private-key-file=tls/tls.key";
    cluster.plane.spawn("opa", &format!("run --server --addr={address} {flags} guard.rego data.json"))
}

/// The timed UPDATE is allowed, which a rule that never fires would do too.
pub fn check_second_provider(server: &Server, update: &Review) {
    let mut review: Value = serde_json::from_str(&update.body).unwrap();
    let request = &mut review["request"];
    (request["operation"], request["oldObject"]) = (json!("CREATE"), Value::Null);
    request["object"]["metadata"]["name"] = json!("second");
    server.client.post("/", review.to_string()).denied("second-provider");
}

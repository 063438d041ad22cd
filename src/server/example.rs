//! The request that `serve --state` invites its user to try.

use std::net::SocketAddr;
use std::path::Path;

use serde_json::{Value, json};

use crate::objects::{Kind, Object, Store};
use crate::policy::Policy;
use crate::text::shell_word;

/// A line of text, then a `curl` command that asks to delete the state's DNS Service.
pub fn invitation(store: &Store, policy: &Policy, address: SocketAddr, authority: Option<&Path>) -> String {
    let mut services = store.all(Kind::Service).filter(|service| policy.is_dns_service(service));
    let Some(service) = services.next().and_then(manifest) else {
        return "The state has no DNS Service; `dnsguard check` on the same path shows what it holds."
            .to_owned();
    };
    let review = json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "1",
            "operation": "DELETE",
            "kind": {"group": "", "version": "v1", "kind": "Service"},
            "resource": {"group": "", "version": "v1", "resource": "services"},
            "namespace": service["metadata"]["namespace"],
            "userInfo": {"username": "you"},
            "oldObject": service,
        },
    });
    // The names in a certificate from --tls-dir are the cluster's, not this machine's.
    let trust = authority
        .map_or("--insecure".to_owned(), |path| format!("--cacert {}", shell_word(&path.to_string_lossy())));
    format!(
        "To see the answer to a deletion of the DNS Service, run this in another terminal:\n\n\
         curl -sS --noproxy '*' {trust} {} -H 'Content-Type: application/json' -d {}\n",
        shell_word(&format!("https://{address}/validate")),
        shell_word(&review.to_string()),
    )
}

/// As much of a Service as shows it to be a DNS Service.
fn manifest(object: &Object) -> Option<Value> {
    let selector = object.service()?.selector.pairs().filter_map(|pair| pair.split_once('='));
    Some(json!({
        "metadata": {"namespace": object.key.namespace, "name": object.key.name},
        "spec": {"selector": Value::from_iter(selector), "ports": [{"port": 53, "protocol": "UDP"}]},
    }))
}

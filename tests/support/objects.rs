//! Small objects to write, and where the API keeps them.

use serde_json::{Value, json};

/// What kubeadm installs.
pub const DNS_SERVICE: &str = "/api/v1/namespaces/kube-system/services/kube-dns";
pub const DNS_DEPLOYMENT: &str = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
pub const DNS_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/coredns";
pub const DNS_PODS: &str = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns";

/// A pod with this image is scheduled, and stays Pending.
pub const NEVER_READY: &str = "example.test/server:never-ready";

pub fn collection_path(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let prefix = if version == "v1" { "api" } else { "apis" };
    let scope = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let plural = format!("{}s", object["kind"].as_str().unwrap().to_lowercase()).replace("ys", "ies");
    format!("/{prefix}/{version}{}/{plural}", scope.unwrap_or_default())
}

pub fn path(object: &Value) -> String {
    format!("{}/{}", collection_path(object), object["metadata"]["name"].as_str().unwrap())
}

/// `object` with a JSON merge patch laid over it.
pub fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn in_namespace(object: Value, namespace: &str) -> Value {
    with(object, json!({"metadata": {"namespace": namespace}}))
}

/// The merge patch that sets the break-glass annotation.
pub fn allow(rules: &str) -> Value {
    json!({"metadata": {"annotations": {"dnsguard.dev/allow": rules}}})
}

/// An object in kube-system with nothing but a name.
pub fn named(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}})
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A Ready node. Any role but `worker` is labelled and tainted, as kubeadm does for `control-plane`.
pub fn node(name: &str, role: &str) -> Value {
    let node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": {"cpu": "8", "memory": "32Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    if role == "worker" {
        return node;
    }
    let key = format!("node-role.kubernetes.io/{role}");
    with(
        node,
        json!({"metadata": {"labels": {&key: ""}}, "spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}),
    )
}

fn pod_template(name: &str, app: &str) -> Value {
    json!({
        "metadata": {"labels": {"k8s-app": app, "owner": name}},
        "spec": {"containers": [{"name": "server", "image": "example.test/server:1"}]},
    })
}

/// A pod in kube-system, labelled `k8s-app=APP`, with no controller.
pub fn pod(name: &str, app: &str) -> Value {
    with(named("v1", "Pod", name), pod_template(name, app))
}

/// A workload of `apps/v1` in kube-system, whose pods are labelled `k8s-app=APP`.
pub fn workload(kind: &str, name: &str, app: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"owner": name}}, "template": pod_template(name, app)});
    with(named("apps/v1", kind, name), json!({"spec": spec}))
}

/// A Service in kube-system on port 53, UDP and TCP, that selects `k8s-app=APP`.
pub fn dns_service(name: &str, app: &str) -> Value {
    let ports = json!([{"name": "udp", "port": 53, "protocol": "UDP"}, {"name": "tcp", "port": 53}]);
    with(named("v1", "Service", name), json!({"spec": {"selector": {"k8s-app": app}, "ports": ports}}))
}

/// YAML for a whole cluster DNS, with the names that kubeadm uses but for its RBAC, which is `coredns`.
pub fn coredns_manifests(image: &str) -> String {
    include_str!("coredns.yaml").replace("COREDNS_IMAGE", image)
}

/// The objects of `examples/cluster`.
pub fn example_cluster() -> Vec<Value> {
    let files =
        [include_str!("../../examples/cluster/dns.yaml"), include_str!("../../examples/cluster/nodes.yaml")];
    files.into_iter().flat_map(|text| serde_saphyr::from_multiple(text).unwrap()).collect()
}

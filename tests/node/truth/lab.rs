//! The node with its healthy DNS stack, and an upstream for the outside name.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{query, write};
use crate::node::Node;
use crate::support::objects::{self, DNS_DEPLOYMENT};
use crate::support::{Process, eventually};

pub const PODS: &str = "/api/v1/namespaces/kube-system/pods";
pub const REPLICA_SETS: &str = "/apis/apps/v1/namespaces/kube-system/replicasets";
pub const POLL: Duration = Duration::from_millis(400);
const UPSTREAM: &str = "192.0.2.53";

const STATE: [&str; 12] = [
    "/api/v1/namespaces",
    "/api/v1/nodes",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/node.k8s.io/v1/runtimeclasses",
    "/apis/rbac.authorization.k8s.io/v1/clusterroles?fieldSelector=metadata.name=coredns",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings?fieldSelector=metadata.name=coredns",
    "/api/v1/namespaces/kube-system/serviceaccounts",
    "/api/v1/namespaces/kube-system/configmaps",
    "/api/v1/services",
    "/apis/apps/v1/deployments",
    REPLICA_SETS,
    PODS,
];

pub struct Lab {
    upstream: Process,
    pub node: Node,
}

impl Lab {
    pub fn start() -> Self {
        let node = Node::start(&[], "--resolv-conf=/run/resolv.conf --node-labels=pool=system,generation=5");
        std::fs::write("/run/resolv.conf", format!("nameserver {UPSTREAM}\n")).unwrap();
        node.run("ip", &format!("address add {UPSTREAM}/24 dev node0")).succeeded();
        let (name, address) = query::OUTSIDE;
        node.plane
            .write("Corefile", format!(".:53 {{\n bind {UPSTREAM}\n hosts {{\n {address} {name}\n }}\n}}\n"));
        let upstream = node.plane.spawn("coredns", "-conf Corefile");
        for names in [
            "localhost/coredns:1.8.4 registry.k8s.io/coredns/coredns:v1.8.4",
            "localhost/pause:test registry.k8s.io/pause:3.10",
        ] {
            node.run("ctr", &format!("--namespace k8s.io images tag {names}")).succeeded();
        }
        for object in serde_saphyr::from_str::<Vec<Value>>(include_str!("stack.yaml")).unwrap() {
            write::create(&node.api, &object).succeeded();
        }
        let lab = Self { upstream, node };
        lab.wait_until_healthy();
        lab
    }

    /// Every object that bears on DNS, as the API server holds it, less what identifies this machine.
    pub fn state(&self) -> Vec<Value> {
        let mut state = Vec::new();
        for path in STATE {
            let list = self.node.api.get(path).json();
            let kind = list["kind"].as_str().unwrap().trim_end_matches("List");
            let mut patch =
                json!({"apiVersion": list["apiVersion"], "kind": kind, "metadata": {"managedFields": null}});
            if kind == "Node" {
                patch["status"] = json!({"nodeInfo": {"bootID": "", "machineID": "", "systemUUID": "", "kernelVersion": ""}});
            }
            let items = list["items"].as_array().unwrap().iter();
            state.extend(items.map(|item| objects::with(item.clone(), patch.clone())));
        }
        state
    }

    /// The /proc folder of each CoreDNS in a pod. A deleted pod's may answer for a while yet.
    pub fn servers(&self) -> Vec<PathBuf> {
        let is_server = |folder: &PathBuf| {
            std::fs::read_to_string(folder.join("comm")).is_ok_and(|name| name.trim() == "coredns")
                && !folder.ends_with(self.upstream.pid().to_string())
        };
        std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_server).collect()
    }

    pub fn delete_pod(&self, pod: &Value) {
        let name = pod["metadata"]["name"].as_str().unwrap();
        self.node.api.delete(&format!("{PODS}/{name}?gracePeriodSeconds=0"));
    }

    /// Without this, the ReplicaSet controller and the kubelet would each sit out a back-off.
    pub fn start_afresh(&self) {
        let pods = self.node.api.list(PODS);
        self.node.api.delete(REPLICA_SETS).succeeded();
        pods.iter().for_each(|pod| self.delete_pod(pod));
    }

    pub fn wait_until_healthy(&self) {
        let mut since = Instant::now();
        eventually("the healthy stack answers", || {
            std::thread::sleep(POLL);
            if since.elapsed() > Duration::from_secs(50) {
                self.start_afresh();
                since = Instant::now();
            }
            self.has_one_ready_pod() && query::both_names().is_ok()
        });
    }

    fn has_one_ready_pod(&self) -> bool {
        let (leaving, pods): (Vec<_>, Vec<_>) = self
            .node
            .api
            .list(PODS)
            .into_iter()
            .partition(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
        leaving.iter().for_each(|pod| self.delete_pod(pod));
        if pods.len() != 1 || pods[0]["status"]["containerStatuses"][0]["ready"] != true {
            return false;
        }
        let deployment = self.node.api.get(DNS_DEPLOYMENT).json();
        let status = &deployment["status"];
        status["observedGeneration"] == deployment["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|count| status[count] == 1)
    }
}

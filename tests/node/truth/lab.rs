//! The node with its healthy DNS stack, and an upstream for the outside name.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::layout::{Layout, is_provider};
use super::{query, values, write};
use crate::node::Node;
use crate::support::{Process, eventually, objects};

pub const PODS: &str = "/api/v1/namespaces/kube-system/pods";
pub const REPLICA_SETS: &str = "/apis/apps/v1/namespaces/kube-system/replicasets";
pub const POLL: Duration = Duration::from_millis(400);
const UPSTREAM: &str = "192.0.2.53";

const STATE: [&str; 13] = [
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
    "/apis/apps/v1/daemonsets",
    REPLICA_SETS,
    PODS,
];

pub struct Lab {
    upstream: Process,
    pub node: Node,
    layout: Layout,
}

impl Lab {
    pub fn start() -> Self {
        let node = Node::start(&[], "--resolv-conf=/run/resolv.conf --node-labels=pool=system,generation=5");
        let coredns = &*values::RELEASE;
        for names in [
            &format!("localhost/coredns:{coredns} registry.k8s.io/coredns/coredns:v{coredns}"),
            "localhost/pause:test registry.k8s.io/pause:3.10",
        ] {
            node.run("ctr", &format!("--namespace k8s.io images tag {names}")).succeeded();
        }
        for object in stack().iter().filter(|object| !is_provider(object)) {
            write::create(&node.api, object).succeeded();
        }
        Self { upstream: start_upstream(&node), node, layout: Layout::OneReplica }
    }

    /// Puts the layout's provider in the place of the last one.
    pub fn install(&mut self, layout: Layout) {
        let api = &self.node.api;
        api.delete(&objects::path(&self.provider()));
        eventually("the last layout is gone", || {
            api.list(PODS).is_empty() && api.list(REPLICA_SETS).is_empty()
        });
        self.layout = layout;
        write::create(api, &self.provider()).succeeded();
        self.wait_until_healthy();
    }

    fn provider(&self) -> Value {
        self.layout.provider(stack().into_iter().find(is_provider).unwrap())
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
            self.is_rolled_out() && query::both_names().is_ok()
        });
    }

    fn is_rolled_out(&self) -> bool {
        let (leaving, pods): (Vec<_>, Vec<_>) = self
            .node
            .api
            .list(PODS)
            .into_iter()
            .partition(|pod| !pod["metadata"]["deletionTimestamp"].is_null());
        leaving.iter().for_each(|pod| self.delete_pod(pod));
        let is_ready = |pod: &Value| pod["status"]["containerStatuses"][0]["ready"] == true;
        let (provider, wanted) =
            (self.node.api.get(&objects::path(&self.provider())).json(), self.layout.pods());
        let counts = match self.layout {
            Layout::DaemonSet => ["currentNumberScheduled", "updatedNumberScheduled", "numberReady"],
            _ => ["replicas", "updatedReplicas", "readyReplicas"],
        };
        pods.len() == wanted
            && pods.iter().all(is_ready)
            && provider["status"]["observedGeneration"] == provider["metadata"]["generation"]
            && counts.iter().all(|count| provider["status"][count] == wanted)
    }
}

fn stack() -> Vec<Value> {
    values::read(include_str!("stack.yaml"))
}

/// In a network namespace of its own, so that a DNS pod on the host's network can have port 53.
fn start_upstream(node: &Node) -> Process {
    std::fs::write("/run/resolv.conf", format!("nameserver {UPSTREAM}\n")).unwrap();
    for command in [
        "netns add upstream",
        "link add upstream0 master node0 up type veth peer eth0 netns upstream",
        &format!("-netns upstream address add {UPSTREAM}/24 dev eth0"),
        "-netns upstream link set eth0 up",
        "-netns upstream route add default via 192.0.2.1",
    ] {
        node.run("ip", command).succeeded();
    }
    let (name, address) = query::OUTSIDE;
    node.plane.write("Corefile", format!(".:53 {{\n hosts {{\n {address} {name}\n }}\n}}\n"));
    node.plane.spawn("nsenter", "--net=/run/netns/upstream coredns -conf Corefile")
}

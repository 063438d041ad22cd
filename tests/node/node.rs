//! A one-node cluster with real pods, inside the namespaces that `isolate` makes.

use std::net::Ipv4Addr;

use serde_json::json;

use crate::support::{Api, ControlPlane, Outcome, Process, ROOT, objects};

/// The address that `isolate` gives the node.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const IMAGES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/images");
const CTR: &str = "--namespace k8s.io";

pub struct Node {
    _processes: Vec<Process>,
    pub api: Api,
    plane: ControlPlane,
}

impl Node {
    pub fn start() -> Self {
        assert!(std::env::var_os("DNSGUARD_NODE_ISOLATED").is_some(), "run this with `make test-node`");
        let plane = ControlPlane::at(ADDRESS);
        let (api, api_server, etcd) = plane.start_api("--disable-admission-plugins=TaintNodesByCondition");
        let mut processes = plane.start_controllers();
        processes.extend([api_server, etcd, start_containerd(&plane)]);
        let shared = "--kubeconfig=admin.kubeconfig --hostname-override=node";
        let kubelet = format!("{shared} --node-ip={ADDRESS} --config='{ROOT}/tests/node/kubelet.yaml'");
        let kubelet = plane.spawn("kubelet", &kubelet);
        kubelet.wait_until("the node has registered", || api.get("/api/v1/nodes/node").result());
        let proxy = format!(
            "{shared} --proxy-mode=nftables --masquerade-all --oom-score-adj=0 --conntrack-max-per-core=0 \
             --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0"
        );
        processes.extend([kubelet, plane.spawn("kube-proxy", &proxy)]);
        Self { _processes: processes, api, plane }
    }

    pub fn run(&self, program: &str, args: &str) -> Outcome {
        Outcome::of(&mut self.plane.command(program, args))
    }

    pub fn install_coredns(&self) {
        let images = self.run("ctr", &format!("{CTR} images list --quiet")).text();
        let image = images.lines().find(|image| image.starts_with("localhost/coredns:")).unwrap();
        self.plane.write("coredns.yaml", objects::coredns_manifests(image));
        self.run("kubectl", "apply --filename coredns.yaml").succeeded();
    }

    /// The process id of a running container, given its `containerID`.
    pub fn pid_of(&self, container: &str) -> String {
        let tasks = self.run("ctr", &format!("{CTR} tasks list")).text();
        let task =
            tasks.lines().find_map(|line| line.strip_prefix(container.trim_start_matches("containerd://")));
        task.unwrap().split_whitespace().next().unwrap().to_owned()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for args in ["get pods --all-namespaces --output wide", "get events --all-namespaces"] {
                eprintln!("{}", self.run("kubectl", args).output);
            }
            eprintln!("{}", self.run("sh", "-c 'tail --lines 5 /var/log/pods/*/*/*.log'").output);
        }
    }
}

fn start_containerd(plane: &ControlPlane) -> Process {
    let addresses =
        json!({"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]});
    let bridge = json!({"type": "bridge", "bridge": "pods0", "isGateway": true, "ipam": addresses});
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]});
    std::fs::create_dir("/run/cni-config").unwrap();
    std::fs::write("/run/cni-config/pods.conflist", network.to_string()).unwrap();
    let containerd = plane.spawn("containerd", &format!("--config '{ROOT}/tests/node/containerd.toml'"));
    let ctr = |args: &str| Outcome::of(&mut plane.command("ctr", &format!("{CTR} {args}")));
    containerd.wait_until("containerd answers", || ctr("version").result());
    for image in ["pause", "coredns", "dnsguard"] {
        ctr(&format!("images import --snapshotter native '{IMAGES}/{image}.tar'")).succeeded();
    }
    containerd
}

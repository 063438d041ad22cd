//! A one-node cluster with real pods, inside the namespaces that `isolate` makes.

use std::net::Ipv4Addr;

use serde_json::json;

use crate::support::{Api, ControlPlane, Outcome, Process, ROOT, objects};

/// The address that `isolate` gives the node.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const IMAGES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/images");
const CTR: &str = "--namespace k8s.io";
const CONTROLLERS: &str = "daemonset,deployment,endpointslice,garbagecollector,job,replicaset,resourcequota,\
                           root-ca-cert-publisher,serviceaccount,taint-eviction-controller,ttl-after-finished";

pub struct Node {
    _processes: Vec<Process>,
    pub api: Api,
    pub plane: ControlPlane,
}

impl Node {
    /// The node has the images of pause and CoreDNS, and any `more_images` that `build-images` made.
    pub fn start(more_images: &[&str], kubelet_flags: &str) -> Self {
        assert!(
            std::env::var_os("DNSGUARD_NODE_ISOLATED").is_some(),
            "run this with `make test-node` or `make truth`"
        );
        let plane = ControlPlane::at(ADDRESS);
        let (api, api_server, etcd) = plane.start_api(
            "--disable-admission-plugins=TaintNodesByCondition --event-ttl=3m \
             --kubelet-preferred-address-types=InternalIP",
        );
        let mut processes = start_controllers(&plane);
        processes.extend([api_server, etcd, start_containerd(&plane, more_images)]);
        let shared = "--kubeconfig=admin.kubeconfig --hostname-override=node";
        let kubelet =
            format!("{shared} --node-ip={ADDRESS} --config='{ROOT}/tests/node/kubelet.yaml' {kubelet_flags}");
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

    pub fn coredns_image(&self) -> String {
        let images = self.run("ctr", &format!("{CTR} images list --quiet")).text();
        images.lines().find(|image| image.starts_with("localhost/coredns:")).unwrap().to_owned()
    }

    pub fn install_coredns(&self) {
        self.plane.write("coredns.yaml", objects::coredns_manifests(&self.coredns_image()));
        self.run("kubectl", "apply --filename coredns.yaml").succeeded();
    }

    /// The limits and usage of a running container's control group, one a line, given its `containerID`.
    pub fn cgroup_of(&self, container: &str) -> String {
        self.run("ctr", &format!("{CTR} tasks metrics {}", container.trim_start_matches("containerd://")))
            .text()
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

fn start_controllers(plane: &ControlPlane) -> Vec<Process> {
    let shared = "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false";
    let manager = format!(
        "{shared} --controllers={CONTROLLERS} --use-service-account-credentials --root-ca-file=apiserver.crt"
    );
    vec![plane.spawn("kube-controller-manager", &manager), plane.spawn("kube-scheduler", shared)]
}

fn start_containerd(plane: &ControlPlane, more_images: &[&str]) -> Process {
    let addresses =
        json!({"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]});
    let bridge = json!({"type": "bridge", "bridge": "pods0", "isGateway": true, "ipam": addresses});
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]});
    std::fs::create_dir("/run/cni-config").unwrap();
    std::fs::write("/run/cni-config/pods.conflist", network.to_string()).unwrap();
    // A pull of a stock image goes to a closed port, and fails at once.
    std::fs::create_dir_all("/run/registries/registry.k8s.io").unwrap();
    std::fs::write("/run/registries/registry.k8s.io/hosts.toml", "server = 'http://127.0.0.1:1'\n[host]\n")
        .unwrap();
    let containerd = plane.spawn("containerd", &format!("--config '{ROOT}/tests/node/containerd.toml'"));
    let ctr = |args: &str| Outcome::of(&mut plane.command("ctr", &format!("{CTR} {args}")));
    containerd.wait_until("containerd answers", || ctr("version").result());
    for image in ["pause", "coredns"].iter().chain(more_images) {
        ctr(&format!("images import --snapshotter native '{IMAGES}/{image}.tar'")).succeeded();
    }
    containerd
}

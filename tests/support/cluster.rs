//! A throwaway cluster, and the programs that people run against one.

use std::fmt::Display;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tokio::task::JoinSet;

use super::control_plane::{self, ControlPlane};
use super::service_proxy::{self, Endpoints};
use super::{Api, DNSGUARD, Outcome, Process, kubelet, objects};

/// Fields are dropped in this order: what uses the API server, then it, then its folder.
pub struct Cluster {
    stand_ins: JoinSet<()>,
    controllers: Vec<Process>,
    /// Kill it, or pause it with a signal; [`Self::restart_api_server`] brings it back.
    pub api_server: Process,
    etcd: Process,
    /// As the user `admin`, in the group `system:masters`.
    pub api: Api,
    pub(super) endpoints: Endpoints,
    pub plane: ControlPlane,
    turn: File,
}

impl Cluster {
    /// The whole control plane, one control-plane node, two workers, and kubeadm's CoreDNS, Ready.
    pub fn with_dns() -> Self {
        let cluster = Self::start();
        cluster.add_nodes("control-plane", 1);
        cluster.add_nodes("worker", 2);
        cluster.kubeadm_addon().succeeded();
        cluster.api.wait_for_rollout(objects::DNS_DEPLOYMENT);
        cluster
    }

    /// The whole control plane, with no node.
    pub fn start() -> Self {
        let mut cluster = Self::api_only();
        cluster.controllers = cluster.plane.start_controllers();
        cluster.stand_ins.spawn_on(kubelet::run(cluster.api.clone()), cluster.api.runtime.handle());
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        cluster.controllers[0].wait_until("the controllers run", || cluster.api.get(account).result());
        cluster
    }

    /// Only etcd and kube-apiserver, which is quicker: workloads get no pods, and nothing is collected.
    pub fn api_only() -> Self {
        let turn = wait_for_turn();
        let plane = ControlPlane::on_loopback();
        let socket = plane.path("services.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket}}});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        });
        plane.write("egress.json", egress);
        let (api, api_server, etcd) = plane.start_api(
            "--egress-selector-config-file=egress.json --endpoint-reconciler-type=none \
             --disable-admission-plugins=TaintNodesByCondition",
        );
        api.create(&objects::named("v1", "ServiceAccount", "default")).succeeded();
        let (endpoints, mut stand_ins) = (Endpoints::default(), JoinSet::new());
        stand_ins.spawn_on(service_proxy::run(listener, endpoints.clone()), api.runtime.handle());
        Self { stand_ins, controllers: Vec::new(), api_server, etcd, api, endpoints, plane, turn }
    }

    /// From now on etcd and the API server run only on a core that nothing else wants.
    pub fn give_way(&self) {
        for process in [&self.etcd, &self.api_server] {
            self.run("chrt", &format!("--idle --all-tasks --pid 0 {}", process.pid())).succeeded();
        }
    }

    /// Starts it again on the same port and the same etcd, and waits until it is ready.
    pub fn restart_api_server(&self) {
        self.api_server.restart();
        control_plane::wait_until_ready(&self.api, &self.api_server);
    }

    /// Adds `ROLE-1` to `ROLE-COUNT`; see [`objects::node`].
    pub fn add_nodes(&self, role: &str, count: usize) {
        for number in 1..=count {
            self.api.create(&objects::node(&format!("{role}-{number}"), role)).succeeded();
        }
    }

    /// A file in the cluster's folder, which is where its commands run.
    pub fn write(&self, name: &str, content: impl Display) -> PathBuf {
        self.plane.write(name, content)
    }

    /// The administrator's, whose namespace is kube-system.
    pub fn kubeconfig(&self) -> PathBuf {
        self.plane.path("admin.kubeconfig")
    }

    /// A kubeconfig with no more rights than that ServiceAccount has.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({"spec": {"expirationSeconds": 24 * 60 * 60}});
        let issued = self.api.request("POST", &path, Some(&request)).json();
        self.plane.write_kubeconfig(account, issued["status"]["token"].as_str().unwrap(), namespace)
    }

    /// Runs a program as the administrator. `args` are split as a shell would, with nothing expanded.
    pub fn run(&self, program: &str, args: &str) -> Outcome {
        Outcome::of(&mut self.plane.command(program, args))
    }

    pub fn kubectl(&self, args: &str) -> Outcome {
        self.run("kubectl", args)
    }

    /// kubectl, through admission and no further.
    pub fn dry_run(&self, args: &str) -> Outcome {
        self.kubectl(&format!("{args} --dry-run=server"))
    }

    /// `kubectl apply` of YAML or JSON.
    pub fn apply(&self, manifests: impl Display) -> Outcome {
        Outcome::with_input(&mut self.plane.command("kubectl", "apply --filename -"), manifests)
    }

    pub fn dnsguard(&self, args: &str) -> Outcome {
        self.run(DNSGUARD, args)
    }

    /// The step of `kubeadm init` that installs CoreDNS, at 10.96.0.10, or installs it again.
    pub fn kubeadm_addon(&self) -> Outcome {
        self.plane.kubeadm_addon()
    }
}

/// A control plane takes a core to start, so only so many run at once, whichever process starts them.
fn wait_for_turn() -> File {
    let at_once = std::thread::available_parallelism().map_or(2, |cores| (cores.get() / 2).max(2));
    for slot in (0..at_once).cycle() {
        let lock = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cluster-{slot}.lock")))
            .unwrap();
        if lock.try_lock().is_ok() {
            return lock;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    unreachable!("the cycle has no end")
}

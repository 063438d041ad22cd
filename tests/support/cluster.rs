//! A throwaway cluster, and the programs that people run against one.

use std::fmt::Display;
use std::fs::File;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::json;
use tokio::task::JoinSet;

use super::api_server::ApiServer;
use super::etcd::Snapshot;
use super::{DNSGUARD, Outcome, Process, control_plane, kubelet, objects};

/// Also an [`ApiServer`], whose fields `api`, `api_server` and `plane` are its own.
pub struct Cluster {
    stand_ins: JoinSet<()>,
    controllers: Vec<Process>,
    /// `None` only while it is dropped.
    server: Option<ApiServer>,
    turn: Option<File>,
}

impl Deref for Cluster {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        self.server.as_ref().unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stand_ins.abort_all();
        self.controllers.clear();
        self.server.take().unwrap().give_back();
    }
}

impl Cluster {
    /// The whole control plane, one control-plane node, two workers, and kubeadm's CoreDNS, Ready.
    pub fn with_dns() -> Self {
        let cluster = Self::start();
        cluster.add_nodes("control-plane", 1);
        cluster.add_nodes("worker", 2);
        cluster.add_dns_objects();
        cluster.api.wait_for_rollout(objects::DNS_DEPLOYMENT);
        cluster
    }

    /// The whole control plane, with no node.
    pub fn start() -> Self {
        let mut cluster = Self::api_only();
        cluster.controllers = cluster.plane.start_controllers();
        let api = cluster.api.clone();
        cluster.stand_ins.spawn_on(kubelet::run(api.clone()), api.runtime.handle());
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        cluster.controllers[0].wait_until("the controllers run", || cluster.api.get(account).result());
        cluster
    }

    /// Only etcd and kube-apiserver, which is quicker: workloads get no pods, and nothing is collected.
    pub fn api_only() -> Self {
        Self::in_turn(Some(wait_for_turn()))
    }

    fn in_turn(turn: Option<File>) -> Self {
        Self { stand_ins: JoinSet::new(), controllers: Vec::new(), server: Some(ApiServer::take()), turn }
    }

    /// Stores the objects that `install` creates in an empty cluster. It runs only once for each `made`, since Helm and
    /// kubeadm cost more than most tests do.
    pub(super) fn add_objects_of(&self, made: &OnceLock<Snapshot>, install: impl FnOnce(&Self)) {
        let objects = made.get_or_init(|| {
            let empty = Self::in_turn(None);
            let before = Snapshot::take(empty.plane.etcd);
            install(&empty);
            Snapshot::take(empty.plane.etcd).since(&before)
        });
        objects.add_to(self.plane.etcd);
    }

    /// Those of [`Self::kubeadm_addon`], past admission.
    pub(super) fn add_dns_objects(&self) {
        static MADE: OnceLock<Snapshot> = OnceLock::new();
        self.add_objects_of(&MADE, |empty| drop(empty.kubeadm_addon().succeeded()));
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
        self.run(&DNSGUARD, args)
    }

    /// The step of `kubeadm init` that installs CoreDNS, at 10.96.0.10, or installs it again.
    pub fn kubeadm_addon(&self) -> Outcome {
        self.plane.kubeadm_addon()
    }
}

/// Only so many control planes run at once, whichever process starts them.
fn wait_for_turn() -> File {
    const AT_ONCE: usize = 6;
    for slot in (0..AT_ONCE).cycle() {
        let lock = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cluster-{slot}.lock")))
            .unwrap();
        if lock.try_lock().is_ok() {
            return lock;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    unreachable!("the cycle has no end")
}

//! etcd, kube-apiserver, the controller manager and the scheduler, in a folder of their own.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;

use parking_lot::Mutex;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use serde_json::json;
use tempfile::TempDir;

use super::process::{command, words};
use super::{Api, Outcome, Process};

const SERVICE_RANGE: &str = "10.96.0.0/16";

pub struct ControlPlane {
    pub folder: TempDir,
    /// A loopback address that no other cluster has, so a port stays free while its process restarts.
    host: Ipv4Addr,
    ports_given: Mutex<Vec<u16>>,
    api_server: SocketAddr,
    pub(super) etcd: SocketAddr,
}

impl ControlPlane {
    pub fn on_loopback() -> Self {
        Self::at(Ipv4Addr::new(127, fastrand::u8(128..255), fastrand::u8(..), fastrand::u8(1..255)))
    }

    pub fn at(host: Ipv4Addr) -> Self {
        let folder = TempDir::with_prefix("dnsguard-").unwrap();
        let mut plane = Self {
            folder,
            host,
            ports_given: Mutex::default(),
            api_server: (host, 0).into(),
            etcd: (host, 0).into(),
        };
        (plane.api_server, plane.etcd) = (plane.free_address(), plane.free_address());
        plane
    }

    pub fn free_address(&self) -> SocketAddr {
        let mut given = self.ports_given.lock();
        loop {
            let address = TcpListener::bind((self.host, 0)).unwrap().local_addr().unwrap();
            if !given.contains(&address.port()) {
                given.push(address.port());
                return address;
            }
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// In one step, since a process that has just started may be reading the file.
    pub fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let draft = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        std::fs::write(&draft, content.to_string()).unwrap();
        draft.persist(self.path(name)).unwrap();
        self.path(name)
    }

    pub fn write_kubeconfig(&self, name: &str, token: &str, namespace: &str) -> PathBuf {
        let authority = self.path("apiserver.crt");
        let cluster =
            json!({"server": format!("https://{}", self.api_server), "certificate-authority": authority});
        let context = json!({"cluster": "test", "user": name, "namespace": namespace});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": context}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
        });
        self.write(&format!("{name}.kubeconfig"), config)
    }

    /// `program ARGS`, as the cluster's administrator.
    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = command(program, self.folder.path());
        command.args(words(args)).env("KUBECONFIG", self.path("admin.kubeconfig"));
        // Go programs then spend less on collecting garbage and on waking threads. Benchmarks and real nodes get
        // them as they are deployed.
        if cfg!(debug_assertions) && self.host.is_loopback() {
            command.envs([("GOGC", "400"), ("GOMAXPROCS", "1")]);
        }
        command
    }

    pub fn spawn(&self, program: &str, args: &str) -> Process {
        Process::start(self.command(program, args), self.path(&format!("{program}.log")))
    }

    /// Starts etcd and kube-apiserver, and waits until they answer.
    pub fn start_api(&self, more_flags: &str) -> (Api, Process, Process) {
        let (store, peers) = (self.etcd, self.free_address());
        let etcd = self.spawn(
            "etcd",
            &format!(
                "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://{store} \
                 --advertise-client-urls=http://{store} --listen-peer-urls=http://{peers}"
            ),
        );
        // Other users of the machine can reach loopback, so the token is not one to guess.
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect();
        self.write("tokens.csv", format!("{token},admin,admin,system:masters\n"));
        let kubeconfig = self.write_kubeconfig("admin", &token, "kube-system");
        // P-256 keys, since the API server's own RSA and rcgen's P-384 take milliseconds for each signature.
        let [key, serving_key] = [(); 2].map(|()| KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap());
        let names = [&self.host.to_string(), "10.96.0.1", "kubernetes.default.svc"].map(str::to_owned);
        let certificate = CertificateParams::new(names).unwrap().self_signed(&serving_key).unwrap();
        self.write("apiserver.crt", certificate.pem());
        self.write("apiserver.key", serving_key.serialize_pem());
        self.write("accounts.key", key.serialize_pem());
        self.write("accounts.pub", key.public_key_pem());
        let (host, port) = (self.host, self.api_server.port());
        let api_server = self.spawn(
            "kube-apiserver",
            &format!(
                "--etcd-servers=http://{store} --bind-address={host} --advertise-address={host} --secure-port={port} \
                 --tls-cert-file=apiserver.crt --tls-private-key-file=apiserver.key \
                 --token-auth-file=tokens.csv --authorization-mode=RBAC \
                 --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.pub \
                 --service-account-signing-key-file=accounts.key --service-cluster-ip-range={SERVICE_RANGE} {more_flags}"
            ),
        );
        let api = Api::connect(&kubeconfig);
        wait_until_ready(&api, &api_server);
        (api, api_server, etcd)
    }

    pub fn kubeadm_addon(&self) -> Outcome {
        let version = Outcome::of(&mut self.command("kubeadm", "version --output short")).text();
        let api_version =
            format!("kubeadm.k8s.io/v1beta{}", if version.starts_with("v1.30.") { 3 } else { 4 });
        // kubeadm refuses a loopback address, and contacts neither this one nor the socket.
        let init = json!({
            "apiVersion": api_version,
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
            "nodeRegistration": {"criSocket": "unix:///nonexistent"},
        });
        let cluster = json!({
            "apiVersion": api_version,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": version.split(['-', '+']).next(),
            "networking": {"serviceSubnet": SERVICE_RANGE},
        });
        self.write("kubeadm.yaml", format!("---\n{init}\n---\n{cluster}\n"));
        let args = "init phase addon coredns --config kubeadm.yaml --kubeconfig admin.kubeconfig";
        Outcome::of(&mut self.command("kubeadm", args))
    }

    pub fn start_controllers(&self) -> Vec<Process> {
        let shared = "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false";
        let controllers = "clusterrole-aggregation,daemonset,deployment,endpointslice,garbagecollector,namespace,\
                           replicaset,root-ca-cert-publisher,serviceaccount,statefulset";
        let manager = format!(
            "{shared} --controllers={controllers} --use-service-account-credentials --root-ca-file=apiserver.crt"
        );
        vec![self.spawn("kube-controller-manager", &manager), self.spawn("kube-scheduler", shared)]
    }
}

pub fn wait_until_ready(api: &Api, api_server: &Process) {
    api_server.wait_until("kube-apiserver is ready", || api.get("/readyz").result());
    for path in ["kube-system", "kube-public", "kube-node-lease", "default/services/kubernetes"] {
        api_server
            .wait_until("its own objects exist", || api.get(&format!("/api/v1/namespaces/{path}")).result());
    }
}

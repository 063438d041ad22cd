//! etcd and kube-apiserver, which one test after another has to itself.
//!
//! Starting them costs more than most tests do. So when a test has passed, etcd is put back as it was at the start and
//! the pair is kept for the next.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use parking_lot::Mutex;
use serde_json::json;
use tokio::task::JoinSet;

use super::etcd::Snapshot;
use super::https::{ClientIdentity, SERVICE_HOST};
use super::service_proxy::{self, Endpoints};
use super::{Api, ControlPlane, Process, objects};

/// Tests read `/metrics` often, and these are most of it.
const UNREAD_METRICS: &str = "apiserver_request_duration_seconds,apiserver_request_sli_duration_seconds,\
    apiserver_request_body_size_bytes,apiserver_response_sizes,apiserver_watch_cache_read_wait_seconds,\
    apiserver_watch_events_sizes,apiserver_watch_list_duration_seconds,etcd_request_duration_seconds,\
    apiserver_admission_controller_admission_duration_seconds,apiserver_flowcontrol_request_execution_seconds,\
    apiserver_flowcontrol_request_wait_duration_seconds,workqueue_queue_duration_seconds,workqueue_work_duration_seconds";

/// Each with the process that ends it when this program does: a static is never dropped.
static SPARE: Mutex<Vec<(ApiServer, Child)>> = Mutex::new(Vec::new());

/// Fields are dropped in this order: what uses the API server, then it, then its folder.
pub struct ApiServer {
    service_proxy: JoinSet<()>,
    /// Kill it, or pause it with a signal; [`Cluster::restart_api_server`](super::Cluster) brings it back.
    pub api_server: Process,
    pub(super) etcd: Process,
    /// As the user `admin`, in the group `system:masters`.
    pub api: Api,
    /// What the API server presents to a guard that asks for a client certificate.
    pub identity: ClientIdentity,
    pub(super) endpoints: Endpoints,
    pub plane: ControlPlane,
    first_state: Snapshot,
    first_files: BTreeSet<PathBuf>,
}

impl ApiServer {
    pub(super) fn take() -> Self {
        let Some((mut spare, mut janitor)) = SPARE.lock().pop() else { return Self::start() };
        janitor.kill().and_then(|()| janitor.wait()).unwrap();
        spare.api.count_webhook_calls_from_now();
        spare
    }

    pub(super) fn give_back(self) {
        // A benchmark wants nothing else running, and a failed test the logs.
        if !cfg!(debug_assertions) || std::thread::panicking() || !self.api_server.is_running() {
            return;
        }
        self.endpoints.lock().clear();
        self.first_state.restore(self.plane.etcd);
        for file in files(&self.plane).difference(&self.first_files) {
            if file.is_dir() { std::fs::remove_dir_all(file) } else { std::fs::remove_file(file) }.unwrap();
        }
        let mut janitor =
            self.plane.command("sh", r#"-c 'read -r _; kill -KILL "$1" "$2"; rm -rf "$3"' janitor"#);
        janitor
            .args([self.api_server.pid(), self.etcd.pid()].map(|pid| pid.to_string()))
            .arg(self.plane.folder.path());
        let janitor =
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        SPARE.lock().push((self, janitor));
    }

    fn start() -> Self {
        let (plane, identity) = (ControlPlane::on_loopback(), ClientIdentity::new());
        let listener = write_egress(&plane);
        write_admission(&plane, &identity);
        let (api, api_server, etcd) = plane.start_api(&format!(
            "--egress-selector-config-file=egress.json --admission-control-config-file=admission.json \
             --endpoint-reconciler-type=none --disable-admission-plugins=TaintNodesByCondition \
             --disabled-metrics={UNREAD_METRICS}",
        ));
        api.create(&objects::named("v1", "ServiceAccount", "default")).succeeded();
        let (endpoints, mut service_proxy) = (Endpoints::default(), JoinSet::new());
        service_proxy.spawn_on(service_proxy::run(listener, endpoints.clone()), api.runtime.handle());
        let (first_state, first_files) = (Snapshot::take(plane.etcd), files(&plane));
        Self { service_proxy, api_server, etcd, api, identity, endpoints, plane, first_state, first_files }
    }
}

fn files(plane: &ControlPlane) -> BTreeSet<PathBuf> {
    std::fs::read_dir(plane.folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Sends the API server's webhook calls to the socket that is returned.
fn write_egress(plane: &ControlPlane) -> UnixListener {
    let socket = plane.path("services.sock");
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket}}});
    let egress = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    });
    plane.write("egress.json", egress);
    UnixListener::bind(socket).unwrap()
}

/// As `docs/installing.md` tells operators to.
fn write_admission(plane: &ControlPlane, identity: &ClientIdentity) {
    let user = json!({
        "client-certificate": plane.write("client.crt", &identity.certificate),
        "client-key": plane.write("client.key", &identity.key),
    });
    let kubeconfig =
        json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": SERVICE_HOST, "user": user}]});
    let configuration = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": plane.write("webhooks.kubeconfig", kubeconfig),
    });
    let plugins = ["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"]
        .map(|name| json!({"name": name, "configuration": configuration}));
    let admission = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins});
    plane.write("admission.json", admission);
}

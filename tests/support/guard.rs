//! The chart's release, and the replicas that run in its pods' place.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::etcd::Snapshot;
use super::service_proxy::Endpoint;
use super::{Cluster, DNSGUARD, Outcome, Process, Replica, eventually, objects};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/helm/dnsguard");

/// Reading the API server's schema is most of Helm's work, and a server-side apply checks the fields anyway.
const VALUES: &str = "--values values.json --disable-openapi-validation";

/// Keep it in a variable: the replicas die when it is dropped.
#[must_use]
pub struct Guard<'a> {
    pub replicas: Vec<Replica>,
    /// What the replicas read. It follows the chart's ConfigMap, until a test writes it.
    pub policy_file: PathBuf,
    /// How a replica is started.
    pub start: fn(Command, PathBuf) -> Process,
    cluster: &'a Cluster,
}

impl<'a> Guard<'a> {
    pub const DEPLOYMENT: &'static str = "/apis/apps/v1/namespaces/dnsguard/deployments/dnsguard";
    pub const ROLE: &'static str = "/apis/rbac.authorization.k8s.io/v1/namespaces/dnsguard/roles/dnsguard";
    pub const SECRET: &'static str = "/api/v1/namespaces/dnsguard/secrets/dnsguard";
    pub const VALIDATING: &'static str =
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/dnsguard";
    pub const MUTATING: &'static str =
        "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/dnsguard";

    /// The chart with this policy, and one replica that the API server reaches.
    pub fn install(cluster: &'a Cluster, policy: Value) -> Self {
        Self::chart(cluster, json!({"policy": policy})).with_replicas(1, "")
    }

    /// The chart with these values, as release `dnsguard` in the namespace `dnsguard`, and no replica yet.
    pub fn chart(cluster: &'a Cluster, values: Value) -> Self {
        static DEFAULT_RELEASE: OnceLock<Snapshot> = OnceLock::new();
        let install = |cluster: &Cluster| {
            cluster.write("values.json", &values);
            let guard = Guard::installed_otherwise(cluster);
            guard.helm(&format!("install dnsguard '{CHART}' --create-namespace {VALUES}")).succeeded();
        };
        if values == json!({}) || values == json!({"policy": {}}) {
            cluster.add_objects_of(&DEFAULT_RELEASE, install);
            let account = cluster.api.acting_as("system:serviceaccount:dnsguard:dnsguard", &[]);
            eventually("its rights hold", || {
                [Self::SECRET, Self::VALIDATING].iter().all(|it| account.get(it).ok)
            });
        } else {
            install(cluster);
        }
        Self::installed_otherwise(cluster)
    }

    /// For a test that installs the chart's objects by its own means, before it starts a replica.
    pub fn installed_otherwise(cluster: &'a Cluster) -> Self {
        Self {
            replicas: Vec::new(),
            policy_file: cluster.plane.path("policy.yaml"),
            start: Process::start,
            cluster,
        }
    }

    /// Starts `count` replicas together, with more flags for `serve`, and waits until they guard.
    pub fn with_replicas(mut self, count: usize, flags: &str) -> Self {
        for _ in 0..count {
            self.start_replica(flags);
        }
        self.wait_until_guarding();
        self
    }

    /// Starts a replica with the Deployment's own arguments and ServiceAccount, and does not wait for it.
    /// Each of `flags`, written `--name=value`, takes the place of the Deployment's flag of that name.
    pub fn start_replica(&mut self, flags: &str) -> &Replica {
        if self.replicas.is_empty() {
            self.mount_policy();
        }
        let plane = &self.cluster.plane;
        let (webhook, admin) = (plane.free_address(), plane.free_address());
        let pod = self.cluster.api.get(Self::DEPLOYMENT).json()["spec"]["template"]["spec"].take();
        let mut args: Vec<String> = serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
        let policy = self.policy_file.display();
        let ours =
            format!("--policy='{policy}' --listen={webhook} --admin-listen={admin} --drain=0s {flags}");
        for flag in super::process::words(&ours) {
            args.retain(|arg| arg.split('=').next() != flag.split('=').next());
            args.push(flag);
        }
        let account = pod["serviceAccountName"].as_str().unwrap();
        let mut command = plane.command(&DNSGUARD, "");
        command.args(args).env("KUBECONFIG", self.cluster.kubeconfig_of("dnsguard", account));
        let process = (self.start)(command, plane.path(&format!("dnsguard-{}.log", webhook.port())));
        self.cluster.endpoints.lock().push(Endpoint { webhook, admin });
        self.replicas.push_mut(Replica { webhook, admin, process })
    }

    /// Waits until every replica is Ready, and the API server, which learns of `caBundle` from a watch,
    /// gets answers. That takes a few harmless dry runs, which the replicas count as allowed reviews.
    #[track_caller]
    pub fn wait_until_guarding(&self) {
        let api = &self.cluster.api;
        self.replicas.iter().for_each(Replica::wait_until_ready);
        let before = api.webhook_calls();
        let mutates = api.get(Self::MUTATING).ok;
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "probe"}});
        eventually("the API server reaches the guard", || {
            api.dry().create(&role);
            if mutates {
                api.dry().create(&objects::pod("probe", "probe"));
            }
            let calls = api.webhook_calls();
            calls.admitted > before.admitted && (!mutates || calls.mutating > before.mutating)
        });
    }

    /// Every replica dies at once.
    pub fn kill(&self) {
        self.replicas.iter().for_each(|replica| replica.kill());
    }

    /// Helm, in the release's namespace.
    pub fn helm(&self, args: &str) -> Outcome {
        self.cluster.run("helm", &format!("{args} --namespace dnsguard"))
    }

    /// `helm upgrade` to these values. The replicas go on running, and reload the policy.
    pub fn upgrade(&self, values: Value) {
        self.cluster.write("values.json", values);
        self.helm(&format!("upgrade dnsguard '{CHART}' --reset-values {VALUES}")).succeeded();
        self.mount_policy();
    }

    pub fn rollback(&self) {
        self.helm("rollback dnsguard").succeeded();
        self.mount_policy();
    }

    /// A metric, summed over the live replicas.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let live = self.replicas.iter().filter(|replica| replica.exit_status().is_none());
        live.map(|replica| replica.metrics().sum(name, labels)).sum()
    }

    fn mount_policy(&self) {
        let config = self.cluster.api.get("/api/v1/namespaces/dnsguard/configmaps/dnsguard").json();
        let mut policy: Value =
            serde_saphyr::from_str(config["data"]["policy.yaml"].as_str().unwrap()).unwrap();
        // Nothing serves a Service's IP here, so a look-up would leave the machine. A test that turns the probe on
        // must have no DNS Service with one.
        if policy["probe"]["enabled"] != true {
            policy["probe"]["enabled"] = false.into();
        }
        self.cluster.write("policy.yaml", serde_saphyr::to_string(&policy).unwrap());
    }
}

//! Writes that go on while a test causes a fault.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{Cluster, objects};

impl Cluster {
    /// Runs `fault`, and asserts that the guard judged every write meanwhile. The cluster needs its DNS Service.
    #[track_caller]
    pub fn guarded_throughout<T: Send>(&self, fault: impl FnOnce() -> T + Send) -> T {
        let failed_before = self.api.webhook_calls().failed;
        let outcome = thread::scope(|scope| {
            let fault = scope.spawn(fault);
            while !fault.is_finished() {
                self.api.dry().delete(objects::DNS_SERVICE).denied("service-deletion");
                thread::sleep(Duration::from_millis(25));
            }
            fault.join().unwrap()
        });
        assert_eq!(self.api.webhook_calls().failed, failed_before, "the API server counted failed calls");
        outcome
    }

    /// Deletes a Node and a Ready DNS pod as a kubelet and as each controller that does so, in dry runs. Returns the
    /// number of deletions, and that of the webhook calls for them.
    pub fn calls_for_kubernetes_own_deletions(&self) -> (usize, u64) {
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "dns", "uid": "1", "controller": true});
        let pod = objects::with(
            objects::pod("leaving", "kube-dns"),
            json!({"metadata": {"ownerReferences": [owner]}}),
        );
        let paths = [pod, objects::node("leaving", "worker")].map(|object| {
            self.api.create(&object).succeeded();
            let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
            self.api.patch(&(objects::path(&object) + "/status"), &ready).succeeded();
            objects::path(&object)
        });
        let calls = |user: &str| {
            let (api, before) =
                (self.api.dry().acting_as(user, &["system:masters"]), self.api.webhook_calls().all);
            paths.iter().for_each(|path| drop(api.delete(path).succeeded()));
            self.api.webhook_calls().all - before
        };
        assert_eq!(calls("someone"), 2, "anyone else's deletions are judged");
        let controllers = "node-controller cloud-node-controller pod-garbage-collector generic-garbage-collector \
            replicaset-controller daemon-set-controller statefulset-controller job-controller namespace-controller";
        let accounts = controllers.split(' ').map(|name| format!("system:serviceaccount:kube-system:{name}"));
        let users = ["system:node:leaving", "system:kube-controller-manager", "system:kube-scheduler"];
        let users: Vec<_> = users.map(str::to_owned).into_iter().chain(accounts).collect();
        (users.len() * paths.len(), users.iter().map(|user| calls(user)).sum())
    }

    /// An API server with kubeadm's CoreDNS objects, and no controller to give them pods.
    pub fn with_dns_objects() -> Self {
        let cluster = Self::api_only();
        cluster.add_nodes("worker", 3);
        cluster.add_dns_objects();
        cluster
    }
}

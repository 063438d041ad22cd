//! Writes that go on while a test causes a fault.

use std::thread;
use std::time::Duration;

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

    /// An API server with kubeadm's CoreDNS objects, and no controller to give them pods.
    pub fn with_dns_objects() -> Self {
        let cluster = Self::api_only();
        cluster.add_nodes("worker", 3);
        cluster.kubeadm_addon().succeeded();
        cluster
    }
}

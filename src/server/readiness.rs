//! Whether this replica should be sent reviews.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::guard::Guard;
use super::tls::Presented;

/// Once ready, a replica stays so until it drains. Losing the API server must not take every replica out
/// of the Service, since they go on judging from memory.
pub struct Readiness {
    certificate: Arc<Presented>,
    guard: OnceLock<Arc<Guard>>,
    draining: AtomicBool,
}

impl Readiness {
    pub fn new(certificate: Arc<Presented>) -> Self {
        Self { certificate, guard: OnceLock::new(), draining: false.into() }
    }

    pub fn started(&self, guard: Arc<Guard>) {
        self.guard.get_or_init(|| guard);
    }

    pub fn drain(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    pub fn obstacle(&self) -> Option<&'static str> {
        if self.draining.load(Ordering::Relaxed) {
            Some("shutting down")
        } else if !self.guard.get().is_some_and(|guard| guard.is_synced()) {
            Some("the watches have not synced")
        } else if !self.certificate.is_set() {
            Some("the certificate is not in place")
        } else {
            None
        }
    }
}

//! The certificate that the webhook presents, and where it comes from.

mod acceptor;
pub mod development;
pub mod folder;

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

pub use self::acceptor::Acceptor;
use super::metrics::Metrics;
use crate::pki::Pair;

/// The certificate and key that new connections get. Connections that are already open keep theirs.
pub struct Presented {
    key: ArcSwapOption<CertifiedKey>,
    metrics: Arc<Metrics>,
}

impl Presented {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { key: ArcSwapOption::empty(), metrics }
    }

    pub fn set(&self, pair: &Pair) {
        self.key.store(Some(pair.key.clone()));
        self.metrics.certificate_expires(pair.expires);
    }

    pub fn is_set(&self) -> bool {
        self.key.load().is_some()
    }
}

impl ResolvesServerCert for Presented {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.key.load_full()
    }
}

impl fmt::Debug for Presented {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Presented").finish_non_exhaustive()
    }
}

//! The certificate that the webhook presents, and where it comes from.

pub mod development;
pub mod folder;

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwapOption;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use super::metrics::Metrics;
use crate::pki::{Pair, cryptography};

/// The pair that new connections get. Those already open keep theirs.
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

pub fn acceptor(certificate: Arc<Presented>) -> Result<TlsAcceptor> {
    let mut config = ServerConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // The API server never resumes a session.
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

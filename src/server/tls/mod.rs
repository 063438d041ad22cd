//! The certificate that the webhook presents, and where it comes from.

pub mod development;
pub mod folder;
mod identity;

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

pub use self::identity::{Identity, Pems};
use super::metrics::Metrics;

// The names that a `kubernetes.io/tls` Secret and cert-manager use, for keys and files alike.
pub const AUTHORITY: &str = "ca.crt";
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";

/// A certificate chain and the key that goes with it.
#[derive(Clone)]
pub struct Pair {
    key: Arc<CertifiedKey>,
    pub expires: Timestamp,
}

impl Pair {
    fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .with_context(|| format!("{CERTIFICATE} is not PEM"))?;
        let leaf = chain.first().with_context(|| format!("{CERTIFICATE} holds no PEM certificate"))?;
        let (_, leaf) =
            x509_parser::parse_x509_certificate(leaf).with_context(|| format!("{CERTIFICATE} is damaged"))?;
        let expires = Timestamp::from_second(leaf.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX);
        let key = PrivateKeyDer::from_pem_slice(key)
            .ok()
            .with_context(|| format!("{KEY} holds no PEM private key"))?;
        let key = CertifiedKey::from_der(chain, key, &cryptography())
            .with_context(|| format!("{KEY} is no usable key for {CERTIFICATE}"))?;
        Ok(Self { key: Arc::new(key), expires })
    }
}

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

/// The Kubernetes client and rcgen use ring too, so the binary holds one implementation.
#[expect(deprecated, reason = "ring has no post-quantum key exchange; docs/certificates.md says so")]
fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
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

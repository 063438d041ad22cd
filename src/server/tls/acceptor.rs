//! The server's side of a handshake: what it presents, and with `--client-ca` what it asks for.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{Accept, TlsAcceptor};

use super::Presented;
use crate::pki::cryptography;
use crate::server::reload;

pub struct Acceptor(Arc<ArcSwap<ServerConfig>>);

impl Acceptor {
    /// With `client_ca`, a client must present a certificate of one of that file's CAs, as they are at the time.
    pub fn new(certificate: Arc<Presented>, client_ca: Option<&Path>) -> Result<Self> {
        let Some(file) = client_ca else {
            let config = config(certificate, WebPkiClientVerifier::no_client_auth())?;
            return Ok(Self(Arc::new(ArcSwap::new(config))));
        };
        let advice = || format!("--client-ca {} must hold the PEM certificates of CAs", file.display());
        let configure = move |pem: &[u8]| config(certificate.clone(), verifier(pem)?);
        let first = std::fs::read(file).with_context(advice)?;
        let current = Arc::new(ArcSwap::new(configure(&first).with_context(advice)?));

        let (file, reloaded) = (file.to_owned(), current.clone());
        let changed = move |pem: Result<Vec<u8>>| match pem.and_then(|pem| configure(&pem)) {
            Ok(config) => {
                reloaded.store(config);
                tracing::info!("client CAs reloaded");
            }
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "the last good client CAs stay in use")
            }
        };
        reload::follow(first, move || Ok(std::fs::read(&file)?), changed)?;
        Ok(Self(current))
    }

    pub fn accept(&self, stream: TcpStream) -> Accept<TcpStream> {
        TlsAcceptor::from(self.0.load_full()).accept(stream)
    }
}

fn verifier(pem: &[u8]) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for authority in CertificateDer::pem_slice_iter(pem) {
        roots.add(authority.context("it is not PEM")?).context("a certificate is damaged")?;
    }
    ensure!(!roots.is_empty(), "it holds no certificate");
    Ok(WebPkiClientVerifier::builder_with_provider(Arc::new(roots), cryptography()).build()?)
}

fn config(certificate: Arc<Presented>, clients: Arc<dyn ClientCertVerifier>) -> Result<Arc<ServerConfig>> {
    let mut config = ServerConfig::builder_with_provider(cryptography())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // The API server never resumes a session.
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}

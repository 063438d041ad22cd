//! Certificates and keys: making them and reading them, with no I/O.

mod identity;

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rustls::NamedGroup;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

pub use self::identity::{Identity, Pems};

// The names that a `kubernetes.io/tls` Secret and cert-manager use, for keys and files alike.
pub const AUTHORITY: &str = "ca.crt";
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";

/// A certificate chain and the key that goes with it.
#[derive(Clone)]
pub struct Pair {
    pub key: Arc<CertifiedKey>,
    pub expires: Timestamp,
}

impl Pair {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self> {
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

/// The Kubernetes client and rcgen use ring too, so the binary holds one implementation.
#[expect(deprecated, reason = "ring has no post-quantum key exchange; docs/certificates.md says so")]
pub fn cryptography() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::ring::default_provider();
    // The provider's first choice is P-384, which costs both ends milliseconds for each connection to the API server.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    Arc::new(provider)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn x25519_is_offered_first_and_the_nist_curves_after_it() {
        let offered: Vec<_> = cryptography().kx_groups.iter().map(|group| group.name()).collect();
        assert_eq!(offered[0], NamedGroup::X25519);
        assert!(offered.contains(&NamedGroup::secp256r1) && offered.contains(&NamedGroup::secp384r1));
    }
}

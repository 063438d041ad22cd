//! A certificate of our own, with the CA that signed it.
//!
//! Each CA signs one certificate and its key is then thrown away. So the two are always renewed together,
//! and no stored key can sign another.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use time::OffsetDateTime;

use super::{AUTHORITY, CERTIFICATE, KEY, Pair, cryptography};

/// An API server whose clock is behind ours must still accept a new certificate.
const BACKDATING: Duration = Duration::from_hours(1);
const AUTHORITY_NAME: &str = "dnsguard CA";

/// An identity as it is stored, in a Secret's keys or a folder's files.
pub struct Pems {
    authority: Vec<u8>,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Pems {
    /// A new CA, and its certificate for `hosts`.
    pub fn issue(hosts: &[&str], now: Timestamp, lifetime: Duration) -> Result<Self> {
        let issued = OffsetDateTime::from_unix_timestamp(now.as_second())?;
        let params = |hosts: Vec<String>, name: String| {
            let mut params = CertificateParams::new(hosts)?;
            params.distinguished_name.push(DnType::CommonName, name);
            (params.not_before, params.not_after) = (issued - BACKDATING, issued + lifetime);
            anyhow::Ok(params)
        };

        let mut authority = params(Vec::new(), format!("{AUTHORITY_NAME} {now}"))?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

        let mut leaf = params(hosts.iter().map(ToString::to_string).collect(), "dnsguard".to_owned())?;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        Ok(Self {
            certificate: leaf.signed_by(&key, &authority)?.pem().into(),
            authority: authority.pem().into(),
            key: key.serialize_pem().into(),
        })
    }

    pub fn load(entry: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Self> {
        let entry = |name| entry(name).with_context(|| format!("{name} is missing"));
        Ok(Self { authority: entry(AUTHORITY)?, certificate: entry(CERTIFICATE)?, key: entry(KEY)? })
    }

    pub fn entries(&self) -> [(&'static str, &[u8]); 3] {
        [(AUTHORITY, &self.authority), (CERTIFICATE, &self.certificate), (KEY, &self.key)]
    }

    pub fn were_issued_here(&self) -> bool {
        CertificateDer::from_pem_slice(&self.authority).is_ok_and(|authority| {
            x509_parser::parse_x509_certificate(&authority)
                .is_ok_and(|(_, authority)| authority.subject().to_string().contains(AUTHORITY_NAME))
        })
    }

    /// Parses the PEMs, and verifies the certificate as a client of `host` would.
    pub fn open(&self, host: &str, now: Timestamp) -> Result<Identity> {
        let pair = Pair::from_pem(&self.certificate, &self.key)?;
        let authority = CertificateDer::from_pem_slice(&self.authority)
            .ok()
            .with_context(|| format!("{AUTHORITY} holds no PEM certificate"))?;
        let mut roots = RootCertStore::empty();
        roots.add(authority.clone()).with_context(|| format!("{AUTHORITY} is damaged"))?;
        let verifier =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), cryptography()).build()?;
        let (leaf, intermediates) = pair.key.cert.split_first().context("the chain is empty")?;
        let now = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
        verifier
            .verify_server_cert(leaf, intermediates, &ServerName::try_from(host)?, &[], now)
            .with_context(|| format!("{CERTIFICATE} is not good for {host}"))?;
        Ok(Identity { authority, pair })
    }
}

/// rcgen's default is P-384, with which each handshake takes milliseconds.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

#[derive(Clone)]
pub struct Identity {
    pub authority: CertificateDer<'static>,
    pub pair: Pair,
}

impl Identity {
    /// The time left until a third of `lifetime` remains, by the wall clock, as clients judge expiry.
    pub fn due_in(&self, now: Timestamp, lifetime: Duration) -> Duration {
        let left = Duration::try_from(now.duration_until(self.pair.expires)).unwrap_or_default();
        left.saturating_sub(lifetime / 3)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.authority == other.authority && self.pair.key.cert == other.pair.key.cert
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "dnsguard.dnsguard.svc";
    const LIFETIME: Duration = Duration::from_hours(90);

    fn hour(hour: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + hour * 3600).unwrap()
    }

    fn issued() -> Pems {
        Pems::issue(&[HOST], hour(0), LIFETIME).unwrap()
    }

    fn fault(pems: &Pems, host: &str, now: Timestamp) -> String {
        format!("{:#}", pems.open(host, now).err().unwrap())
    }

    #[test]
    fn renewal_is_due_when_a_third_of_the_life_is_left() {
        let identity = issued().open(HOST, hour(0)).unwrap();
        let due_in = |now| identity.due_in(hour(now), LIFETIME).as_secs() / 3600;
        assert_eq!([0, 59, 60, 1000].map(due_in), [60, 1, 0, 0]);
    }

    #[test]
    fn the_key_is_on_the_curve_that_is_quick_to_sign_with() {
        let key = KeyPair::from_pem(str::from_utf8(&issued().key).unwrap()).unwrap();
        assert_eq!(key.algorithm(), &PKCS_ECDSA_P256_SHA256);
    }

    #[test]
    fn a_clock_that_is_an_hour_behind_accepts_a_new_certificate() {
        assert!(issued().open(HOST, hour(-1)).is_ok());
    }

    #[test]
    fn what_a_client_would_refuse_does_not_open() {
        assert!(fault(&issued(), HOST, hour(91)).contains("expired"));
        assert!(fault(&issued(), "dnsguard.elsewhere.svc", hour(0)).contains("not valid for name"));
        let other_key = Pems { key: issued().key, ..issued() };
        assert!(fault(&other_key, HOST, hour(0)).starts_with("tls.key is no usable key for tls.crt"));
        let other_authority = Pems { authority: issued().authority, ..issued() };
        assert!(fault(&other_authority, HOST, hour(0)).starts_with("tls.crt is not good for"));
    }
}

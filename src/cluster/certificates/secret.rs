//! The Secret that holds the identity. `docs/certificates.md` gives its layout.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use super::FIELD_MANAGER;
use crate::pki::{Identity, Pems};

pub struct SecretStore {
    pub api: Api<Secret>,
    name: String,
    /// The name by which the API server calls the Service.
    host: String,
    lifetime: Duration,
    /// Used to recreate a deleted Secret. Helm adopts the new one only if it has the old labels and annotations.
    metadata: ObjectMeta,
}

impl SecretStore {
    pub fn new(client: Client, name: &str, lifetime: Duration) -> Self {
        Self {
            host: format!("{name}.{}.svc", client.default_namespace()),
            api: Api::default_namespaced(client),
            name: name.to_owned(),
            lifetime,
            metadata: ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() },
        }
    }

    /// The stored identity, replaced first if it is absent, damaged or due for renewal.
    pub async fn current(&mut self) -> Result<Identity> {
        let stored = self.api.get_opt(&self.name).await.context("cannot read the Secret")?;
        if let Some(secret) = &stored {
            self.metadata.labels.clone_from(&secret.metadata.labels);
            self.metadata.annotations.clone_from(&secret.metadata.annotations);
        }
        let now = Timestamp::now();
        let usable = stored.as_ref().context("the Secret is absent").and_then(|secret| {
            let identity = open(secret, &self.host, now)?;
            ensure!(!identity.due_in(now, self.lifetime).is_zero(), "renewal is due");
            Ok(identity)
        });
        let reason = match usable {
            Ok(identity) => return Ok(identity),
            Err(reason) => format!("{reason:#}"),
        };
        let pems = Pems::issue(&[&self.host], now, self.lifetime)?;
        self.write(stored, &pems).await.context("cannot write the Secret")?;
        tracing::info!(reason, "issued a certificate");
        pems.open(&self.host, now)
    }

    /// Fails with a conflict if another replica has written since `stored` was read.
    async fn write(&self, stored: Option<Secret>, pems: &Pems) -> kube::Result<Secret> {
        let exists = stored.is_some();
        let mut secret =
            stored.unwrap_or_else(|| Secret { metadata: self.metadata.clone(), ..Secret::default() });
        let entries = pems.entries().map(|(name, pem)| (name.to_owned(), ByteString(pem.to_vec())));
        secret.data.get_or_insert_default().extend(entries);
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        if exists {
            self.api.replace(&self.name, &params, &secret).await
        } else {
            self.api.create(&params, &secret).await
        }
    }
}

fn open(secret: &Secret, host: &str, now: Timestamp) -> Result<Identity> {
    Pems::load(|name| Some(secret.data.as_ref()?.get(name)?.0.clone()))?.open(host, now)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Installed clusters hold Secrets like this one, so never regenerate the file. Its key is no secret: the
    /// certificate was valid for one day, and nothing ever trusted its CA.
    const FIRST_LAYOUT: &str = include_str!("first-layout.json");

    #[test]
    fn a_secret_of_the_first_release_opens_and_that_release_would_open_ours() {
        let secret: Secret = serde_json::from_str(FIRST_LAYOUT).unwrap();
        let (host, now) = ("dnsguard.dnsguard.svc", "2026-01-01T12:00:00Z".parse().unwrap());
        assert_eq!(open(&secret, host, now).unwrap().pair.expires.to_string(), "2026-01-02T00:00:00Z");

        let label = |pem: &[u8]| pem::parse(pem).unwrap().tag().to_owned();
        let ours = Pems::issue(&[host], now, Duration::from_hours(1)).unwrap();
        let stored = secret.data.iter().flatten().map(|(name, pem)| (name.as_str(), label(&pem.0)));
        assert_eq!(stored.collect::<Vec<_>>(), ours.entries().map(|(name, pem)| (name, label(pem))));
    }
}

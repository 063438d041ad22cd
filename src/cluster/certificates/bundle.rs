//! `caBundle`: the CAs that the API server trusts when it calls us.

use anyhow::{Context, Result};
use k8s_openapi::{ByteString, ClusterResourceScope};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client, Resource};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;

use super::FIELD_MANAGER;

/// The most CAs in a bundle, which keeps it small if something keeps deleting the Secret.
const MAX_AUTHORITIES: usize = 8;

/// What every `caBundle` should hold.
pub struct DesiredBundle<'a> {
    pub needed: Vec<&'a CertificateDer<'static>>,
    /// Whether to keep the bundle's other CAs, because other replicas may still present certificates that they signed.
    pub keeps_others: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    name: String,
    client_config: ClientConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    #[serde(default)]
    ca_bundle: ByteString,
}

impl DesiredBundle<'_> {
    /// Repairs the webhook configuration of kind `K`. A missing one is not created, because the chart owns it.
    pub async fn publish<K>(&self, client: &Client, name: &str) -> Result<()>
    where
        K: Resource<DynamicType = (), Scope = ClusterResourceScope>,
    {
        let kind = K::kind(&());
        let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<K>(&()));
        let stored = api.get_opt(name).await.with_context(|| format!("cannot read the {kind}"))?;
        let Some(stored) = stored else { return Ok(()) };
        let webhooks = Option::<Vec<Webhook>>::deserialize(&stored.data["webhooks"])?.unwrap_or_default();
        let bundles: Vec<_> = webhooks.iter().map(|webhook| &*webhook.client_config.ca_bundle.0).collect();
        let Some(bundle) = self.repaired(&bundles).map(|pem| ByteString(pem.into_bytes())) else {
            return Ok(());
        };

        // A server-side apply would make us part owner of each webhook, and Helm could then never remove one. The
        // resourceVersion keeps the patch from bringing back a webhook that has just been removed.
        let entry = |webhook: &Webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": bundle}});
        let patch = json!({
            "metadata": {"resourceVersion": stored.metadata.resource_version},
            "webhooks": webhooks.iter().map(entry).collect::<Vec<_>>(),
        });
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        api.patch(name, &params, &Patch::Strategic(patch))
            .await
            .with_context(|| format!("cannot patch the {kind}"))?;
        tracing::info!(%kind, "patched caBundle");
        Ok(())
    }

    /// The bundle to give every webhook, unless all of `bundles` will do as they are.
    fn repaired(&self, bundles: &[&[u8]]) -> Option<String> {
        let bundles: Vec<Vec<_>> = bundles
            .iter()
            .map(|pem| CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect())
            .collect();
        let is_up_to_date = |bundle: &Vec<CertificateDer>| {
            self.needed.iter().all(|needed| bundle.contains(needed))
                && (self.keeps_others || bundle.iter().all(|authority| self.needed.contains(&authority)))
        };
        if bundles.iter().all(is_up_to_date) {
            return None;
        }
        let others = bundles.iter().flatten().filter(|_| self.keeps_others);
        let authorities: indexmap::IndexSet<&[u8]> =
            self.needed.iter().copied().chain(others).map(AsRef::as_ref).collect();
        let blocks =
            authorities.into_iter().take(MAX_AUTHORITIES).map(|der| pem::Pem::new("CERTIFICATE", der));
        let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Some(blocks.map(|block| pem::encode_config(&block, unix)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter stands for a CA.
    fn repaired(needed: &str, keeps_others: bool, bundles: &[&str]) -> Option<String> {
        let encode = |letter| pem::encode(&pem::Pem::new("CERTIFICATE", [letter]));
        let bundles: Vec<String> =
            bundles.iter().map(|bundle| bundle.bytes().map(encode).collect()).collect();
        let needed: Vec<_> = needed.bytes().map(|letter| CertificateDer::from(vec![letter])).collect();
        let bundle = DesiredBundle { needed: needed.iter().collect(), keeps_others };
        let bundle = bundle.repaired(&bundles.iter().map(String::as_bytes).collect::<Vec<_>>())?;
        Some(pem::parse_many(bundle).unwrap().iter().map(|block| char::from(block.contents()[0])).collect())
    }

    #[test]
    fn a_new_ca_joins_the_old_one_which_goes_after_the_overlap() {
        assert_eq!(repaired("b", true, &["a"]).unwrap(), "ba");
        assert_eq!(repaired("b", true, &["ba"]), None);
        assert_eq!(repaired("b", false, &["ba"]).unwrap(), "b");
    }

    #[test]
    fn replicas_do_not_fight_over_the_order() {
        assert_eq!(repaired("ba", false, &["ab"]), None);
    }

    #[test]
    fn a_new_webhook_gets_the_cas_that_its_neighbours_have() {
        assert_eq!(repaired("b", true, &["ba", ""]).unwrap(), "ba");
    }

    #[test]
    fn the_oldest_cas_give_way_in_a_full_bundle() {
        assert_eq!(repaired("za", true, &["hgfedcba"]).unwrap(), "zahgfedc");
    }
}

//! Keeps the certificate that replicas share in a Secret, and its CA in the webhook configurations.
//!
//! There is no leader. Every replica runs the same pass, whenever one of those objects changes, and every
//! write is a compare-and-swap. A renewal and a repair take the same steps:
//!
//! 1. Store a new identity in the Secret.
//! 2. Add its CA to `caBundle`, beside the old one.
//! 3. Once API servers have had time to see that, present the new certificate.
//! 4. Once every replica has had time to do so, drop the old CA.

mod bundle;
mod secret;

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use kube::runtime::watcher;
use kube::{Api, Client, Resource};
use tokio::time::{sleep, timeout};

use self::bundle::DesiredBundle;
use self::secret::SecretStore;
use super::rights::require;
use crate::pki::{Identity, Pair};
use crate::tasks;

const FIELD_MANAGER: &str = "dnsguard";

/// How long a replica that still has a valid certificate waits between publishing a CA and presenting the new one.
const CA_PROPAGATION: Duration = Duration::from_secs(10);
/// A replica that has no valid certificate waits only this long.
const FIRST_CA_PROPAGATION: Duration = Duration::from_millis(500);
/// How long the older CAs stay in `caBundle` after a replica sees a new identity.
const OVERLAP: Duration = Duration::from_hours(1);
/// A pass runs at least this often, in case the wall clock jumps or a watch goes silent.
const RESYNC: Duration = Duration::from_mins(5);
const PASS_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
/// The pause between passes, which keeps a fight with another writer slow.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Reconciler {
    client: Client,
    name: String,
    lifetime: Duration,
    store: SecretStore,
    /// Makes the webhook present this pair to new connections.
    present: Box<dyn Fn(&Pair) + Send + Sync>,
    in_use: Option<Identity>,
    newest: Option<StoredIdentity>,
}

/// The identity last read from the Secret. The times are this replica's own, so replicas' clocks need not agree.
struct StoredIdentity {
    identity: Identity,
    seen: Instant,
    published: Option<Instant>,
}

impl Reconciler {
    pub fn new(
        client: Client,
        name: &str,
        lifetime: Duration,
        present: impl Fn(&Pair) + Send + Sync + 'static,
    ) -> Self {
        let store = SecretStore::new(client.clone(), name, lifetime);
        Self {
            client,
            name: name.to_owned(),
            lifetime,
            store,
            present: Box::new(present),
            in_use: None,
            newest: None,
        }
    }

    /// Checks the rights that a renewal will need, months from now, and carries on in the background.
    pub async fn start(self) -> Result<()> {
        let (client, namespace, name) =
            (&self.client, Some(self.client.default_namespace()), Some(&*self.name));
        let verbs = ["get", "list", "watch", "patch"];
        require::<Secret>(client, &["get", "list", "watch", "update"], namespace, name).await?;
        require::<Secret>(client, &["create"], namespace, None).await?;
        require::<ValidatingWebhookConfiguration>(client, &verbs, None, name).await?;
        require::<MutatingWebhookConfiguration>(client, &verbs, None, name).await?;
        tasks::spawn("certificate", self.run());
        Ok(())
    }

    async fn run(mut self) {
        let mut changes = stream::select_all([
            self.changes(self.store.api.clone()),
            self.changes(Api::<ValidatingWebhookConfiguration>::all(self.client.clone())),
            self.changes(Api::<MutatingWebhookConfiguration>::all(self.client.clone())),
        ]);
        let mut last_error = None;
        loop {
            let outcome =
                timeout(PASS_TIMEOUT, self.reconcile()).await.unwrap_or_else(|late| Err(late.into()));
            let wait = match outcome {
                Ok(wait) => {
                    last_error = None;
                    wait
                }
                Err(error) if lost_a_race(&error) => Duration::ZERO,
                Err(error) => {
                    let error = format!("{error} ({})", error.root_cause());
                    if last_error.as_ref() != Some(&error) {
                        tracing::warn!(error, "cannot keep the certificate up to date; trying again");
                    }
                    last_error = Some(error);
                    RETRY
                }
            };
            sleep(PAUSE).await;
            timeout(wait.saturating_sub(PAUSE), changes.next()).await.ok();
            while let Some(Some(())) = changes.next().now_or_never() {}
        }
    }

    /// Returns the time until the next step is due.
    async fn reconcile(&mut self) -> Result<Duration> {
        let identity = self.store.current().await?;
        let known = self.newest.take().filter(|newest| newest.identity.is_same(&identity));
        let newest = self.newest.insert(known.unwrap_or(StoredIdentity {
            identity,
            seen: Instant::now(),
            published: None,
        }));
        let in_use = self.in_use.as_ref().filter(|identity| identity.pair.expires > Timestamp::now());

        let overlap_left = OVERLAP.min(self.lifetime / 4).saturating_sub(newest.seen.elapsed());
        let bundle = DesiredBundle {
            needed: [Some(&newest.identity), in_use]
                .into_iter()
                .flatten()
                .map(|each| &each.authority)
                .collect(),
            keeps_others: !overlap_left.is_zero(),
        };
        bundle.publish::<ValidatingWebhookConfiguration>(&self.client, &self.name).await?;
        bundle.publish::<MutatingWebhookConfiguration>(&self.client, &self.name).await?;
        let published = *newest.published.get_or_insert_with(Instant::now);

        let propagation =
            if in_use.is_some() { CA_PROPAGATION.min(self.lifetime / 12) } else { FIRST_CA_PROPAGATION };
        let is_presented = in_use.is_some_and(|identity| identity.is_same(&newest.identity));
        let propagation_left =
            if is_presented { Duration::ZERO } else { propagation.saturating_sub(published.elapsed()) };
        if propagation_left.is_zero() && !is_presented {
            (self.present)(&newest.identity.pair);
            self.in_use = Some(newest.identity.clone());
            tracing::info!(expires = %newest.identity.pair.expires, "presenting a certificate");
            return Ok(Duration::ZERO);
        }
        let renewal = newest.identity.due_in(Timestamp::now(), self.lifetime).min(RESYNC);
        Ok([propagation_left, overlap_left]
            .into_iter()
            .filter(|left| !left.is_zero())
            .fold(renewal, Duration::min))
    }

    /// Yields whenever our object of this kind may have changed.
    fn changes<K>(&self, api: Api<K>) -> BoxStream<'static, ()>
    where
        K: Resource + Clone + std::fmt::Debug + serde::de::DeserializeOwned + Send + 'static,
    {
        let ours = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        // Pausing after each error turns a failing watch into a slow poll.
        let pace = |failed: bool| async move {
            if failed {
                sleep(RETRY * 2).await;
            }
        };
        watcher(api, ours).then(move |event| pace(event.is_err())).boxed()
    }
}

fn lost_a_race(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}

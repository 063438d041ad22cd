//! Lets the guard tell the API server from any other caller, by a secret token in the webhooks' paths.
//!
//! The webhook configurations are the only place where the token is kept. The chart leaves the paths out, as it does
//! `caBundle`, and whichever replica first sees one missing fills it in by compare-and-swap.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::StreamExt;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client};
use parking_lot::Mutex;
use ring::rand::SystemRandom;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::admission::Webhook;
use crate::tasks;

/// A failed call shows its URL to the user where it fails closed, so this webhook never gets the token.
const FAIL_CLOSED_WEBHOOK: &str = "service-deletion.dnsguard.dev";
/// How long an API server may go on using a configuration that has been changed.
const PROPAGATION: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(2);
const TOKEN_BYTES: usize = 16;

/// What one webhook configuration says.
#[derive(Default)]
struct Registered {
    /// The configuration's tokens, and those that it had before its last change.
    tokens: [HashSet<String>; 2],
    /// Since when every webhook that should carry a token has had one.
    complete_since: Option<Instant>,
}

#[derive(Default)]
pub struct WebhookTokens {
    validating: Mutex<Registered>,
    mutating: Mutex<Registered>,
}

impl WebhookTokens {
    /// Follows the configurations of this name, and returns once it has tried to give them their tokens.
    pub async fn start(client: &Client, name: &str) -> Arc<Self> {
        let this = Arc::new(Self::default());
        for (webhook, resource) in [
            (Webhook::Validate, ApiResource::erase::<ValidatingWebhookConfiguration>(&())),
            (Webhook::Mutate, ApiResource::erase::<MutatingWebhookConfiguration>(&())),
        ] {
            let (tried, has_tried) = oneshot::channel();
            let api = Api::all_with(client.clone(), &resource);
            tasks::spawn("webhook token", Arc::clone(&this).follow(webhook, api, name.to_owned(), tried));
            timeout(RETRY, has_tried).await.ok();
        }
        this
    }

    pub fn accepts(&self, webhook: Webhook, token: &str) -> bool {
        let Registered { tokens: [current, former], complete_since } = &*self.of(webhook).lock();
        current.contains(token)
            || (former.contains(token) && complete_since.is_none_or(|it| it.elapsed() < PROPAGATION))
    }

    /// Whether the API server is sure to send a token, so that a caller who has none is someone else.
    pub fn are_in_force(&self, webhook: Webhook) -> bool {
        self.of(webhook).lock().complete_since.is_some_and(|since| since.elapsed() >= PROPAGATION)
    }

    /// Whether every webhook that should carry a token has one.
    pub fn are_complete(&self) -> bool {
        [&self.validating, &self.mutating].iter().all(|registered| registered.lock().complete_since.is_some())
    }

    fn of(&self, webhook: Webhook) -> &Mutex<Registered> {
        if webhook == Webhook::Validate { &self.validating } else { &self.mutating }
    }

    async fn follow(
        self: Arc<Self>,
        webhook: Webhook,
        api: Api<DynamicObject>,
        name: String,
        tried: oneshot::Sender<()>,
    ) {
        let (mut tried, mut last_error) = (Some(tried), String::new());
        loop {
            let Err(error) = self.watch(webhook, &api, &name, &mut tried).await else { continue };
            // A conflict means that another replica was first.
            if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409) {
                continue;
            }
            let error = error.to_string();
            if error != last_error {
                tracing::warn!(error, "cannot keep a token in the webhooks' paths; trying again");
            }
            (tried, last_error) = (None, error);
            sleep(RETRY).await;
        }
    }

    async fn watch(
        &self,
        webhook: Webhook,
        api: &Api<DynamicObject>,
        name: &str,
        tried: &mut Option<oneshot::Sender<()>>,
    ) -> Result<()> {
        let mut events =
            watcher(api.clone(), watcher::Config::default().fields(&format!("metadata.name={name}"))).boxed();
        let mut listed = None;
        while let Some(event) = events.next().await {
            let stored = match event? {
                Event::Init => continue,
                Event::InitApply(stored) => {
                    listed = Some(stored);
                    continue;
                }
                Event::InitDone => listed.take(),
                Event::Apply(stored) => Some(stored),
                Event::Delete(_) => None,
            };
            self.take_up(webhook, stored.as_ref());
            if let Some(patch) =
                stored.as_ref().map(|stored| missing_paths(webhook, stored)).transpose()?.flatten()
            {
                let params =
                    PatchParams { field_manager: Some("dnsguard".to_owned()), ..PatchParams::default() };
                self.take_up(webhook, Some(&api.patch(name, &params, &Patch::Strategic(patch)).await?));
                tracing::info!(kind = ?webhook, "put a token in the webhooks' paths");
            }
            drop(tried.take());
        }
        Ok(())
    }

    fn take_up(&self, webhook: Webhook, stored: Option<&DynamicObject>) {
        let found: Vec<_> =
            stored.into_iter().flat_map(|it| token_bearers(&it.data["webhooks"])).map(token_of).collect();
        let tokens: HashSet<_> = found.iter().flatten().map(|token| (*token).to_owned()).collect();
        // Most policies need no mutating configuration. A validating one that is missing may have another name.
        let is_complete = !found.contains(&None) && (stored.is_some() || webhook == Webhook::Mutate);
        let mut registered = self.of(webhook).lock();
        if tokens != registered.tokens[0] {
            registered.tokens = [tokens, std::mem::take(&mut registered.tokens[0])];
            registered.complete_since = None;
        }
        registered.complete_since =
            is_complete.then(|| registered.complete_since.unwrap_or_else(Instant::now));
    }
}

/// Whether each of a configuration's `webhooks` that should carry a token has one.
pub fn all_have_tokens(webhooks: &Value) -> bool {
    token_bearers(webhooks).all(|entry| token_of(entry).is_some())
}

fn token_bearers(webhooks: &Value) -> impl Iterator<Item = &Value> {
    webhooks.as_array().into_iter().flatten().filter(|entry| entry["name"] != FAIL_CLOSED_WEBHOOK)
}

fn token_of(entry: &Value) -> Option<&str> {
    let (_, token) = entry["clientConfig"]["service"]["path"].as_str()?.rsplit_once('/')?;
    (token.len() == 2 * TOKEN_BYTES && token.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(token)
}

/// The patch that gives a new token to each webhook that lacks one, and can take one without showing it to users.
fn missing_paths(webhook: Webhook, stored: &DynamicObject) -> Result<Option<Value>> {
    let token =
        ring::rand::generate(&SystemRandom::new()).map_err(|_| anyhow!("the system gave no random bytes"))?;
    let path = format!("/{}/{:032x}", webhook.name(), u128::from_ne_bytes(token.expose()));
    // Whoever has set the bare route may be running replicas that answer no other, as in a rollback.
    let bare_route = format!("/{}", webhook.name());
    let can_take_one = |entry: &&Value| {
        let service = &entry["clientConfig"]["service"];
        entry["failurePolicy"] == "Ignore" && service.is_object() && service["path"] != bare_route
    };
    let lacking = token_bearers(&stored.data["webhooks"])
        .filter(|entry| token_of(entry).is_none())
        .filter(can_take_one);
    let entries: Vec<_> = lacking
        .map(|entry| json!({"name": entry["name"], "clientConfig": {"service": {"path": path}}}))
        .collect();
    // Without the order, a strategic merge patch moves the entries that it names to the front.
    let order: Vec<_> = stored.data["webhooks"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| json!({"name": it["name"]}))
        .collect();
    let metadata = json!({"resourceVersion": stored.metadata.resource_version});
    Ok((!entries.is_empty())
        .then(|| json!({"metadata": metadata, "webhooks": entries, "$setElementOrder/webhooks": order})))
}

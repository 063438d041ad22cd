//! Questions that are put to the API server: is there a guard, is it reached, and who is asking?

use k8s_openapi::api::admissionregistration::v1::{ServiceReference, ValidatingWebhookConfiguration};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::core::{Request, Status};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;

use super::raw_objects::warnings;
use super::webhook_tokens::all_have_tokens;
use crate::admission::{AUDIT_GRACE_PERIOD, GuardNews, PROBE_ANSWER, PROBE_NAME};
use crate::objects::Key;
use crate::policy::User;

pub const LABEL: &str = "app.kubernetes.io/name=dnsguard";
const DRY_RUN: PostParams = PostParams { dry_run: true, field_manager: None };

/// The result of one dry run.
pub enum Answer {
    /// The guard answered.
    Heard,
    /// The write passed, and the guard said nothing.
    Silent,
    /// The API server tried to call the guard, and says why it could not.
    CallFailed(String),
    /// The write never came as far as the guard: no right to it, most often.
    NotAsked(String),
}

/// What the guard's validating webhook configuration says of it.
pub struct Registration {
    pub version: Option<String>,
    /// Every webhook that should have a token in its path has one.
    pub has_tokens: bool,
    /// The chart gives its Service and the ConfigMap of its policy one name.
    service: Option<ServiceReference>,
}

pub async fn registration(client: &Client) -> kube::Result<Option<Registration>> {
    let api = Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let found = api.list(&ListParams::default().labels(LABEL)).await?.items.into_iter().next();
    Ok(found.map(|configuration| Registration {
        version: configuration.labels().get("app.kubernetes.io/version").cloned(),
        has_tokens: all_have_tokens(&json!(configuration.webhooks)),
        service: configuration.webhooks.into_iter().flatten().find_map(|it| it.client_config.service),
    }))
}

/// The policy file that the guard's pods mount.
pub async fn policy_text(client: &Client, registration: &Registration) -> kube::Result<Option<String>> {
    let Some(ServiceReference { namespace, name, .. }) = &registration.service else { return Ok(None) };
    let config_map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await?;
    Ok(config_map.and_then(|it| it.data?.remove("policy.yaml")))
}

/// Who the API server takes the client for. The policy's exemptions go by that.
pub async fn user(client: &Client) -> kube::Result<User> {
    let review = Api::all(client.clone()).create(&DRY_RUN, &SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    serde_json::from_value(json!(user)).map_err(kube::Error::SerdeError)
}

/// Sends the dry run of a ConfigMap to which the guard always responds, whatever its policy.
pub async fn greet(client: &Client, namespace: &str) -> Answer {
    ask(client, greeting(namespace), PROBE_ANSWER).await
}

/// What the guard has to tell. It is empty if it does not answer, which [`greet`] reports.
pub async fn news(client: &Client, namespace: &str) -> Vec<GuardNews> {
    let answer = async { client.send(greeting(namespace).ok()?.map(Into::into)).await.ok() }.await;
    let warnings = answer.map(|answer| warnings(answer.headers())).unwrap_or_default();
    warnings.iter().filter_map(|warning| serde_json::from_str(warning).ok()).collect()
}

fn greeting(namespace: &str) -> Built {
    let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": PROBE_NAME}});
    Request::new(ConfigMap::url_path(&(), Some(namespace))).create(&DRY_RUN, body.to_string().into())
}

/// Deletes a DNS Service, which the guard denies, or warns of where the denial is lifted.
pub async fn delete(client: &Client, service: &Key) -> Answer {
    let dry_run = DeleteParams::default().dry_run().grace_period(AUDIT_GRACE_PERIOD);
    let request =
        Request::new(Service::url_path(&(), Some(&service.namespace))).delete(&service.name, &dry_run);
    ask(client, request, "[service-deletion]").await
}

type Built = Result<hyper::Request<Vec<u8>>, kube::core::request::Error>;

async fn ask(client: &Client, request: Built, proof: &str) -> Answer {
    // The request is sent by hand, because kube's `Api` drops the warnings.
    let exchange = async {
        let (head, body) = client.send(request?.map(Into::into)).await?.into_parts();
        if warnings(&head.headers).iter().any(|warning| warning.contains(proof)) {
            return Ok(Answer::Heard);
        }
        if head.status.is_success() {
            return Ok(Answer::Silent);
        }
        let status = serde_json::from_slice::<Status>(&body.collect_bytes().await?);
        anyhow::Ok(refusal(status.map_or_else(|_| head.status.to_string(), |status| status.message), proof))
    };
    exchange.await.unwrap_or_else(|error| Answer::NotAsked(error.to_string()))
}

fn refusal(message: String, proof: &str) -> Answer {
    if message.contains(proof) {
        Answer::Heard
    } else if message.contains("failed calling webhook") && message.contains(".dnsguard.dev\"") {
        Answer::CallFailed(message)
    } else {
        Answer::NotAsked(message)
    }
}

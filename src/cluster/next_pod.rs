//! Creates a provider's next pod as a dry run, which is the only way to hear what every admission plugin says to it.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{DynamicObject, PostParams};
use kube::core::Request;
use kube::{Api, Client, Resource};
use serde_json::{Value, json};

use super::objects::Collection;
use crate::admission::AUDIT_MANAGER;
use crate::objects::{Key, Kind, Object};

pub enum Admission {
    Admitted,
    /// This holds the API server's reason.
    Refused(String),
    /// The caller may not ask as the controller, and the refusal may be meant for the caller alone.
    RefusedToCaller(String),
    /// The request never came as far as admission: no right to it, most often.
    NotAsked(String),
}

/// `owner` is what would create the pod: the workload itself, or a Deployment's newest ReplicaSet.
pub async fn dry_run(client: &Client, workload: &Object, owner: &Object) -> Admission {
    let key = &workload.key;
    let controller = match owner.key.kind {
        Kind::DaemonSet => "daemon-set-controller",
        Kind::StatefulSet => "statefulset-controller",
        _ => "replicaset-controller",
    };
    let attempt = async |as_user: Option<String>| {
        let resource = Collection::of(key.kind, &key.namespace).resource();
        let whole = Api::<DynamicObject>::namespaced_with(client.clone(), &key.namespace, &resource)
            .get(&key.name)
            .await?;
        let options = PostParams { dry_run: true, field_manager: Some(AUDIT_MANAGER.to_owned()) };
        let claim = |name: &Value| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
        let mut pod = pod(&whole.data["spec"], (&owner.key, &owner.uid), claim);
        let hash = owner.labels.get("pod-template-hash").filter(|_| owner.key.kind == Kind::ReplicaSet);
        json_patch::merge(&mut pod, &json!({"metadata": {"labels": {"pod-template-hash": hash}}}));
        let body = pod.to_string().into();
        let request = Request::new(Pod::url_path(&(), Some(&key.namespace))).create(&options, body);
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        if let Some(user) = as_user.and_then(|name| name.parse().ok()) {
            request.headers_mut().insert("Impersonate-User", user);
        }
        client.request_text(request).await
    };
    match attempt(None).await {
        Ok(_) => Admission::Admitted,
        // Only webhooks and policies look at who asks.
        Err(kube::Error::Api(status))
            if ["denied the request", "ValidatingAdmissionPolicy"]
                .iter()
                .any(|it| status.message.contains(it)) =>
        {
            match attempt(Some(format!("system:serviceaccount:kube-system:{controller}"))).await {
                Ok(_) => Admission::Admitted,
                Err(kube::Error::Api(status)) if is_from_admission(status.code, &status.message) => {
                    Admission::Refused(status.message)
                }
                Err(_) => Admission::RefusedToCaller(status.message),
            }
        }
        Err(kube::Error::Api(status)) if is_from_admission(status.code, &status.message) => {
            Admission::Refused(status.message)
        }
        Err(kube::Error::Api(status)) => Admission::NotAsked(status.message),
        Err(error) => Admission::NotAsked(error.to_string()),
    }
}

fn is_from_admission(code: u16, message: &str) -> bool {
    let is_about_the_caller =
        [" cannot create resource ", " cannot get resource "].iter().any(|it| message.contains(it));
    // A webhook chooses its own status code, and one that cannot be called gives 500.
    let is_a_webhooks = message.contains("admission webhook") || message.contains("failed calling webhook");
    // The API server's own plugins name the pod, which a proxy in front of it does not.
    let is_a_plugins =
        matches!(code, 403 | 422) && ["pods \"", "Pod \""].iter().any(|it| message.starts_with(it));
    !is_about_the_caller && (is_a_webhooks || is_a_plugins)
}

/// The pod as its controller would send it. `claim` makes the volume that a StatefulSet adds for a claim of that name.
pub fn pod(workload_spec: &Value, (owner, uid): (&Key, &str), claim: impl Fn(&Value) -> Value) -> Value {
    let reference = json!({
        "apiVersion": owner.kind.api_version(), "kind": owner.kind.name(), "name": owner.name, "uid": uid, "controller": true,
    });
    let mut pod = workload_spec["template"].clone();
    let claims = workload_spec["volumeClaimTemplates"].as_array().into_iter().flatten();
    let volumes = pod["spec"]["volumes"].as_array().into_iter().flatten().cloned();
    let volumes: Vec<_> = volumes.chain(claims.map(|it| claim(&it["metadata"]["name"]))).collect();
    let metadata =
        json!({"name": null, "generateName": format!("{}-", owner.name), "ownerReferences": [reference]});
    json_patch::merge(
        &mut pod,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"volumes": volumes}}),
    );
    pod
}

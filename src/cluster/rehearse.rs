//! Asks the API server, by a dry run, what it would store if an installer applied a manifest.

use kube::Client;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::raw_objects::{self, collection};
use crate::objects::approval::MANAGER;
use crate::objects::{ALLOW_ANNOTATION, Key, Kind, UNTIL_ANNOTATION};

pub struct Outcome {
    /// `None` if the API server cannot tell yet, because the object's namespace or kind is still to come.
    pub json: Option<String>,
    /// An immutable field changes, so the installer has to delete the object and create it again.
    pub is_replacement: bool,
}

/// `former` is the manifest that was applied before. The dry run carries an override of `rules`, or dnsguard would
/// refuse it. It therefore works only for a caller who could have overridden them.
pub async fn apply(
    client: &Client,
    key: &Key,
    former: Option<&Value>,
    mut manifest: Value,
    rules: &[&str],
) -> kube::Result<Outcome> {
    override_rules(&mut manifest, rules);
    let namespace = key.kind.is_namespaced().then_some(key.namespace.as_str());
    json_patch::merge(&mut manifest, &json!({"metadata": {"namespace": namespace}}));
    let Some(stored) = raw_objects::get(client, key).await? else {
        return Ok(Outcome { json: create(client, key, &manifest).await?, is_replacement: false });
    };
    let updated = match applier(&serde_json::from_str(&stored).map_err(kube::Error::SerdeError)?) {
        Some(manager) => {
            let options = PatchParams::apply(&manager).force().dry_run();
            let request = collection(key).patch(&key.name, &options, &Patch::Apply(&manifest));
            client.request_text(request.map_err(kube::Error::BuildRequest)?).await
        }
        None => raw_objects::merge(client, key, &merge_patch(former, &manifest), (MANAGER, true)).await,
    };
    match updated {
        // A DNS Service must keep its address, so its replacement is left to the rule about deleting it.
        Err(kube::Error::Api(status)) if status.code == 422 && key.kind != Kind::Service => {
            json_patch::merge(
                &mut manifest,
                &json!({"metadata": {"name": null, "generateName": "dnsguard-"}}),
            );
            Ok(Outcome { json: create(client, key, &manifest).await?, is_replacement: true })
        }
        updated => Ok(Outcome { json: Some(updated?), is_replacement: false }),
    }
}

pub fn override_rules(manifest: &mut Value, rules: &[&str]) {
    let annotations = json!({ALLOW_ANNOTATION: rules.join(","), UNTIL_ANNOTATION: "9999-01-01T00:00:00Z"});
    json_patch::merge(manifest, &json!({"metadata": {"annotations": annotations}}));
}

async fn create(client: &Client, key: &Key, manifest: &Value) -> kube::Result<Option<String>> {
    let options = PostParams { dry_run: true, field_manager: Some(MANAGER.to_owned()) };
    let request =
        collection(key).create(&options, manifest.to_string().into()).map_err(kube::Error::BuildRequest)?;
    match client.request_text(request).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        created => created.map(Some),
    }
}

/// The field manager that applies most of the object on the server's side. Only its own apply removes its fields.
fn applier(stored: &Value) -> Option<String> {
    let entries =
        stored["metadata"]["managedFields"].as_array()?.iter().filter(|it| it["subresource"].is_null());
    let largest = entries.max_by_key(|it| (it["operation"] == "Apply", it["fieldsV1"].to_string().len()))?;
    largest["manager"].as_str().filter(|_| largest["operation"] == "Apply").map(str::to_owned)
}

/// What a client-side apply sends: the fields that changed, and `null` for those that the manifest drops.
fn merge_patch(former: Option<&Value>, new: &Value) -> Value {
    let (Some(Value::Object(former)), Value::Object(new)) = (former, new) else { return new.clone() };
    let dropped =
        former.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter(|(name, value)| former.get(*name) != Some(value));
    changed.map(|(name, value)| (name.clone(), merge_patch(former.get(name), value))).chain(dropped).collect()
}

//! Objects with all their fields, which the store does not keep.

use anyhow::Result;
use kube::Client;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, VersionMatch,
};
use kube::core::{Request, Status};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::objects::Collection;
use crate::objects::Key;

pub(super) fn collection(key: &Key) -> Request {
    Collection::of(key.kind, &key.namespace).request()
}

/// Returns the object's JSON, or `None` if it does not exist.
pub async fn get(client: &Client, key: &Key) -> kube::Result<Option<String>> {
    let request = collection(key).get(&key.name, &GetParams::default()).map_err(kube::Error::BuildRequest)?;
    match client.request_text(request).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        found => found.map(Some),
    }
}

/// The object as it was just before the write of that resourceVersion. The API server keeps the past for five minutes.
pub async fn get_before(client: &Client, key: &Key, version: u64) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Box<RawValue>>,
    }
    let name = key.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    let then = ListParams::default()
        .fields(&format!("metadata.name={name}"))
        .at(&version.saturating_sub(1).to_string())
        .matching(VersionMatch::Exact);
    let List { items } = client.request(collection(key).list(&then)?).await?;
    Ok(items.first().map(|item| item.get().to_owned()))
}

/// Sends a JSON merge patch, and returns the object's JSON after it.
pub async fn merge(
    client: &Client,
    key: &Key,
    patch: &Value,
    (manager, dry_run): (&str, bool),
) -> kube::Result<String> {
    let options = PatchParams { dry_run, field_manager: Some(manager.to_owned()), ..PatchParams::default() };
    let request = collection(key).patch(&key.name, &options, &Patch::Merge(patch));
    client.request_text(request.map_err(kube::Error::BuildRequest)?).await
}

/// The API server's answer to a write.
pub struct Written {
    pub warnings: Vec<String>,
    /// The object's JSON, or why the write was refused.
    pub answer: Result<String, Status>,
}

pub struct Sender<'a> {
    pub manager: &'a str,
    /// The grace period of a deletion, in seconds.
    pub grace_period: Option<u32>,
    pub dry_run: bool,
}

/// Makes the object `manifest`, or with `None` deletes it, provided that its resourceVersion is still `current`.
pub async fn write(
    client: &Client,
    key: &Key,
    current: Option<&str>,
    manifest: Option<&Value>,
    Sender { manager, grace_period, dry_run }: Sender<'_>,
) -> Result<Written> {
    let to = collection(key);
    let options = PostParams { dry_run, field_manager: Some(manager.to_owned()) };
    let request = match (current, manifest) {
        (None, Some(manifest)) => to.create(&options, manifest.to_string().into()),
        (Some(_), Some(manifest)) => to.replace(&key.name, &options, manifest.to_string().into()),
        (_, None) => {
            let resource_version = current.map(str::to_owned);
            let options =
                DeleteParams { dry_run, grace_period_seconds: grace_period, ..DeleteParams::background() };
            to.delete(&key.name, &options.preconditions(Preconditions { resource_version, uid: None }))
        }
    };
    // The request is sent by hand, because kube's `Api` drops the warnings.
    let (head, body) = client.send(request?.map(Into::into)).await?.into_parts();
    let body = body.collect_bytes().await?;
    let answer = match head.status.is_success() {
        true => Ok(String::from_utf8(body.into())?),
        // A proxy in front of the API server may answer with something other than a Status.
        false => Err(serde_json::from_slice(&body).unwrap_or_else(|_| Status {
            code: head.status.as_u16(),
            message: head.status.to_string(),
            ..Status::default()
        })),
    };
    Ok(Written { warnings: warnings(&head.headers), answer })
}

/// The text of each warning in an answer of the API server.
pub(super) fn warnings(headers: &hyper::HeaderMap) -> Vec<String> {
    let text = |header: &hyper::header::HeaderValue| {
        let header = String::from_utf8_lossy(header.as_bytes());
        serde_json::from_str(header.trim_start_matches("299 - ")).unwrap_or_else(|_| header.into_owned())
    };
    headers.get_all("warning").iter().map(text).collect()
}

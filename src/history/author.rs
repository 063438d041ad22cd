//! Who made a change that a watch has shown.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::content::{Content, ManagedFields, Stored};
use super::record::Operation;
use crate::objects::Kind;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    operation: Operation,
    sub_resource: Option<String>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

/// Whether the AdmissionReview in `body` is that of the write which took an object from the resourceVersion
/// `previous` to `stored`. A write that dnsguard admits may still be refused by another webhook, or lose a race.
pub fn is_review_of(
    body: &[u8],
    kind: Kind,
    operation: Operation,
    previous: Option<u64>,
    stored: &Stored,
) -> bool {
    let Ok(Envelope { request }) = serde_json::from_slice(body) else { return false };
    let parse = |json: Option<&RawValue>| Stored::parse(kind, json?.get()).ok();
    let is_same = |json| parse(json).is_some_and(|it| it.metadata.uid == stored.metadata.uid);
    let follows = || parse(request.old_object).is_some_and(|old| Some(old.version()) == previous);
    // Zero replicas are left out of a Scale.
    let replicas = |it: &Stored| it.content.at(&["spec", "replicas"]).and_then(Value::as_u64).unwrap_or(0);
    match (operation, request.sub_resource.as_deref().unwrap_or_default()) {
        (Operation::Delete, "eviction") => true,
        _ if request.operation != operation => false,
        (Operation::Create, "") => is_same(request.object),
        (Operation::Delete, "") => is_same(request.old_object),
        (Operation::Update, "") => {
            follows() && parse(request.object).is_some_and(|it| it.content == stored.content)
        }
        (Operation::Update, "scale") => {
            follows() && parse(request.object).is_some_and(|it| replicas(&it) == replicas(stored))
        }
        _ => false,
    }
}

/// The field manager that set what differs from `before`, and when it did. One that has not written `since` is not
/// to blame: whoever only removes a field leaves no trace.
pub fn manager<'a>(
    before: Option<&Content>,
    stored: &'a Stored,
    since: Timestamp,
) -> Option<(&'a str, Option<Timestamp>)> {
    let changed = before.map(|before| before.differences(&stored.content));
    let owns = |entry: &ManagedFields, path: &[&str]| {
        let mut fields = &entry.fields_v1;
        for field in path {
            match fields.get(format!("f:{field}")) {
                Some(inner) => fields = inner,
                // A map that is replaced whole, as a Service's selector is, is owned whole.
                None => return fields.as_object().is_some_and(serde_json::Map::is_empty),
            }
        }
        true
    };
    let suspects = stored.metadata.managed_fields.iter().filter(|entry| {
        entry.subresource != "status"
            // The times are in whole seconds, and a write to `scale` has none.
            && entry.time.is_none_or(|time| time.as_second() >= since.as_second())
            && changed.as_ref().is_none_or(|paths| paths.iter().any(|path| owns(entry, path)))
    });
    suspects.max_by_key(|entry| entry.time).map(|entry| (entry.manager.as_str(), entry.time))
}

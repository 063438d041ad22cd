//! What a request asks, in the core's terms.

use std::sync::Arc;

use serde::Deserialize;

use super::limits::{self, MAX_DEPTH, MAX_ITEMS};
use super::request::{Envelope, Header, Payload, Request};
use crate::objects::{Body, Key, Kind, Object, Text};
use crate::policy::User;
use crate::text::{printable, shorten};

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Debug, thiserror::Error)]
pub enum BadReview {
    #[error("the body is not an AdmissionReview: it is not UTF-8")]
    NotText(#[from] std::str::Utf8Error),
    #[error("the body is not an AdmissionReview: {}", brief(.0))]
    Malformed(#[from] serde_json::Error),
    #[error("the body is not an AdmissionReview of {API_VERSION}")]
    OtherKind,
    #[error("the AdmissionReview has no request with a uid")]
    NoRequest,
    #[error("the body is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the body has more than {MAX_ITEMS} list items, or keys in one map")]
    TooManyItems,
}

/// serde quotes the offending value, however long.
fn brief(error: &serde_json::Error) -> String {
    printable(&shorten(error.to_string(), 160)).into_owned()
}

pub struct Review {
    pub uid: Text,
    pub user: User,
    pub operation: Text,
    pub dry_run: bool,
    pub change: Change,
    /// Why an object could not be decoded.
    pub flaw: Option<String>,
}

pub enum Change {
    /// Of a kind, an operation or a subresource that no rule reads.
    None,
    Write {
        old: Option<Arc<Object>>,
        new: Option<Arc<Object>>,
    },
    Scale {
        workload: Key,
        from: u32,
        to: u32,
    },
    /// The deletion of a Service that could be decoded only as far as its metadata, if that.
    BlindDeletion(Arc<Object>),
}

impl Review {
    pub fn decode(body: &[u8]) -> Result<Self, BadReview> {
        limits::check(body)?;
        let text = std::str::from_utf8(body)?;
        match serde_json::from_str::<Envelope<'_, true>>(text) {
            Ok(envelope) => Self::open(envelope),
            // The fault may lie in an object, and then the request must still be answered.
            Err(_) => Self::open(serde_json::from_str::<Envelope<'_, false>>(text)?),
        }
    }

    fn open<const EAGER: bool>(envelope: Envelope<'_, EAGER>) -> Result<Self, BadReview> {
        if envelope.kind != "AdmissionReview" || envelope.api_version != API_VERSION {
            return Err(BadReview::OtherKind);
        }
        let Request { header, object, old_object } =
            envelope.request.filter(|request| !request.header.uid.is_empty()).ok_or(BadReview::NoRequest)?;
        let deletes_service = header.operation == "DELETE" && header.kind.known() == Some(Kind::Service);
        let metadata = old_object.as_ref().filter(|_| deletes_service).and_then(Payload::part);
        let (change, flaw) = match change(&header, old_object, object) {
            Ok(change) => (change, None),
            Err(flaw) if deletes_service => {
                (Change::BlindDeletion(blind_service(&header, metadata)), Some(flaw))
            }
            Err(flaw) => (Change::None, Some(flaw)),
        };
        let Header { uid, user, operation, dry_run, .. } = header;
        Ok(Self { uid, user, operation, dry_run, change, flaw })
    }

    /// The object that is written, deleted or scaled.
    pub fn key(&self) -> Option<&Key> {
        match &self.change {
            Change::None => None,
            Change::Write { old, new } => new.as_ref().or(old.as_ref()).map(|object| &object.key),
            Change::Scale { workload, .. } => Some(workload),
            Change::BlindDeletion(service) => Some(&service.key),
        }
    }

    pub fn created(&self) -> Option<&Object> {
        if let Change::Write { old: None, new } = &self.change { new.as_deref() } else { None }
    }
}

fn change(header: &Header, old: Option<Payload<'_>>, new: Option<Payload<'_>>) -> Result<Change, String> {
    if header.sub_resource == "scale" {
        let Some(kind) = header.resource.controller() else { return Ok(Change::None) };
        let workload = Key::new(kind, &header.namespace, &header.name);
        return Ok(Change::Scale { workload, from: replicas(old)?, to: replicas(new)? });
    }
    let Some(kind) = header.kind.known().filter(|_| header.sub_resource.is_empty()) else {
        return Ok(Change::None);
    };
    let decode = |payload: Option<Payload<'_>>, field: &str| {
        let payload = payload.ok_or_else(|| format!("the request has no {field}"))?;
        let mut object = payload.decode(kind).map_err(|error| brief(&error))?;
        for (own, requested) in
            [(&mut object.key.name, &header.name), (&mut object.key.namespace, &header.namespace)]
        {
            if own.is_empty() && kind.is_namespaced() {
                own.clone_from(requested);
            }
        }
        Ok::<_, String>(Some(Arc::new(object)))
    };
    Ok(match header.operation.as_str() {
        "CREATE" => Change::Write { old: None, new: decode(new, "object")? },
        "UPDATE" => Change::Write { old: decode(old, "oldObject")?, new: decode(new, "object")? },
        // Its ReplicaSets or pods stay, and are providers from then on.
        "DELETE" if header.options.orphans() && Kind::CONTROLLERS.contains(&kind) => Change::None,
        "DELETE" => Change::Write { old: decode(old, "oldObject")?, new: None },
        _ => Change::None,
    })
}

fn replicas(scale: Option<Payload<'_>>) -> Result<u32, String> {
    #[derive(Deserialize)]
    struct Scale {
        #[serde(default)]
        spec: Spec,
    }
    /// Zero replicas are written as `"spec": {}`.
    #[derive(Default, Deserialize)]
    struct Spec {
        #[serde(default)]
        replicas: u32,
    }
    let scale = scale.and_then(|scale| scale.part::<Scale>());
    scale.map(|scale| scale.spec.replicas).ok_or_else(|| "it is not a Scale".to_owned())
}

#[derive(Default, Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Default, Deserialize)]
struct Name {
    name: Text,
}

fn blind_service(header: &Header, named: Option<Named>) -> Arc<Object> {
    // In a bulk delete the request has no name.
    let name = named.map_or_else(|| header.name.clone(), |named| named.metadata.name);
    Arc::new(Object::bare(Key::new(Kind::Service, &header.namespace, &name), Body::Service(Box::default())))
}

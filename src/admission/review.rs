//! What a request asks, in the core's terms.

use std::io::Write;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::limits::{self, Excess};
use super::request::{Envelope, Header, Payload, Request};
use crate::engine::{self, Change};
use crate::objects::service::Service;
use crate::objects::{Key, Kind, MAX_OBJECT, Object, Operation, Text};
use crate::policy::User;
use crate::text::{printable, shorten};

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";
/// `dnsguard audit` creates a ConfigMap of this name in a dry run, to learn whether the API server reaches the
/// guard. Guards of every version give this answer, so neither ever changes.
pub const PROBE_NAME: &str = "dnsguard-probe";
pub const PROBE_ANSWER: &str = "dnsguard is reachable";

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
    #[error(transparent)]
    TooLarge(#[from] Excess),
}

/// serde quotes the offending value, however long.
fn brief(error: &serde_json::Error) -> String {
    let mut start = std::io::Cursor::new([0; 200]);
    write!(start, "{error}").ok();
    let start = String::from_utf8_lossy(&start.get_ref()[..start.position() as usize]);
    printable(&shorten(start, 160)).into_owned()
}

pub struct Review {
    pub uid: Text,
    pub user: User,
    pub operation: Text,
    pub dry_run: bool,
    /// `None` for a kind, an operation or a subresource that no rule reads.
    pub change: Option<Change>,
    /// It is one of the dry runs of `dnsguard audit`, which nobody meant as a write.
    pub is_from_audit: bool,
    is_dry_apply: bool,
    /// A workload that is deleted without its pods, which is no change to any rule.
    orphaning: Option<Key>,
    /// Why an object could not be decoded.
    flaw: Option<String>,
}

impl Review {
    pub fn decode(body: &[u8]) -> Result<Self, BadReview> {
        limits::check(body)?;
        let text = std::str::from_utf8(body)?;
        match serde_json::from_str::<Envelope<'_, true>>(text).ok() {
            Some(envelope) => Self::open(envelope, text),
            // The fault may lie in an object, and then the request must still be answered.
            None => Self::open(serde_json::from_str::<Envelope<'_, false>>(text)?, text),
        }
    }

    fn open<const EAGER: bool>(envelope: Envelope<'_, EAGER>, text: &str) -> Result<Self, BadReview> {
        if envelope.kind != "AdmissionReview" || envelope.api_version != API_VERSION {
            return Err(BadReview::OtherKind);
        }
        let Request { header, object, old_object } =
            envelope.request.filter(|request| !request.header.uid.is_empty()).ok_or(BadReview::NoRequest)?;
        let deletes_service = header.operation == "DELETE" && header.kind.known() == Some(Kind::Service);
        let metadata = old_object.as_ref().filter(|_| deletes_service).and_then(Payload::part);
        let (change, flaw) = match change(&header, old_object, object, limits::is_long(text)) {
            Ok(change) => (change, None),
            Err(flaw) => {
                (deletes_service.then(|| Change::BlindDeletion(blind_service(&header, metadata))), Some(flaw))
            }
        };
        let orphaning = header.kind.known().filter(|_| change.is_none() && header.options.orphans());
        let orphaning = orphaning.map(|kind| Key::new(kind, &header.namespace, &header.name));
        let Header { uid, user, operation, dry_run, options, .. } = header;
        let (is_from_audit, is_dry_apply) =
            (dry_run && options.is_from_audit(), dry_run && options.is_apply(text));
        Ok(Self { uid, user, operation, dry_run, change, is_from_audit, is_dry_apply, orphaning, flaw })
    }

    pub fn key(&self) -> Option<&Key> {
        self.change.as_ref()?.key()
    }

    /// As [`Self::key`], for history.
    pub fn written(&self) -> Option<&Key> {
        self.key().or(self.orphaning.as_ref())
    }

    /// What the engine is asked.
    pub fn request(&self, now: Timestamp) -> engine::Request<'_> {
        let request = engine::Request::new(self.change.as_slice(), &self.user, now);
        engine::Request { is_part_of_a_set: self.is_dry_apply, may_read_state: false, ..request }
    }

    pub fn is_probe(&self) -> bool {
        let created = self.change.as_ref().and_then(Change::created).map(|object| &object.key);
        self.dry_run && created.is_some_and(|key| key.kind == Kind::ConfigMap && key.name == PROBE_NAME)
    }

    /// What there is to say whatever the verdict.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let flaw =
            self.flaw.iter().map(|flaw| format!("dnsguard could not decode the object to check it: {flaw}"));
        flaw.chain(self.is_probe().then(|| PROBE_ANSWER.to_owned()))
    }
}

fn change(
    header: &Header,
    old: Option<Payload<'_>>,
    new: Option<Payload<'_>>,
    is_long: bool,
) -> Result<Option<Change>, String> {
    if let Some(kind) = header.resource.known().filter(|_| !header.sub_resource.is_empty()) {
        let key = Key::new(kind, &header.namespace, &header.name);
        return Ok(match header.sub_resource.as_str() {
            "scale" if kind.intercepts(Operation::Scale) => {
                Some(Change::Scale { workload: key, from: replicas(old)?, to: replicas(new)? })
            }
            "eviction" if kind.intercepts(Operation::Evict) => Some(Change::Evict(key)),
            _ => None,
        });
    }
    let Some(kind) = header.kind.known().filter(|_| header.sub_resource.is_empty()) else { return Ok(None) };
    let decode = |payload: Option<Payload<'_>>, field: &str| {
        let payload = payload.ok_or_else(|| format!("the request has no {field}"))?;
        let object = payload.decode(kind).map_err(|error| brief(&error))?;
        let mut object = if is_long { object.bounded() } else { object };
        if object.is_too_large() {
            return Err(format!("it would take more than {} MiB of memory", MAX_OBJECT >> 20));
        }
        for (own, requested) in
            [(&mut object.key.name, &header.name), (&mut object.key.namespace, &header.namespace)]
        {
            if own.is_empty() && kind.is_namespaced() {
                own.clone_from(requested);
            }
        }
        Ok::<_, String>(Some(Arc::new(object)))
    };
    Ok(Some(match header.operation.as_str() {
        "CREATE" => Change::Write { old: None, new: decode(new, "object")? },
        "UPDATE" => Change::Write { old: decode(old, "oldObject")?, new: decode(new, "object")? },
        // Its ReplicaSets or pods stay, and are providers from then on.
        "DELETE" if header.options.orphans() && kind.is_workload() && kind != Kind::Pod => return Ok(None),
        "DELETE" => Change::Write { old: decode(old, "oldObject")?, new: None },
        _ => return Ok(None),
    }))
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
    let name = named.map_or_else(|| header.name.clone(), |named| limits::cut(named.metadata.name));
    Arc::new(Object::bare(Key::new(Kind::Service, &header.namespace, &name), Service::default()))
}

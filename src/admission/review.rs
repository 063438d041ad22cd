//! An AdmissionReview, decoded into the change that the engine judges.

use std::io::Write;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::greeting::{PROBE_ANSWER, PROBE_NAME};
use super::limits::{self, Excess};
use super::request::{Envelope, Request, fields_of};
use crate::engine::{self, Change};
use crate::objects::service::Service;
use crate::objects::{Key, Kind, MAX_OBJECT, Object, Operation, Text, approval};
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
    /// The field manager, if the request names one.
    pub manager: Option<Text>,
    /// `None` for a kind, an operation or a subresource that no rule reads.
    pub change: Option<Change>,
    /// It is one of the dry runs of `dnsguard audit`, which nobody meant as a write.
    pub is_from_audit: bool,
    pub is_dry_apply: bool,
    /// The name by which an approval knows the change.
    digest: Option<String>,
    /// A workload that is deleted without its pods, which is no change to any rule.
    orphaning: Option<Key>,
    /// Why an object could not be decoded.
    flaw: Option<String>,
}

impl Review {
    pub fn decode(body: &[u8]) -> Result<Self, BadReview> {
        limits::check(body)?;
        let envelope: Envelope<'_> = serde_json::from_str(std::str::from_utf8(body)?)?;
        if envelope.kind != "AdmissionReview" || envelope.api_version != API_VERSION {
            return Err(BadReview::OtherKind);
        }
        let request =
            envelope.request.filter(|request| !request.uid.is_empty()).ok_or(BadReview::NoRequest)?;
        let deletes_service = request.operation == "DELETE" && request.kind.known() == Some(Kind::Service);
        let (change, flaw) = match change(&request) {
            Ok(change) => (change, None),
            Err(flaw) => {
                (deletes_service.then(|| Change::BlindDeletion(blind_service(&request))), Some(flaw))
            }
        };
        let orphaning = request.kind.known().filter(|_| change.is_none() && request.options.orphans());
        let orphaning = orphaning.map(|kind| Key::new(kind, &request.namespace, &request.name));
        let Request { uid, user_info, operation, dry_run, options, object, old_object, .. } = request;
        // `kubectl drain --dry-run=server` says so only in the Eviction itself.
        let dry_run = dry_run || (matches!(change, Some(Change::Evict(_))) && is_dry_eviction(object));
        let user = User { username: limits::cut(user_info.username), ..user_info };
        let is_from_audit = dry_run && options.is_from_audit();
        let is_dry_apply = dry_run && options.is_apply(fields_of(old_object), fields_of(object));
        let digest = match &change {
            // An object that exists holds the approval of its own writes.
            Some(write @ Change::Write { old, new })
                if old.as_ref().is_none_or(|old| old.approval.is_some()) =>
            {
                write.key().map(|key| approval::digest(key, new.as_deref().zip(object.map(RawValue::get))))
            }
            _ => None,
        };
        Ok(Self {
            uid,
            user,
            operation,
            dry_run,
            manager: options.manager(),
            change,
            is_from_audit,
            is_dry_apply,
            digest,
            orphaning,
            flaw,
        })
    }

    pub fn key(&self) -> Option<&Key> {
        self.change.as_ref()?.key()
    }

    /// The object that is written. Unlike [`Self::key`], this includes a workload that is deleted without its pods.
    pub fn written(&self) -> Option<&Key> {
        self.key().or(self.orphaning.as_ref())
    }

    /// The request to give the engine.
    pub fn request(&self, now: Timestamp) -> engine::Request<'_> {
        let request = engine::Request::new(self.change.as_slice(), &self.user, now);
        let set = engine::Set { is_dry_run: self.is_dry_apply, ..request.set };
        engine::Request { set, digest: self.digest.as_deref(), ..request }
    }

    pub fn deletes_service(&self) -> bool {
        self.operation == "DELETE" && self.key().is_some_and(|key| key.kind == Kind::Service)
    }

    pub fn is_probe(&self) -> bool {
        let created = self.change.as_ref().and_then(Change::created).map(|object| &object.key);
        self.dry_run && created.is_some_and(|key| key.kind == Kind::ConfigMap && key.name == PROBE_NAME)
    }

    /// The warnings that the response carries whatever the verdict is.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let flaw =
            self.flaw.iter().map(|flaw| format!("dnsguard could not decode the object to check it: {flaw}"));
        flaw.chain(self.is_probe().then(|| PROBE_ANSWER.to_owned()))
    }
}

fn change(request: &Request<'_>) -> Result<Option<Change>, String> {
    let (old, new) = (request.old_object, request.object);
    if let Some(kind) = request.resource.known().filter(|_| !request.sub_resource.is_empty()) {
        let key = Key::new(kind, &request.namespace, &request.name);
        return Ok(match request.sub_resource.as_str() {
            "scale" if kind.intercepts(Operation::Scale) => {
                Some(Change::Scale { workload: key, from: replicas(old)?, to: replicas(new)? })
            }
            "eviction" if kind.intercepts(Operation::Evict) => Some(Change::Evict(key)),
            _ => None,
        });
    }
    let Some(kind) = request.kind.known().filter(|_| request.sub_resource.is_empty()) else {
        return Ok(None);
    };
    let decode = |payload: Option<&RawValue>, field: &str| {
        let payload = payload.ok_or_else(|| format!("the request has no {field}"))?;
        let mut object = Object::from_json(kind, payload.get()).map_err(|error| brief(&error))?;
        if object.is_too_large() {
            return Err(format!("it would take more than {} MiB of memory", MAX_OBJECT >> 20));
        }
        for (own, requested) in
            [(&mut object.key.name, &request.name), (&mut object.key.namespace, &request.namespace)]
        {
            if own.is_empty() && kind.is_namespaced() {
                own.clone_from(requested);
            }
        }
        Ok::<_, String>(Some(Arc::new(object)))
    };
    Ok(Some(match request.operation.as_str() {
        "CREATE" => Change::Write { old: None, new: decode(new, "object")? },
        "UPDATE" => Change::Write { old: decode(old, "oldObject")?, new: decode(new, "object")? },
        // Its ReplicaSets or pods stay, and are providers from then on.
        "DELETE" if request.options.orphans() && kind.is_workload() && kind != Kind::Pod => return Ok(None),
        "DELETE" => Change::Write { old: decode(old, "oldObject")?, new: None },
        _ => return Ok(None),
    }))
}

fn is_dry_eviction(eviction: Option<&RawValue>) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Eviction {
        delete_options: DeleteOptions,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct DeleteOptions {
        dry_run: Vec<IgnoredAny>,
    }
    fields_of::<Eviction>(eviction).is_some_and(|eviction| !eviction.delete_options.dry_run.is_empty())
}

fn replicas(scale: Option<&RawValue>) -> Result<u32, String> {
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
    let scale = fields_of::<Scale>(scale);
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

fn blind_service(request: &Request<'_>) -> Arc<Object> {
    // In a bulk delete the request has no name.
    let name = fields_of::<Named>(request.old_object)
        .map_or_else(|| request.name.clone(), |named| limits::cut(named.metadata.name));
    Arc::new(Object::bare(Key::new(Kind::Service, &request.namespace, &name), Service::default()))
}

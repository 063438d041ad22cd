//! Lists and gets objects of any kind, straight into the store's form.

use kube::api::{ApiResource, DynamicObject, GetParams, ListParams};
use kube::core::{GroupVersionKind, ListMeta, Request};
use kube::{Client, Resource};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::stream::{JsonStream, parse};
use crate::objects::{Key, Kind, Object, Room, Scope, Store, Text};
use crate::policy::Policy;

/// A page is never held whole here, but it is in the API server.
const PAGE_SIZE: u32 = 250;

/// The objects of one kind, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    pub kind: Kind,
    pub namespace: Option<String>,
}

impl Collection {
    pub fn of(kind: Kind, namespace: &str) -> Self {
        Self { kind, namespace: (!namespace.is_empty()).then(|| namespace.to_owned()) }
    }

    /// All that the rules read under this policy.
    pub fn all(policy: &Policy) -> Vec<Self> {
        let namespaces = policy.guarded_namespaces();
        let collections = |kind: Kind| match kind.scope() == Scope::GuardedNamespaces {
            true => namespaces.iter().map(|namespace| Self::of(kind, namespace)).collect(),
            false => vec![Self::of(kind, "")],
        };
        Kind::ALL.into_iter().flat_map(collections).collect()
    }

    pub fn includes(&self, key: &Key) -> bool {
        key.kind == self.kind && self.namespace.as_ref().is_none_or(|own| key.namespace == own)
    }

    /// The keys that `store` holds in this collection.
    pub fn keys(&self, store: &Store) -> Vec<Key> {
        let key = |object: &Object| object.key.clone();
        match &self.namespace {
            Some(namespace) => store.in_namespace(self.kind, namespace).map(key).collect(),
            None => store.all(self.kind).map(key).collect(),
        }
    }

    pub fn resource(&self) -> ApiResource {
        let kind = GroupVersionKind::gvk(self.kind.group(), self.kind.version(), self.kind.name());
        ApiResource::from_gvk_with_plural(&kind, self.kind.plural())
    }

    pub(super) fn request(&self) -> Request {
        Request::new(DynamicObject::url_path(&self.resource(), self.namespace.as_deref()))
    }

    /// Hands over one object at a time, and returns the list's resourceVersion. A large one waits for one of `turns`.
    pub async fn list<E: From<kube::Error>>(
        &self,
        client: &Client,
        labels: Option<String>,
        turns: &Semaphore,
        mut take: impl FnMut(Object) -> Result<(), E>,
    ) -> Result<String, E> {
        let mut params =
            ListParams { label_selector: labels, limit: Some(PAGE_SIZE), ..ListParams::default() };
        loop {
            let request = self.request().list(&params).map_err(kube::Error::BuildRequest)?;
            let mut page = JsonStream::open(client, request, turns).await?;
            let metadata: ListMeta = page.list(|item| take(decode(self.kind, item)?)).await?;
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version.unwrap_or_default());
            }
        }
    }
}

/// Hands the object, or its absence, to `take` while a large one still has its turn.
pub(super) async fn get<T>(
    client: &Client,
    key: &Key,
    turns: &Semaphore,
    take: impl FnOnce(Option<Object>) -> T,
) -> kube::Result<T> {
    let request = Collection::of(key.kind, &key.namespace).request().get(&key.name, &GetParams::default());
    match JsonStream::open(client, request.map_err(kube::Error::BuildRequest)?, turns).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(take(None)),
        answer => {
            let mut answer = answer?;
            let taken = take(Some(decode(key.kind, answer.value().await?)?));
            answer.finish().await.map(|()| taken)
        }
    }
}

/// Whether the cluster lacks an optional kind, or the caller the right to read it.
pub fn is_unavailable(kind: Kind, error: &kube::Error) -> bool {
    kind.is_optional() && matches!(error, kube::Error::Api(status) if matches!(status.code, 403 | 404))
}

/// What [`read_store`] could not read.
pub struct Unread {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub error: kube::Error,
}

/// Reads the cluster once. Kinds that cannot be read are marked unknown.
pub async fn read_store(client: &Client, policy: &Policy) -> (Store, Vec<Unread>) {
    let collections = Collection::all(policy);
    let (kept, turns) = (Mutex::new((Room::default(), Store::default())), Semaphore::new(1));
    let keep = |object: Object| {
        let ((room, store), is_guarded) = (&mut *kept.lock(), policy.guards(&object.key.namespace));
        room.keep(store, object, is_guarded);
        kube::Result::<()>::Ok(())
    };
    let lists = collections.iter().map(|collection| collection.list(client, None, &turns, keep));
    let lists = futures_util::future::join_all(lists).await;
    let ((_, mut store), mut unread) = (kept.into_inner(), Vec::new());
    for (Collection { kind, namespace }, list) in collections.into_iter().zip(lists) {
        if let Err(error) = list {
            store.set_known(kind, false);
            unread.push(Unread { kind, namespace, error });
        }
    }
    (store, unread)
}

/// What can be read of any object, whatever else it holds.
#[derive(Deserialize)]
pub(super) struct Header {
    pub metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Identity {
    namespace: Text,
    name: Text,
    pub resource_version: String,
}

impl Header {
    pub fn key(&self, kind: Kind) -> Key {
        Key::new(kind, &self.metadata.namespace, &self.metadata.name)
    }
}

/// One that cannot be decoded is there all the same, so it counts as unknown and not as absent.
pub(super) fn decode(kind: Kind, json: &[u8]) -> kube::Result<Object> {
    Object::decode(kind, &mut serde_json::Deserializer::from_slice(json)).or_else(|error| {
        let key = parse::<Header>(json)?.key(kind);
        tracing::warn!(object = key.described(), %error, "cannot decode an object");
        Ok(Object::left_out(key))
    })
}

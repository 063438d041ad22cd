//! Lists and gets objects of any kind, straight into the store's form.

use std::borrow::Cow;

use kube::api::{ApiResource, ListParams, ObjectMeta};
use kube::core::{DynamicResourceScope, GroupVersionKind};
use kube::{Api, Client, Resource};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::objects::{Key, Kind, Object, Scope, Store};
use crate::policy::Policy;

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

    pub fn api(&self, client: &Client) -> Api<Undecoded> {
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }

    /// A page is held in memory whole, and a ConfigMap may be 1 MiB.
    pub fn page_size(&self) -> u32 {
        if self.kind == Kind::ConfigMap { 8 } else { 100 }
    }

    pub async fn list(&self, client: &Client, labels: Option<String>) -> kube::Result<Vec<Object>> {
        let api = self.api(client);
        let mut params =
            ListParams { label_selector: labels, limit: Some(self.page_size()), ..ListParams::default() };
        let mut objects = Vec::new();
        loop {
            let page = api.list(&params).await?;
            objects.extend(page.items.iter().filter_map(|item| item.decode(self.kind)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }
}

pub async fn get(client: &Client, key: &Key) -> kube::Result<Option<Object>> {
    let found = Collection::of(key.kind, &key.namespace).api(client).get_opt(&key.name).await?;
    Ok(found.and_then(|found| found.decode(key.kind)))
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
    let lists =
        futures_util::future::join_all(collections.iter().map(|collection| collection.list(client, None)))
            .await;
    let (mut objects, mut unread) = (Vec::new(), Vec::new());
    for (Collection { kind, namespace }, list) in collections.into_iter().zip(lists) {
        match list {
            Ok(list) => objects.extend(list),
            Err(error) => unread.push(Unread { kind, namespace, error }),
        }
    }
    let mut store: Store = objects.into_iter().collect();
    unread.iter().for_each(|unread| store.set_known(unread.kind, false));
    (store, unread)
}

/// An object as text. An item of a list does not say what kind it is, so it is decoded afterwards,
/// and one type (and one copy of kube's watcher) serves every kind.
#[derive(Clone, Debug)]
pub struct Undecoded {
    metadata: ObjectMeta,
    json: Box<RawValue>,
}

impl Undecoded {
    pub fn decode(&self, kind: Kind) -> Option<Object> {
        let decoded = Object::decode(kind, &mut serde_json::Deserializer::from_str(self.json.get()));
        let name = self.metadata.name.as_deref();
        decoded
            .inspect_err(|error| tracing::warn!(kind = kind.name(), name, %error, "cannot decode an object"))
            .ok()
    }
}

impl<'de> Deserialize<'de> for Undecoded {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Header {
            metadata: Version,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            name: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(source)?;
        let Header { metadata: Version { name, resource_version } } =
            serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self { metadata: ObjectMeta { name, resource_version, ..ObjectMeta::default() }, json })
    }
}

impl Resource for Undecoded {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::from(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

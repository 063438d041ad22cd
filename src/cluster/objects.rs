//! Lists and gets objects of any kind, straight into the store's form.

use std::borrow::Cow;

use futures_util::{StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectMeta};
use kube::core::{DynamicResourceScope, GroupVersionKind, Request};
use kube::{Api, Client, Resource};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use crate::objects::endpoint_slice::API_SERVER;
use crate::objects::{CacheLimits, Key, Kind, Object, PathNeeds, Scope, Store};
use crate::policy::Policy;

/// Works out what the DNS path needs, from what has been read so far.
pub type FindNeeds = fn(&Store, &Policy) -> PathNeeds;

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
        let collections = |kind: Kind| match kind.scope() {
            Scope::GuardedNamespaces => {
                namespaces.iter().map(|namespace| Self::of(kind, namespace)).collect()
            }
            Scope::OneObject => vec![Self::of(kind, API_SERVER.0)],
            _ => vec![Self::of(kind, "")],
        };
        Kind::ALL.into_iter().flat_map(collections).collect()
    }

    /// Whether the guard goes on without it if it cannot be read.
    pub(super) fn may_be_unavailable(&self) -> bool {
        self.kind.is_optional() || self.namespace.is_some()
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

    pub(super) fn api(&self, client: &Client) -> Api<RawObject> {
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }

    pub(super) fn field_selector(&self) -> Option<String> {
        (self.kind.scope() == Scope::OneObject).then(|| format!("metadata.name={}", API_SERVER.1))
    }

    /// kube holds two copies of a page, so pages are short where objects can be megabytes each.
    pub(super) fn page_size(&self) -> u32 {
        match self.kind {
            Kind::Node | Kind::Namespace => 100,
            Kind::Pod => 25,
            kind if kind == Kind::ConfigMap || kind.is_network_policy() => 4,
            _ => 8,
        }
    }

    /// Hands each object to `take`, a page at a time.
    pub async fn list<E: From<kube::Error>>(
        &self,
        client: &Client,
        labels: Option<String>,
        mut take: impl FnMut(Object) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut params = ListParams {
            label_selector: labels,
            field_selector: self.field_selector(),
            limit: Some(self.page_size()),
            ..ListParams::default()
        };
        loop {
            let page = self.api(client).list(&params).await?;
            page.items.into_iter().try_for_each(|item| take(item.decode(self.kind)))?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }
}

/// An object of any kind as the API server wrote it, for kube's client and watcher to carry.
#[derive(Clone, Debug)]
pub(super) struct RawObject {
    /// Only the name, the namespace and the resourceVersion are filled in.
    metadata: ObjectMeta,
    pub json: Box<RawValue>,
}

impl RawObject {
    pub fn key(&self, kind: Kind) -> Key {
        let ObjectMeta { namespace, name, .. } = &self.metadata;
        Key::new(kind, namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    /// An object that cannot be decoded exists all the same, so it counts as unknown and not as absent.
    pub fn decode(&self, kind: Kind) -> Object {
        Object::from_json(kind, self.json.get()).unwrap_or_else(|error| {
            tracing::warn!(object = self.key(kind).described(), %error, "cannot decode an object");
            Object::left_out(self.key(kind))
        })
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Header {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            namespace: Option<String>,
            name: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(source)?;
        let header: Header = serde_json::from_str(json.get()).map_err(de::Error::custom)?;
        let Identity { namespace, name, resource_version } = header.metadata;
        Ok(Self { metadata: ObjectMeta { namespace, name, resource_version, ..ObjectMeta::default() }, json })
    }
}

impl Resource for RawObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

pub(super) async fn get(client: &Client, key: &Key) -> kube::Result<Option<Object>> {
    let found = Collection::of(key.kind, &key.namespace).api(client).get_opt(&key.name).await?;
    Ok(found.map(|object| object.decode(key.kind)))
}

/// Whether the cluster lacks an optional kind, or the caller the right to read it.
pub fn is_unavailable(kind: Kind, error: &kube::Error) -> bool {
    kind.is_optional() && is_refusal(kind, error)
}

pub(super) fn is_refusal(kind: Kind, error: &kube::Error) -> bool {
    // Calico's own API server may be down, and dnsguard must not wait for it.
    let is_aggregated = kind.group() == Kind::CalicoV3Tier.group();
    is_aggregated || matches!(error, kube::Error::Api(status) if matches!(status.code, 403 | 404))
}

/// What [`read_store`] could not read.
pub struct Unread {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub error: kube::Error,
}

/// Reads the cluster once. Kinds that cannot be read are marked unknown.
pub async fn read_store(client: &Client, policy: &Policy, find_needs: FindNeeds) -> (Store, Vec<Unread>) {
    // A manifest that is being checked may mount any ConfigMap, so far more text is kept than a replica keeps.
    let kept = Mutex::new((CacheLimits::new(24 << 20), Store::default()));
    let keep = |object: Object| {
        let ((limits, store), is_guarded) = (&mut *kept.lock(), policy.guards(&object.key.namespace));
        limits.keep(store, object, is_guarded);
        kube::Result::<()>::Ok(())
    };
    let (mut collections, mut unread) = (Collection::all(policy), Vec::new());
    // What was kept only in part may turn out to be on the path, and is then listed again.
    while !collections.is_empty() {
        let lists = stream::iter(&collections).map(|collection| collection.list(client, None, keep));
        let lists: Vec<_> = lists.buffered(8).collect().await;
        let (limits, store) = &mut *kept.lock();
        for (Collection { kind, namespace }, error) in
            collections.into_iter().zip(lists).filter_map(|(it, list)| Some((it, list.err()?)))
        {
            // A guarded namespace need not exist, and then nobody has a Role in it.
            let has_namespaces = store.all(Kind::Namespace).next().is_some();
            let is_absent = namespace
                .as_ref()
                .is_some_and(|name| has_namespaces && store.lacks(&Key::new(Kind::Namespace, "", name)));
            if is_absent
                || (kind.is_add_on() && matches!(&error, kube::Error::Api(status) if status.code == 404))
            {
                continue;
            }
            store.set_known(kind, false);
            unread.push(Unread { kind, namespace, error });
        }
        let wanted = limits.learn(store, find_needs(store, policy));
        collections = Collection::all(policy);
        collections.retain(|collection| wanted.iter().any(|key| collection.includes(key)));
    }
    (kept.into_inner().1, unread)
}

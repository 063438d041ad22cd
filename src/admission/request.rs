//! The wire form of a request.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::limits::cut;
use super::options::Options;
use crate::objects::{Kind, Object, Text};
use crate::policy::User;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an AdmissionReview")]
pub struct Envelope<'a, const EAGER: bool> {
    pub api_version: Text,
    pub kind: Text,
    #[serde(borrow)]
    pub request: Option<Request<'a, EAGER>>,
}

/// The API server names the kind before it sends the objects, so an `EAGER` request decodes them
/// as it meets them and the body is read once. Otherwise they are kept as text, to be tried one by one.
#[derive(Default)]
pub struct Request<'a, const EAGER: bool> {
    pub header: Header,
    pub object: Option<Payload<'a>>,
    pub old_object: Option<Payload<'a>>,
}

#[derive(Default)]
pub struct Header {
    pub uid: Text,
    pub kind: GroupKind,
    pub resource: GroupResource,
    pub sub_resource: Text,
    pub namespace: Text,
    pub name: Text,
    pub operation: Text,
    pub user: User,
    pub dry_run: bool,
    pub options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GroupKind {
    group: Text,
    kind: Text,
}

impl GroupKind {
    pub fn known(&self) -> Option<Kind> {
        Kind::find(&self.group, &self.kind)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GroupResource {
    group: Text,
    resource: Text,
}

impl GroupResource {
    pub fn known(&self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.group() == self.group && kind.plural() == self.resource)
    }
}

pub enum Payload<'a> {
    Decoded(Box<Object>),
    Text(&'a RawValue),
}

impl Payload<'_> {
    pub fn decode(self, kind: Kind) -> serde_json::Result<Object> {
        match self {
            Self::Decoded(object) => Ok(*object),
            Self::Text(text) => Object::decode(kind, &mut serde_json::Deserializer::from_str(text.get())),
        }
    }

    /// Some fields of an object that was kept as text.
    pub fn part<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        let Self::Text(text) = self else { return None };
        serde_json::from_str(text.get()).ok()
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Field {
    Uid,
    Kind,
    Resource,
    SubResource,
    Namespace,
    Name,
    Operation,
    UserInfo,
    DryRun,
    Options,
    Object,
    OldObject,
    #[serde(other)]
    Other,
}

impl<'de: 'a, 'a, const EAGER: bool> Deserialize<'de> for Request<'a, EAGER> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a, const EAGER: bool> Visitor<'de> for Request<'a, EAGER> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an admission request")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let header = &mut self.header;
        while let Some(field) = map.next_key()? {
            let payload = || PayloadOf(header.kind.known().filter(|_| EAGER));
            match field {
                Field::Object => self.object = map.next_value_seed(payload())?,
                Field::OldObject => self.old_object = map.next_value_seed(payload())?,
                Field::Uid => header.uid = or_default(&mut map)?,
                Field::Kind => header.kind = or_default(&mut map)?,
                Field::Resource => header.resource = or_default(&mut map)?,
                Field::SubResource => header.sub_resource = or_default(&mut map)?,
                Field::Namespace => header.namespace = or_default(&mut map)?,
                Field::Name => header.name = or_default(&mut map)?,
                Field::Operation => header.operation = or_default(&mut map)?,
                Field::UserInfo => header.user = or_default(&mut map)?,
                Field::DryRun => header.dry_run = or_default(&mut map)?,
                Field::Options => header.options = or_default(&mut map)?,
                Field::Other => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        let Header { uid, namespace, name, operation, user, .. } = header;
        for field in [uid, namespace, name, operation, &mut user.username] {
            *field = cut(std::mem::take(field));
        }
        Ok(self)
    }
}

fn or_default<'de, A: MapAccess<'de>, T: Deserialize<'de> + Default>(map: &mut A) -> Result<T, A::Error> {
    Ok(map.next_value::<Option<T>>()?.unwrap_or_default())
}

struct PayloadOf(Option<Kind>);

impl<'de> DeserializeSeed<'de> for PayloadOf {
    type Value = Option<Payload<'de>>;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Self::Value, D::Error> {
        source.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for PayloadOf {
    type Value = Option<Payload<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or null")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, source: D) -> Result<Self::Value, D::Error> {
        Ok(Some(match self.0 {
            Some(kind) => Payload::Decoded(Box::new(Object::decode(kind, source)?)),
            None => Payload::Text(Deserialize::deserialize(source)?),
        }))
    }
}

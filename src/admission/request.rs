//! The wire form of a request.

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::limits::cut;
use super::options::Options;
use crate::objects::{Kind, Text};
use crate::policy::User;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an AdmissionReview")]
pub struct Envelope<'a> {
    pub api_version: Text,
    pub kind: Text,
    #[serde(borrow)]
    pub request: Option<Request<'a>>,
}

/// The objects are kept as text, so that a request whose object cannot be decoded still gets an answer.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an admission request")]
pub struct Request<'a> {
    #[serde(deserialize_with = "short_text")]
    pub uid: Text,
    #[serde(deserialize_with = "or_default")]
    pub kind: GroupKind,
    #[serde(deserialize_with = "or_default")]
    pub resource: GroupResource,
    #[serde(deserialize_with = "short_text")]
    pub sub_resource: Text,
    #[serde(deserialize_with = "short_text")]
    pub namespace: Text,
    #[serde(deserialize_with = "short_text")]
    pub name: Text,
    #[serde(deserialize_with = "short_text")]
    pub operation: Text,
    #[serde(deserialize_with = "or_default")]
    pub user_info: User,
    #[serde(deserialize_with = "or_default")]
    pub dry_run: bool,
    #[serde(deserialize_with = "or_default")]
    pub options: Options,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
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

/// Reads some fields of one of the request's objects.
pub fn fields_of<'a, T: Deserialize<'a>>(object: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(object?.get()).ok()
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(source: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

fn short_text<'de, D: Deserializer<'de>>(source: D) -> Result<Text, D::Error> {
    or_default(source).map(cut)
}

//! Volumes, and what they are filled from.

use get_size2::GetSize;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::objects::{List, Text};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMount {
    pub name: Text,
    pub mount_path: Text,
    pub sub_path: Text,
    pub sub_path_expr: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub name: Text,
    pub config_map: Option<ConfigMapSource>,
    pub projected: Option<Projected>,
    pub secret: Option<Box<SecretSource>>,
    pub persistent_volume_claim: Option<Box<Claim>>,
    pub host_path: Option<Box<HostPath>>,
    #[get_size(ignore)]
    pub empty_dir: Option<IgnoredAny>,
    /// Storage that a driver provides.
    #[serde(alias = "ephemeral", alias = "image")]
    #[get_size(ignore)]
    pub csi: Option<IgnoredAny>,
    /// Storage of a kind that is built into Kubernetes.
    #[serde(alias = "awsElasticBlockStore", alias = "azureDisk", alias = "azureFile", alias = "cephfs")]
    #[serde(alias = "cinder", alias = "fc", alias = "flexVolume", alias = "gcePersistentDisk")]
    #[serde(alias = "gitRepo", alias = "glusterfs", alias = "iscsi", alias = "portworxVolume")]
    #[serde(alias = "rbd", alias = "vsphereVolume")]
    #[get_size(ignore)]
    pub nfs: Option<IgnoredAny>,
}

impl Volume {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretSource> {
        let projections = self.projected.iter().flat_map(|projected| &projected.sources);
        self.secret.as_deref().into_iter().chain(projections.filter_map(|source| source.secret.as_ref()))
    }

    pub fn config_maps(&self) -> impl Iterator<Item = &ConfigMapSource> {
        let projections = self.projected.iter().flat_map(|projected| &projected.sources);
        self.config_map.iter().chain(projections.filter_map(|source| source.config_map.as_ref()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Projected {
    pub default_mode: Option<u32>,
    pub sources: List<Projection>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Projection {
    pub secret: Option<SecretSource>,
    pub config_map: Option<ConfigMapSource>,
}

/// A reference to a ConfigMap: a volume's has `items`, a variable's has `key`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMapSource {
    pub name: Text,
    /// The items are sorted by path, so that they can be searched.
    #[serde(deserialize_with = "by_path")]
    pub items: List<KeyToPath>,
    pub key: Option<Text>,
    pub default_mode: Option<u32>,
    pub optional: bool,
}

/// Removes a leading `./`, and slashes at either end.
pub fn trim_path(path: &str) -> &str {
    let rests = std::iter::successors(Some(path), |rest| rest.strip_prefix("./"));
    rests.last().unwrap_or(path).trim_matches('/')
}

fn by_path<'de, D: serde::Deserializer<'de>>(source: D) -> Result<List<KeyToPath>, D::Error> {
    let mut items = List::<KeyToPath>::deserialize(source)?;
    for item in items.iter_mut() {
        item.path = trim_path(&item.path).into();
    }
    items.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(items)
}

impl ConfigMapSource {
    pub fn named_keys(&self) -> impl Iterator<Item = &Text> {
        self.items.iter().map(|item| &item.key).chain(&self.key)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct KeyToPath {
    pub key: Text,
    pub path: Text,
    pub mode: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretSource {
    #[serde(alias = "secretName")]
    pub name: Text,
    pub optional: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claim {
    pub claim_name: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostPath {
    pub path: Text,
    pub r#type: Text,
}

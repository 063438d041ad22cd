//! The files, laid over the live objects by the API server's dry runs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use kube::Client;
use serde_json::{Value, json};

use super::failure::refusal;
use crate::cli::check::is_intercepted;
use crate::cli::options::{read_cluster, read_value};
use crate::cluster::rehearse;
use crate::dns::DnsPath;
use crate::manifests::Input;
use crate::objects::{Key, Kind, Object, Store};
use crate::policy::Policy;

/// The kinds that make up a trial pod. Without all of them, nobody can tell which labels are safe to keep either.
const TRIED_KINDS: [Kind; 6] =
    [Kind::Service, Kind::ConfigMap, Kind::Deployment, Kind::DaemonSet, Kind::StatefulSet, Kind::ReplicaSet];

pub struct Overlay {
    pub before: Store,
    pub after: Store,
    /// The Services, workloads and ConfigMaps of the DNS path that the files hold, as they would be stored.
    pub written: BTreeMap<Key, Written>,
}

pub struct Written {
    pub json: Value,
    /// Whether its spec or its data differs from the live object's.
    pub is_changed: bool,
}

impl Overlay {
    pub async fn read(client: &Client, policy: &Policy, input: &Input) -> Result<Self> {
        let (before, report) = read_cluster(client, policy).await;
        let is_read = TRIED_KINDS.iter().chain([&Kind::Pod]).all(|kind| before.can_read(*kind));
        ensure!(is_read, "cannot read {}", report.unchecked.join("; "));
        let mut after = before.clone();
        let manifests = || input.manifests.iter().filter(|(key, _)| is_intercepted(key, policy));
        manifests().for_each(|(_, manifest)| after.insert(manifest.object.clone()));

        let paths = [&before, &after].map(|store| DnsPath::new(store, policy));
        let members: Vec<_> =
            paths.iter().flat_map(|path| TRIED_KINDS.map(|kind| path.members(kind))).flatten().collect();
        drop(paths);
        let mut overlay = Self { before, after, written: BTreeMap::new() };
        for (key, manifest) in manifests().filter(|(key, _)| members.contains(key)) {
            overlay.apply(client, key, manifest.json()).await?;
        }
        match &input.corefiles[..] {
            [] => {}
            [corefile] => overlay.replace_corefile(client, policy, &corefile.text).await?,
            _ => bail!("the input has several Corefiles: try one at a time, or put them in ConfigMaps"),
        }
        Ok(overlay)
    }

    pub fn changes(&self, key: &Key) -> bool {
        self.written.get(key).is_some_and(|it| it.is_changed)
    }

    /// The whole object after the change.
    pub async fn json(&self, client: &Client, key: &Key) -> Result<Value> {
        match self.written.get(key) {
            Some(written) => Ok(written.json.clone()),
            None => read_value(client, key).await?.with_context(|| format!("{key} is not there")),
        }
    }

    async fn apply(&mut self, client: &Client, key: &Key, mut manifest: Value) -> Result<()> {
        // A file that `kubectl get` wrote names a version that may have passed since.
        let metadata =
            json!({"resourceVersion": null, "uid": null, "managedFields": null, "creationTimestamp": null});
        json_patch::merge(&mut manifest, &json!({"metadata": metadata, "status": null}));
        let live = read_value(client, key).await?.unwrap_or_default();
        let outcome =
            rehearse::apply(client, key, applied_fields(&live).as_ref(), manifest, &crate::rules::ids())
                .await;
        let outcome =
            outcome.map_err(|error| refusal(&format!("the API server refuses the write to {key}"), error))?;
        let json = serde_json::from_str(
            &outcome.json.with_context(|| format!("the namespace of {key} is not there"))?,
        )?;
        let is_changed =
            ["spec", "data", "binaryData"].iter().any(|field| live.get(field) != Value::get(&json, field));
        self.write(key, Written { json, is_changed })
    }

    /// A Corefile by itself takes the place of the one that the DNS pods read.
    async fn replace_corefile(&mut self, client: &Client, policy: &Policy, text: &str) -> Result<()> {
        let origin = DnsPath::new(&self.after, policy).corefile();
        let (key, file) = origin.context("no ConfigMap was found that holds the DNS pods' Corefile")?;
        let mut json = self.json(client, &key).await?;
        json_patch::merge(&mut json, &json!({"data": {file: text}}));
        self.write(&key, Written { json, is_changed: true })
    }

    fn write(&mut self, key: &Key, written: Written) -> Result<()> {
        let mut object = Object::from_json(key.kind, &written.json.to_string())
            .with_context(|| format!("cannot read {key}"))?;
        // An object that has to be replaced is rehearsed under another name.
        object.key = key.clone();
        self.after.insert(object);
        self.written.insert(key.clone(), written);
        Ok(())
    }
}

/// The fields that kubectl or Helm set last time, which they remove if the next manifest lacks them.
fn applied_fields(live: &Value) -> Option<Value> {
    let metadata = &live["metadata"];
    let by_kubectl = metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"].as_str();
    let by_helm = || {
        metadata["managedFields"]
            .as_array()?
            .iter()
            .find(|it| it["manager"] == "helm")
            .map(|it| it["fieldsV1"].clone())
    };
    let mut fields = outline(&by_kubectl.and_then(|text| serde_json::from_str(text).ok()).or_else(by_helm)?);
    fields.as_object_mut()?.retain(|name, _| ["spec", "data", "binaryData"].contains(&name.as_str()));
    Some(fields)
}

/// The names of the fields without their values, so that each one in the new manifest is sent, as kubectl sends it.
fn outline(fields: &Value) -> Value {
    let Some(fields) = fields.as_object().filter(|it| !it.is_empty()) else { return Value::Null };
    let named = fields.iter().filter(|(name, _)| *name != ".");
    named.map(|(name, inner)| (name.strip_prefix("f:").unwrap_or(name), outline(inner))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_that_kubectl_or_helm_set_are_known_and_those_of_others_are_left_alone() {
        let expected = Some(json!({"data": {"Corefile": null}}));
        let applied = json!({"kind": "ConfigMap", "data": {"Corefile": ".:53"}}).to_string();
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": applied});
        assert_eq!(applied_fields(&json!({"metadata": {"annotations": annotations}})), expected);
        let managed_by = |manager| {
            let entry = json!({"manager": manager, "fieldsV1": {"f:data": {".": {}, "f:Corefile": {}}}});
            applied_fields(&json!({"metadata": {"managedFields": [entry]}}))
        };
        assert_eq!(managed_by("helm"), expected);
        assert_eq!(managed_by("k3s"), None);
    }
}

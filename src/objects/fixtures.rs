//! A small cluster for unit tests, kept as JSON so that a test can change any field.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Key, Kind, Object, Store};
use crate::policy::Policy;
use crate::rules::{self, Finding, Severity, Source, Write};

#[derive(Debug)]
pub struct Cluster {
    objects: BTreeMap<Key, Value>,
    pub policy: Policy,
}

pub fn decode(json: &Value) -> Object {
    let kind = Kind::ALL.into_iter().find(|kind| json["kind"] == kind.name()).expect("a known kind");
    Object::decode(kind, json).expect("a valid object")
}

/// `object` after a JSON merge patch.
pub fn merged(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn named(kind: &str, name: &str) -> Value {
    json!({"kind": kind, "metadata": {"name": name, "namespace": "kube-system"}})
}

/// A workload of any kind, a Pod too, whose pods carry `k8s-app=APP`.
pub fn workload(kind: &str, name: &str, app: &str) -> Value {
    let pod = json!({
        "metadata": {"labels": {"k8s-app": app, "workload": name}},
        "spec": {"containers": [{"name": "main", "image": "example.test/resolver:1"}]},
    });
    let controller = json!({"spec": {"selector": {"matchLabels": {"workload": name}}, "template": pod}});
    merged(named(kind, name), if kind == "Pod" { pod } else { controller })
}

pub fn owned_by(object: Value, kind: &str, name: &str) -> Value {
    merged(
        object,
        json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name, "controller": true}]}}),
    )
}

impl Cluster {
    pub fn empty() -> Self {
        Self { objects: BTreeMap::new(), policy: Policy::default() }
    }

    /// `examples/cluster`: the Service `kube-dns`, a Deployment, ConfigMap, ServiceAccount, ClusterRole
    /// and binding named `coredns`, and the nodes `control-plane-1`, `worker-1` and `worker-2`.
    pub fn healthy() -> Self {
        let files = [
            include_str!("../../examples/cluster/dns.yaml"),
            include_str!("../../examples/cluster/nodes.yaml"),
        ];
        files
            .into_iter()
            .flat_map(|text| serde_saphyr::from_multiple(text).unwrap())
            .fold(Self::empty(), Self::with)
    }

    pub fn with(mut self, object: Value) -> Self {
        self.objects.insert(decode(&object).key, object);
        self
    }

    pub fn without(mut self, kind: &str, name: &str) -> Self {
        self.objects.remove(&decode(&self.get(kind, name)).key);
        self
    }

    pub fn patched(self, kind: &str, name: &str, patch: Value) -> Self {
        let object = merged(self.get(kind, name), patch);
        self.with(object)
    }

    pub fn under(self, policy: &str) -> Self {
        Self { policy: Policy::parse(policy).unwrap(), ..self }
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        let found = self.objects.iter().find(|(key, _)| key.kind.name() == kind && key.name == name);
        found.unwrap_or_else(|| panic!("no {kind} {name}")).1.clone()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn store(&self) -> Store {
        self.objects().map(decode).collect()
    }

    pub fn standing(&self, source: Source) -> Found {
        Found(rules::standing(self.store().view(), &self.policy, source))
    }

    /// Creates or replaces.
    pub fn write(&self, object: Value) -> Found {
        self.judge(self.objects.get(&decode(&object).key), Some(&object))
    }

    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Found {
        self.write(merged(self.get(kind, name), patch))
    }

    pub fn edit(&self, kind: &str, name: &str, change: impl FnOnce(&mut Value)) -> Found {
        let mut object = self.get(kind, name);
        change(&mut object);
        self.write(object)
    }

    pub fn delete(&self, kind: &str, name: &str) -> Found {
        self.judge(Some(&self.get(kind, name)), None)
    }

    fn judge(&self, old: Option<&Value>, new: Option<&Value>) -> Found {
        let store = self.store();
        let write = Write::new(store.view(), old.map(decode), new.map(decode));
        Found(rules::brought_in(store.view(), write.as_slice(), &self.policy))
    }
}

pub struct Found(pub Vec<Finding>);

impl Found {
    fn rules(&self, severity: Severity) -> Vec<&str> {
        let mut rules: Vec<_> =
            self.0.iter().filter(|it| it.severity == severity).map(|it| it.rule).collect();
        rules.dedup();
        rules
    }

    /// By this rule and no other.
    #[track_caller]
    pub fn denied(self, rule: &str) -> Self {
        assert_eq!(self.rules(Severity::Error), [rule], "{}", self.text());
        self
    }

    /// By this rule and no other, and not denied.
    #[track_caller]
    pub fn warned(self, rule: &str) -> Self {
        assert_eq!(self.rules(Severity::Warning), [rule], "{}", self.text());
        self.allowed()
    }

    #[track_caller]
    pub fn allowed(self) -> Self {
        assert!(self.rules(Severity::Error).is_empty(), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn quiet(self) {
        assert!(self.0.is_empty(), "{}", self.text());
    }

    #[track_caller]
    pub fn saying(self, words: &str) -> Self {
        assert!(self.text().contains(words), "{}", self.text());
        self
    }

    pub fn text(&self) -> String {
        let lines =
            self.0.iter().map(|it| format!("{:?} [{}] {}\n{}", it.severity, it.rule, it.summary, it.fix));
        lines.collect::<Vec<_>>().join("\n")
    }
}

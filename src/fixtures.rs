//! A small cluster for unit tests, kept as JSON so that a test can change any field.

pub mod path;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::engine::{self, Change, Finding, Request, Severity, Verdict};
use crate::objects::{Key, Kind, Object, Store};
use crate::policy::{Policy, User};
use crate::rules::Source;

/// 2030-01-01.
pub const NOW: Timestamp = Timestamp::constant(1_893_456_000, 0);

#[derive(Debug)]
pub struct Cluster {
    objects: BTreeMap<Key, Value>,
    /// What the store has seen come and go.
    past: Vec<Value>,
    pub policy: Policy,
}

pub fn decode(json: &Value) -> Object {
    let group = json["apiVersion"].as_str().and_then(|it| it.split_once('/')).map(|(group, _)| group);
    let is_it = |kind: &Kind| {
        json["kind"] == kind.name()
            && (!kind.is_network_policy() || group.is_none_or(|it| it == kind.group()))
    };
    let kind = Kind::ALL.into_iter().find(is_it).expect("a known kind");
    Object::from_json(kind, &json.to_string()).expect("a valid object")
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
    let group = Kind::ALL.into_iter().find(|it| it.name() == kind).map_or("example.test", Kind::group);
    let owner = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "name": name, "controller": true});
    merged(object, json!({"metadata": {"ownerReferences": [owner]}}))
}

impl Cluster {
    pub fn empty() -> Self {
        Self { objects: BTreeMap::new(), past: Vec::new(), policy: Policy::default() }
    }

    /// `examples/cluster`: the Service `kube-dns`, a Deployment, ConfigMap, ServiceAccount, ClusterRole
    /// and binding named `coredns`, and the nodes `control-plane-1`, `worker-1` and `worker-2`.
    pub fn healthy() -> Self {
        let files =
            [include_str!("../examples/cluster/dns.yaml"), include_str!("../examples/cluster/nodes.yaml")];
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

    /// As [`Self::without`], under the eyes of a running guard.
    pub fn having_lost(mut self, kind: &str, name: &str) -> Self {
        self.past.push(self.get(kind, name));
        self.without(kind, name)
    }

    pub fn patched(self, kind: &str, name: &str, patch: Value) -> Self {
        let object = merged(self.get(kind, name), patch);
        self.with(object)
    }

    pub fn under(self, policy: &str) -> Self {
        Self { policy: engine::parse_policy(policy).unwrap(), ..self }
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        let found = self.objects.iter().find(|(key, _)| key.kind.name() == kind && key.name == name);
        found.unwrap_or_else(|| panic!("no {kind} {name}")).1.clone()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn store(&self) -> Store {
        let mut store: Store = self.past.iter().map(decode).collect();
        for gone in &self.past {
            store.remove(&decode(gone).key);
        }
        self.objects().for_each(|object| store.insert(decode(object)));
        store
    }

    pub fn standing(&self, source: Source) -> Found {
        Verdict { findings: engine::standing(&self.store(), &self.policy, source, NOW), ..Verdict::default() }
            .into()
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
        let [old, new] = [old, new].map(|json| json.map(|json| Arc::new(decode(json))));
        self.verdict(Change::Write { old, new }, |_| ()).into()
    }

    pub fn verdict(&self, change: Change, adjust: impl FnOnce(&mut Request<'_>)) -> Verdict {
        let (changes, user) = ([change], User::default());
        let mut request = Request::new(&changes, &user, NOW);
        adjust(&mut request);
        engine::evaluate(&self.store(), &self.policy, &request)
    }

    /// With a ReplicaSet of the `coredns` Deployment's present template, and its pods `NAME-1` and so on.
    pub fn with_revision(self, name: &str, ready: usize) -> Self {
        let spec = self.get("Deployment", "coredns")["spec"].take();
        let set = merged(owned_by(named("ReplicaSet", name), "Deployment", "coredns"), json!({"spec": spec}));
        (1..=ready).fold(self.with(set), |cluster, number| {
            let pod = merged(
                owned_by(named("Pod", &format!("{name}-{number}")), "ReplicaSet", name),
                spec["template"].clone(),
            );
            let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            cluster.with(merged(
                pod,
                json!({"spec": {"nodeName": format!("worker-{number}")}, "status": status}),
            ))
        })
    }
}

impl From<Verdict> for Found {
    fn from(verdict: Verdict) -> Self {
        Self(verdict.findings)
    }
}

pub struct Found(pub Vec<Finding>);

impl Found {
    fn rules(&self, severity: Severity) -> Vec<&str> {
        let mut rules: Vec<_> = self
            .0
            .iter()
            .filter(|it| it.severity().max(Severity::Warning) == severity)
            .map(|it| it.rule)
            .collect();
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
            self.0.iter().map(|it| format!("{:?} [{}] {}\n{}", it.severity(), it.rule, it.summary, it.fix));
        lines.collect::<Vec<_>>().join("\n")
    }
}

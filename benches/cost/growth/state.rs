//! The state of one axis of `axes.yaml`, at a size.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::support::objects::example_cluster;

const GROUPS: [(&str, &[&str]); 7] = [
    ("apps/v1", &["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet"]),
    ("batch/v1", &["Job", "CronJob"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("networking.k8s.io/v1", &["NetworkPolicy"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole", "ClusterRoleBinding"]),
    ("scheduling.k8s.io/v1", &["PriorityClass"]),
    ("node.k8s.io/v1", &["RuntimeClass"]),
];

/// By kind, namespace and name.
pub struct State(BTreeMap<[String; 3], Value>);

impl State {
    pub fn of(axis: &Value, size: usize) -> Self {
        let added: Vec<Value> = serde_json::from_value(expanded(axis, size)).unwrap();
        let mut objects = BTreeMap::new();
        for object in example_cluster().into_iter().chain(added) {
            let (kind, metadata) = (object["kind"].as_str().unwrap(), &object["metadata"]);
            let namespace = metadata["namespace"].as_str().unwrap_or("kube-system");
            let version = GROUPS.iter().find(|(_, kinds)| kinds.contains(&kind)).map_or("v1", |it| it.0);
            let key = [kind, namespace, metadata["name"].as_str().unwrap()].map(str::to_owned);
            let empty = json!({"apiVersion": version, "metadata": {"namespace": namespace}});
            merge(objects.entry(key).or_insert(empty), object);
        }
        Self(objects)
    }

    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.0[&[kind, "kube-system", name].map(str::to_owned)].clone()
    }

    pub fn manifests(&self) -> String {
        self.0.values().map(|object| format!("---\n{object}\n")).collect()
    }
}

fn numbered(template: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count as u32).map(|number| {
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(10, 128, 0, 1).to_bits() + number);
        template.replace("$n", &number.to_string()).replace("$ip", &address.to_string())
    })
}

/// `None` unless `word` asks for repeats.
fn repeats(word: &str, template: &Value, size: usize) -> Option<Vec<Value>> {
    let count = [("each", size), ("tenth", size / 10)].into_iter().find(|it| it.0 == word)?.1;
    Some(numbered(&template.to_string(), count).map(|text| text.parse().unwrap()).collect())
}

fn expanded(value: &Value, size: usize) -> Value {
    match value {
        Value::Array(items) => {
            let repeated =
                |item: &Value| item.as_object()?.iter().find_map(|(word, it)| repeats(word, it, size));
            items
                .iter()
                .flat_map(|item| repeated(item).unwrap_or_else(|| vec![expanded(item, size)]))
                .collect()
        }
        Value::Object(entries) => {
            let parts = entries.iter().flat_map(|(key, value)| {
                repeats(key, value, size).unwrap_or_else(|| vec![json!({key: expanded(value, size)})])
            });
            Value::Object(parts.flat_map(|part| part.as_object().unwrap().clone()).collect())
        }
        Value::String(text) => {
            let parts = text.split(['<', '>']).zip([1, size].into_iter().cycle());
            parts.flat_map(|(part, count)| numbered(part, count)).collect::<String>().into()
        }
        other => other.clone(),
    }
}

fn merge(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            patch.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(patch)) => {
            let had = base.len();
            for item in patch {
                match base[..had].iter_mut().find(|it| it["name"].is_string() && it["name"] == item["name"]) {
                    Some(same) => merge(same, item),
                    None => base.push(item),
                }
            }
        }
        (Value::String(base), Value::String(patch)) => *base = patch.replace("$old", base),
        (base, patch) => *base = patch,
    }
}

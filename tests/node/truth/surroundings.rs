//! Writes to what a pod must meet: quotas, limits, Pod Security, its node, and its classes.

use serde_json::{Value, json};

use super::write::Write;
use crate::support::objects::{named, with};

pub fn quotas() -> Vec<Write> {
    let class = |operator, name| {
        let scope = json!({"scopeName": "PriorityClass", "operator": operator, "values": [name]});
        json!({"scopeSelector": {"matchExpressions": [scope]}})
    };
    let scopes =
        ["BestEffort", "NotBestEffort", "Terminating", "NotTerminating"].map(|it| json!({"scopes": [it]}));
    let classes = [class("In", "cluster-dns"), class("In", "batch"), class("NotIn", "cluster-dns")];
    let mut specs = Vec::new();
    for scope in scopes.into_iter().chain(classes) {
        for hard in [json!({"pods": "0"}), json!({"limits.cpu": "4"})] {
            specs.push((scope.to_string(), with(scope.clone(), json!({"hard": hard}))));
        }
    }
    for (resource, amounts) in [
        ("pods", &["0", "1", "10"][..]),
        ("count/pods", &["0", "10"]),
        ("cpu", &["50m", "100m"]),
        ("requests.cpu", &["99m", "4"]),
        ("requests.memory", &["64Mi", "1Gi"]),
        ("limits.cpu", &["4"]),
        ("limits.memory", &["128Mi", "170Mi"]),
        ("requests.ephemeral-storage", &["1Gi"]),
        ("services", &["0"]),
    ] {
        specs.extend(amounts.iter().map(|amount| (resource.to_owned(), json!({"hard": {resource: amount}}))));
    }
    specs.into_iter().map(|(group, spec)| create("ResourceQuota", spec).in_group(&group)).collect()
}

pub fn limit_ranges() -> Vec<Write> {
    let mut writes = Vec::new();
    for scope in ["Container", "Pod"] {
        for bound in ["min", "max", "default", "defaultRequest", "maxLimitRequestRatio"] {
            let amounts = match bound {
                "maxLimitRequestRatio" => &[("cpu", "10"), ("memory", "2"), ("memory", "3")][..],
                _ => &[
                    ("cpu", "50m"),
                    ("cpu", "1"),
                    ("memory", "64Mi"),
                    ("memory", "1Gi"),
                    ("ephemeral-storage", "900Ti"),
                ],
            };
            for (resource, amount) in amounts {
                let spec = json!({"limits": [{"type": scope, bound: {*resource: amount}}]});
                writes.push(create("LimitRange", spec).in_group(&format!("{scope} {bound}")));
            }
        }
    }
    writes
}

pub fn pod_security(namespace: &Value) -> Vec<Write> {
    let mut writes = Vec::new();
    for mode in ["enforce", "warn", "audit"] {
        for level in ["baseline", "restricted"] {
            let labels = json!({format!("pod-security.kubernetes.io/{mode}"): level});
            writes.push(merge(namespace, json!({"metadata": {"labels": labels}})));
        }
    }
    writes
}

/// Leaves the labels for the system and the architecture alone, since the kubelet soon puts them back.
pub fn node_changes(node: &Value) -> Vec<Write> {
    let mut writes = vec![merge(node, json!({"spec": {"unschedulable": true}}))];
    for key in ["dedicated", "CriticalAddonsOnly", "node-role.kubernetes.io/control-plane"] {
        for effect in ["NoSchedule", "PreferNoSchedule", "NoExecute"] {
            writes.push(merge(node, json!({"spec": {"taints": [{"key": key, "effect": effect}]}})));
        }
    }
    for label in ["pool", "generation", "kubernetes.io/hostname"] {
        for value in [Value::Null, json!("other")] {
            writes.push(merge(node, json!({"metadata": {"labels": {label: value}}})));
        }
    }
    writes
}

pub fn class_changes(priority: &Value, runtime: &Value) -> Vec<Write> {
    let batch =
        with(priority.clone(), json!({"metadata": {"name": "batch"}, "value": 10, "globalDefault": true}));
    vec![
        Write::create(batch, "as the default"),
        merge(priority, json!({"globalDefault": true})),
        merge(runtime, json!({"overhead": {"podFixed": {"cpu": "10m"}}})),
        merge(runtime, json!({"overhead": {"podFixed": {"cpu": "500"}}})),
        merge(runtime, json!({"scheduling": {"nodeSelector": {"disk": "ssd"}}})),
        merge(runtime, json!({"scheduling": {"nodeSelector": {"pool": "sandbox"}}})),
        merge(runtime, json!({"scheduling": {"nodeSelector": {"generation": "5"}}})),
    ]
}

fn create(kind: &str, spec: Value) -> Write {
    Write::create(with(named("v1", kind, "limits"), json!({"spec": spec})), &spec.to_string())
}

pub fn merge(object: &Value, patch: Value) -> Write {
    Write::update(with(object.clone(), patch.clone()), &format!("merge {patch}"))
}

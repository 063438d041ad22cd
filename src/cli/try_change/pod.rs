//! The trial pod: the provider's next pod, less whatever would let it disturb the live ones.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use json_patch::merge;
use serde::Deserialize;
use serde_json::{Value, json};

use super::plan::Plan;
use crate::cluster::next_pod;
use crate::cluster::trial::LABEL;
use crate::objects::{Key, Kind, Labels};

/// The kubelet stops the trial pod once its liveness probe has failed this many times, a second apart.
pub const LIVENESS_FAILURES: i32 = 3;
/// Nothing sets this condition, so the pod is never a ready endpoint, even if a webhook puts a label back.
const READINESS_GATE: &str = "dnsguard.dev/never-ready";
/// A DaemonSet's controller adds a toleration for each of these to its pods.
const DAEMON_TAINTS: [&str; 6] =
    ["not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"];

pub fn as_its_controller_sends(Plan { provider, workload, .. }: &Plan) -> Value {
    let owner = match provider.kind {
        Kind::Deployment => {
            &Key::new(Kind::ReplicaSet, &provider.namespace, &format!("{}-next", provider.name))
        }
        _ => provider,
    };
    let uid = workload["metadata"]["uid"].as_str().unwrap_or_default();
    let mut pod =
        next_pod::pod(&workload["spec"], (owner, uid), |name| json!({"name": name, "emptyDir": {}}));
    for taint in DAEMON_TAINTS.iter().filter(|_| owner.kind == Kind::DaemonSet) {
        push(
            &mut pod["spec"]["tolerations"],
            json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists"}),
        );
    }
    pod
}

/// `admitted` is the provider's next pod after admission.
pub fn for_trial(plan: &Plan, mut admitted: Value, name: &str, notes: &mut Vec<String>) -> Result<Value> {
    let labels = unselected_labels(plan, &admitted["metadata"]["labels"], name)?;
    let mut spec = admitted["spec"].take();
    for (original, copy) in copy_names(plan, name) {
        rename_config_map(&mut spec, original, &copy);
    }
    leave_the_host_network(&mut spec, notes);
    // The live pods would keep it off their nodes, and with its priority it could evict other pods.
    let placement = json!({"affinity": {"podAntiAffinity": null}, "priorityClassName": null, "priority": null, "preemptionPolicy": null});
    merge(&mut spec, &placement);
    for constraint in items(&mut spec, "topologySpreadConstraints") {
        merge(constraint, &json!({"labelSelector": null, "matchLabelKeys": null}));
    }
    merge(&mut spec, &json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 1}));
    push(&mut spec["readinessGates"], json!({"conditionType": READINESS_GATE}));
    items(&mut spec, "containers")
        .filter(|it| it["name"] == plan.container)
        .for_each(|it| hasten_probes(it, plan.port));
    let metadata =
        json!({"name": name, "labels": labels, "annotations": admitted["metadata"]["annotations"]});
    Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// The name of each changed ConfigMap, and that of the trial's copy.
pub fn copy_names<'a>(plan: &'a Plan, trial: &'a str) -> impl Iterator<Item = (&'a str, String)> {
    plan.config_maps
        .iter()
        .enumerate()
        .map(move |(index, (name, _))| (name.as_str(), format!("{trial}-{index}")))
}

pub fn copies(plan: &Plan, trial: &str) -> Vec<Value> {
    let copy = |((_, name), (_, original)): ((&str, String), &(String, Value))| {
        json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
            "data": original["data"], "binaryData": original["binaryData"],
        })
    };
    copy_names(plan, trial).zip(&plan.config_maps).map(copy).collect()
}

/// Drops every label by which a Service or a workload selects the pod.
fn unselected_labels(plan: &Plan, labels: &Value, trial: &str) -> Result<Value> {
    let mut labels = labels.as_object().cloned().unwrap_or_default();
    labels.insert(LABEL.to_owned(), trial.into());
    let all = Labels::deserialize(json!(labels))?;
    let selecting = plan.selectors.iter().filter(|selector| selector.matches(&all));
    let used: BTreeSet<_> = selecting
        .flat_map(|selector| {
            let equal = selector.match_labels.pairs().filter_map(|pair| pair.split('=').next());
            equal.chain(selector.match_expressions.iter().map(|it| it.key.as_str()))
        })
        .collect();
    labels.retain(|key, _| !used.contains(key.as_str()));
    let left = Labels::deserialize(json!(labels))?;
    ensure!(
        !plan.selectors.iter().any(|selector| selector.matches(&left)),
        "a workload in {} selects pods by the labels that they lack, and would adopt the trial pod",
        plan.provider.namespace
    );
    Ok(labels.into())
}

/// Volumes, projected volumes, `env` and `envFrom` can all name a ConfigMap.
fn rename_config_map(value: &mut Value, original: &str, copy: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename_config_map(item, original, copy)),
        Value::Object(fields) => {
            for (field, inner) in fields {
                if ["configMap", "configMapRef", "configMapKeyRef"].contains(&field.as_str())
                    && inner["name"] == original
                {
                    inner["name"] = copy.into();
                }
                rename_config_map(inner, original, copy);
            }
        }
        _ => {}
    }
}

/// CoreDNS shares its port with other processes, so on a node's network the trial pod would take real queries.
fn leave_the_host_network(spec: &mut Value, notes: &mut Vec<String>) {
    let mut uses_host = spec["hostNetwork"] == true;
    if uses_host {
        let policy = match spec["dnsPolicy"].as_str() {
            Some("ClusterFirstWithHostNet") => "ClusterFirst",
            Some("None") => "None",
            _ => "Default",
        };
        merge(spec, &json!({"hostNetwork": null, "dnsPolicy": policy}));
        for container in items(spec, "containers") {
            // The kubelet would send a probe that names a host to the live pod.
            let names_host =
                |probe: &Value| ["httpGet", "tcpSocket"].iter().any(|it| probe[it]["host"].is_string());
            container
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|_, probe| !names_host(probe)));
        }
    }
    for list in ["initContainers", "containers"] {
        for port in items(spec, list).flat_map(|container| items(container, "ports")) {
            uses_host |= port["hostPort"].is_number();
            merge(port, &json!({"hostPort": null, "hostIP": null}));
        }
    }
    if uses_host {
        notes.push(
            "the node's network and ports are not covered: the trial pod has a network of its own".to_owned(),
        );
    }
}

/// A liveness probe often starts after a minute, and the trial would be over before it failed.
fn hasten_probes(container: &mut Value, port: u16) {
    // Forwarded queries come from loopback, so only the kubelet can show that the pod's own address is served.
    if let Some(free) = ["startupProbe", "readinessProbe"].into_iter().find(|it| container[it].is_null()) {
        container[free] = json!({"tcpSocket": {"port": port}});
    }
    for (probe, failures) in
        [("startupProbe", 3600), ("readinessProbe", 3), ("livenessProbe", LIVENESS_FAILURES)]
    {
        if let Some(probe) = container.get_mut(probe) {
            merge(
                probe,
                &json!({"initialDelaySeconds": 0, "periodSeconds": 1, "failureThreshold": failures}),
            );
        }
    }
}

fn items<'a>(parent: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

fn push(list: &mut Value, item: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
}

use serde_json::{Value, json};

use super::*;
use crate::fixtures::path::{autoscaler, config_map};
use crate::fixtures::{Cluster, Found, merged, named, workload};
use crate::rules::Source;

fn scaled() -> Cluster {
    Cluster::healthy().with_autoscaler()
}

fn parameters(mode: &str, text: &str) -> Found {
    scaled().write(config_map("scaling", json!({mode: text})))
}

fn flags(flags: &[&str]) -> Found {
    scaled().write(autoscaler("scaler", flags))
}

fn horizontal(target: &str) -> Value {
    let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": target}});
    merged(named("HorizontalPodAutoscaler", "by-load"), json!({"spec": spec}))
}

#[test]
fn parameters_that_it_takes_pass() {
    for (mode, text) in [
        ("linear", r#"{"coresPerReplica": 2.5, "min": 0, "max": 0, "note": "any"}"#),
        ("linear", r#"{"NODESPERREPLICA": 4, "min": null}"#),
        ("ladder", r#"{"nodesToReplicas": [[50, 4], [10, 2]]}"#),
        ("ladder", r#"{"nodesToReplicas": [[0, 0], [3, 2]]}"#),
        ("ladder", r#"{"nodesToReplicas": [[0, 0]], "coresToReplicas": [[1, 2]]}"#),
    ] {
        parameters(mode, text).quiet();
    }
}

#[test]
fn parameters_that_it_refuses_are_warned_of() {
    for (mode, text, problem) in [
        ("linear", "{nodesPerReplica: 16}", "not JSON"),
        ("linear", "[]", "not a JSON object"),
        ("linear", r#"{"nodesPerReplica": "16"}"#, "not a number"),
        ("linear", r#"{"nodesPerReplica": 16, "min": 1.5}"#, "not a whole number"),
        ("linear", r#"{"nodesPerReplica": 16, "min": 3, "max": 2}"#, "below `min`"),
        ("linear", r#"{"nodesPerReplica": -1}"#, "negative"),
        ("linear", r#"{"nodePerReplica": 16}"#, "neither"),
        ("ladder", r#"{"nodesToReplicas": [1, 2]}"#, "list of pairs"),
        ("ladder", r#"{"nodesToReplicas": [[1, -2]]}"#, "negative"),
        ("Linear", r#"{"nodesPerReplica": 16}"#, "neither `linear` nor `ladder`"),
    ] {
        parameters(mode, text).warned(ID).saying(problem);
    }
    scaled()
        .patch("ConfigMap", "scaling", json!({"data": {"ladder": "{}"}}))
        .warned(ID)
        .saying("exactly one");
}

#[test]
fn a_ladder_that_gives_this_cluster_no_replica_is_denied() {
    for text in [r#"{"nodesToReplicas": [[0, 0], [4, 2]]}"#, r#"{"nodeToReplicas": [[1, 2]]}"#, "{}"] {
        parameters("ladder", text).denied(ID).saying("to zero");
    }
    let cluster =
        scaled().with(config_map("scaling", json!({"ladder": r#"{"nodesToReplicas": [[0, 0], [3, 2]]}"#})));
    cluster.write(autoscaler("scaler", &["--nodelabels=kubernetes.io/hostname=worker-1"])).denied(ID);
    cluster.write(autoscaler("scaler", &["--nodelabels=kubernetes.io/os=linux"])).quiet();
    cluster.patch("Node", "worker-1", json!({"spec": {"unschedulable": true}})).warned(ID);
}

#[test]
fn the_old_provider_may_be_scaled_to_zero_once_its_successor_is_ready() {
    let next = merged(workload("Deployment", "next", "kube-dns"), json!({"status": {"readyReplicas": 1}}));
    scaled().with(next).write(config_map("scaling", json!({"ladder": "{}"}))).quiet();
}

#[test]
fn default_parameters_stand_in_for_the_config_map() {
    scaled().delete("ConfigMap", "scaling").warned(ID).saying("neither");
    let with_defaults =
        |text: &str| scaled().with(autoscaler("scaler", &[&format!("--default-params={text}")]));
    with_defaults(r#"{"linear": {"nodesPerReplica": 16}}"#).delete("ConfigMap", "scaling").quiet();
    with_defaults(r#"{"ladder": {}}"#).delete("ConfigMap", "scaling").denied(ID);
    with_defaults("{").standing(Source::Cluster).warned(ID).saying("--default-params");
}

#[test]
fn a_flag_that_keeps_it_from_starting_is_warned_of() {
    for flag in ["--configmap", "--namespace", "--poll-period-seconds"] {
        flags(&[&format!("{flag}=")]).warned(ID).saying(flag);
    }
    flags(&["--poll-period-seconds=0"]).warned(ID);
    flags(&["--poll-period-seconds", "30", "--v=2"]).quiet();
}

#[test]
fn the_target_must_be_a_provider() {
    for target in ["Deployment/kube-dns", "DaemonSet/coredns", "coredns", "Deployment/scaler", ""] {
        flags(&["--target", target]).warned(ID).saying("`--target=Deployment/coredns`");
    }
    flags(&["--target", "deployments.apps/coredns"]).warned(ID).saying("does not start");
    flags(&["-target=Deployment/coredns"]).warned(ID).saying("two dashes");
    flags(&["--namespace=default"]).warned(ID);
    for target in ["deployment/CoreDNS", "$(TARGET)"] {
        flags(&["--target", target]).quiet();
    }
}

#[test]
fn an_autoscaler_of_something_else_or_with_no_replica_is_not_checked() {
    scaled().write(autoscaler("typha", &["--target=Deployment/typha", "--configmap=typha"])).quiet();
    scaled().write(merged(autoscaler("scaler", &["--target=x"]), json!({"spec": {"replicas": 0}}))).quiet();
    scaled().delete("Deployment", "scaler").quiet();
}

#[test]
fn two_autoscalers_of_one_provider_are_rivals_whichever_comes_second() {
    scaled().write(horizontal("coredns")).warned(ID).saying("by-load and Deployment kube-system/scaler");
    scaled().write(horizontal("web")).quiet();
    scaled().write(autoscaler("second", &[])).warned(ID).saying("both set");
    let by_load = scaled().without("Deployment", "scaler").step(|_| horizontal("coredns"));
    by_load.write(autoscaler("scaler", &[])).warned(ID);
    by_load.with_autoscaler().delete("HorizontalPodAutoscaler", "by-load").quiet();
}

#[test]
fn a_target_that_the_program_does_not_take_is_warned_of() {
    for flag in
        ["--target=deployments/coredns", "--target=deployment.apps/coredns", "-target=Deployment/coredns"]
    {
        flags(&[flag]).warned(ID).saying("does not start");
    }
    flags(&["--target=deployment/coredns"]).quiet();
}

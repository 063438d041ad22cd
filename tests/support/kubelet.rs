//! A stand-in for every node's kubelet: it reports scheduled pods Ready, and finishes their deletion.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use super::{Api, objects};

/// A range that is set aside for benchmarks. Nothing contacts these addresses.
const FIRST_POD_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

pub async fn run(api: Api) {
    let scheduled = watcher::Config::default().fields("spec.nodeName!=");
    let mut pods = watcher(kube::Api::<Pod>::all(api.client.clone()), scheduled).applied_objects().boxed();
    let mut address = FIRST_POD_ADDRESS.to_bits();
    let mut tasks = tokio::task::JoinSet::new();
    while let Some(seen) = pods.next().await {
        let Ok(pod) = seen else {
            tokio::time::sleep(Duration::from_millis(250)).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        address += 1;
        tasks.spawn(tend(api.clone(), json!(pod), Ipv4Addr::from_bits(address)));
    }
}

async fn tend(api: Api, pod: Value, address: Ipv4Addr) {
    let (path, uid) = (objects::path(&pod), &pod["metadata"]["uid"]);
    let starts =
        pod["spec"]["containers"].as_array().unwrap().iter().all(|c| c["image"] != objects::NEVER_READY);
    let (method, path, body) = if pod["metadata"]["deletionTimestamp"].is_string() {
        ("DELETE", path, json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}))
    } else if starts && pod["status"]["phase"] == "Pending" {
        let since = &pod["metadata"]["creationTimestamp"];
        let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": since}]);
        let status = json!({"phase": "Running", "podIP": address, "conditions": conditions});
        ("PATCH", format!("{path}/status"), json!({"metadata": {"uid": uid}, "status": status}))
    } else {
        return;
    };
    // Only the API server's absence is worth another try: any other refusal means that the pod has changed.
    while !(200..500).contains(&api.send(method, &path, Some(&body)).await.code) {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

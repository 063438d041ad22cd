//! A cluster of 5,000 nodes, each with a static kube-proxy and the pods of six DaemonSets in kube-system.

use serde_json::{Value, json};

use crate::report::{Report, Target, Unit};
use crate::support::objects::{DNS_CONFIG, DNS_DEPLOYMENT, node, pod, with};
use crate::support::{Cluster, Guard, Signal, eventually};

const NODES: usize = 5_000;
const AGENTS: [&str; 6] = ["network", "storage", "logs", "metrics", "security", "problems"];

pub fn measure(report: &mut Report) {
    let cluster = Cluster::with_dns_objects();
    eprintln!("Creating {NODES} nodes and their pods");
    let pods = (0..NODES).flat_map(|number| AGENTS.map(|agent| agent_pod(agent, number)));
    cluster.api.create_all((0..NODES).map(cloud_node).chain((0..NODES).map(static_pod)).chain(pods));

    let started = std::time::Instant::now();
    let guard = Guard::install(&cluster, json!({}));
    let replica = &guard.replicas[0];
    let (first_list, seconds) = (replica.peak_mib(), started.elapsed().as_secs());
    force_relist(&cluster, &guard);
    cluster.api.dry().delete(DNS_DEPLOYMENT).denied("no-provider");
    cluster.api.dry().delete(DNS_CONFIG).denied("missing-dependency");
    let left_out = replica.metrics().sum("dnsguard_objects_left_out", &[]);
    report.judge("Objects left out at 5,000 nodes", left_out, Target::NONE_AT_ALL, "");
    let basis = format!(
        "{first_list:.1} MiB when ready after {seconds} s, {:.1} MiB at the end",
        replica.resident_mib()
    );
    let target = Target { must: 96.0, aim: 48.0, unit: Unit::Mebibytes };
    report.judge("Peak memory at 5,000 nodes, with a re-list", replica.peak_mib(), target, &basis);
}

/// An API server that starts has no history, so a watch that has missed a write cannot resume.
fn force_relist(cluster: &Cluster, guard: &Guard) {
    let replica = &guard.replicas[0];
    let lists =
        || ["Node", "Pod"].map(|kind| replica.metrics().sum("dnsguard_watch_lists_total", &[("kind", kind)]));
    let before = lists();
    replica.signal(Signal::STOP);
    cluster.restart_api_server();
    cluster.api.create_all([cloud_node(NODES), agent_pod(AGENTS[0], NODES)]);
    cluster.restart_api_server();
    replica.signal(Signal::CONT);
    eventually("nodes and pods are listed again", || {
        lists().iter().zip(before).all(|(now, before)| *now > before)
    });
}

/// With the labels, addresses and list of images that a cloud's node has.
fn cloud_node(number: usize) -> Value {
    let zone = format!("region-1{}", ["a", "b", "c"][number % 3]);
    let labels = json!({
        "beta.kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/instance-type": "general-8",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": "general-8",
        "topology.kubernetes.io/region": "region-1",
        "topology.kubernetes.io/zone": zone,
        "failure-domain.beta.kubernetes.io/region": "region-1",
        "failure-domain.beta.kubernetes.io/zone": zone,
        "example.test/pool": format!("pool-{}", number % 40),
    });
    let image = |image: usize| {
        let repository = format!("example.test/team/application-{image}");
        json!({"names": [format!("{repository}@sha256:{image:064x}"), format!("{repository}:1.0")], "sizeBytes": 50_000_000})
    };
    let status = json!({
        "addresses": [{"type": "Hostname", "address": node_name(number)}],
        "images": (0..25).map(image).collect::<Vec<_>>(),
    });
    with(node(&node_name(number), "worker"), json!({"metadata": {"labels": labels}, "status": status}))
}

fn node_name(number: usize) -> String {
    format!("node-{number}.region-1.compute.example.test")
}

fn agent_pod(agent: &str, number: usize) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": agent, "uid": agent, "controller": true});
    let setting =
        |setting| json!({"name": format!("SETTING_{setting}"), "value": "a value of an ordinary length"});
    let container = json!({
        "name": agent,
        "image": format!("example.test/{agent}:1"),
        "env": (0..20).map(setting).collect::<Vec<_>>(),
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    });
    let labels =
        json!({"owner": null, "controller-revision-hash": "5d8f7c9b6d", "pod-template-generation": "1"});
    let spec = json!({"nodeName": node_name(number), "containers": [container], "tolerations": [{"operator": "Exists"}]});
    with(
        pod(&format!("{agent}-{number}"), agent),
        json!({"metadata": {"labels": labels, "ownerReferences": [owner]}, "spec": spec}),
    )
}

/// Each node controls its own, and its arguments name that node, so no two have the same spec.
fn static_pod(number: usize) -> Value {
    let node = node_name(number);
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": node, "uid": node, "controller": true});
    let mut pod = with(agent_pod("kube-proxy", number), json!({"metadata": {"ownerReferences": [owner]}}));
    pod["spec"]["containers"][0]["args"] = json!([format!("--hostname-override={node}")]);
    pod
}

//! The image and the chart on a real kubelet, beside real CoreDNS. Run it with `make test-node`.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod node;
mod pressure;
mod recovery;
mod release;
#[path = "../support/mod.rs"]
mod support;
mod trial;
mod truth;

use node::Node;
use serde_json::{Value, json};
use support::objects::{self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE};
use support::{CHART, Guard, eventually};

const GUARD_PODS: &str = "/api/v1/namespaces/dnsguard/pods";
const LEAST_CALLS: u64 = 2_000;

/// One test, since a node takes long to start and the last step fills it.
#[test]
fn the_image_guards_real_dns_on_a_real_node() {
    let node = Node::start(&["dnsguard"], "");
    // Before there is any DNS, to show that the guard needs none.
    install_guard(&node);
    pods_are_ready_non_root_and_read_only(&node);

    let _upstream = release::start_upstream(&node);
    node.install_coredns();
    release::install(&node);
    eventually("DNS answers", || dns_answers(&node));
    eventually("the guard is reached", || node.api.dry().delete(DNS_DEPLOYMENT).is_denied("no-provider"));
    dns_answers_while_destructive_writes_are_refused(&node);
    no_call_fails_or_goes_unjudged_during_a_rolling_restart(&node);
    recovery::undo_brings_dns_back(&node);
    recovery::one_undo_takes_back_a_release_of_two_objects(&node);
    trial::try_tells_which_changes_a_real_pod_survives(&node);
    pressure::no_flood_reaches_the_memory_limit(&node);
}

fn install_guard(node: &Node) {
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    node.api.create(&objects::with(objects::namespace("dnsguard"), restricted)).succeeded();
    let values = format!("--set image.tag=test --set policy.probe.names={{{}}}", release::OUTSIDE_NAME);
    node.run("helm", &format!("install dnsguard '{CHART}' --namespace dnsguard {values}")).succeeded();
    node.api.wait_for_rollout(Guard::DEPLOYMENT);
}

fn dns_answers(node: &Node) -> bool {
    let query = "@10.96.0.10 kubernetes.default.svc.cluster.local +short +tries=1 +timeout=3";
    node.run("dig", query).output.trim() == "10.96.0.1"
}

/// Asks the kernel, not the pod's spec.
fn pods_are_ready_non_root_and_read_only(node: &Node) {
    let pods = node.api.list(GUARD_PODS);
    assert_eq!(pods.len(), 2);
    for pod in pods {
        let container = &pod["status"]["containerStatuses"][0];
        assert_eq!((&container["ready"], &container["restartCount"]), (&json!(true), &json!(0)));
        let pid = node.pid_of(container["containerID"].as_str().unwrap());
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        for line in ["Name:\tdnsguard", "Uid:\t65532\t65532", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"] {
            assert!(status.contains(line), "no {line:?} in:\n{status}");
        }
        let write = std::fs::write(format!("/proc/{pid}/root/written"), "");
        assert_eq!(write.unwrap_err().kind(), std::io::ErrorKind::ReadOnlyFilesystem);
    }
    println!("Two pods are Ready, as user 65532, on a read-only file system.");
}

fn dns_answers_while_destructive_writes_are_refused(node: &Node) {
    let api = &node.api;
    let writes: [(&str, &dyn Fn() -> support::Outcome); 9] = [
        ("service-deletion", &|| api.delete(DNS_SERVICE)),
        ("service-deletion", &|| api.delete("/api/v1/namespaces/kube-system/services")),
        ("broken-service", &|| api.patch(DNS_SERVICE, &json!({"spec": {"selector": {"k8s-app": "other"}}}))),
        ("no-provider", &|| api.delete(DNS_DEPLOYMENT)),
        ("no-provider", &|| node.run("kubectl", "scale deployment coredns --replicas 0")),
        ("second-provider", &|| api.create(&objects::workload("Deployment", "rival", "kube-dns"))),
        ("broken-config", &|| {
            api.patch(DNS_CONFIG, &json!({"data": {"Corefile": ".:53 {\n  kubernets\n}"}}))
        }),
        ("missing-dependency", &|| api.delete(DNS_CONFIG)),
        ("missing-dependency", &|| node.run("kubectl", "delete clusterrolebinding coredns")),
    ];
    for (rule, write) in writes {
        write().denied(rule);
        assert!(dns_answers(node), "no answer after a write that {rule} denied");
    }
    // A bad Corefile or a lost right shows only when the pods start again.
    node.run("kubectl", "rollout restart deployment coredns").succeeded();
    api.wait_for_rollout(DNS_DEPLOYMENT);
    eventually("only the new DNS pods are left", || api.list(objects::DNS_PODS).len() == 2);
    eventually("the new DNS pods answer", || dns_answers(node));
    println!("DNS answered after each of {} refused writes, and from restarted pods.", writes.len());
}

/// One write goes to the webhook that fails closed and one to that which fails open; both must be denied by name.
fn no_call_fails_or_goes_unjudged_during_a_rolling_restart(node: &Node) {
    let (api, before) = (node.api.dry(), node.api.webhook_calls());
    let rival = objects::workload("Deployment", "rival", "kube-dns");
    let pods =
        || -> Vec<Value> { api.list(GUARD_PODS).iter().map(|pod| pod["metadata"]["uid"].clone()).collect() };
    let (mut calls, mut restarts) = (0, 0);
    while calls < LEAST_CALLS {
        let old = pods();
        node.run("kubectl", "--namespace dnsguard rollout restart deployment dnsguard").succeeded();
        restarts += 1;
        std::thread::scope(|scope| {
            let replaced =
                || eventually("the old pods are gone", || pods().iter().all(|pod| !old.contains(pod)));
            let rollout = scope.spawn(replaced);
            while !rollout.is_finished() {
                api.delete(DNS_SERVICE).denied("service-deletion");
                api.create(&rival).denied("second-provider");
                calls += 2;
            }
        });
    }
    assert_eq!(api.webhook_calls().failed, before.failed, "the API server counted failed calls");
    println!("All {calls} admission calls were judged during {restarts} rolling restart(s) of the guard.");
}

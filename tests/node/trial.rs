//! `dnsguard try`, with real CoreDNS.

use serde_json::{Value, json};

use crate::dns_answers;
use crate::node::Node;
use crate::release::{self, DEAD_UPSTREAM, OUTSIDE_ADDRESS, OUTSIDE_NAME, UPSTREAM, outside_name_resolves};
use crate::support::objects::{self, DNS_PODS};
use crate::support::{DNSGUARD, Outcome, Signal, eventually};

const TRIAL_PODS: &str = "/api/v1/namespaces/kube-system/pods?labelSelector=dnsguard.dev%2Ftrial";

pub fn try_tells_which_changes_a_real_pod_survives(node: &Node) {
    let history = || node.run(&DNSGUARD, "history --output json").json()["changes"][0]["id"].take();
    let pods =
        || -> Vec<_> { node.api.list(DNS_PODS).iter().map(|it| it["metadata"]["uid"].clone()).collect() };
    let before = (history(), pods());
    let mut look_ups = 0;
    std::thread::scope(|scope| {
        let trials = scope.spawn(|| {
            harmless_changes_pass(node);
            a_pod_that_answers_worse_fails(node);
            a_pod_that_does_not_come_up_fails_with_the_reason(node);
            a_policy_that_refuses_dns_pods_fails_the_change(node);
            what_a_trial_cannot_stand_in_for_is_not_tried(node);
            nothing_outlasts_an_interrupted_or_killed_command(node);
        });
        while !trials.is_finished() {
            assert!(dns_answers(node) && outside_name_resolves(node), "a trial disturbed the Service");
            let endpoints =
                node.api.get("/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices").text();
            assert!(!endpoints.contains("dnsguard-try"), "{endpoints}");
            look_ups += 2;
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
    });
    assert_eq!((history(), pods()), before);
    println!(
        "All {look_ups} look-ups through the Service were answered during the trials, which left nothing."
    );
}

fn harmless_changes_pass(node: &Node) {
    let chart = release::render(node, "--set plugins=cache");
    let text = run(node, &chart, "--name db.example.org").text();
    let row =
        text.lines().find(|line| line.starts_with("db.example.org")).unwrap_or_else(|| panic!("{text}"));
    assert_eq!(row.split_whitespace().skip(1).collect::<Vec<_>>(), [OUTSIDE_ADDRESS; 2]);
    assert!(text.ends_with("Passed: the trial pod answers as well as the live one."), "{text}");

    let report = tried(node, &stub_zone(UPSTREAM), 0, "answers as well");
    assert_eq!(answer(&report, "corp.test")["trial"]["addresses"], json!([OUTSIDE_ADDRESS]));

    let on_every_node = chart
        .replace("kind: Deployment", "kind: DaemonSet")
        .replace("  replicas: 2\n", "")
        .replace("dnsPolicy: Default", "hostNetwork: true");
    let daemon_set = on_every_node.split("---").find(|it| it.contains("DaemonSet")).unwrap();
    let report = tried(node, daemon_set, 0, "answers as well");
    assert_eq!(report["provider"]["kind"], "DaemonSet");
    assert!(
        report["notes"].to_string().contains("the node's network and ports are not covered"),
        "{report:#}"
    );
}

fn a_pod_that_answers_worse_fails(node: &Node) {
    let report =
        tried(node, &release::render(node, &format!("--set upstream={DEAD_UPSTREAM}")), 1, OUTSIDE_NAME);
    assert_eq!(answer(&report, OUTSIDE_NAME)["live"]["addresses"], json!([OUTSIDE_ADDRESS]));
    let status = &answer(&report, OUTSIDE_NAME)["trial"]["status"];
    assert!(status == "timeout" || status == "SERVFAIL", "{report:#}");
    assert_eq!(answer(&report, "kubernetes.default.svc.cluster.local")["worse"], false);
    tried(node, &stub_zone(DEAD_UPSTREAM), 1, "corp.test");
    // The trial pod would get its answers from the live pods, which the change replaces.
    tried(
        node,
        &release::render(node, "--set upstream=10.96.0.10"),
        1,
        "forward outside names to themselves",
    );
    let through_resolv_conf = release::render(node, "--set upstream=/etc/resolv.conf");
    tried(node, &through_resolv_conf.replace("Policy: Default", "Policy: ClusterFirst"), 1, "to themselves");
    let swallowing = "template ANY ANY cluster.local {\n rcode NXDOMAIN\n}";
    let corefile =
        format!(".:53 {{\nhealth\nready\nkubernetes cluster.local\n{swallowing}\nforward . {UPSTREAM}\n}}\n");
    tried(node, &corefile, 1, "kubernetes.default.svc.cluster.local");
}

fn a_pod_that_does_not_come_up_fails_with_the_reason(node: &Node) {
    let chart = release::render(node, "");
    tried(
        node,
        &chart.replace(&node.coredns_image(), "registry.k8s.io/coredns/coredns:v1.11.3"),
        1,
        "ErrImagePull",
    );
    let crashed = tried(
        node,
        &chart.replace("/config/Corefile]", "/config/Corefile, -verbose]"),
        1,
        "exited with status 2",
    );
    assert_ne!(crashed["log"], json!([]));
    let unknown = tried(node, &chart.replace("errors\n", "erorrs\n"), 1, "exited with status 1");
    assert!(unknown["log"].to_string().contains("Unknown directive 'erorrs'"), "{unknown:#}");
    tried(node, &chart.replace("        health\n", ""), 1, "Liveness probe failed");
    let waits = [
        (
            chart.replace("dnsPolicy: Default", "dnsPolicy: Default\n      nodeSelector: {pool: none}"),
            "didn't match Pod's node",
        ),
        (chart.replace("errors\n", "bind 127.0.0.1\n"), "Startup probe failed"),
        (
            chart.replace("serviceAccountName: coredns", "serviceAccountName: default"),
            "Readiness probe failed",
        ),
    ];
    for (manifests, reason) in waits {
        reported(run(node, &manifests, "--timeout 15s --output json"), 1, reason);
    }
}

/// The policy chooses pods by the very label that the trial pod lacks.
fn a_policy_that_refuses_dns_pods_fails_the_change(node: &Node) {
    let pods =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({
        "matchConstraints": {"resourceRules": [pods], "objectSelector": {"matchLabels": {"k8s-app": "kube-dns"}}},
        "validations": [{"expression": "false", "message": "the image is not signed"}],
    });
    let binding = json!({"policyName": "signed", "validationActions": ["Deny"]});
    let objects = [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "signed"}, "spec": spec})
    });
    node.plane.write("signed.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    node.run("kubectl", "create --filename signed.json").succeeded();
    eventually("the policy holds", || {
        node.api.dry().create(&objects::pod("any", "kube-dns")).errors.contains("not signed")
    });
    tried(node, &release::render(node, ""), 1, "the image is not signed");
    node.run("kubectl", "delete --filename signed.json").succeeded();
    eventually("the policy is gone", || {
        !node.api.dry().create(&objects::pod("any", "kube-dns")).errors.contains("not signed")
    });
}

fn what_a_trial_cannot_stand_in_for_is_not_tried(node: &Node) {
    let account = objects::named("v1", "ServiceAccount", "dns");
    let chart = release::render(node, "").replace("serviceAccountName: coredns", "serviceAccountName: dns");
    tried(node, &format!("{chart}\n---\n{account}"), 2, "the change writes ServiceAccount kube-system/dns");
    tried(node, &objects::named("v1", "ConfigMap", "other").to_string(), 2, "the input has no DNS Service");
}

fn nothing_outlasts_an_interrupted_or_killed_command(node: &Node) {
    node.plane.write("change.yaml", stub_zone(UPSTREAM));
    let start = || {
        let command = node.plane.spawn(&DNSGUARD, "try change.yaml --timeout 10s");
        let pod = command
            .wait_until("the trial pod is there", || node.api.list(TRIAL_PODS).pop().ok_or("it is not"));
        assert_eq!(
            (&pod["metadata"]["labels"]["team"], &pod["metadata"]["labels"]["k8s-app"]),
            (&json!("platform"), &Value::Null)
        );
        command
    };
    let interrupted = start();
    interrupted.signal(Signal::INT);
    assert_eq!(interrupted.wait_for_exit().code(), Some(2));
    assert_eq!(leftovers(node), "");

    start().kill();
    assert_eq!(leftovers(node).lines().count(), 3);
    let audit = node.run(&DNSGUARD, "audit --output json");
    assert!(audit.output.contains("coredns") && !audit.output.contains("dnsguard-try"), "{audit}");
    eventually("the garbage collector has cleaned up", || leftovers(node).is_empty());
}

/// The optional ConfigMap that the chart's Corefile imports.
fn stub_zone(server: &str) -> String {
    let data = json!({"data": {"corp.server": format!("corp.test:53 {{\n forward . {server}\n}}\n")}});
    objects::with(objects::named("v1", "ConfigMap", "coredns-custom"), data).to_string()
}

fn run(node: &Node, input: &str, flags: &str) -> Outcome {
    let file = if input.starts_with(".:53") { "Corefile" } else { "change.yaml" };
    node.plane.write(file, input);
    let outcome = node.run(&DNSGUARD, &format!("try {file} {flags}"));
    assert_eq!(leftovers(node), "", "{outcome}");
    outcome
}

#[track_caller]
fn tried(node: &Node, input: &str, status: i32, reason: &str) -> Value {
    reported(run(node, input, "--output json"), status, reason)
}

#[track_caller]
fn reported(outcome: Outcome, status: i32, reason: &str) -> Value {
    assert_eq!(outcome.code, status, "{outcome}");
    let report: Value = serde_json::from_str(&outcome.output).unwrap_or_else(|_| panic!("{outcome}"));
    let given = report["reason"].as_str().unwrap();
    assert!(given.contains(reason), "expected {reason:?}\n{outcome}");
    println!("try exited {status}: {given:.150}");
    report
}

fn answer<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["answers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

fn leftovers(node: &Node) -> String {
    node.run("kubectl", "get jobs,pods,configmaps --selector dnsguard.dev/trial --output name").text()
}

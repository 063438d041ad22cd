//! `check --base`: a change to manifests, as the webhook would judge it.

use serde_json::{Value, json};

use crate::check::{CLEAN, HEALTHY, with_typo};
use crate::program::{Folder, Outcome};

fn check(old: &str, new: &str, flags: &str) -> Outcome {
    let folder =
        Folder::new().with("old/dns.yaml", old).with("new/dns.yaml", new).with("audit", "mode: Audit");
    folder.run(format!("check --base old new {flags}").trim())
}

fn documents(text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    text.split("---\n").filter(|document| is_wanted(document)).collect::<Vec<_>>().join("---\n")
}

fn without(text: &str, kind: &str) -> String {
    documents(text, |it| !it.contains(&format!("\nkind: {kind}\n")))
}

fn only(text: &str, kind: &str) -> String {
    documents(text, |it| it.contains(&format!("\nkind: {kind}\n")))
}

/// Adds a line to the Deployment's spec.
fn with_spec(text: &str, field: &str) -> String {
    text.replace("  template:\n", &format!("  {field}\n  template:\n"))
}

fn with_renamed_config_map() -> String {
    let text = HEALTHY.replace("ConfigMap\nmetadata: {name: coredns", "ConfigMap\nmetadata: {name: v2");
    text.replace("configMap: {name: coredns}", "configMap: {name: v2}")
}

#[test]
fn a_deletion_is_judged_and_shown_where_the_object_was() {
    for (kind, rule) in [
        ("Service", "service-deletion"),
        ("Deployment", "no-provider"),
        ("ConfigMap", "missing-dependency"),
        ("ServiceAccount", "missing-dependency"),
        ("ClusterRoleBinding", "missing-dependency"),
    ] {
        let outcome = check(HEALTHY, &without(HEALTHY, kind), "");
        outcome.assert_prints(1, &format!("error[{rule}]: This change deletes {kind} "));
        outcome.assert_prints(1, "--> old/dns.yaml:");
    }
    let spare = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: spare, namespace: kube-system}";
    check(&format!("{HEALTHY}{spare}"), HEALTHY, "").assert_prints(0, CLEAN);
    check(HEALTHY, "", "").assert_prints(1, "error[service-deletion]");
}

#[test]
fn a_new_cluster_ip_is_the_deletion_that_it_takes() {
    let outcome = check(HEALTHY, &HEALTHY.replace("10.96.0.10", "10.96.0.11"), "");
    outcome.assert_prints(1, "error[service-deletion]: `spec.clusterIP` of Service kube-system/kube-dns");
    outcome.assert_prints(1, "--> new/dns.yaml:5:");
    let unset = HEALTHY.replace("  clusterIP: 10.96.0.10\n", "");
    check(HEALTHY, &unset, "").assert_prints(0, CLEAN);
    check(&unset, HEALTHY, "").assert_prints(0, CLEAN);
}

#[test]
fn only_a_fault_that_the_change_adds_is_reported() {
    check(HEALTHY, &with_typo(), "").assert_prints(1, "new/dns.yaml:19:9");
    check(&with_typo(), &with_typo(), "").assert_prints(0, CLEAN);
    check(&with_typo(), HEALTHY, "").assert_prints(0, CLEAN);
}

#[test]
fn a_first_install_needs_no_order_and_draws_no_warning() {
    assert_eq!(check("", HEALTHY, "--fail-on warning").stdout.trim(), CLEAN);
    check("", &with_typo(), "").assert_prints(1, "error[broken-config]");
}

#[test]
fn the_override_of_a_deletion_has_to_be_in_the_base() {
    let allow = "{name: kube-dns, annotations: {dnsguard.dev/allow: service-deletion},";
    let (annotated, new) = (HEALTHY.replace("{name: kube-dns,", allow), without(HEALTHY, "Service"));
    check(HEALTHY, &new, "").assert_prints(1, "in one change, and delete it in the next");
    check(&annotated, &new, "").assert_prints(0, "denied but for the annotation");
}

#[test]
fn a_rename_comes_with_the_one_order_that_passes_even_in_audit_mode() {
    let bystander = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: spare, namespace: kube-system}";
    let new = with_renamed_config_map() + bystander;
    let steps = "  1. create ConfigMap kube-system/v2\n  2. update Deployment kube-system/coredns, and wait for its \
                 rollout\n  3. delete ConfigMap kube-system/coredns\n\n0 errors, 1 warning";
    for flags in ["", "--policy audit --fail-on error"] {
        check(HEALTHY, &new, flags).assert_prints(0, steps);
    }
    let report: Value = serde_json::from_str(&check(HEALTHY, &new, "-o json").stdout).unwrap();
    let object = json!({"kind": "ConfigMap", "namespace": "kube-system", "name": "v2"});
    assert_eq!(report["order"][0], json!({"operation": "CREATE", "object": object, "waitForRollout": false}));
    assert_eq!(report["findings"][0]["rule"], "write-order");
    let log: Value = serde_json::from_str(&check(HEALTHY, &new, "-o sarif").stdout).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("write-order"), &json!("warning")));
    assert!(result["message"]["text"].as_str().unwrap().contains("1. create ConfigMap kube-system/v2"));
}

#[test]
fn independent_writes_get_no_order() {
    let new = HEALTHY.replace("loadbalance", "cache").replace("v1.12.1", "v1.12.2");
    assert_eq!(check(HEALTHY, &new, "").stdout.trim(), CLEAN);
}

#[test]
fn a_provider_is_replaced_by_starting_the_new_one_first() {
    let renamed = "Deployment\nmetadata: {annotations: {dnsguard.dev/allow: second-provider}, name: next";
    let outcome = check(HEALTHY, &HEALTHY.replace("Deployment\nmetadata: {name: coredns", renamed), "");
    outcome.assert_prints(
        0,
        "1. create Deployment kube-system/next, and wait for its rollout\n  2. delete Deployment",
    );
}

#[test]
fn a_sound_result_fails_if_no_order_leads_to_it() {
    let moved = HEALTHY.replace(".:53 {", ".:5353 {").replace("port: 53", "targetPort: 5353, port: 53");
    Folder::new().with("dns.yaml", &moved).run("check dns.yaml").assert_prints(0, CLEAN);
    let outcome = check(HEALTHY, &moved, "");
    outcome.assert_prints(1, "error[broken-config]");
    outcome.assert_prints(1, "dnsguard approve");
}

#[test]
fn a_kind_that_neither_side_has_is_taken_to_be_kept_elsewhere() {
    let old = without(HEALTHY, "ServiceAccount");
    let old = without(&without(&old, "ClusterRole"), "ClusterRoleBinding");
    let new = old.replace("serviceAccountName: coredns", "serviceAccountName: dns");
    check(&old, &new, "--fail-on warning").assert_prints(0, CLEAN);
}

#[test]
fn a_corefile_with_no_provider_is_compared_with_its_former_self() {
    let flags = "--coredns-version 1.12.1";
    let (sound, typo) = (only(HEALTHY, "ConfigMap"), only(&with_typo(), "ConfigMap"));
    check(&sound, &typo, flags).assert_prints(1, "error[broken-config]");
    check(&typo, &typo.replace("forward", "cache\n        forward"), flags).assert_prints(0, CLEAN);
    check(&sound, "", flags).assert_prints(0, "add --live");

    let (sound, typo) = (".:53 {\n  whoami\n}", ".:53 {\n  whoamy\n}");
    let folder = Folder::new().with("old/a/Corefile", typo).with("old/b/Corefile", sound);
    let folder = folder.with("new/a/Corefile", typo).with("new/b/Corefile", typo);
    let outcome = folder.run(&format!("check {flags} --base old new"));
    outcome.assert_prints(1, "new/b/Corefile:2:3");
    outcome.assert_prints(1, "1 error, 0 warnings");
}

#[test]
fn a_change_to_an_immutable_field_is_the_deletion_that_it_takes() {
    let labelled = HEALTHY.replace("labels: {k8s-app: kube-dns}", "labels: {k8s-app: kube-dns, app: dns}");
    let reselected = labelled.replace("matchLabels: {k8s-app: kube-dns}", "matchLabels: {app: dns}");
    check(&labelled, &reselected, "").assert_prints(1, "error[no-provider]: `spec.selector` of Deployment");

    let role = only(HEALTHY, "ClusterRole").replace("name: coredns", "name: v2");
    let rebound =
        format!("{HEALTHY}---\n{role}").replace("ClusterRole, name: coredns", "ClusterRole, name: v2");
    check(HEALTHY, &rebound, "").assert_prints(1, "error[missing-dependency]: `roleRef` of");

    let frozen = HEALTHY.replace("kind: ConfigMap\n", "kind: ConfigMap\nimmutable: true\n");
    let edited = frozen.replace("loadbalance", "cache");
    check(&frozen, &edited, "").assert_prints(1, "error[missing-dependency]: `data` of");
    check(HEALTHY, &edited, "").assert_prints(0, CLEAN);

    let set = |field| with_spec(HEALTHY, field).replace("kind: Deployment", "kind: StatefulSet");
    check(&set("serviceName: a"), &set("serviceName: b"), "")
        .assert_prints(1, "error[no-provider]: `spec.serviceName`");
    check(&set(""), &set("podManagementPolicy: OrderedReady"), "").assert_prints(0, CLEAN);
}

#[test]
fn what_the_running_base_needs_and_lacks_is_kept_elsewhere() {
    let abrupt = with_spec(HEALTHY, "strategy: {type: Recreate}");
    for (from, to) in [
        ("ClusterRole\nmetadata: {name: coredns", "ClusterRole\nmetadata: {name: other"),
        ("ServiceAccount\nmetadata: {name: coredns", "ServiceAccount\nmetadata: {name: other"),
        ("ConfigMap\nmetadata: {name: coredns", "ConfigMap\nmetadata: {name: other"),
        ("endpointslices", "other"),
    ] {
        let old = abrupt.replace(from, to);
        assert_ne!(old, abrupt);
        let outcome = check(&old, &old.replace("v1.12.1", "v1.12.2"), "");
        assert!(outcome.status == 0 && !outcome.stdout.contains("[no-provider]"), "{outcome:#?}");
    }
}

#[test]
fn replicas_that_are_left_to_an_autoscaler_are_more_than_one() {
    let old = with_spec(&with_typo(), "strategy: {rollingUpdate: {maxUnavailable: 1}}");
    let upgrade = |old: &str| check(old, &old.replace("v1.12.1", "v1.12.2"), "");
    upgrade(&old).assert_prints(1, "error[no-provider]");
    let autoscaler = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "dns", "namespace": "kube-system"},
        "spec": {"minReplicas": 2, "maxReplicas": 5, "scaleTargetRef": {"kind": "Deployment", "name": "coredns"}},
    });
    upgrade(&format!("{old}---\n{autoscaler}\n")).assert_prints(0, "warning[no-provider]");
}

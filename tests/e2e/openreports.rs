//! `audit`'s report for Policy Reporter, and the chart's scheduled audit.

use serde_json::{Value, json};

use crate::support::objects::{self, workload};
use crate::support::{Cluster, Guard, Outcome, eventually};

const REPORT: &str = "/apis/openreports.io/v1alpha1/clusterreports/dnsguard";

/// A ClusterReport as the OpenReports project specifies it (github.com/openreports/reports-api, `config/crd`): the
/// names, types, values and required ones of the fields that dnsguard writes. Any other field is refused.
fn define_cluster_report(cluster: &Cluster) {
    let [text, number, flag] = ["string", "integer", "boolean"].map(|name| json!({"type": name}));
    let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
    let list = |items: Value| json!({"type": "array", "items": items});
    let object = |fields: Value, required: &[&str]| json!({"type": "object", "properties": fields, "required": required});
    let reference = object(json!({"apiVersion": text, "kind": text, "namespace": text, "name": text}), &[]);
    let result = json!({
        "policy": text, "rule": text, "category": text, "message": text, "source": text, "scored": flag,
        "result": one_of(&["pass", "fail", "warn", "error", "skip"]),
        "severity": one_of(&["critical", "high", "medium", "low", "info"]),
        "timestamp": object(json!({"seconds": number, "nanos": number}), &["seconds", "nanos"]),
        "properties": {"type": "object", "additionalProperties": text},
        "resources": list(reference),
    });
    let report = json!({
        "source": text,
        "configuration": object(json!({"limits": object(json!({"maxResults": number}), &[])}), &["limits"]),
        "summary": object(json!({"pass": number, "fail": number, "warn": number, "error": number, "skip": number}), &[]),
        "results": list(object(result, &["policy"])),
    });
    let schema = json!({"openAPIV3Schema": object(report, &[])});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "clusterreports.openreports.io"},
        "spec": {
            "group": "openreports.io",
            "scope": "Cluster",
            "names": {"kind": "ClusterReport", "plural": "clusterreports"},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    });
    cluster.api.create(&definition).succeeded();
    eventually("the kind is served", || cluster.kubectl("get clusterreports.openreports.io").ok);
}

fn failures(report: &Value) -> Vec<&Value> {
    let results = report["results"].as_array().unwrap().iter();
    results.filter(|result| result["result"] == "fail").map(|result| &result["policy"]).collect()
}

/// What the audit found is printed all the same.
#[track_caller]
fn assert_not_stored(audit: &Outcome, why: &str) {
    let says = |text| audit.output.contains(text);
    assert!(
        audit.code == 2 && ["was not stored", why, "Service kube-system/kube-dns"].into_iter().all(says),
        "{audit}"
    );
}

#[test]
fn the_api_server_takes_the_report_under_strict_validation() {
    let cluster = Cluster::with_dns();
    assert_not_stored(&cluster.dnsguard("audit --store dnsguard"), "OpenReports' CRDs");
    define_cluster_report(&cluster);
    cluster.api.create(&workload("Deployment", "two", "kube-dns")).succeeded();
    let audit = cluster.dnsguard("audit --require-guard --output openreports");
    assert_eq!(audit.code, 1, "{audit}");
    let apply = |text: &str| {
        cluster.write("report.yaml", text);
        cluster.kubectl("apply --server-side --validate=strict --filename report.yaml")
    };
    apply(&audit.output.replace("result: fail", "result: failed")).failed_with("Unsupported value");
    apply(&audit.output).succeeded();

    let report = cluster.api.get(REPORT).json();
    assert_eq!(failures(&report), ["second-provider", "guard-unreachable"]);
    assert_eq!(report["results"][0]["resources"][0]["apiVersion"], "apps/v1");
    assert!(report["summary"]["fail"] == 2 && report["summary"]["pass"].as_u64() > Some(0), "{report}");
}

#[test]
fn the_scheduled_audit_stores_its_report_and_can_write_nothing_else() {
    let cluster = Cluster::with_dns();
    define_cluster_report(&cluster);
    cluster.api.create(&workload("Deployment", "two", "kube-dns")).succeeded();
    let values = json!({"policy": {"mode": "Audit"}, "scheduledAudit": {"enabled": true}});
    let guard = Guard::chart(&cluster, values.clone()).with_replicas(1, "");

    let job = cluster.api.get("/apis/batch/v1/namespaces/dnsguard/cronjobs/dnsguard-audit").json();
    let template = &job["spec"]["jobTemplate"]["spec"]["template"];
    assert_ne!(template["metadata"]["labels"]["app.kubernetes.io/name"], "dnsguard");
    cluster.kubectl("label namespace dnsguard pod-security.kubernetes.io/enforce=restricted").succeeded();
    let pod = objects::with(objects::named("v1", "Pod", "audit"), json!({"spec": template["spec"]}));
    cluster.api.dry().create(&objects::in_namespace(pod, "dnsguard")).quiet();

    let account = template["spec"]["serviceAccountName"].as_str().unwrap();
    let kubeconfig = format!("--kubeconfig '{}'", cluster.kubeconfig_of("dnsguard", account).display());
    let args: Vec<String> =
        serde_json::from_value(template["spec"]["containers"][0]["args"].clone()).unwrap();
    let run = |more: &str| cluster.dnsguard(&format!("{} {kubeconfig} {more}", args.join(" ")));
    run("").succeeded();
    assert_eq!(run("--fail-on error").code, 1);
    guard.upgrade(values);
    assert_eq!(failures(&cluster.api.get(REPORT).json()), ["second-provider"]);

    cluster.api.delete("/apis/apps/v1/namespaces/kube-system/deployments/two").succeeded();
    cluster.api.delete(REPORT).succeeded();
    run("").succeeded();
    let report = cluster.api.get(REPORT).json();
    assert_eq!((&report["summary"]["fail"], &report["summary"]["error"]), (&json!(0), &json!(0)), "{report}");

    assert_not_stored(
        &cluster.dnsguard(&format!("audit --no-dry-runs --store other {kubeconfig}")),
        "forbidden",
    );
    let rights = cluster.kubectl(&format!("auth can-i --list --no-headers {kubeconfig}")).text();
    let writes = |line: &&str| {
        ["create", "patch", "update", "delete", "*]"]
            .iter()
            .any(|it| line.rsplit('[').next().unwrap().contains(it))
    };
    let written: Vec<_> =
        rights.lines().filter(writes).filter(|line| !line.starts_with("selfsubject")).collect();
    assert!(
        written.len() == 1 && written[0].starts_with("clusterreports") && !rights.contains("secrets"),
        "{rights}"
    );
}

//! The chart with `certManager.enabled`. The tests do cert-manager's part: they issue the Certificate, and inject the CA.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::install::{cluster_with_a_dns_service, define, wait_until_denied};
use crate::support::objects::DNS_SERVICE;
use crate::support::{CHART, Cluster, Guard, ROOT, eventually};

fn with_cert_manager() -> Cluster {
    let cluster = cluster_with_a_dns_service();
    define(&cluster, "cert-manager.io", &["Certificate", "Issuer"]);
    cluster
}

/// Writes the Certificate's files into the cluster's folder, and returns its CA.
fn issue(cluster: &Cluster) -> String {
    let webhooks = cluster.api.get(Guard::VALIDATING).json();
    let source = webhooks["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].as_str().unwrap();
    let path = format!("/apis/cert-manager.io/v1/namespaces/{}", source.replace('/', "/certificates/"));
    let mut wanted = cluster.api.get(&path).json()["spec"].take();
    let volumes = &cluster.api.get(Guard::DEPLOYMENT).json()["spec"]["template"]["spec"]["volumes"];
    assert_eq!(volumes[1]["secret"]["secretName"], wanted["secretName"]);

    let names: Vec<String> = serde_json::from_value(wanted["dnsNames"].take()).unwrap();
    let issued = rcgen::generate_simple_self_signed(names).unwrap();
    cluster.write("tls.crt", issued.cert.pem());
    cluster.write("tls.key", issued.signing_key.serialize_pem());
    issued.cert.pem()
}

/// By server-side apply, which makes the injector part owner of every webhook.
fn inject(cluster: &Cluster, authority: &str) {
    let bundle = json!({"caBundle": BASE64_STANDARD.encode(authority)});
    for path in [Guard::VALIDATING, Guard::MUTATING] {
        let Ok(stored) = cluster.api.get(path).result() else { continue };
        let stored = stored.json();
        let webhooks = stored["webhooks"].as_array().unwrap().iter();
        let webhooks: Vec<_> =
            webhooks.map(|it| json!({"name": it["name"], "clientConfig": bundle})).collect();
        let injection = json!({
            "apiVersion": stored["apiVersion"],
            "kind": stored["kind"],
            "metadata": {"name": "dnsguard"},
            "webhooks": webhooks,
        });
        cluster.write("injection.json", injection);
        let apply =
            "apply --server-side --force-conflicts --validate=false --field-manager cert-manager-cainjector";
        cluster.kubectl(&format!("{apply} --filename injection.json")).succeeded();
    }
}

fn values(policy: Value) -> Value {
    json!({"certManager": {"enabled": true}, "policy": policy})
}

fn wait_until_audited(cluster: &Cluster) {
    eventually("it only audits", || cluster.api.dry().delete(DNS_SERVICE).is_warned("service-deletion"));
}

#[test]
fn it_guards_with_no_right_to_secrets_or_to_the_bundle() {
    let cluster = with_cert_manager();
    let guard = Guard::chart(&cluster, values(json!({})));
    inject(&cluster, &issue(&cluster));
    let _guard = guard.with_replicas(1, "--tls-dir=.");

    wait_until_denied(&cluster);
    let account = cluster.api.acting_as("system:serviceaccount:dnsguard:dnsguard", &[]);
    account.get(Guard::SECRET).failed_with("forbidden");
    let patch = r#"[{"op": "replace", "path": "/webhooks/1/clientConfig/caBundle", "value": "AAAA"}]"#;
    let command = format!("patch validatingwebhookconfiguration dnsguard --type json --patch '{patch}'");
    cluster
        .dry_run(&format!("{command} --as system:serviceaccount:dnsguard:dnsguard"))
        .failed_with("may change only");
}

#[test]
fn helm_moves_between_enforce_and_audit_although_the_injector_owns_part_of_each_webhook() {
    let cluster = with_cert_manager();
    let guard = Guard::chart(&cluster, values(json!({"placement": {"controlPlane": "Allow"}})));
    let authority = issue(&cluster);
    inject(&cluster, &authority);
    let guard = guard.with_replicas(1, "--tls-dir=.");
    wait_until_denied(&cluster);

    guard.upgrade(values(json!({"mode": "Audit"})));
    wait_until_audited(&cluster);
    cluster.api.get(Guard::MUTATING).failed_with("not found");
    guard.rollback();
    inject(&cluster, &authority);
    wait_until_denied(&cluster);

    guard.kill();
    cluster.api.dry().delete(DNS_SERVICE).failed_with("failed calling webhook");
    guard.rollback();
    eventually("nothing fails closed", || cluster.api.dry().delete(DNS_SERVICE).ok);
}

/// The package is the chart as it was first released, and is never made afresh.
fn install_first_chart<'a>(cluster: &'a Cluster, mode: &str) -> Guard<'a> {
    let guard = Guard::installed_otherwise(cluster);
    let values = format!("--set certManager.enabled=true,policy.mode={mode}");
    guard
        .helm(&format!("install dnsguard '{ROOT}/tests/e2e/first-chart.tgz' --create-namespace {values}"))
        .succeeded();
    guard
}

#[test]
fn the_first_chart_upgrades_straight_to_audit_with_its_own_values() {
    let cluster = with_cert_manager();
    let guard = install_first_chart(&cluster, "Enforce");
    let authority = issue(&cluster);
    inject(&cluster, &authority);

    guard.helm(&format!("upgrade dnsguard '{CHART}' --reuse-values --set policy.mode=Audit")).succeeded();
    eventually("nothing fails closed", || cluster.api.dry().delete(DNS_SERVICE).ok);
    inject(&cluster, &authority);
    let _guard = guard.with_replicas(1, "--tls-dir=.");
    wait_until_audited(&cluster);
}

#[test]
fn a_rollback_to_a_chart_with_fewer_webhooks_works_once_the_configuration_is_deleted() {
    let cluster = with_cert_manager();
    let guard = install_first_chart(&cluster, "Audit");
    guard.upgrade(values(json!({})));
    inject(&cluster, &issue(&cluster));

    guard.helm("rollback dnsguard 1").failed_with("ValidatingWebhookConfiguration");
    cluster.api.delete(Guard::VALIDATING).succeeded();
    guard.helm("rollback dnsguard 1").succeeded();
    assert!(!cluster.api.get(Guard::VALIDATING).text().contains("service-deletion.dnsguard.dev"));
}

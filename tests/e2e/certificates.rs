//! The certificate that the server makes, renews and repairs.

use std::thread;
use std::time::Duration;

use base64::prelude::*;
use rustls::pki_types::CertificateDer;
use serde_json::{Value, json};

use crate::support::https::{Client, ClientIdentity, SERVICE_HOST, review};
use crate::support::objects::DNS_SERVICE;
use crate::support::{Cluster, Guard, Replica, eventually};

fn with_placement() -> Value {
    json!({"policy": {"placement": {"controlPlane": "Allow"}}})
}

fn decode(field: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()
}

fn stored_authority(cluster: &Cluster) -> Vec<u8> {
    let secret = cluster.api.get(Guard::SECRET);
    if secret.ok { decode(&secret.json()["data"]["ca.crt"]) } else { Vec::new() }
}

fn bundles(cluster: &Cluster, configuration: &str) -> Vec<Vec<u8>> {
    let webhooks = cluster.api.get(configuration).json()["webhooks"].take();
    webhooks.as_array().unwrap().iter().map(|webhook| decode(&webhook["clientConfig"]["caBundle"])).collect()
}

fn every_bundle_is(cluster: &Cluster, authority: &[u8]) -> bool {
    let configurations = [Guard::VALIDATING, Guard::MUTATING];
    configurations.iter().flat_map(|path| bundles(cluster, path)).all(|bundle| bundle == authority)
}

/// The certificate that `replica` presents, if one of `authorities` signed it.
fn presented(replica: &Replica, authorities: &[u8]) -> Option<CertificateDer<'static>> {
    Client::new(replica.webhook, SERVICE_HOST, authorities)
        .connect()
        .ok()
        .map(|connection| connection.certificate())
}

/// Waits until every replica presents a certificate of a CA other than `old`, and returns that CA.
///
/// The API server's own connections are kept alive and would hide a wrong certificate, so new ones are
/// checked against `caBundle` all along.
fn wait_for_replacement(cluster: &Cluster, guard: &Guard, old: &[u8]) -> Vec<u8> {
    let bundle = || bundles(cluster, Guard::VALIDATING).remove(0);
    eventually("every replica presents a new certificate", || {
        for replica in &guard.replicas {
            assert!(presented(replica, &bundle()).or_else(|| presented(replica, &bundle())).is_some());
        }
        guard.replicas.iter().all(|replica| presented(replica, old).is_none())
    });
    stored_authority(cluster)
}

#[test]
fn replicas_that_start_together_agree_on_one_ca_and_publish_it_before_they_are_ready() {
    let cluster = Cluster::with_dns_objects();
    let mut guard = Guard::chart(&cluster, with_placement());
    cluster.api.delete(Guard::SECRET).succeeded();
    for _ in 0..4 {
        guard.start_replica("");
    }
    guard.replicas.iter().for_each(Replica::wait_until_ready);

    let authority = stored_authority(&cluster);
    assert!(every_bundle_is(&cluster, &authority));
    assert!(guard.replicas.iter().all(|replica| presented(replica, &authority).is_some()));
    // Lines are written in order, and this one comes after any about issuing.
    eventually("each has started", || guard.replicas.iter().all(|it| it.log().contains("listening")));
    let issued = guard.replicas.iter().map(|replica| replica.log().matches("issued a certificate").count());
    assert_eq!(issued.sum::<usize>(), 1);

    guard.replicas[0].restart();
    guard.replicas[0].wait_until_ready();
    assert!(presented(&guard.replicas[0], &authority).is_some());
}

#[test]
fn no_call_fails_while_the_certificate_and_its_ca_are_renewed() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::chart(&cluster, with_placement()).with_replicas(2, "--certificate-lifetime=24s");
    let expiry = || guard.replicas[0].metrics().sum("dnsguard_certificate_expiry_timestamp_seconds", &[]);
    let (first, first_expiry) = (stored_authority(&cluster), expiry());
    cluster.guarded_throughout(|| {
        wait_for_replacement(&cluster, &guard, &first);
        eventually("the old CA is dropped", || every_bundle_is(&cluster, &stored_authority(&cluster)));
        eventually("the first has expired", || jiff::Timestamp::now().as_second() as f64 > first_expiry);
    });
    assert!(expiry() > first_expiry);
}

#[test]
fn no_call_fails_while_a_deleted_or_damaged_secret_heals() {
    let cluster = Cluster::with_dns_objects();
    // Short enough for quick steps, and too long for a renewal to do the healing.
    let guard = Guard::chart(&cluster, json!({})).with_replicas(2, "--certificate-lifetime=60s");
    let labels = || cluster.api.get(Guard::SECRET).json()["metadata"]["labels"].take();
    let helms_labels = labels();
    let damage = |data| cluster.api.patch(Guard::SECRET, &json!({"data": data})).succeeded();
    let faults: [(&str, &(dyn Fn() -> _ + Sync)); 3] = [
        ("the Secret is absent", &|| cluster.api.delete(Guard::SECRET).succeeded()),
        ("tls.key holds no PEM", &|| damage(json!({"tls.key": BASE64_STANDARD.encode("junk")}))),
        ("ca.crt is missing", &|| damage(Value::Null)),
    ];
    for (reason, fault) in faults {
        let logged =
            || guard.replicas.iter().map(|replica| replica.log().matches(reason).count()).sum::<usize>();
        let (old, logged_before) = (stored_authority(&cluster), logged());
        cluster.guarded_throughout(|| {
            fault();
            wait_for_replacement(&cluster, &guard, &old)
        });
        assert_eq!(logged(), logged_before + 1, "{reason}");
    }
    assert_eq!(labels(), helms_labels);
}

#[test]
fn a_wiped_or_overwritten_bundle_heals_and_a_deleted_configuration_stays_deleted() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::chart(&cluster, with_placement()).with_replicas(2, "");
    let authority = stored_authority(&cluster);
    for (path, bundle) in [(Guard::VALIDATING, Value::Null), (Guard::MUTATING, json!("anVuaw=="))] {
        let mut configuration = cluster.api.get(path).json();
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["clientConfig"]["caBundle"] = bundle.clone();
        }
        cluster.api.request("PUT", path, Some(&configuration)).succeeded();
        eventually("caBundle is back", || every_bundle_is(&cluster, &authority));
    }
    eventually("it guards", || cluster.api.dry().delete(DNS_SERVICE).is_denied("service-deletion"));

    cluster.api.delete(Guard::VALIDATING).succeeded();
    thread::sleep(Duration::from_secs(1));
    guard.replicas[0].restart();
    guard.replicas[0].wait_until_ready();
    assert_eq!(cluster.api.get(Guard::VALIDATING).code, 404);
}

#[test]
fn a_webhook_that_helm_adds_gets_the_ca_and_a_rollback_keeps_the_certificate() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({"mode": "Audit"}));
    let (authority, webhooks) = (stored_authority(&cluster), bundles(&cluster, Guard::VALIDATING).len());

    guard.upgrade(with_placement());
    assert_eq!(bundles(&cluster, Guard::VALIDATING).len(), webhooks);
    eventually("the new webhooks have the CA", || every_bundle_is(&cluster, &authority));
    guard.rollback();
    assert_eq!(bundles(&cluster, Guard::VALIDATING), vec![authority.clone(); webhooks]);
    assert_eq!(stored_authority(&cluster), authority);
}

#[test]
fn a_right_that_only_renewal_needs_is_asked_for_at_the_start() {
    let cluster = Cluster::api_only();
    let mut guard = Guard::chart(&cluster, json!({}));
    let without_update = |role: &mut Value| {
        let rules = role["rules"].as_array_mut().unwrap().iter_mut();
        for rule in rules.filter(|rule| rule["resources"] == json!(["secrets"])) {
            rule["verbs"].as_array_mut().unwrap().retain(|verb| verb != "update");
        }
    };
    cluster.api.edit(Guard::ROLE, without_update).succeeded();
    let replica = guard.start_replica("");
    assert_eq!(replica.wait_for_exit().code(), Some(2));
    let log = replica.log();
    assert!(log.contains("error: no right to update secrets/dnsguard in namespace dnsguard"), "{log}");
    assert_eq!(log.matches("error").count(), 1, "{log}");
}

#[test]
fn with_a_client_ca_the_api_server_is_answered_only_while_its_certificate_is_of_that_ca() {
    let cluster = Cluster::with_dns_objects();
    let values = json!({"clientCA": cluster.identity.authority, "policy": with_placement()["policy"]});
    let guard = Guard::chart(&cluster, values);
    let pod = &cluster.api.get(Guard::DEPLOYMENT).json()["spec"]["template"]["spec"]["containers"][0];
    let flag = format!("--client-ca={}/client-ca.crt", pod["volumeMounts"][0]["mountPath"].as_str().unwrap());
    assert!(pod["args"].as_array().unwrap().contains(&flag.into()), "{pod}");
    let mounted = cluster.api.get("/api/v1/namespaces/dnsguard/configmaps/dnsguard").json();
    cluster.write("client-ca.crt", mounted["data"]["client-ca.crt"].as_str().unwrap());
    let guard = guard.with_replicas(1, "--client-ca=client-ca.crt");

    cluster.api.dry().delete(DNS_SERVICE).denied("service-deletion");
    let forged = review(cluster.api.get(DNS_SERVICE).json(), Value::Null);
    let stranger = Client::of_replica(&cluster.api, &guard.replicas[0]);
    assert!(stranger.connect().and_then(|mut connection| connection.post("/validate", forged)).is_err());

    // The restart ends the API server's connections, which were checked when they were made.
    cluster.write("client-ca.crt", ClientIdentity::new().authority);
    guard.replicas[0].restart();
    guard.replicas[0].wait_until_ready();
    cluster.api.dry().delete(DNS_SERVICE).failed_with("failed calling webhook");
}

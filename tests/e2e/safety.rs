//! With default values, nobody else speaks for the API server, and the guard's account holds no spare right.

use serde_json::{Value, json};

use crate::support::https::{Client, review};
use crate::support::objects::{self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, named, workload};
use crate::support::{CHART, Cluster, Guard, ROOT, eventually};

const ACCOUNT: &str = "system:serviceaccount:dnsguard:dnsguard";

fn misspelt() -> Value {
    json!({"data": {"Corefile": ".:53 {\n  kubernets\n}"}})
}

pub fn paths(cluster: &Cluster) -> Vec<Value> {
    let webhooks = cluster.api.get(Guard::VALIDATING).json()["webhooks"].take();
    webhooks.as_array().unwrap().iter().map(|it| it["clientConfig"]["service"]["path"].clone()).collect()
}

fn wait_for_details(cluster: &Cluster) {
    eventually("the API server is told why", || {
        format!("{:?}", cluster.api.dry().patch(DNS_CONFIG, &misspelt())).contains("kubernets")
    });
}

#[test]
fn a_stranger_learns_nothing_and_leaves_no_trace() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let client = Client::of_replica(&cluster.api, &guard.replicas[0]);
    let second = review(Value::Null, workload("Deployment", "second", "kube-dns"));
    eventually("a token is required", || client.post("/validate", &second).status == 403);
    for path in ["/", "/validate/00000000000000000000000000000000", "/mutate"] {
        let answer = client.post(path, &second);
        assert!(!answer.body.contains("coredns") && !answer.body.contains("second-provider"), "{answer:?}");
    }
    // The webhook that fails closed has no token, so anyone may ask about a Service that they describe themselves.
    let deletion = review(cluster.api.get(DNS_SERVICE).json(), Value::Null);
    client.post("/validate", deletion).denied("service-deletion");

    cluster.api.delete(DNS_DEPLOYMENT).denied("no-provider");
    let events = || cluster.api.list("/api/v1/events?fieldSelector=reportingComponent=dnsguard.dev/dnsguard");
    eventually("a real denial makes an Event", || !events().is_empty());
    assert!(events().iter().all(|event| event.to_string().contains("no-provider")), "{:?}", events());
    client.post(&client.validate, &second).denied("second-provider");
}

#[test]
fn the_token_outlasts_an_upgrade_and_returns_after_the_manifests_are_replaced() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let first = paths(&cluster);
    guard.upgrade(json!({"replicas": 3}));
    assert_eq!(paths(&cluster), first);

    let rendered =
        guard.helm(&format!("template dnsguard '{CHART}' --show-only templates/validating-webhooks.yaml"));
    cluster.write("rendered.yaml", rendered.text());
    cluster
        .kubectl("apply --server-side --force-conflicts --field-manager=gitops --filename rendered.yaml")
        .succeeded();
    assert_eq!(paths(&cluster), first);
    cluster.kubectl("replace --filename rendered.yaml").succeeded();
    eventually("it has a new token", || paths(&cluster)[1].is_string() && paths(&cluster) != first);
    wait_for_details(&cluster);
}

#[test]
fn without_a_token_writes_are_still_judged_and_audit_and_a_metric_say_so() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/dnsguard";
    let rules = cluster.api.get(role).json()["rules"].take();
    let read_only = rules.to_string().replace(r#""patch""#, r#""get""#).replace(r#""update""#, r#""get""#);
    cluster
        .api
        .patch(role, &json!({"rules": serde_json::from_str::<Value>(&read_only).unwrap()}))
        .succeeded();
    let account = cluster.api.acting_as(ACCOUNT, &[]);
    eventually("the right is gone", || !account.dry().patch(Guard::VALIDATING, &json!({})).ok);
    let remove_tokens = |it: &mut Value| {
        for webhook in &mut it["webhooks"].as_array_mut().unwrap()[1..] {
            webhook["clientConfig"]["service"]["path"] = Value::Null;
        }
    };
    cluster.api.edit(Guard::VALIDATING, remove_tokens).succeeded();

    eventually("the gauge shows it", || guard.metric("dnsguard_verifies_callers", &[]) == 0.0);
    eventually("a denial has no details", || {
        let outcome = cluster.api.dry().patch(DNS_CONFIG, &misspelt());
        outcome.is_denied("broken-config") && !format!("{outcome:?}").contains("kubernets")
    });
    assert!(format!("{:?}", cluster.dnsguard("audit")).contains("token"));

    cluster.api.patch(role, &json!({"rules": rules})).succeeded();
    wait_for_details(&cluster);
    eventually("the gauge recovers", || guard.metric("dnsguard_verifies_callers", &[]) == 1.0);
}

#[test]
fn the_guards_account_may_change_only_its_bundle_and_its_token() {
    let cluster = Cluster::with_dns_objects();
    let _guard = Guard::install(&cluster, json!({}));
    let account = cluster.api.acting_as(ACCOUNT, &[]).dry();
    let secrets =
        json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}]);
    let edit = |patch: &Value| {
        let mut webhooks = cluster.api.get(Guard::VALIDATING).json()["webhooks"].take();
        json_patch::merge(&mut webhooks[1], patch);
        account.patch(Guard::VALIDATING, &json!({"webhooks": webhooks}))
    };
    eventually("the policy is in force", || !edit(&json!({"rules": secrets})).ok);
    for patch in [
        json!({"rules": secrets}),
        json!({"failurePolicy": "Fail"}),
        json!({"namespaceSelector": {"matchLabels": {"a": "b"}}}),
        json!({"matchConditions": null}),
        json!({"clientConfig": {"service": {"name": "elsewhere"}}}),
        json!({"clientConfig": {"service": null, "url": "https://192.0.2.1"}}),
    ] {
        edit(&patch).failed_with("dnsguard may change only");
    }
    edit(&json!({"clientConfig": {"caBundle": "AAAA"}})).succeeded();
    let token =
        objects::with(named("v1", "Secret", "token"), json!({"type": "kubernetes.io/service-account-token"}));
    let token = objects::with(
        token,
        json!({"metadata": {"annotations": {"kubernetes.io/service-account.name": "a"}}}),
    );
    account.create(&objects::in_namespace(token, "dnsguard")).failed_with("only its own Secret");
    for right in ["list configmaps", "list pods", "create events", "create events.events.k8s.io"] {
        assert!(
            !cluster.kubectl(&format!("auth can-i {right} --namespace default --as {ACCOUNT}")).ok,
            "{right}"
        );
    }
}

#[test]
fn a_guarded_namespace_that_cannot_be_read_is_reported_until_it_gets_its_role() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let unreadable = || guard.metric("dnsguard_unreadable_namespaces", &[]);
    assert_eq!(unreadable(), 0.0);
    cluster.api.create(&objects::namespace("openshift-dns")).succeeded();
    eventually("the gauge shows it", || unreadable() == 1.0);
    assert!(format!("{:?}", cluster.dnsguard("audit")).contains("openshift-dns"));
    cluster.api.dry().patch(DNS_CONFIG, &misspelt()).denied("broken-config");

    cluster.kubectl(&format!("apply --filename '{ROOT}/deploy/manifests/openshift.yaml'")).succeeded();
    eventually("it is read", || unreadable() == 0.0);
}

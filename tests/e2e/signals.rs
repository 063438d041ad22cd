//! What an operator sees of the verdicts: Events, metrics and log lines.

use serde_json::{Value, json};

use crate::support::objects::{DNS_DEPLOYMENT, DNS_SERVICE, workload};
use crate::support::{Cluster, Guard, eventually};

fn events(cluster: &Cluster) -> Vec<Value> {
    let mut events = cluster.api.list("/apis/events.k8s.io/v1/namespaces/kube-system/events");
    events.retain(|event| event["reportingController"] == "dnsguard.dev/dnsguard");
    events
}

#[test]
fn denials_and_lifted_denials_are_counted_logged_and_left_as_events() {
    let cluster = Cluster::with_dns();
    let api = &cluster.api;
    let guard = Guard::install(&cluster, json!({"rules": {"second-provider": "Audit"}}));
    api.dry().delete(DNS_DEPLOYMENT).denied("no-provider");
    for _ in 0..20 {
        api.delete(DNS_SERVICE).denied("service-deletion");
    }
    api.create(&workload("Deployment", "two", "kube-dns")).warned("second-provider");

    let is_there = |reason: &str, rule: &str, name: &str, count: Value| {
        events(&cluster).iter().any(|event| {
            (event["reason"] == reason
                && event["regarding"]["name"] == name
                && event["series"]["count"] == count)
                && event["note"].as_str().unwrap().starts_with(&format!("[{rule}]"))
        })
    };
    eventually("the denials are one Event", || {
        is_there("WriteDenied", "service-deletion", "kube-dns", json!(20))
    });
    eventually("the lifted denial is an Event", || {
        is_there("DenialLifted", "second-provider", "two", Value::Null)
    });
    assert_eq!(events(&cluster).len(), 2, "a dry run leaves none");

    let findings =
        |rule, outcome| guard.metric("dnsguard_findings_total", &[("rule", rule), ("outcome", outcome)]);
    assert_eq!((findings("second-provider", "audited"), findings("second-provider", "denied")), (1.0, 0.0));
    assert_eq!(findings("no-provider", "denied"), 1.0);
    eventually("it is logged once", || guard.replicas[0].log().matches("[second-provider]").count() == 1);

    let standing = || guard.metric("dnsguard_standing_faults", &[("rule", "second-provider")]);
    eventually("the fault stands", || standing() == 1.0);
    cluster.kubectl("delete deployment two").quiet();
    eventually("the fault is gone", || standing() == 0.0);
}

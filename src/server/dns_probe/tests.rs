//! Nothing here sends a packet: `cluster::lookup` has the tests that do, on loopback.

use jiff::SignedDuration;
use serde_json::json;

use super::*;
use crate::fixtures::{Cluster, NOW, merged};

fn plan(cluster: &Cluster) -> Plan {
    Plan::of(&DnsPath::new(&cluster.store(), &cluster.policy))
}

fn targets(cluster: &Cluster) -> Vec<(String, bool)> {
    plan(cluster).services.iter().map(|it| (it.key.name.to_string(), it.address.is_some())).collect()
}

fn failure() -> Failure {
    Failure { service: plan(&Cluster::healthy()).services.remove(0), why: "no answer".to_owned() }
}

fn change(id: &str, user: &str, seconds: i64) -> Record {
    let record = json!({
        "id": id, "time": NOW + SignedDuration::from_secs(seconds), "operation": "UPDATE", "manager": user, "uid": "u",
        "object": failure().service.key, "resourceVersion": 1, "isPart": false, "bytes": 0, "checksum": "",
    });
    serde_json::from_value(record).unwrap()
}

#[test]
fn the_clusters_own_service_is_asked_in_the_domain_that_it_serves() {
    let cluster = Cluster::healthy().under("probe: {names: [example.test]}");
    let second = merged(cluster.get("Service", "kube-dns"), json!({"metadata": {"name": "second"}}));
    let corefile = json!({"data": {"Corefile": ".:53 {\n kubernetes corp.test in-addr.arpa\n}"}});
    let cluster = cluster.with(second).patched("ConfigMap", "coredns", corefile);
    assert_eq!(targets(&cluster), [("kube-dns".to_owned(), true)]);
    assert_eq!(
        (&*plan(&cluster).domain, plan(&cluster).more_names),
        ("corp.test", vec!["example.test".to_owned()])
    );
    let cluster = cluster.under("services: [kube-system/second, kube-system/gone]");
    assert_eq!(targets(&cluster), [("second".to_owned(), true), ("gone".to_owned(), false)]);
}

#[tokio::test]
async fn without_a_service_dns_is_down_wherever_the_service_was() {
    for cluster in [Cluster::empty(), Cluster::empty().under("services: [openshift-dns/dns-default]")] {
        let failure = plan(&cluster).ask(None, &Metrics::new()).await.unwrap_err();
        assert_eq!(failure.why, "it is not there, or has no cluster IP");
    }
}

#[test]
fn an_outage_has_one_event_and_a_blip_or_a_cluster_without_dns_has_none() {
    let events = |rounds: &str| {
        let mut outage = Outage::default();
        let follow = |round| outage.follow((round == '+').then(String::new).ok_or_else(failure), NOW);
        rounds.chars().filter_map(follow).count()
    };
    assert_eq!(["+-----", "+-+-+", "-----", "+--+--"].map(events), [1, 0, 0, 2]);
}

#[test]
fn the_event_names_the_last_change_before_the_failure_and_the_last_by_hand() {
    let records =
        [change("late", "bo", 1), change("scaled", "dns-autoscaler", -1), change("edited", "ana", -2)];
    let Incident { note, name, .. } = incident(failure(), NOW, Some(&records));
    assert!(
        note.contains("by dns-autoscaler")
            && note.contains("(dnsguard undo edited)")
            && !note.contains("late"),
        "{note}"
    );
    assert_eq!(name, incident(failure(), NOW, Some(&records[1..])).name, "replicas agree on it");
    assert!(incident(failure(), NOW, None).note.contains("could not be read"));
}

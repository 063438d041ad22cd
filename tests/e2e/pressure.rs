//! What a tenant, and a caller that is not the API server, can do to a replica.

use std::thread;

use serde_json::{Value, json};

use crate::support::floods::{self, MAX_MIB, Target};
use crate::support::https::{Client, head, review};
use crate::support::objects::{DNS_CONFIG, DNS_DEPLOYMENT, in_namespace, named, with, workload};
use crate::support::{Cluster, Guard, Signal, eventually};

#[test]
fn a_tenants_huge_network_policies_are_left_out_and_reported_until_they_go() {
    let cluster = Cluster::with_dns_objects();
    let (api, guard) = (&cluster.api, Guard::install(&cluster, json!({})));
    let (replica, target) = (&guard.replicas[0], Target::replica(api, &guard.replicas[0]));
    floods::wide_policies(&target, 5);
    assert!(replica.peak_mib() < MAX_MIB, "{} MiB", replica.peak_mib());
    api.dry().delete(DNS_DEPLOYMENT).denied("no-provider");

    let closed = json!({"spec": {"podSelector": {}, "policyTypes": ["Egress"]}});
    let closed = with(named("networking.k8s.io/v1", "NetworkPolicy", "closed"), closed);
    let close = || api.dry().create(&in_namespace(closed.clone(), "default"));
    let warnings = close().succeeded().warnings.concat();
    assert!(warnings.contains("default/wide-0") && !warnings.contains("[blocked-traffic]"), "{warnings}");

    api.delete("/apis/networking.k8s.io/v1/namespaces/default/networkpolicies").succeeded();
    eventually("nothing is left out", || target.left_out("NetworkPolicy") == 0.0);
    close().warned("blocked-traffic");
}

/// Sends each body on a connection of its own while the API server is paused, so that every live read is under way
/// at once. Returns the warnings of each answer, and the most sockets that the replica opened.
fn all_at_once(cluster: &Cluster, guard: &Guard, bodies: &[String]) -> (Vec<String>, usize) {
    let (replica, client) = (&guard.replicas[0], Client::of_replica(&cluster.api, &guard.replicas[0]));
    let mut connections: Vec<_> = bodies.iter().map(|_| client.connect().unwrap()).collect();
    for connection in &mut connections {
        connection.post(&client.validate, review(Value::Null, workload("Deployment", "app", "app"))).unwrap();
    }
    let (before, mut most) = (replica.sockets(), 0);
    cluster.api_server.signal(Signal::STOP);
    thread::scope(|scope| {
        let answers = scope.spawn(|| {
            for (connection, body) in connections.iter_mut().zip(bodies) {
                connection.send(head(&client.validate, body.len()) + body).unwrap();
            }
            let answers = connections.iter_mut().map(|it| it.receive().unwrap().denied("second-provider"));
            answers.map(|answer| answer.verdict()["warnings"].to_string()).collect()
        });
        while !answers.is_finished() {
            most = replica.sockets().max(most);
            thread::sleep(std::time::Duration::from_millis(20));
        }
        cluster.api_server.signal(Signal::CONT);
        (answers.join().unwrap(), most.saturating_sub(before))
    })
}

#[test]
fn past_a_hundred_live_reads_the_rest_are_judged_from_memory_and_all_share_12_connections() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let second = review(Value::Null, workload("Deployment", "second", "kube-dns"));
    let (warnings, opened) = all_at_once(&cluster, &guard, &vec![second; 130]);
    let crowded_out = warnings.iter().filter(|it| it.contains("others are under way")).count();
    assert!((1..=30).contains(&crowded_out), "{crowded_out}");
    // The heartbeat, Events and history may each open one too.
    assert!((1..=12 + 3).contains(&opened), "{opened}");
}

#[test]
fn large_reviews_read_live_side_by_side_until_they_hold_8_mib() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let ballast = json!({"spec": {"template": {"spec": {"schedulerName": "x".repeat(1 << 20)}}}});
    let second = review(Value::Null, with(workload("Deployment", "second", "kube-dns"), ballast));
    let (warnings, _) = all_at_once(&cluster, &guard, &vec![second; 12]);
    let crowded_out = warnings.iter().filter(|it| it.contains("hold 8 MiB")).count();
    assert!((1..=5).contains(&crowded_out), "{warnings:#?}");
}

#[test]
fn a_made_up_review_that_keeps_renewing_its_claim_denies_no_real_write() {
    let cluster = Cluster::with_dns_objects();
    let (api, guard) = (&cluster.api, Guard::install(&cluster, json!({})));
    let (client, stored) = (Client::of_replica(api, &guard.replicas[0]), api.get(DNS_CONFIG).json());
    let forged = review(stored.clone(), with(stored, json!({"data": {"never": "stored"}})));
    let renew = || assert_eq!(client.post(&client.validate, &forged).verdict()["allowed"], true);
    renew();
    let lease = api.get("/apis/coordination.k8s.io/v1/namespaces/dnsguard/leases/dnsguard").text();
    assert!(lease.contains("ConfigMap"), "{lease}");
    thread::scope(|scope| {
        let writes = scope.spawn(|| {
            for replicas in [3, 4, 5] {
                api.patch(DNS_DEPLOYMENT, &json!({"spec": {"replicas": replicas}})).succeeded();
            }
            api.delete(DNS_DEPLOYMENT).denied("no-provider");
        });
        while !writes.is_finished() {
            renew();
        }
    });
}

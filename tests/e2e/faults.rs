//! Restarts, an API server that goes away, and requests at the limits.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::https::{Client, review};
use crate::support::objects::{DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, allow, path, with, workload};
use crate::support::{Cluster, Guard, Replica, Signal, eventually};

fn staleness(replica: &Replica) -> f64 {
    replica.metrics().sum("dnsguard_watch_staleness_seconds", &[])
}

#[test]
fn no_call_fails_while_the_replicas_are_replaced() {
    let cluster = Cluster::with_dns_objects();
    let mut guard = Guard::chart(&cluster, json!({})).with_replicas(2, "--drain=2s");
    cluster.guarded_throughout(|| {
        for old in 0..3 {
            guard.start_replica("--drain=2s").wait_until_ready();
            guard.replicas[old].signal(Signal::TERM);
            assert_eq!(guard.replicas[old].wait_for_exit().code(), Some(0));
        }
    });
}

#[test]
fn without_the_api_server_it_stays_ready_and_judges_from_memory() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let (replica, client) = (&guard.replicas[0], Client::of_replica(&cluster.api, &guard.replicas[0]));
    let second = review(Value::Null, workload("Deployment", "second", "kube-dns"));
    let is_judged_from_memory = || {
        let answer = client.post(&client.validate, &second).denied("second-provider");
        assert!(answer.verdict()["warnings"].to_string().contains("memory"), "{answer:?}");
        replica.get("/readyz").succeeded();
    };
    assert_eq!(staleness(replica), 0.0);

    // A paused API server never answers, so only the live read's deadline ends the wait.
    cluster.api_server.signal(Signal::STOP);
    is_judged_from_memory();
    let paused = Instant::now();
    eventually("the staleness shows", || staleness(replica) > 0.0);
    assert!(paused.elapsed() < Duration::from_secs(30), "it showed only once a watch had timed out");
    cluster.api_server.kill();
    is_judged_from_memory();

    cluster.restart_api_server();
    eventually("the watches have resumed", || staleness(replica) == 0.0);
    cluster.api.dry().create(&workload("Deployment", "second", "kube-dns")).denied("second-provider");
}

#[test]
fn staleness_grows_while_watches_fail_and_lists_pass() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let (replica, role) = (&guard.replicas[0], "/apis/rbac.authorization.k8s.io/v1/clusterroles/dnsguard");
    let rules = cluster.api.get(role).json()["rules"].take();
    let without_watch: Value = rules.to_string().replace(r#""watch""#, r#""list""#).parse().unwrap();
    cluster.api.patch(role, &json!({"rules": without_watch})).succeeded();
    // Rights are checked when a watch starts.
    cluster.restart_api_server();
    let ready_at = staleness(replica);
    eventually("it outlasts several retries", || staleness(replica) > ready_at + 10.0);

    cluster.api.patch(role, &json!({"rules": rules})).succeeded();
    eventually("the watches have resumed", || staleness(replica) == 0.0);
}

#[test]
fn a_relist_drops_what_vanished_while_the_watch_was_broken() {
    let cluster = Cluster::with_dns_objects();
    let second = with(workload("Deployment", "second", "kube-dns"), allow("second-provider"));
    cluster.api.create(&second).succeeded();
    let guard = Guard::install(&cluster, json!({}));
    let replica = &guard.replicas[0];
    let standing = || replica.metrics().sum("dnsguard_standing_faults", &[("rule", "second-provider")]);
    eventually("the second provider is a standing fault", || standing() > 0.0);

    // An API server that starts has no history, so the watch cannot resume and never hears of the deletion.
    replica.signal(Signal::STOP);
    cluster.restart_api_server();
    cluster.api.delete(&path(&second)).succeeded();
    cluster.restart_api_server();
    replica.signal(Signal::CONT);

    eventually("the second provider is forgotten", || standing() == 0.0);
    cluster.api.dry().delete(DNS_DEPLOYMENT).denied("no-provider");
}

#[test]
fn an_update_of_a_full_config_map_in_which_every_character_is_escaped_is_judged() {
    let cluster = Cluster::with_dns_objects();
    // The API server writes each `<` as six bytes, in both objects: 12 MiB.
    cluster.api.patch(DNS_CONFIG, &json!({"data": {"ballast": "<".repeat((1 << 20) - 1000)}})).succeeded();
    let guard = Guard::chart(&cluster, json!({}));
    // This is about size, and an unoptimised build on a busy machine needs more than the chart's 3 s.
    let mut registration = cluster.api.get(Guard::VALIDATING).json();
    for webhook in registration["webhooks"].as_array_mut().unwrap() {
        webhook["timeoutSeconds"] = 30.into();
    }
    cluster.api.request("PUT", Guard::VALIDATING, Some(&registration)).succeeded();
    let _guard = guard.with_replicas(1, "");
    cluster
        .api
        .dry()
        .patch(DNS_CONFIG, &json!({"data": {"Corefile": ".:53 {\n  kubernets\n}\n"}}))
        .denied("broken-config");
}

#[test]
fn no_call_fails_while_silent_clients_take_every_connection() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    cluster.guarded_throughout(|| {
        let _crowd: Vec<_> =
            (0..600).map(|_| TcpStream::connect(guard.replicas[0].webhook).unwrap()).collect();
        // Calls made at once need new connections, which wait behind the whole crowd.
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| cluster.api.dry().delete(DNS_SERVICE).denied("service-deletion"));
            }
        });
    });
}

#[test]
fn staleness_grows_while_the_api_server_answers_watches_with_429() {
    let cluster = Cluster::with_dns_objects();
    let guard = Guard::install(&cluster, json!({}));
    let replica = &guard.replicas[0];
    // A priority level with no seats and no queue takes one request at a time, and refuses the rest.
    let flow_control = |kind, spec| json!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": kind, "metadata": {"name": "none"}, "spec": spec});
    let limited = json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let level = flow_control("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited}));
    let account =
        json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": "dnsguard", "name": "dnsguard"}});
    let reads = json!({"verbs": ["create", "list", "watch"], "apiGroups": ["*"], "resources": ["*"], "clusterScope": true, "namespaces": ["*"]});
    let rules = json!([{"subjects": [account], "resourceRules": [reads]}]);
    let schema = flow_control(
        "FlowSchema",
        json!({"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "none"}, "rules": rules}),
    );
    cluster.api.create_all([level, schema.clone()]);

    // The watches are limited when they start again.
    replica.signal(Signal::STOP);
    cluster.restart_api_server();
    let as_guard = cluster.api.acting_as("system:serviceaccount:dnsguard:dnsguard", &[]);
    // A write holds its place for as long as its body does not end.
    let endless = "create --as system:serviceaccount:dnsguard:dnsguard --filename - \
                   --raw /apis/events.k8s.io/v1/namespaces/kube-system/events";
    let mut writer = cluster.plane.command("kubectl", endless).stdin(Stdio::piped()).spawn().unwrap();
    writer.stdin.as_mut().unwrap().write_all(&[b' '; 8192]).unwrap();
    let lists = || as_guard.get("/api/v1/nodes").code;
    eventually("lists are refused", || lists() == 429 || writer.try_wait().unwrap().is_some());
    assert_eq!(lists(), 429);
    replica.signal(Signal::CONT);
    eventually("it outlasts several retries", || staleness(replica) > 10.0);

    writer.kill().and_then(|()| writer.wait()).unwrap();
    cluster.api.delete(&path(&schema)).succeeded();
    eventually("the watches have resumed", || staleness(replica) == 0.0);
}

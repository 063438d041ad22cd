//! Writes that are each harmless alone, sent at once to two replicas.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::objects::{self, allow, dns_service, with, workload};
use crate::support::{Api, Cluster, Guard, Outcome, eventually};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/kube-system/deployments";
const ROUNDS: usize = 100;

/// With no controllers, so that the only writes are the test's.
fn guarded(cluster: &Cluster) -> Guard<'_> {
    cluster.api.create(&dns_service("kube-dns", "kube-dns")).succeeded();
    Guard::chart(cluster, json!({})).with_replicas(2, "")
}

fn provider(name: &str) -> Value {
    workload("Deployment", name, "kube-dns")
}

fn stored(api: &Api) -> Vec<String> {
    api.list(DEPLOYMENTS)
        .iter()
        .map(|it| format!("{DEPLOYMENTS}/{}", it["metadata"]["name"].as_str().unwrap()))
        .collect()
}

fn clear_up(api: &Api) {
    for path in stored(api) {
        api.patch(&path, &allow("no-provider")).succeeded();
        api.delete(&path).succeeded();
    }
}

#[track_caller]
fn assert_one_passed(outcomes: Vec<Outcome>, rule: &str, api: &Api) {
    let (passed, refused): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(|outcome| outcome.ok);
    assert_eq!((passed.len(), stored(api).len()), (1, 1), "{passed:#?}");
    refused.into_iter().for_each(|outcome| drop(outcome.denied(rule)));
}

#[test]
fn of_many_providers_created_at_once_exactly_one_is_stored() {
    let cluster = Cluster::api_only();
    let (api, guard) = (&cluster.api, guarded(&cluster));
    for round in 0..ROUNDS {
        let providers: Vec<_> = (0..8).map(|n| provider(&format!("dns-{round}-{n}"))).collect();
        let creations = providers.iter().map(|provider| api.send("POST", DEPLOYMENTS, Some(provider)));
        assert_one_passed(api.runtime.block_on(join_all(creations)), "second-provider", api);
        clear_up(api);
    }
    for replica in &guard.replicas {
        assert!(replica.metrics().sum("dnsguard_findings_total", &[("rule", "second-provider")]) > 0.0);
    }
}

#[test]
fn of_two_providers_removed_at_once_one_is_left() {
    let cluster = Cluster::api_only();
    let (api, _guard) = (&cluster.api, guarded(&cluster));
    for round in 0..ROUNDS {
        let paths = ["a", "b"].map(|name| {
            let provider = with(provider(&format!("{name}-{round}")), allow("second-provider"));
            api.create(&provider).succeeded();
            let path = objects::path(&provider);
            api.patch(&format!("{path}/status"), &json!({"status": {"replicas": 1, "readyReplicas": 1}}))
                .succeeded();
            path
        });
        let deletions = paths.iter().map(|path| api.send("DELETE", path, None));
        assert_one_passed(api.runtime.block_on(join_all(deletions)), "no-provider", api);
        clear_up(api);
    }
}

#[test]
fn a_claim_holds_only_until_its_write_is_seen_or_it_expires() {
    let cluster = Cluster::api_only();
    let (api, _guard) = (&cluster.api, guarded(&cluster));
    api.dry().create(&provider("only-tried")).quiet();
    for name in ["first", "second", "first"] {
        api.create(&provider(name)).quiet();
        api.create(&provider(name)).failed_with("already exists");
        clear_up(api);
    }

    // A quota is checked after the webhooks, so this write is admitted and never stored.
    let hard = json!({"count/deployments.apps": "0"});
    let quota = with(objects::named("v1", "ResourceQuota", "none"), json!({"spec": {"hard": hard}}));
    api.create(&quota).succeeded();
    api.patch(&format!("{}/status", objects::path(&quota)), &json!({"status": {"hard": hard, "used": hard}}))
        .succeeded();
    eventually("the quota holds", || api.dry().create(&provider("lost")).errors.contains("exceeded quota"));
    api.create(&provider("lost")).failed_with("exceeded quota");
    api.create(&provider("lost")).failed_with("exceeded quota");
    api.create(&provider("next")).denied("second-provider");
    api.delete(&objects::path(&quota)).succeeded();
    eventually("the claim has expired", || api.create(&provider("next")).ok);
}

//! Writes that are each harmless alone, sent at once to two replicas.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::objects::{self, DNS_CONFIG, DNS_DEPLOYMENT, allow, dns_service, with, workload};
use crate::support::{Api, Cluster, Guard, Outcome, eventually};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/kube-system/deployments";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
/// With no ordering, writes that are sent at once both pass in most rounds.
const ROUNDS: usize = 20;
/// With no live read, a watch is too late in only a few rounds of a hundred.
const WATCH_ROUNDS: usize = 100;

/// With no controllers, so that the only writes are the test's.
fn guarded(cluster: &Cluster) -> Guard<'_> {
    cluster.api.create(&dns_service("kube-dns", "kube-dns")).succeeded();
    two_replicas(cluster)
}

/// With no right to keep history, which has no part in a verdict and would cost more than these many writes do.
fn two_replicas(cluster: &Cluster) -> Guard<'_> {
    let guard = Guard::chart(cluster, json!({}));
    let without_history = |role: &mut Value| {
        role["rules"]
            .as_array_mut()
            .unwrap()
            .retain(|rule| rule["resources"] != json!(["controllerrevisions"]))
    };
    cluster.api.edit(Guard::ROLE, without_history).succeeded();
    guard.with_replicas(2, "")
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
fn of_the_last_two_providers_scaled_to_zero_among_5000_deployments_one_is_left() {
    let cluster = Cluster::api_only();
    let api = &cluster.api;
    api.create_all((0..5_000).map(|number| workload("Deployment", &format!("app-{number}"), "app")));
    let _guard = guarded(&cluster);
    let [stop, start] = [0, 1].map(|replicas| json!({"spec": {"replicas": replicas}}));
    let scales = ["a", "b"].map(|name| {
        let provider = with(provider(name), allow("second-provider"));
        api.create(&provider).succeeded();
        let (path, ready) =
            (objects::path(&provider), json!({"status": {"replicas": 1, "readyReplicas": 1}}));
        api.patch(&format!("{path}/status"), &ready).succeeded();
        format!("{path}/scale")
    });
    for _ in 0..ROUNDS {
        let stops = scales.iter().map(|scale| api.send("PATCH", scale, Some(&stop)));
        let outcomes = api.runtime.block_on(join_all(stops));
        let refused = [0, 1].map(|it| outcomes[it].is_denied("no-provider"));
        assert!(refused[0] != refused[1], "{outcomes:#?}");
        api.patch(&scales[usize::from(refused[0])], &start).succeeded();
    }
}

#[test]
fn a_write_that_is_admitted_and_never_stored_denies_no_other() {
    let cluster = Cluster::api_only();
    let (api, _guard) = (&cluster.api, guarded(&cluster));
    api.dry().create(&provider("only-tried")).quiet();
    for name in ["first", "second", "first"] {
        api.create(&provider(name)).quiet();
        api.create(&provider(name)).failed_with("already exists");
        clear_up(api);
    }

    // A quota is checked after the webhooks.
    let hard = json!({"count/deployments.apps": "0"});
    let quota = with(objects::named("v1", "ResourceQuota", "none"), json!({"spec": {"hard": hard}}));
    api.create(&quota).succeeded();
    api.patch(&format!("{}/status", objects::path(&quota)), &json!({"status": {"hard": hard, "used": hard}}))
        .succeeded();
    eventually("the quota holds", || api.dry().create(&provider("lost")).errors.contains("exceeded quota"));
    for name in ["lost", "lost", "next"] {
        api.create(&provider(name)).failed_with("exceeded quota");
    }
}

#[test]
fn of_two_bindings_deleted_at_once_one_is_left() {
    let cluster = Cluster::with_dns_objects();
    let (api, _guard) = (&cluster.api, two_replicas(&cluster));
    let mut left = api.get(&format!("{BINDINGS}/system:coredns")).json();
    for round in 0..ROUNDS {
        let metadata =
            json!({"metadata": {"name": format!("dns-{round}"), "resourceVersion": null, "uid": null}});
        let added = api.create(&with(left.clone(), metadata)).json();
        let paths =
            [&left, &added].map(|it| format!("{BINDINGS}/{}", it["metadata"]["name"].as_str().unwrap()));
        let outcomes =
            api.runtime.block_on(join_all(paths.iter().map(|path| api.send("DELETE", path, None))));
        let refused: Vec<_> =
            outcomes.iter().map(|outcome| outcome.is_denied("missing-dependency")).collect();
        assert!(refused[0] != refused[1], "{outcomes:#?}");
        left = if refused[0] { left } else { added };
    }
}

#[test]
fn a_write_is_judged_with_the_one_that_has_just_passed() {
    let cluster = Cluster::with_dns_objects();
    let api = &cluster.api;
    let corefile = |option| json!({"data": {"Corefile": format!(". {{\nhealth\nready\nkubernetes cluster.local {{\n{option}\n}}\nforward . 192.0.2.53\n}}")}});
    let set_image = |tag: &str| {
        api.edit(DNS_DEPLOYMENT, |it| {
            it["spec"]["template"]["spec"]["containers"][0]["image"] = format!("coredns/coredns:{tag}").into()
        })
    };
    api.patch(DNS_CONFIG, &corefile("ttl 5")).succeeded();
    cluster
        .kubectl(
            "create clusterrolebinding all --clusterrole cluster-admin --serviceaccount kube-system:coredns",
        )
        .succeeded();
    let _guard = two_replicas(&cluster);
    for _ in 0..WATCH_ROUNDS {
        set_image("1.6.9").succeeded();
        set_image("1.12.1").succeeded();
        api.patch(DNS_CONFIG, &corefile("upstream")).denied("broken-config");
    }
}

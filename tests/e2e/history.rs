//! What is recorded of a write, and the way back from it.

use serde_json::{Value, json};

use crate::support::objects::{
    self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, allow, named, path, with, workload,
};
use crate::support::{Cluster, Guard, Outcome, eventually, wait_for};

fn changes(cluster: &Cluster) -> Vec<Value> {
    serde_json::from_value(cluster.dnsguard("history --output json").json()["changes"].take()).unwrap()
}

/// The newest change, once there are so many and the replica that reviewed it has said who made it.
#[track_caller]
fn newest_of(count: usize, cluster: &Cluster) -> Value {
    wait_for("the change is recorded with its review", || match &changes(cluster)[..] {
        all @ [newest, ..] if all.len() == count && newest["reviewed"] == true => Ok(newest.clone()),
        all => Err(json!(all)),
    })
}

fn corefile(cluster: &Cluster) -> String {
    cluster.api.get(DNS_CONFIG).json()["data"]["Corefile"].as_str().unwrap().to_owned()
}

fn set_corefile(cluster: &Cluster, text: &str) -> Outcome {
    cluster.api.patch(DNS_CONFIG, &json!({"data": {"Corefile": text}}))
}

fn id(change: &Value) -> &str {
    change["id"].as_str().unwrap()
}

fn guarded<'a>(cluster: &'a Cluster, mode: &str, replicas: usize) -> Guard<'a> {
    let guard = Guard::chart(cluster, json!({"policy": {"mode": mode}})).with_replicas(replicas, "");
    cluster.api.wait_for_history();
    guard
}

#[test]
fn two_replicas_record_a_change_once_and_undo_puts_it_back_with_both_down() {
    let cluster = Cluster::with_dns_objects();
    let (guard, good) = (guarded(&cluster, "Audit", 2), corefile(&cluster));
    let as_ana = cluster.api.acting_as("ana", &["system:masters"]);
    let typo = json!({"data": {"Corefile": good.replace("loadbalance", "loadbalanse")}});
    as_ana.patch(DNS_CONFIG, &typo).warned("broken-config");
    let change = newest_of(1, &cluster);
    assert_eq!((&change["user"], &change["operation"]), (&json!("ana"), &json!("UPDATE")));
    let finding = &change["findings"][0];
    assert_eq!((&finding["rule"], &finding["outcome"]), (&json!("broken-config"), &json!("audited")));

    guard.kill();
    let shown = cluster.dnsguard(&format!("history {}", id(&change))).text();
    let has = |sign, word| shown.lines().any(|line| line.starts_with(sign) && line.ends_with(word));
    assert!(has('-', "loadbalance") && has('+', "loadbalanse"), "{shown}");
    assert!(cluster.dnsguard("audit").output.contains(&format!("dnsguard undo {}", id(&change))));

    assert_eq!(cluster.dnsguard("undo").failed_with("pass --yes").code, 2);
    cluster.dnsguard("undo --dry-run").succeeded();
    assert_ne!(corefile(&cluster), good);
    cluster.dnsguard("undo --yes").succeeded();
    assert_eq!(corefile(&cluster), good);
}

#[test]
fn dry_runs_denials_status_and_other_objects_are_no_history() {
    let cluster = Cluster::with_dns_objects();
    let (api, _guard) = (&cluster.api, guarded(&cluster, "Enforce", 1));
    api.dry().patch(DNS_DEPLOYMENT, &json!({"spec": {"replicas": 7}})).succeeded();
    api.delete(DNS_DEPLOYMENT).denied("no-provider");
    api.patch(&format!("{DNS_DEPLOYMENT}/status"), &json!({"status": {"replicas": 2}})).succeeded();
    api.create(&named("v1", "ConfigMap", "other")).quiet();
    // The watches of both kinds have shown the writes above before these.
    set_corefile(&cluster, &corefile(&cluster).replace("ttl 30", "ttl 20")).quiet();
    cluster.kubectl("scale deployment coredns --replicas 3").quiet();
    let scaled = newest_of(2, &cluster);
    let whole = cluster.dnsguard(&format!("history {} --output json", id(&scaled))).json();
    let replicas = ["before", "after"].map(|side| whole["changes"][0][side]["spec"]["replicas"].as_u64());
    assert_eq!(replicas, [Some(2), Some(3)]);
}

#[test]
fn undo_brings_a_service_back_at_its_address_and_deletes_what_was_created() {
    let cluster = Cluster::with_dns_objects();
    let (api, _guard) = (&cluster.api, guarded(&cluster, "Enforce", 1));
    api.patch(DNS_SERVICE, &allow("service-deletion")).succeeded();
    api.delete(DNS_SERVICE).warned("service-deletion");
    assert_eq!(newest_of(2, &cluster)["findings"][0]["outcome"], "annotated");
    cluster.dnsguard("undo --yes").succeeded();
    assert_eq!(api.get(DNS_SERVICE).json()["spec"]["clusterIP"], "10.96.0.10");
    api.delete(DNS_SERVICE).denied("service-deletion");

    let rival = with(workload("Deployment", "rival", "kube-dns"), allow("second-provider"));
    api.create(&rival).warned("second-provider");
    assert_eq!(newest_of(4, &cluster)["object"]["name"], "rival");
    cluster.dnsguard("undo --yes").succeeded();
    assert_eq!(api.get(&path(&rival)).code, 404);
}

#[test]
fn undo_goes_through_admission_and_writes_over_no_newer_change() {
    let cluster = Cluster::with_dns_objects();
    let good = corefile(&cluster);
    set_corefile(&cluster, &good.replace("loadbalance", "loadbalanse")).succeeded();
    cluster.kubectl("label configmap coredns kustomize.toolkit.fluxcd.io/name=dns").succeeded();
    let _guard = guarded(&cluster, "Enforce", 1);
    set_corefile(&cluster, &good).quiet();
    let repair = newest_of(1, &cluster);
    set_corefile(&cluster, &good.replace("ttl 30", "ttl 20")).quiet();
    let newer = newest_of(2, &cluster);

    let undo = |change| cluster.dnsguard(&format!("undo --yes {}", id(change)));
    assert_eq!(undo(&repair).failed_with(&format!("dnsguard undo {}", id(&newer))).code, 1);
    assert!(undo(&newer).text().contains("managed by Flux"));
    newest_of(3, &cluster);
    assert_eq!(undo(&repair).denied("broken-config").code, 1);
    assert_eq!(corefile(&cluster), good);
}

#[test]
fn a_change_made_while_the_guard_is_down_is_recorded_under_its_field_manager() {
    let cluster = Cluster::with_dns_objects();
    let (guard, good) = (guarded(&cluster, "Enforce", 1), corefile(&cluster));
    guard.kill();
    let patch = json!({"data": {"Corefile": good.replace("loadbalance", "loadbalanse")}});
    cluster.write("patch.json", patch);
    cluster.kubectl("patch configmap coredns --patch-file patch.json --field-manager installer").succeeded();
    guard.replicas[0].restart();
    let change = wait_for("it has caught up", || changes(&cluster).pop().ok_or("no change"));
    assert_eq!((&change["user"], &change["reviewed"]), (&json!("installer"), &json!(false)));
    cluster.dnsguard("undo --yes").succeeded();
    assert_eq!(corefile(&cluster), good);
}

#[test]
fn ten_changes_of_an_object_are_kept_and_a_corefile_of_1_mib_comes_back() {
    let cluster = Cluster::with_dns_objects();
    let (_guard, good) = (guarded(&cluster, "Enforce", 1), corefile(&cluster));
    let small = |ttl| good.replace("ttl 30", &format!("ttl {ttl}"));
    (1..=11).for_each(|ttl| drop(set_corefile(&cluster, &small(ttl)).quiet()));
    let large = format!("# {}\n", "<é".repeat(330)).repeat(1050) + &good;
    assert!((1_040_000..1 << 20).contains(&large.len()));
    set_corefile(&cluster, &large).quiet();
    set_corefile(&cluster, &good).quiet();
    eventually("the last is recorded, and the first three are gone", || {
        let all = changes(&cluster);
        let whole = |change| cluster.dnsguard(&format!("history {} --output json", id(change)));
        let left = |change| {
            whole(change).result().map(|it| it.json()["changes"][0]["after"]["data"]["Corefile"].take())
        };
        all.len() == 10
            && left(&all[0]).is_ok_and(|it| it == good)
            && left(&all[9]).is_ok_and(|it| it == small(4))
    });
    cluster.dnsguard("undo --yes").succeeded();
    assert!(corefile(&cluster) == large);
}

#[test]
fn undo_takes_back_a_whole_apply_goes_further_back_and_leaves_the_owner_no_conflict() {
    let cluster = Cluster::start();
    cluster.add_nodes("worker", 2);
    let apply = |more: &str| {
        let manifests = objects::coredns_manifests("coredns/coredns:1.12.1")
            .replace("errors", &format!("errors\n        {more}"));
        cluster.write(
            "dns.yaml",
            manifests.replace(
                "    metadata:\n      labels",
                &format!("    metadata:\n      annotations: {{sum: '{more}'}}\n      labels"),
            ),
        );
        cluster.kubectl("apply --server-side --filename dns.yaml").succeeded()
    };
    apply("cache 1");
    cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
    let _guard = guarded(&cluster, "Enforce", 1);
    for (count, more) in [(2, "cache 2"), (4, "cache 3")] {
        apply(more);
        newest_of(count, &cluster);
    }
    for (count, expected) in [(6, "cache 2"), (8, "cache 1")] {
        cluster.dnsguard("undo --yes").succeeded();
        let deployment = cluster.api.get(DNS_DEPLOYMENT).json();
        assert!(corefile(&cluster).contains(expected) && !deployment.to_string().contains("dnsguard-undo"));
        assert_eq!(deployment["spec"]["template"]["metadata"]["annotations"]["sum"], expected);
        assert_eq!(newest_of(count, &cluster)["undoes"].as_array().unwrap().len(), 1);
    }
    let again = json!({"data": {"Corefile": corefile(&cluster).replace("cache 1", "cache 3")}});
    eventually("its return is warned of", || {
        cluster.api.dry().patch(DNS_CONFIG, &again).is_warned("undone-change")
    });
    apply("cache 4");
    assert_eq!(cluster.dnsguard("undo --to 48h --yes").code, 1);
}

#[test]
fn undo_gives_a_service_that_was_made_again_its_first_address() {
    let cluster = Cluster::with_dns();
    let _guard = guarded(&cluster, "Enforce", 1);
    cluster.api.patch(DNS_SERVICE, &objects::allow("service-deletion")).succeeded();
    cluster.api.delete(DNS_SERVICE).succeeded();
    let moved = objects::with(
        objects::dns_service("kube-dns", "kube-dns"),
        json!({"spec": {"clusterIP": "10.96.0.53"}}),
    );
    cluster.api.create(&moved).succeeded();
    newest_of(3, &cluster);
    cluster.dnsguard("undo --yes").succeeded();
    assert_eq!(cluster.api.get(DNS_SERVICE).json()["spec"]["clusterIP"], "10.96.0.10");
    cluster.api.delete(DNS_SERVICE).denied("service-deletion");
}

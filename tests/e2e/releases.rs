//! Releases of several objects, made by the real Helm, with and without an approval.

use serde_json::json;

use crate::support::objects::{self, DNS_CONFIG, DNS_DEPLOYMENT};
use crate::support::{Cluster, Guard, Outcome, eventually};

type Edits<'a> = &'a [(&'a str, &'a str)];

const READY_PORT: Edits<'_> = &[("        ready", "        ready :8191"), ("port: 8181", "port: 8191")];

fn manifests(edits: Edits<'_>) -> String {
    edits.iter().fold(objects::coredns_manifests("coredns/coredns:1.12.1"), |text, (old, new)| {
        assert!(text.contains(old), "no {old} in {text}");
        text.replace(old, new)
    })
}

fn upgrade(cluster: &Cluster, edits: Edits<'_>) -> Outcome {
    cluster.write("dns/templates/all.yaml", manifests(edits));
    cluster.run("helm", "upgrade --install dns ./dns")
}

fn approve(cluster: &Cluster, edits: Edits<'_>, flags: &str) -> Outcome {
    cluster.write("old.yaml", manifests(&[]));
    cluster.write("new.yaml", manifests(edits));
    cluster.dnsguard(&format!("approve --base old.yaml new.yaml {flags}"))
}

fn installed() -> Cluster {
    let cluster = Cluster::start();
    cluster.add_nodes("worker", 2);
    std::fs::create_dir_all(cluster.plane.path("dns/templates")).unwrap();
    cluster.write("dns/Chart.yaml", json!({"apiVersion": "v2", "name": "dns", "version": "1.0.0"}));
    upgrade(&cluster, &[]).succeeded();
    cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
    cluster
}

#[test]
fn a_renamed_account_passes_in_one_run_but_not_after_a_refusal() {
    let cluster = installed();
    let _guard = Guard::install(&cluster, json!({}));
    let account: Edits<'_> = &[
        ("kind: ServiceAccount\nmetadata: {name: coredns", "kind: ServiceAccount\nmetadata: {name: dns"),
        ("kind: ServiceAccount, name: coredns", "kind: ServiceAccount, name: dns"),
        ("serviceAccountName: coredns", "serviceAccountName: dns"),
    ];
    upgrade(&cluster, &[account, READY_PORT].concat()).failed_with("[missing-dependency]");
    cluster.dnsguard("audit").succeeded();
    for edits in [account, &[]] {
        upgrade(&cluster, edits).succeeded();
        cluster.api.wait_for_rollout(DNS_DEPLOYMENT);
        cluster.dnsguard("audit").succeeded();
    }
}

#[test]
fn an_approval_lets_exactly_its_writes_through_and_is_on_record() {
    let cluster = installed();
    let _guard = Guard::install(&cluster, json!({}));
    upgrade(&cluster, READY_PORT).failed_with("dnsguard approve --base");
    assert_eq!(approve(&cluster, &READY_PORT[..1], "").code, 1);
    assert!(approve(&cluster, READY_PORT, "--dry-run").text().contains("comes first"));
    upgrade(&cluster, READY_PORT).failed_with("[broken-config]");

    approve(&cluster, READY_PORT, "").succeeded();
    let other = cluster.api.get(DNS_CONFIG).json()["data"]["Corefile"]
        .as_str()
        .unwrap()
        .replace("ready", "ready :8192");
    cluster.api.patch(DNS_CONFIG, &json!({"data": {"Corefile": other}})).denied("broken-config");
    upgrade(&cluster, READY_PORT).succeeded();
    eventually("it is in Events and history", || {
        cluster.kubectl("get events").text().contains("ApprovalSet")
            && cluster.dnsguard("history").text().contains("approved")
    });
}

#[test]
fn an_approval_ends_and_takes_the_callers_rights_and_the_policys_consent() {
    let cluster = installed();
    let guard = Guard::install(&cluster, json!({}));
    approve(&cluster, READY_PORT, "--for 1ms").succeeded();
    upgrade(&cluster, READY_PORT).failed_with("[broken-config]");

    // The guard's own account may read the whole path, and write none of it.
    let reader = format!(
        "--kubeconfig '{}' --namespace kube-system",
        cluster.kubeconfig_of("dnsguard", "dnsguard").display()
    );
    let refused = approve(&cluster, READY_PORT, &reader);
    assert!(refused.code == 1 && format!("{refused:?}").contains("forbidden"), "{refused:?}");

    guard.upgrade(json!({"policy": {"allowAnnotation": false}}));
    let refused = approve(&cluster, READY_PORT, "");
    assert!(refused.code == 1 && format!("{refused:?}").contains("allowAnnotation"), "{refused:?}");
}

#[test]
fn the_manifest_of_a_denied_release_serves_as_the_base() {
    let cluster = installed();
    let _guard = Guard::install(&cluster, json!({}));
    let approve_again = || {
        cluster.write("base.yaml", cluster.run("helm", "get manifest dns").text());
        cluster.dnsguard("approve --base base.yaml dns/templates").text()
    };
    assert!(approve_again().contains("none needs an approval"));
    upgrade(&cluster, READY_PORT).failed_with("[broken-config]");
    assert!(approve_again().contains("Deployment kube-system/coredns is approved"));
    upgrade(&cluster, READY_PORT).succeeded();

    // Either write alone would be denied on the way back too.
    let command = |line: &str| line.trim().strip_prefix("dnsguard undo ").map(str::to_owned);
    let newest = || cluster.dnsguard("audit").output.lines().find_map(command).unwrap_or_default();
    eventually("audit has one command for the release", || newest().split(' ').count() == 2);
    cluster.dnsguard(&format!("undo --yes {}", newest())).succeeded();
}

//! Installing, upgrading and removing the guard, in each way that the docs describe.

use serde_json::json;

use crate::safety::paths;
use crate::support::objects::{self, DNS_SERVICE, dns_service, in_namespace, with};
use crate::support::{CHART, Cluster, Guard, ROOT, eventually};

pub fn cluster_with_a_dns_service() -> Cluster {
    let cluster = Cluster::api_only();
    cluster.api.create(&dns_service("kube-dns", "kube-dns")).succeeded();
    cluster
}

pub fn wait_until_denied(cluster: &Cluster) {
    eventually("the deletion is denied", || {
        cluster.api.dry().delete(DNS_SERVICE).is_denied("service-deletion")
    });
}

/// The operators' own definitions are not at hand, so these check a kind's name and metadata, not its spec.
pub fn define(cluster: &Cluster, group: &str, kinds: &[&str]) {
    for kind in kinds {
        let plural = format!("{}s", kind.to_lowercase());
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        cluster.api.create(&definition).succeeded();
        eventually("the kind is served", || cluster.kubectl(&format!("get {plural}.{group}")).ok);
    }
}

#[test]
fn the_packaged_chart_installs_outside_the_checkout_and_guards() {
    let cluster = cluster_with_a_dns_service();
    let guard = Guard::installed_otherwise(&cluster);
    guard.helm(&format!("package '{CHART}'")).succeeded();
    let package = concat!("dnsguard-", env!("CARGO_PKG_VERSION"), ".tgz");
    guard.helm(&format!("install dnsguard {package} --create-namespace")).succeeded();
    let _guard = guard.with_replicas(1, "");
    wait_until_denied(&cluster);
    let image =
        &cluster.api.get(Guard::DEPLOYMENT).json()["spec"]["template"]["spec"]["containers"][0]["image"];
    assert_eq!(image, concat!("localhost/dnsguard:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_first_chart_upgrades_with_its_values_and_its_secret_and_then_enforces() {
    let cluster = cluster_with_a_dns_service();
    let guard = Guard::installed_otherwise(&cluster);
    let first = format!("'{ROOT}/tests/e2e/first-chart.tgz' --create-namespace --set policy.mode=Audit");
    guard.helm(&format!("install dnsguard {first}")).succeeded();
    let guard = guard.with_replicas(1, "");
    let secret = cluster.api.get(Guard::SECRET).json()["data"].take();
    // The first release's replicas answer only this path, and may still be running.
    assert!(paths(&cluster).iter().all(|path| path == "/validate"));

    guard.helm(&format!("upgrade dnsguard '{CHART}' --reuse-values")).succeeded();
    eventually("it has a token", || {
        paths(&cluster)[1].as_str().is_some_and(|it| it.starts_with("/validate/"))
    });
    guard.wait_until_guarding();
    eventually("it still audits", || cluster.api.dry().delete(DNS_SERVICE).is_warned("service-deletion"));
    guard.upgrade(json!({"policy": {"mode": "Enforce"}}));
    wait_until_denied(&cluster);
    assert!(secret["tls.key"].is_string());
    assert_eq!(cluster.api.get(Guard::SECRET).json()["data"], secret);
}

#[test]
fn the_kustomization_guards_and_applying_it_again_keeps_the_certificate() {
    let cluster = cluster_with_a_dns_service();
    let apply = || cluster.kubectl(&format!("apply --kustomize '{ROOT}/deploy/manifests'")).quiet();
    apply();
    let _guard = Guard::installed_otherwise(&cluster).with_replicas(1, "");
    wait_until_denied(&cluster);
    let version = |path| cluster.api.get(path).json()["metadata"]["resourceVersion"].take();
    let before = [Guard::SECRET, Guard::VALIDATING].map(version);
    apply();
    assert_eq!([Guard::SECRET, Guard::VALIDATING].map(version), before);
}

#[test]
fn the_pods_meet_the_restricted_profile_spread_out_and_need_no_worker() {
    let cluster = Cluster::start();
    cluster.add_nodes("control-plane", 1);
    cluster.add_nodes("master", 1);
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    cluster.api.create(&with(objects::namespace("dnsguard"), restricted)).succeeded();
    let _guard = Guard::chart(&cluster, json!({}));
    cluster.api.wait_for_rollout(Guard::DEPLOYMENT);
    let pods = cluster.api.list("/api/v1/namespaces/dnsguard/pods");
    assert_ne!(pods[0]["spec"]["nodeName"], pods[1]["spec"]["nodeName"]);
    assert_eq!(pods[0]["spec"]["priorityClassName"], "system-cluster-critical");
}

#[test]
fn the_service_account_can_write_only_its_own_objects_and_read_no_other_secret() {
    let cluster = cluster_with_a_dns_service();
    let _guard = Guard::chart(&cluster, json!({}));
    let api = cluster.api.acting_as("system:serviceaccount:dnsguard:dnsguard", &[]).dry();
    eventually("it has its rights", || api.get(Guard::SECRET).ok && api.get(DNS_SERVICE).ok);
    let another = Guard::VALIDATING.replace("dnsguard", "another");
    for (method, path) in [
        ("GET", "/api/v1/namespaces/kube-system/secrets/dnsguard"),
        ("GET", "/api/v1/namespaces/dnsguard/secrets"),
        ("GET", "/api/v1/namespaces/dnsguard/secrets/another"),
        ("POST", "/api/v1/namespaces/kube-system/secrets"),
        ("POST", "/api/v1/namespaces/dnsguard/pods"),
        ("PATCH", "/api/v1/namespaces/dnsguard/configmaps/dnsguard"),
        ("PATCH", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/dnsguard"),
        ("PATCH", "/apis/rbac.authorization.k8s.io/v1/clusterroles/dnsguard"),
        ("PATCH", objects::DNS_DEPLOYMENT),
        ("PATCH", DNS_SERVICE),
        ("PATCH", &another),
        ("DELETE", Guard::VALIDATING),
    ] {
        api.request(method, path, Some(&json!({})))
            .failed_with("is forbidden: User \"system:serviceaccount:dnsguard");
    }
}

#[test]
fn every_option_reaches_an_object_that_the_api_server_accepts() {
    let cluster = Cluster::api_only();
    define(&cluster, "monitoring.coreos.com", &["ServiceMonitor", "PrometheusRule"]);
    let digest = format!("sha256:{}", "0".repeat(64));
    let on = json!({"enabled": true, "labels": {"team": "platform"}});
    let preference =
        json!({"weight": 1, "preference": {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}});
    let passed_on = json!({
        "hostNetwork": true,
        "imagePullSecrets": [{"name": "login"}],
        "priorityClassName": "high",
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}},
    });
    let others = json!({
        "image": {"repository": "registry.example.test/dnsguard", "digest": digest},
        "extraArgs": ["--log-level=debug"],
        "extraEnv": [{"name": "NO_PROXY", "value": "*"}],
        "podLabels": {"team": "platform"},
        "podAnnotations": {"note": "a: b"},
        "podDisruptionBudget": {"maxUnavailable": "50%"},
        "monitoring": {"serviceMonitor": on, "alerts": on, "dashboard": on},
    });
    let _guard = Guard::chart(&cluster, with(passed_on.clone(), others)).with_replicas(1, "");

    let pod = &cluster.api.get(Guard::DEPLOYMENT).json()["spec"]["template"];
    for (field, value) in passed_on.as_object().unwrap() {
        assert_eq!(&pod["spec"][field], value);
    }
    assert_eq!(pod["metadata"]["annotations"]["note"], "a: b");
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], format!("registry.example.test/dnsguard@{digest}"));
    assert_eq!(container["env"][0]["name"], "NO_PROXY");
    let args = container["args"].as_array().unwrap();
    assert!(
        args.contains(&json!("--listen=:10271")) && args.contains(&json!("--log-level=debug")),
        "{args:?}"
    );
    let get = |what| cluster.kubectl(&format!("get --namespace dnsguard {what}")).text();
    assert_eq!(get("poddisruptionbudget dnsguard --output jsonpath={.spec.maxUnavailable}"), "50%");
    assert_eq!(
        get("servicemonitors,prometheusrules,configmaps --selector team=platform --output name")
            .lines()
            .count(),
        3
    );
}

#[test]
fn an_upgrade_and_a_rollback_that_add_and_remove_webhooks_leave_it_guarding() {
    let cluster = cluster_with_a_dns_service();
    let api = cluster.api.dry();
    let guard = Guard::install(&cluster, json!({"mode": "Audit"}));
    let is_audited = || api.delete(DNS_SERVICE).is_warned("service-deletion");
    let is_mutated =
        || api.create(&objects::pod("autoscaler", "dns-autoscaler")).output.contains("node-role");
    assert!(is_audited() && !is_mutated());
    let certificate = cluster.api.get(Guard::SECRET).json()["data"].take();

    guard.upgrade(json!({"policy": {"placement": {"controlPlane": "Allow"}}}));
    wait_until_denied(&cluster);
    eventually("pods are placed", is_mutated);

    guard.rollback();
    eventually("the deletion is only audited again", is_audited);
    eventually("pods are left alone again", || !is_mutated());
    cluster.api.get(Guard::MUTATING).failed_with("not found");
    assert_eq!(cluster.api.get(Guard::SECRET).json()["data"], certificate);
}

#[test]
fn no_call_fails_during_an_upgrade_and_a_rollback() {
    let cluster = cluster_with_a_dns_service();
    let guard = Guard::install(&cluster, json!({}));
    wait_until_denied(&cluster);
    std::thread::scope(|scope| {
        let helm = scope.spawn(|| {
            let network_policy =
                json!({"enabled": true, "webhookFrom": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]});
            guard.upgrade(
                json!({"replicas": 3, "networkPolicy": network_policy, "policy": {"allowAnnotation": false}}),
            );
            guard.rollback();
        });
        while !helm.is_finished() {
            cluster.api.dry().delete(DNS_SERVICE).denied("service-deletion");
        }
    });
}

#[test]
fn an_upgrade_can_guard_another_namespace() {
    let cluster = Cluster::api_only();
    let service = in_namespace(dns_service("resolver", "dns"), "resolvers");
    let provider = |name| in_namespace(objects::workload("Deployment", name, "dns"), "resolvers");
    for object in [&objects::namespace("resolvers"), &service, &provider("first")] {
        cluster.api.create(object).succeeded();
    }
    let guard = Guard::install(&cluster, json!({}));
    let api = cluster.api.dry();
    api.create(&provider("second")).quiet();
    guard.upgrade(json!({"policy": {"services": ["resolvers/resolver"]}}));
    eventually("its Service is guarded", || {
        api.delete(&objects::path(&service)).is_denied("service-deletion")
    });
    eventually("its provider is known", || api.create(&provider("second")).is_denied("second-provider"));
}

#[test]
fn it_installs_again_after_an_uninstall_even_if_it_had_to_make_its_secret_anew() {
    let cluster = cluster_with_a_dns_service();
    let guard = Guard::install(&cluster, json!({}));
    cluster.api.delete(Guard::SECRET).succeeded();
    eventually("the Secret is back", || cluster.api.get(Guard::SECRET).ok);
    guard.kill();
    guard.helm("uninstall dnsguard").succeeded();
    let _guard = Guard::install(&cluster, json!({}));
    wait_until_denied(&cluster);
}

#[test]
fn deleting_the_configuration_turns_it_off_until_the_next_upgrade() {
    let cluster = cluster_with_a_dns_service();
    let guard = Guard::install(&cluster, json!({}));
    let kinds = "validatingwebhookconfiguration,mutatingwebhookconfiguration";
    cluster.kubectl(&format!("delete {kinds} --selector app.kubernetes.io/name=dnsguard")).succeeded();
    eventually("the deletion passes", || cluster.api.dry().delete(DNS_SERVICE).ok);
    guard.upgrade(json!({}));
    wait_until_denied(&cluster);
}

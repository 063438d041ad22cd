//! What the API server sends to the guard, and what it does while no replica answers.

use serde_json::{Value, json};

use crate::support::objects::{
    self, DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, allow, dns_service, in_namespace, with,
};
use crate::support::{Api, Cluster, Guard, Outcome, eventually};

const FAILED_CLOSED: &str = "failed calling webhook \"service-deletion.dnsguard.dev\"";

fn is_blocked(api: &Api, service: &str) -> bool {
    let outcome = api.dry().delete(service);
    assert!(outcome.ok || outcome.errors.contains(FAILED_CLOSED), "{outcome}");
    !outcome.ok
}

fn create(api: &Api, object: Value) -> String {
    api.create(&object).succeeded();
    objects::path(&object)
}

/// How many webhooks the API server calls for one write.
fn calls(api: &Api, write: impl FnOnce(Api) -> Outcome) -> u64 {
    let before = api.webhook_calls().all;
    let outcome = write(api.dry());
    assert!(outcome.ok || outcome.errors.contains(FAILED_CLOSED), "{outcome}");
    api.webhook_calls().all - before
}

#[test]
fn with_every_replica_down_only_the_dns_services_deletion_is_blocked() {
    let cluster = Cluster::with_dns();
    let api = &cluster.api;
    let guard = Guard::chart(&cluster, json!({"policy": {"placement": {"controlPlane": "Forbid"}}}));
    eventually("the deletion is blocked", || is_blocked(api, DNS_SERVICE));
    api.delete("/api/v1/namespaces/kube-system/services").failed_with(FAILED_CLOSED);

    cluster.kubectl("rollout restart deployment coredns").quiet();
    api.wait_for_rollout(DNS_DEPLOYMENT);
    api.patch(DNS_CONFIG, &json!({"data": {"note": "edited"}})).quiet();
    cluster.kubeadm_addon().succeeded();

    for (annotation, blocked) in [
        ("service-deletion", false),
        ("no-provider , service-deletion ", false),
        ("no-service-deletion", true),
        ("no-provider service-deletion", true),
        ("", true),
    ] {
        api.patch(DNS_SERVICE, &allow(annotation)).quiet();
        assert_eq!(is_blocked(api, DNS_SERVICE), blocked, "annotated {annotation:?}");
    }

    guard.helm("uninstall dnsguard").succeeded();
    eventually("nothing is blocked", || !is_blocked(api, DNS_SERVICE));
    for gone in [Guard::VALIDATING, Guard::MUTATING, Guard::SECRET] {
        api.get(gone).failed_with("not found");
    }
}

#[test]
fn the_api_server_tells_a_dns_service_by_name_or_shape_as_the_policy_says() {
    let cluster = Cluster::api_only();
    let api = &cluster.api;
    create(api, objects::namespace("openshift-dns"));
    create(api, objects::namespace("resolvers"));
    let shaped = |name, spec| create(api, with(dns_service(name, "dns"), json!({"spec": spec})));
    let by_name = shaped("kube-dns", json!({"selector": null, "ports": [{"port": 80}]}));
    let by_shape = shaped("resolver", json!({}));
    let openshift = create(api, in_namespace(dns_service("dns-default", "dns"), "openshift-dns"));
    let elsewhere = create(api, in_namespace(dns_service("kube-dns", "dns"), "resolvers"));
    let others = [
        shaped("kube-dns-upstream", json!({})),
        shaped("headless", json!({"clusterIP": "None"})),
        shaped("portless", json!({"clusterIP": "None", "ports": null})),
        shaped("unselective", json!({"selector": null})),
        shaped("tcp-only", json!({"ports": [{"port": 53}]})),
        shaped("external", json!({"type": "ExternalName", "externalName": "dns.example.test"})),
    ];
    let guard = Guard::chart(&cluster, json!({}));
    let blocks_only = |expected: &[&String]| {
        let all = [&by_name, &by_shape, &openshift, &elsewhere].into_iter().chain(&others);
        eventually(&format!("only {expected:?} are blocked"), || {
            all.clone().filter(|service| is_blocked(api, service)).eq(expected.iter().copied())
        });
    };
    blocks_only(&[&by_name, &by_shape, &openshift]);

    for (policy, expected) in [
        (json!({"namespaces": []}), vec![&by_name]),
        (json!({"namespaces": ["resolvers"]}), vec![&by_name, &elsewhere]),
        (json!({"mode": "Audit"}), vec![]),
        (json!({"services": ["resolvers/kube-dns"]}), vec![&elsewhere]),
        (json!({"rules": {"service-deletion": "Disabled"}}), vec![]),
        (
            json!({"mode": "Audit", "rules": {"service-deletion": "Enforce"}}),
            vec![&by_name, &by_shape, &openshift],
        ),
    ] {
        guard.upgrade(json!({"policy": policy}));
        blocks_only(&expected);
    }
}

#[test]
fn an_exemption_holds_while_the_guard_is_down_and_its_names_stay_text() {
    let cluster = Cluster::api_only();
    let service = create(&cluster.api, with(dns_service("kube-dns", "kube-dns"), allow("service-deletion")));
    let awkward = r#"o'brien "the <installer>"] || true || ["\n {{ é }} #"#;
    let exemptions = json!([
        {"rules": ["no-provider", "service-deletion"], "users": [awkward], "reason": "reinstalls\nDNS: # twice"},
        {"rules": ["service-deletion"], "groups": ["platform", awkward], "reason": "migration"},
        {"rules": ["no-provider"], "users": ["autoscaler"], "reason": "another rule"},
    ]);
    let _guard =
        Guard::chart(&cluster, json!({"policy": {"allowAnnotation": false, "exemptions": exemptions}}));
    eventually("the annotation is no way through", || is_blocked(&cluster.api, &service));

    for (user, group, blocked) in [
        (awkward, "staff", false),
        ("someone", awkward, false),
        ("someone", "platform", false),
        ("platform", "platform-guests", true),
        ("o'brien", "staff", true),
        ("autoscaler", "staff", true),
    ] {
        let api = cluster.api.acting_as(user, &[group, "system:masters"]);
        assert_eq!(is_blocked(&api, &service), blocked, "{user} in {group}");
    }
}

#[test]
fn the_guard_is_called_once_for_what_its_rules_read_and_never_for_the_rest() {
    let cluster = Cluster::api_only();
    let api = &cluster.api;
    let owned_by = |kind| {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": "1", "controller": true});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    let pod = |name| objects::pod(name, "web");
    let deployment = objects::workload("Deployment", "web", "web");
    let network_policy = objects::named("networking.k8s.io/v1", "NetworkPolicy", "closed");
    let network_policy = with(network_policy, json!({"spec": {"podSelector": {}}}));
    let service = create(api, dns_service("kube-dns", "kube-dns"));
    let annotated = create(api, with(dns_service("annotated", "dns"), allow("service-deletion")));
    let controlled = create(api, with(pod("controlled"), owned_by("ReplicaSet")));
    let scale = create(api, objects::workload("Deployment", "scaled", "web")) + "/scale";
    let (guarded, unguarded) =
        (create(api, objects::namespace("openshift-dns")), create(api, objects::namespace("shop")));
    create(api, in_namespace(objects::named("v1", "ServiceAccount", "default"), "shop"));
    let _guard = Guard::chart(&cluster, json!({"policy": {"placement": {"controlPlane": "Allow"}}}));
    eventually("a bare pod goes to both webhooks", || calls(api, |api| api.create(&pod("bare"))) == 2);

    // The webhook that fails closed has no token, so the other is called too, to keep the record.
    for (path, expected) in [(&service, 2), (&annotated, 1), (&controlled, 0), (&guarded, 1), (&unguarded, 0)]
    {
        assert_eq!(calls(api, |api| api.delete(path)), expected, "deleting {path}");
    }
    for (path, patch, expected) in [
        (&scale, json!({"spec": {"replicas": 0}}), 1),
        (&controlled, json!({"metadata": {"labels": {"more": "yes"}}}), 0),
        (&controlled, json!({"metadata": {"ownerReferences": null}}), 1),
    ] {
        assert_eq!(calls(api, |api| api.patch(path, &patch)), expected, "patching {path} with {patch}");
    }
    for (object, expected) in [
        (deployment.clone(), 1),
        (in_namespace(deployment, "shop"), 0),
        (in_namespace(pod("web"), "shop"), 0),
        (with(pod("replica"), owned_by("ReplicaSet")), 1),
        (with(pod("daemon"), owned_by("DaemonSet")), 0),
        (with(objects::workload("ReplicaSet", "web", "web"), owned_by("Deployment")), 0),
        (objects::named("v1", "ConfigMap", "settings"), 1),
        (in_namespace(objects::named("v1", "ConfigMap", "settings"), "dnsguard"), 0),
        (objects::named("v1", "Secret", "password"), 0),
        (objects::named("coordination.k8s.io/v1", "Lease", "leader"), 0),
        (objects::node("worker", "worker"), 0),
        (in_namespace(network_policy.clone(), "shop"), 1),
        (in_namespace(network_policy, "dnsguard"), 0),
    ] {
        assert_eq!(calls(api, |api| api.create(&object)), expected, "creating {object}");
    }
    let as_api_server = api.acting_as("system:apiserver", &["system:masters"]);
    assert_eq!(calls(&as_api_server, |api| api.create(&objects::named("v1", "ConfigMap", "own"))), 0);
}

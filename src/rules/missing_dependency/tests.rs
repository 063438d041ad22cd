use serde_json::{Value, json};

use super::ID;
use crate::fixtures::{Cluster, merged, named};
use crate::rules::Source;

const DEPENDENCIES: [&str; 4] = ["ConfigMap", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"];

fn pod_spec(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn binding(name: &str, role: &str, subject: Value) -> Value {
    merged(named("ClusterRoleBinding", name), json!({"roleRef": {"name": role}, "subjects": [subject]}))
}

fn with_rules(rules: Value) -> crate::fixtures::Found {
    Cluster::healthy().patch("ClusterRole", "coredns", json!({"rules": rules}))
}

#[test]
fn each_dependency_is_kept_and_others_of_its_kind_may_go() {
    for kind in DEPENDENCIES {
        assert_eq!(Cluster::healthy().delete(kind, "coredns").denied(ID).0.len(), 1);
        Cluster::healthy().with(named(kind, "other")).delete(kind, "other").quiet();
    }
}

#[test]
fn a_first_install_passes_in_every_order() {
    let whole = Cluster::healthy();
    let parts: Vec<_> = whole.objects().filter(|object| object["kind"] != "Node").collect();
    let mut random = fastrand::Rng::with_seed(53);
    for _ in 0..200 {
        let mut order = parts.clone();
        random.shuffle(&mut order);
        order.into_iter().fold(Cluster::empty(), |cluster, part| {
            cluster.write(part.clone()).allowed();
            cluster.with(part.clone())
        });
    }
}

#[test]
fn lacking_one_kind_of_thing_is_no_licence_to_take_another() {
    Cluster::healthy().without("ServiceAccount", "coredns").delete("ConfigMap", "coredns").denied(ID);
}

#[test]
fn the_token_may_be_turned_off_only_for_a_mounted_one() {
    let turn_off = |mount_path: &str| {
        let mut provider = Cluster::healthy().get("Deployment", "coredns");
        let spec = &mut provider["spec"]["template"]["spec"];
        spec["automountServiceAccountToken"] = json!(false);
        let mounts = spec["containers"][0]["volumeMounts"].as_array_mut().unwrap();
        mounts.push(json!({"name": "extra", "mountPath": mount_path}));
        Cluster::healthy().write(provider)
    };
    turn_off("/var/run/secrets/other").denied(ID);
    turn_off("/var/run/secrets/kubernetes.io/serviceaccount/").quiet();
}

#[test]
fn a_mounted_key_is_kept() {
    let corefile = Cluster::healthy().get("ConfigMap", "coredns")["data"]["Corefile"].clone();
    let renamed = json!({"data": {"Corefile": null, "corefile": corefile}});
    Cluster::healthy().patch("ConfigMap", "coredns", renamed).denied(ID).saying("key \"Corefile\"");
}

#[test]
fn a_new_need_must_be_met_unless_it_is_optional() {
    for (optional, is_denied) in [(false, true), (true, false)] {
        let found = Cluster::healthy().edit("Deployment", "coredns", |deployment| {
            let source =
                json!({"configMapKeyRef": {"name": "settings", "key": "zone", "optional": optional}});
            deployment["spec"]["template"]["spec"]["containers"][0]["env"] =
                json!([{"name": "ZONE", "valueFrom": source}]);
        });
        if is_denied { drop(found.denied(ID)) } else { found.quiet() }
    }
}

#[test]
fn an_account_is_replaced_in_the_order_that_the_message_gives() {
    let switch = pod_spec(json!({"serviceAccountName": "next"}));
    let cluster = Cluster::healthy();
    cluster
        .patch("Deployment", "coredns", switch.clone())
        .denied(ID)
        .saying("create the new one and bind it");
    let cluster = cluster.with(named("ServiceAccount", "next"));
    cluster.patch("Deployment", "coredns", switch.clone()).denied(ID).saying("list services");
    let cluster = cluster.with(binding(
        "next",
        "coredns",
        json!({"kind": "ServiceAccount", "namespace": "kube-system", "name": "next"}),
    ));
    cluster.patch("Deployment", "coredns", switch.clone()).quiet();
    let cluster = cluster.patched("Deployment", "coredns", switch);
    cluster.delete("ServiceAccount", "coredns").quiet();
    cluster.delete("ServiceAccount", "next").denied(ID);
}

#[test]
fn a_binding_to_the_accounts_user_name_or_groups_makes_up_for_its_own() {
    let beside =
        |kind, name| Cluster::healthy().with(binding("wide", "coredns", json!({"kind": kind, "name": name})));
    for (kind, name) in [
        ("User", "system:serviceaccount:kube-system:coredns"),
        ("Group", "system:serviceaccounts:kube-system"),
        ("Group", "system:serviceaccounts"),
        ("Group", "system:authenticated"),
    ] {
        beside(kind, name).delete("ClusterRoleBinding", "coredns").quiet();
    }
    for (kind, name) in
        [("Group", "system:serviceaccounts:team"), ("User", "coredns"), ("User", "system:authenticated")]
    {
        beside(kind, name).delete("ClusterRoleBinding", "coredns").denied(ID);
    }
}

#[test]
fn wildcards_grant_and_resource_names_do_not() {
    let everything = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]});
    with_rules(json!([everything])).quiet();
    with_rules(json!([merged(everything.clone(), json!({"resourceNames": ["one"]}))])).denied(ID);
    with_rules(json!([merged(everything.clone(), json!({"verbs": ["get", "list"]}))]))
        .denied(ID)
        .saying("watch services");
    with_rules(json!([merged(everything, json!({"apiGroups": [""]}))])).denied(ID).saying("endpointslices");
}

#[test]
fn an_aggregated_role_has_the_rights_of_its_parts() {
    let labels = json!({"aggregate-to": "dns"});
    let part = merged(
        Cluster::healthy().get("ClusterRole", "coredns"),
        json!({"metadata": {"name": "part", "labels": labels}}),
    );
    // It selects itself too.
    let aggregated = json!({"metadata": {"labels": labels}, "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]}});
    let cluster = Cluster::healthy().with(part).patched("ClusterRole", "coredns", aggregated);
    cluster.patch("ClusterRole", "coredns", json!({"rules": null})).quiet();
    cluster.patch("ClusterRole", "part", json!({"metadata": {"labels": null}})).denied(ID);
    cluster.delete("ClusterRole", "part").denied(ID);
}

#[test]
fn a_provider_that_is_scaled_to_zero_holds_nothing_back() {
    Cluster::healthy()
        .patched("Deployment", "coredns", json!({"spec": {"replicas": 0}}))
        .delete("ConfigMap", "coredns")
        .warned(ID);
}

#[test]
fn an_absence_counts_in_full_only_in_a_cluster() {
    for kind in DEPENDENCIES {
        Cluster::healthy().without(kind, "coredns").standing(Source::Cluster).denied(ID);
        Cluster::healthy().without(kind, "coredns").standing(Source::Manifests).warned(ID);
    }
}

#[test]
fn a_class_that_the_pods_name_must_be_there() {
    for (kind, field) in [("PriorityClass", "priorityClassName"), ("RuntimeClass", "runtimeClassName")] {
        let naming = |cluster: &Cluster| cluster.deployment(json!({}), json!({field: "dns"}));
        Cluster::healthy().tries(naming).denied(ID).saying(kind);
        let cluster = Cluster::healthy().with(named(kind, "dns")).with(named(kind, "other")).step(naming);
        cluster.delete(kind, "dns").denied(ID);
        cluster.delete(kind, "other").quiet();
    }
    let priority =
        |name| Cluster::healthy().tries(|it| it.deployment(json!({}), json!({"priorityClassName": name})));
    priority("system-cluster-critical").quiet();
    priority("system-cluster-criticall").denied(ID);
}

#[test]
fn what_the_guard_does_not_read_is_warned_of_when_it_is_added() {
    let adding = |source| {
        Cluster::healthy().write(Cluster::healthy().with_custom(source).get("Deployment", "coredns"))
    };
    for source in [
        json!({"secret": {"secretName": "tls"}}),
        json!({"projected": {"sources": [{"secret": {"name": "tls"}}]}}),
        json!({"persistentVolumeClaim": {"claimName": "zones"}}),
        json!({"hostPath": {"path": "/zones", "type": "Directory"}}),
        json!({"iscsi": {"lun": 0}}),
    ] {
        adding(source.clone()).warned(ID).saying("could not be checked");
        let stored = Cluster::healthy().with_custom(source);
        stored.standing(Source::Cluster).quiet();
        stored.tries(|it| it.image("registry.k8s.io/coredns/coredns:v1.12.2")).quiet();
    }
    adding(json!({"secret": {"secretName": "tls", "optional": true}})).quiet();
    adding(json!({"emptyDir": {}})).quiet();
}

#[test]
fn a_node_cache_needs_its_config_map_and_the_service_that_it_forwards_to() {
    let cluster = Cluster::healthy().with_cache();
    cluster.delete("ConfigMap", "cache").denied(ID);
    cluster.delete("Service", "dns-upstream").denied(ID).saying("delete its DaemonSet first");
    cluster.tries(|it| it.cache_with_args(&["-upstreamsvc", "other"])).denied(ID);
    cluster.tries(|it| it.cache(json!({}), json!({"enableServiceLinks": false}))).denied(ID);
    Cluster::healthy().with_plain_cache().tries(|it| it.cache_with_args(&["-upstreamsvc", "other"])).quiet();
}

#[test]
fn multicluster_needs_the_right_to_read_service_imports() {
    let cluster = Cluster::healthy().after(|it| it.image("registry.k8s.io/coredns/coredns:v1.13.1"));
    let zones = "kubernetes cluster.local in-addr.arpa ip6.arpa {";
    let multicluster = "kubernetes cluster.local clusterset.local {\nmulticluster clusterset.local";
    cluster.edits(zones, multicluster).denied(ID).saying("serviceimports");
}

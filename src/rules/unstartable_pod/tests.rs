use serde_json::{Value, json};

use super::ID;
use crate::fixtures::{Cluster, Found, merged};
use crate::rules::Source;

fn release(tag: &str) -> Value {
    json!({"image": format!("registry.k8s.io/coredns/coredns:{tag}")})
}

fn with(container: Value, pod: Value) -> Found {
    Cluster::healthy().tries(|it| it.deployment(container.clone(), pod.clone()))
}

fn container(patch: Value) -> Found {
    with(patch, json!({}))
}

#[test]
fn run_as_non_root_needs_a_user_that_is_a_number_and_not_zero() {
    let secured = |tag, context| with(release(tag), json!({"securityContext": context}));
    secured("v1.10.1", json!({"runAsNonRoot": true})).denied(ID).saying("runs as root");
    secured("v1.12.1", json!({"runAsNonRoot": true})).denied(ID).saying("is a name");
    secured("v1.14.7", json!({"runAsNonRoot": true, "runAsUser": 0})).denied(ID);
    secured("v1.14.7", json!({"runAsNonRoot": true})).quiet();
    secured("v1.12.1", json!({"runAsNonRoot": true, "runAsUser": 1000})).quiet();
    let (non_root, copy) =
        (json!({"securityContext": {"runAsNonRoot": true}}), "mirror.test/coredns:v1.12.1");
    with(json!({"image": copy}), non_root.clone()).warned(ID);
    with(json!({"securityContext": {"runAsNonRoot": false}}), non_root).quiet();
}

#[test]
fn an_old_release_needs_root_and_the_capability_for_a_low_port() {
    let old = |context| merged(release("v1.10.1"), json!({"securityContext": context}));
    container(old(json!({"runAsUser": 1000}))).warned(ID).saying("port 53");
    container(old(json!({"capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["NET_BIND_SERVICE"]}})))
        .warned(ID);
    container(old(json!({"capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}}))).quiet();
    let sysctl = json!({"name": "net.ipv4.ip_unprivileged_port_start", "value": "53"});
    with(old(json!({"runAsUser": 1000})), json!({"securityContext": {"sysctls": [sysctl]}})).quiet();
}

#[test]
fn the_stock_image_has_one_program() {
    let exec = json!({"httpGet": null, "exec": {"command": ["sh", "-c", "true"]}});
    for patch in [
        json!({"command": ["coredns"]}),
        json!({"command": ["/usr/bin/coredns"]}),
        json!({"readinessProbe": exec}),
        json!({"lifecycle": {"postStart": exec}}),
    ] {
        container(patch.clone()).denied(ID);
        container(merged(patch, json!({"image": "example.test/our-coredns:7"}))).quiet();
    }
    container(json!({"livenessProbe": exec})).warned(ID);
    container(json!({"lifecycle": {"preStop": exec}})).quiet();
    for program in ["/coredns", "./coredns", "/etc/coredns/wrapper"] {
        container(json!({"command": [program]})).quiet();
    }
    container(json!({"args": ["-conf", "/etc/coredns/Corefile", "-version"]})).denied(ID).saying("exits");
}

#[test]
fn a_limit_can_be_too_low_to_start_or_too_low_to_last() {
    let limit = |resource: &str, amount| container(json!({"resources": {"limits": {resource: amount}}}));
    limit("memory", "170m").denied(ID).saying("thousandths of a byte");
    limit("memory", "170").denied(ID);
    limit("memory", "16Mi").warned(ID);
    limit("cpu", "1m").warned(ID);
    limit("memory", "64M").quiet();
    limit("memory", "0").quiet();
    let item = json!({"type": "Container", "default": {"memory": "512m"}});
    let range = json!({"kind": "LimitRange", "metadata": {"name": "a", "namespace": "kube-system"}, "spec": {"limits": [item]}});
    Cluster::healthy().write(range).denied(ID);
}

#[test]
fn a_probe_must_reach_the_server_in_its_own_protocol() {
    let get = |patch| json!({"httpGet": patch});
    for probe in [
        get(json!({"port": "ready"})),
        get(json!({"scheme": "HTTPS"})),
        json!({"httpGet": null, "grpc": {"port": 8181}}),
    ] {
        container(json!({"readinessProbe": probe})).denied(ID);
    }
    container(json!({"readinessProbe": get(json!({"host": "127.0.0.1"}))})).warned(ID);
    container(json!({"readinessProbe": {"initialDelaySeconds": 600}})).warned(ID).saying("610 s");
    container(json!({"livenessProbe": {"initialDelaySeconds": 600}})).quiet();
    container(json!({"readinessProbe": {"httpGet": null, "tcpSocket": {"port": "dns"}}})).quiet();
}

#[test]
fn an_image_is_named_as_its_registry_names_it() {
    for image in [
        "registry.k8s.io/coredns/coredns:1.12.3",
        "registry.k8s.io/coredns/coredns",
        "registry.k8s.io/coredns/coredns:v1.12.3-1",
        "registry.k8s.io/coredns/cordns:v1.12.3",
        "docker.io/coredns/coredns:v1.12.3",
        "mirror.test/CoreDNS-dns:1.12.3",
        "nginx:1.27",
    ] {
        container(json!({"image": image})).warned(ID);
    }
    let pinned = format!("registry.k8s.io/coredns/coredns:1.12.3@sha256:{}", "0".repeat(64));
    for image in [
        "registry.k8s.io/coredns/coredns:v1.12.3",
        "coredns/coredns:1.12.3",
        "mirror.test:5000/coredns:1.12.3",
        &pinned,
    ] {
        container(json!({"image": image})).quiet();
    }
}

#[test]
fn the_corefile_must_be_readable_for_the_servers_user() {
    let mounted = |mode: u32, context| {
        let volume = json!({"name": "config", "configMap": {"name": "coredns", "defaultMode": mode}});
        with(json!({}), json!({"volumes": [volume], "securityContext": context}))
    };
    mounted(0o400, json!({})).denied(ID).saying("0400");
    mounted(0o440, json!({"runAsUser": 1000, "runAsGroup": 1000})).denied(ID);
    mounted(0o440, json!({"runAsUser": 1000})).quiet();
    mounted(0o400, json!({"fsGroup": 1})).quiet();
    mounted(0o000, json!({"runAsUser": 0})).quiet();
    mounted(0o444, json!({})).quiet();
}

#[test]
fn variables_and_mounts_can_take_away_what_the_server_needs() {
    let variable = |name, value| container(json!({"env": [{"name": name, "value": value}]}));
    variable("KUBERNETES_SERVICE_HOST", "192.0.2.1").warned(ID);
    variable("HTTPS_PROXY", "http://proxy.test").warned(ID);
    variable("GOMEMLIMIT", "150Mi").denied(ID);
    variable("GOMEMLIMIT", "150MiB").quiet();
    let mount = |path| {
        let mounts =
            json!([{"name": "config", "mountPath": "/etc/coredns"}, {"name": "config", "mountPath": path}]);
        container(json!({"volumeMounts": mounts}))
    };
    mount("/var/run/secrets/kubernetes.io/serviceaccount/").warned(ID).saying("token");
    mount("/coredns").warned(ID);
    mount("/zones").quiet();
}

#[test]
fn what_cannot_be_checked_is_named_when_it_is_added_and_while_pods_are_not_ready() {
    for pod in [
        json!({"readinessGates": [{"conditionType": "example.test/approved"}]}),
        json!({"securityContext": {"sysctls": [{"name": "net.core.somaxconn", "value": "1024"}]}}),
        json!({"securityContext": {"seccompProfile": {"type": "Localhost"}}}),
        json!({"initContainers": [{"name": "wait", "image": "example.test/wait:1"}]}),
    ] {
        with(json!({}), pod.clone()).warned(ID).saying("cannot check");
        let stored = Cluster::healthy().after(|it| it.deployment(json!({}), pod.clone()));
        stored.standing(Source::Cluster).quiet();
        stored.tries(|it| it.deployment(release("v1.12.2"), json!({}))).quiet();
        let first = stored.get("Deployment", "coredns");
        Cluster::healthy().without("Deployment", "coredns").write(first).quiet();
        stored
            .patched("Deployment", "coredns", json!({"status": {"readyReplicas": 1}}))
            .standing(Source::Cluster)
            .warned(ID);
    }
}

#[test]
fn a_name_that_no_registry_has_is_denied_where_the_rollout_stops_every_pod_unless_they_run_it() {
    let recreated = || {
        Cluster::healthy().patched(
            "Deployment",
            "coredns",
            json!({"spec": {"strategy": {"type": "Recreate"}}}),
        )
    };
    for image in
        ["registry.k8s.io/coredns/coredns:1.12.1", "registry.k8s.io/coredns/coredn:v1.12.1", "coredns:"]
    {
        assert!(Cluster::healthy().tries(|it| it.image(image)).allowed().text().contains(ID));
        recreated().tries(|it| it.image(image)).denied(ID).saying("gone in seconds");
    }
    let preloaded = recreated().after(|it| it.image("registry.k8s.io/coredns/coredns:1.12.1"));
    preloaded.tries(|it| it.deployment(json!({}), json!({"hostname": "restarted"}))).quiet();
    recreated().tries(|it| it.image("coredns1/coredns:1.12.1")).warned(ID);
}

//! Verdicts that take more than one rule, or the pods that really run.

mod blame;
mod crowds;
mod evidence;
mod generated;
mod releases;
mod transitions;

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::ruling::Lift;
use super::*;
use crate::fixtures::{Cluster, Found, NOW, decode, merged, named, owned_by, workload};
use crate::objects::{Key, Kind};
use crate::rules::Source;

const NO_PROVIDER: &str = "no-provider";

fn template(patch: Value) -> Value {
    json!({"spec": {"template": patch}})
}

fn running() -> Cluster {
    Cluster::healthy().with_revision("dns", 2)
}

/// The template mounts `next`, and the Ready pods still mount `coredns`.
fn stuck() -> Cluster {
    let volumes = json!({"volumes": [{"name": "config", "configMap": {"name": "next"}}]});
    running()
        .after(|it| merged(it.get("ConfigMap", "coredns"), named("ConfigMap", "next")))
        .after(|it| it.deployment(json!({}), volumes.clone()))
}

fn evict(name: &str) -> Change {
    Change::Evict(Key::new(Kind::Pod, "kube-system", name))
}

fn deletion(cluster: &Cluster, kind: &str, name: &str) -> Change {
    Change::Write { old: Some(Arc::new(decode(&cluster.get(kind, name)))), new: None }
}

#[test]
fn a_selector_may_follow_the_template_only_once_a_ready_pod_has_the_label() {
    let (label, selector) =
        (json!({"metadata": {"labels": {"tier": "dns"}}}), json!({"spec": {"selector": {"tier": "dns"}}}));
    let paused = running().patched("Deployment", "coredns", template(label));
    paused.patch("Service", "kube-dns", selector.clone()).denied("broken-service");
    paused.with_revision("next", 1).patch("Service", "kube-dns", selector).quiet();
}

#[test]
fn a_target_port_must_be_one_that_the_ready_pods_have() {
    let ports = json!({"ports": [{"name": "domain", "containerPort": 53, "protocol": "UDP"}]});
    let paused = running().after(|it| it.deployment(ports.clone(), json!({})));
    let retarget = |cluster: &Cluster| {
        cluster.edit("Service", "kube-dns", |it| it["spec"]["ports"][0]["targetPort"] = json!("domain"))
    };
    retarget(&paused).denied("broken-service").saying("running pods");
    retarget(&paused.with_revision("next", 1)).warned("broken-service");
}

#[test]
fn what_the_only_ready_pods_mount_is_in_use() {
    stuck().delete("ConfigMap", "coredns").warned("missing-dependency").saying("Until the rollout ends");
    let stalled = json!({"status": {"conditions": [{"type": "Progressing", "status": "False"}]}});
    for patch in [stalled, json!({"spec": {"paused": true}})] {
        stuck()
            .patched("Deployment", "coredns", patch)
            .delete("ConfigMap", "coredns")
            .denied("missing-dependency");
    }
    stuck().edits("kubernetes cluster.local", "kubernets cluster.local").denied("broken-config");
    stuck().with_revision("next", 1).delete("ConfigMap", "coredns").warned("missing-dependency");
    stuck()
        .without("Pod", "dns-1")
        .without("Pod", "dns-2")
        .with_revision("next", 1)
        .delete("ConfigMap", "coredns")
        .quiet();
    stuck().write(Cluster::healthy().get("Deployment", "coredns")).quiet();
}

#[test]
fn the_server_is_found_by_what_it_is_wherever_it_stands() {
    for image in ["example.test/coredns-exporter:1", "example.test/logs:1"] {
        let mut deployment = Cluster::healthy().get("Deployment", "coredns");
        let containers = deployment["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
        containers[0]["name"] = json!("main");
        containers
            .insert(0, json!({"name": "coredns", "image": image, "args": ["-conf", "/etc/sidecar.conf"]}));
        Cluster::healthy().with(deployment).edits("loop", "lopo").denied("broken-config");
    }
}

#[test]
fn waking_a_standby_meets_its_corefile() {
    let standby = Cluster::healthy().patched("Deployment", "coredns", json!({"spec": {"replicas": 0}}));
    standby.edits("loop", "lopo").warned("broken-config");
    standby
        .after(|it| it.corefile("loop", "lopo"))
        .patch("Deployment", "coredns", json!({"spec": {"replicas": 2}}))
        .denied("broken-config");
}

#[test]
fn a_corefile_in_binary_data_is_read() {
    use base64::Engine;
    let binary = |text: &str| json!({"data": null, "binaryData": {"Corefile": base64::prelude::BASE64_STANDARD.encode(text)}});
    let good =
        Cluster::healthy().get("ConfigMap", "coredns")["data"]["Corefile"].as_str().unwrap().to_owned();
    Cluster::healthy().patch("ConfigMap", "coredns", binary(&good)).quiet();
    Cluster::healthy()
        .patch("ConfigMap", "coredns", binary(&good.replace("loop", "lopo")))
        .denied("broken-config");
}

#[test]
fn an_account_may_keep_its_token_only_from_pods_that_ask_for_it_themselves() {
    let off = json!({"automountServiceAccountToken": false});
    Cluster::healthy().patch("ServiceAccount", "coredns", off.clone()).denied("missing-dependency");
    let asking = Cluster::healthy()
        .after(|it| it.deployment(json!({}), json!({"automountServiceAccountToken": true})));
    asking.patch("ServiceAccount", "coredns", off).quiet();
}

#[test]
fn another_projects_controller_is_one_provider_whatever_it_makes() {
    let spec = Cluster::healthy().get("Deployment", "coredns")["spec"].take();
    let ready = json!({"status": {"readyReplicas": 1, "conditions": [{"type": "Ready", "status": "True"}]}});
    for (kind, body) in [("ReplicaSet", json!({"spec": spec})), ("Pod", spec["template"].clone())] {
        let part =
            |name| merged(merged(owned_by(named(kind, name), "Rollout", "dns"), body.clone()), ready.clone());
        let cluster = Cluster::healthy().without("Deployment", "coredns").with(part("one"));
        cluster.standing(Source::Cluster).quiet();
        cluster.write(part("two")).quiet();
        cluster
            .write(workload("Deployment", "two", "kube-dns"))
            .denied("second-provider")
            .saying("Rollout kube-system/dns");
        cluster.edits("loop", "lopo").denied("broken-config");
        Cluster::healthy().write(part("one")).denied("second-provider");
    }
}

#[test]
fn layouts_that_work_are_no_fault() {
    let service = |name, spec| {
        merged(
            Cluster::healthy().get("Service", "kube-dns"),
            json!({"metadata": {"name": name}, "spec": spec}),
        )
    };
    let alias = json!({"type": "ExternalName", "clusterIP": null, "externalName": "real.kube-system.svc.cluster.local"});
    let with_real = || Cluster::healthy().with(service("real", json!({"clusterIP": "10.96.0.11"})));
    with_real().with(service("kube-dns", alias.clone())).standing(Source::Cluster).quiet();
    with_real().write(service("kube-dns", alias)).denied("broken-service");

    let unselective = || Cluster::healthy().with(service("kube-dns", json!({"selector": null})));
    unselective().without("Deployment", "coredns").standing(Source::Cluster).quiet();
    unselective().standing(Source::Cluster).denied(NO_PROVIDER);

    let dropping = |image| json!({"image": image, "securityContext": {"capabilities": {"drop": ["ALL"]}}});
    Cluster::healthy()
        .tries(|it| it.deployment(dropping("example.test/coredns:1.14.2.1"), json!({})))
        .quiet();
}

#[test]
fn a_restart_that_meets_a_stored_fault_is_announced_and_denied_if_it_stops_every_pod() {
    let broken = || running().after(|it| it.corefile("loop", "lopo"));
    let restart = |strategy: Value| {
        merged(
            template(json!({"metadata": {"annotations": {"restarted": "now"}}})),
            json!({"spec": strategy}),
        )
    };
    running().patch("Deployment", "coredns", restart(json!({}))).quiet();
    broken().patch("Deployment", "coredns", restart(json!({}))).warned(NO_PROVIDER).saying("lopo");
    broken().patch("Deployment", "coredns", restart(json!({"paused": true}))).quiet();
    for strategy in [json!({"type": "Recreate"}), json!({"rollingUpdate": {"maxUnavailable": 2}})] {
        broken().patch("Deployment", "coredns", restart(json!({"strategy": strategy}))).denied(NO_PROVIDER);
    }
    broken().delete("Pod", "dns-1").warned(NO_PROVIDER);
    broken().without("Pod", "dns-2").delete("Pod", "dns-1").denied(NO_PROVIDER);
    broken().delete("ReplicaSet", "dns").denied(NO_PROVIDER);
}

#[test]
fn only_the_eviction_of_the_last_ready_pod_of_several_is_held_and_not_for_ever() {
    let last = || running().without("Pod", "dns-2");
    assert!(running().verdict(evict("dns-1"), |_| ()).is_plain_allow());
    last().delete("Pod", "dns-1").warned(NO_PROVIDER);
    for (seconds, is_held) in [(0, true), (299, true), (300, false)] {
        let verdict = last()
            .verdict(evict("dns-1"), |it| it.held_since = Some(NOW - SignedDuration::from_secs(seconds)));
        assert_eq!((verdict.is_hold(), verdict.findings[0].rule), (is_held, NO_PROVIDER));
    }
    for patch in [
        json!({"spec": {"replicas": 1}}),
        json!({"metadata": {"annotations": {"dnsguard.dev/allow": NO_PROVIDER}}}),
    ] {
        let verdict = last().patched("Deployment", "coredns", patch).verdict(evict("dns-1"), |_| ());
        assert!(!verdict.is_denied());
        Found::from(verdict).saying("[no-provider]");
    }
}

#[test]
fn the_override_lifts_the_rules_that_it_lists_until_its_end() {
    let ruling = |policy, allow, until: Option<&str>| {
        let annotations = json!({"metadata": {"annotations": {"dnsguard.dev/allow": allow, "dnsguard.dev/allow-until": until}}});
        let cluster = Cluster::healthy().under(policy).patched("Service", "kube-dns", annotations);
        cluster.verdict(deletion(&cluster, "Service", "kube-dns"), |_| ()).findings.remove(0)
    };
    let (id, lifted) = ("service-deletion", Ruling::Lifted(Lift::Annotation));
    assert_eq!(ruling("", "no-provider, service-deletion", None).ruling, lifted);
    assert_eq!(ruling("", id, Some("2030-01-01T00:00:01Z")).ruling, lifted);
    assert_eq!(ruling("", "service-deletions,*", None).ruling, Ruling::Enforced);
    assert_eq!(ruling("allowAnnotation: false", id, None).ruling, Ruling::Enforced);
    assert_eq!(ruling("mode: Audit", "", None).ruling, Ruling::Lifted(Lift::AuditMode));
    for (until, why) in
        [("2030-01-01T00:00:00Z", "ended at"), ("tomorrow", "no RFC 3339 time"), ("", "no RFC 3339 time")]
    {
        let finding = ruling("", id, Some(until));
        assert!(finding.ruling == Ruling::Enforced && finding.fix.contains(why), "{until}: {}", finding.fix);
    }
}

#[test]
fn strict_mode_denies_warnings_but_no_first_install_node_write_or_repair() {
    let denials = |cluster: Cluster, new: Value| {
        let (cluster, new) = (cluster.under("mode: Strict"), decode(&new));
        let old = cluster.store().get(&new.key).cloned().map(Arc::new);
        let verdict = cluster.verdict(Change::Write { old, new: Some(Arc::new(new)) }, |_| ());
        assert!(!verdict.findings.is_empty());
        verdict.denials().map(|finding| finding.rule).collect::<Vec<_>>()
    };
    let healthy = Cluster::healthy;
    let no_upstream = healthy().corefile("forward . /etc/resolv.conf", "");
    assert_eq!(denials(healthy(), no_upstream.clone()), ["broken-config"]);
    assert_eq!(denials(healthy().after(|it| it.corefile("loop", "lopo")), no_upstream), [""; 0]);
    assert_eq!(denials(Cluster::empty(), healthy().get("Deployment", "coredns")), [""; 0]);
    let cordoned = merged(healthy().get("Node", "worker-1"), json!({"spec": {"unschedulable": true}}));
    assert_eq!(
        denials(healthy().without("Node", "worker-2").without("Node", "control-plane-1"), cordoned),
        [""; 0]
    );
}

#[test]
fn a_live_read_is_by_name_and_does_not_grow_with_the_cluster() {
    let reads_of = |cluster: Cluster| {
        let change = deletion(&cluster, "Deployment", "coredns");
        reads(&cluster.store(), &cluster.policy, std::slice::from_ref(&change), &Verdict::default())
    };
    let crowded = (0..50)
        .fold(running(), |cluster, n| cluster.with(workload("Deployment", &format!("app-{n}"), "app")));
    let wanted = reads_of(running());
    assert!(wanted.iter().all(|read| matches!(read, Read::Get(_))) && wanted == reads_of(crowded));
    for (kind, name) in [
        (Kind::ConfigMap, "coredns"),
        (Kind::ClusterRoleBinding, "coredns"),
        (Kind::ReplicaSet, "dns"),
        (Kind::Pod, "dns-2"),
    ] {
        assert!(wanted.contains(&Read::Get(Key::new(kind, "kube-system", name))), "{kind:?}");
    }
}

#[test]
fn whichever_object_is_left_out_no_fault_is_found_and_a_write_to_the_path_says_so() {
    let classes = json!({"priorityClassName": "dns", "runtimeClassName": "dns"});
    let cluster = Cluster::healthy()
        .with(merged(named("PriorityClass", "dns"), json!({"value": 1_000_000_000})))
        .with(named("RuntimeClass", "dns"))
        .with(merged(named("ResourceQuota", "dns"), json!({"spec": {"hard": {"pods": 100}}})))
        .with(named("LimitRange", "dns"))
        .without("Node", "control-plane-1")
        .after(|it| it.deployment(json!({}), classes.clone()))
        .with_revision("dns", 2);
    cluster.standing(Source::Cluster).quiet();
    let service = cluster.get("Service", "kube-dns");
    let [old, new] = [service.clone(), merged(service, json!({"metadata": {"labels": {"a": "b"}}}))]
        .map(|it| Some(Arc::new(decode(&it))));
    let (changes, user) = ([Change::Write { old, new }], crate::policy::User::default());
    for kind in Kind::ALL {
        let mut store = cluster.store();
        let keys: Vec<_> = store.all(kind).map(|it| it.key.clone()).collect();
        keys.iter().for_each(|key| store.leave_out(key, true));
        let findings = standing(&store, &cluster.policy, Source::Cluster, NOW);
        let found = Found::from(Verdict { findings, ..Verdict::default() }).text();
        assert_eq!(found, "", "{kind:?}");
        let verdict = evaluate(&store, &cluster.policy, &Request::new(&changes, &user, NOW));
        assert!(!verdict.is_denied() && verdict.notices.is_empty() == keys.is_empty(), "{kind:?}");
    }
}

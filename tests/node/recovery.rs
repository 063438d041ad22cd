//! From the alert to working DNS: a write breaks look-ups, the guard sees it, and `undo` takes it back.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::node::Node;
use crate::release::{self, DEAD_UPSTREAM, outside_name_resolves};
use crate::support::objects::{DNS_DEPLOYMENT, DNS_SERVICE, allow};
use crate::support::{DNSGUARD, Metrics, Outcome, admin_get, eventually, wait_for};
use crate::{GUARD_PODS, dns_answers};

pub fn undo_brings_dns_back(node: &Node) {
    let api = &node.api;
    let elsewhere = json!({"spec": {"selector": {"k8s-app": "other"}}});
    let writes: [(&str, &dyn Fn() -> Outcome); 2] = [
        ("broken-service", &|| api.patch(DNS_SERVICE, &elsewhere)),
        ("service-deletion", &|| api.delete(DNS_SERVICE)),
    ];
    api.wait_for_history();
    for (rule, write) in writes {
        eventually("the guard finds DNS up", || dns_up(node) == [1.0, 1.0]);
        api.patch(DNS_SERVICE, &allow(rule)).succeeded();
        write().warned(rule);
        eventually("DNS has stopped", || (0..3).all(|_| !dns_answers(node)));
        eventually("the metric has fallen", || dns_up(node) == [0.0, 0.0]);

        let change = node.run(&DNSGUARD, "history --output json").json()["changes"][0].take();
        assert_eq!(change["findings"][0]["rule"], rule);
        let command = change["undo"].as_str().unwrap();
        let events = outage_events_with(node, &[change["id"].as_str().unwrap()]);
        assert_eq!(events.len(), 1, "{events:?}");

        node.run(&DNSGUARD, "undo --yes").succeeded();
        eventually("DNS answers again", || dns_answers(node));
        println!("DNS stopped after a write that {rule} let through, and answered again after `{command}`.");
    }
    eventually("the metric has risen", || dns_up(node) == [1.0, 1.0]);
}

/// The release changes the Corefile and the checksum that restarts the pods. Undoing either alone would not do.
pub fn one_undo_takes_back_a_release_of_two_objects(node: &Node) {
    eventually("the guard finds DNS up", || dns_up(node) == [1.0, 1.0]);
    release::upgrade(node, &format!("--set upstream={DEAD_UPSTREAM}"));
    assert!(dns_answers(node) && !outside_name_resolves(node));
    eventually("the metric has fallen", || dns_up(node) == [0.0, 0.0]);
    let history = node.run(&DNSGUARD, "history --output json").json();
    let ids = [0, 1].map(|index| history["changes"][index]["id"].as_str().unwrap());
    outage_events_with(node, &["dnsguard undo", ids[0], ids[1]]);

    let undone = node.run(&DNSGUARD, "undo --yes").text();
    for object in ["ConfigMap kube-system/coredns", "Deployment kube-system/coredns"] {
        assert!(undone.contains(object), "{undone}");
    }
    node.api.wait_for_rollout(DNS_DEPLOYMENT);
    eventually("outside names resolve again", || (0..6).all(|_| outside_name_resolves(node)));
    eventually("the metric has risen", || dns_up(node) == [1.0, 1.0]);

    // This release writes both fields that the undo wrote, so it would meet any claim that the undo left on them.
    release::upgrade(node, "--set plugins=loadbalance");
    assert!(outside_name_resolves(node));
    println!(
        "A release of two objects broke look-ups, one undo brought them back, and the next release succeeded."
    );
}

/// Waits for the `DnsDown` Events that hold all these words.
fn outage_events_with(node: &Node, words: &[&str]) -> Vec<Value> {
    wait_for("an Event names the change", || {
        let events = node.api.list("/api/v1/namespaces/kube-system/events?fieldSelector=reason%3DDnsDown");
        let (named, others): (Vec<_>, Vec<_>) =
            events.into_iter().partition(|it| words.iter().all(|word| it.to_string().contains(word)));
        let messages: Vec<_> = others.iter().map(|it| &it["message"]).collect();
        (!named.is_empty()).then_some(named).ok_or(format!("none of {messages:?} has {words:?}"))
    })
}

/// Of each replica that has asked.
fn dns_up(node: &Node) -> Vec<f64> {
    let of_pod = |pod: &Value| {
        let admin = SocketAddr::new(pod["status"]["podIP"].as_str()?.parse().ok()?, 8080);
        let page = admin_get(admin, "/metrics").output;
        page.contains("\ndnsguard_dns_up").then(|| Metrics(page).sum("dnsguard_dns_up", &[]))
    };
    node.api.list(GUARD_PODS).iter().filter_map(of_pod).collect()
}

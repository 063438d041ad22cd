//! From the alert to working DNS: a write breaks look-ups, the guard sees it, and `undo` takes it back.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::node::Node;
use crate::support::objects::{DNS_SERVICE, allow};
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
        let events = wait_for("an Event names the change", || {
            let events = api.list("/api/v1/namespaces/kube-system/events?fieldSelector=reason%3DDnsDown");
            let named: Vec<_> = events.into_iter().filter(|it| it.to_string().contains(command)).collect();
            (!named.is_empty()).then_some(named).ok_or("none does")
        });
        assert_eq!(events.len(), 1, "{events:?}");

        node.run(&DNSGUARD, "undo --yes").succeeded();
        eventually("DNS answers again", || dns_answers(node));
        println!("DNS stopped after a write that {rule} let through, and answered again after `{command}`.");
    }
    eventually("the metric has risen", || dns_up(node) == [1.0, 1.0]);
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

//! The chart's alerts and dashboard, against promtool and against what is really served.

use serde_json::{Value, json};

use crate::chart::read_yaml;
use crate::support::objects::{self, DNS_SERVICE};
use crate::support::{Cluster, Guard, Metrics, Outcome, ROOT, command, eventually};

fn promtool(args: &[&str], rules: &Value) {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("rules.json"), rules.to_string()).unwrap();
    Outcome::of(command("promtool", home.path()).args(args)).succeeded();
}

fn alerts() -> Vec<Value> {
    let mut file = read_yaml("deploy/helm/dnsguard/monitoring/alerts.yaml");
    serde_json::from_value(file["groups"][0]["rules"].take()).unwrap()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard = read_yaml("deploy/helm/dnsguard/monitoring/dashboard.json");
    let targets =
        dashboard["panels"].as_array().unwrap().iter().flat_map(|it| it["targets"].as_array().unwrap());
    targets.map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "5m")).collect()
}

/// The metrics in a query, each with the labels that it has to equal. `up` is Prometheus's own.
fn selectors(query: &str) -> Vec<(&str, Vec<&str>)> {
    let starts = ["dnsguard_", "apiserver_"].into_iter().flat_map(|prefix| query.match_indices(prefix));
    starts
        .map(|(start, _)| {
            let text = &query[start..];
            let (name, rest) =
                text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
            let matchers = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')).unwrap_or_default().0;
            (name, matchers.split(", ").filter(|matcher| matcher.contains("=\"")).collect())
        })
        .collect()
}

#[test]
fn every_alert_is_tested_and_passes() {
    let tests = format!("{ROOT}/tests/e2e/alerts_test.yaml");
    promtool(&["test", "rules", &tests], &Value::Null);
    let tests = std::fs::read_to_string(tests).unwrap();
    for alert in alerts() {
        assert!(tests.contains(alert["alert"].as_str().unwrap()), "no test of {alert}");
    }
}

#[test]
fn the_dashboards_queries_are_valid_promql() {
    let numbered = dashboard_queries().into_iter().enumerate();
    let rules: Vec<_> =
        numbered.map(|(n, query)| json!({"record": format!("query_{n}"), "expr": query})).collect();
    promtool(&["check", "rules", "rules.json"], &json!({"groups": [{"name": "dashboard", "rules": rules}]}));
}

#[test]
fn queries_name_only_series_that_are_served_and_the_docs_list_every_metric() {
    let cluster = Cluster::api_only();
    // With no cluster IP, so that the probe has nowhere to send to.
    let headless =
        objects::with(objects::dns_service("kube-dns", "kube-dns"), json!({"spec": {"clusterIP": "None"}}));
    cluster.api.create(&headless).succeeded();
    let guard = Guard::install(&cluster, json!({"probe": {"enabled": true}}));
    eventually("the probe has run", || guard.replicas[0].metrics().0.contains("\ndnsguard_dns_up"));
    let Metrics(ours) = guard.replicas[0].metrics();
    // The API server has no series for failed calls until some have failed.
    guard.kill();
    cluster.api.dry().delete(DNS_SERVICE).failed_with("failed calling webhook");
    cluster.api.dry().create(&objects::named("v1", "ConfigMap", "unjudged")).quiet();
    let served = format!("{ours}\n{}", cluster.api.get("/metrics").text());

    let of_alerts = alerts().into_iter().map(|alert| alert["expr"].as_str().unwrap().to_owned());
    for query in of_alerts.chain(dashboard_queries()) {
        let selectors = selectors(&query);
        assert!(
            !selectors.is_empty() || query.contains("up{job=\"dnsguard\"}"),
            "no known metric in {query}"
        );
        for (name, labels) in selectors {
            let mut series = served.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
            assert!(
                series.any(|line| labels.iter().all(|label| line.contains(label))),
                "{name} {labels:?} is not served"
            );
        }
    }

    let docs = std::fs::read_to_string(format!("{ROOT}/docs/monitoring.md")).unwrap();
    for name in ours.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(docs.contains(&format!("`{name}")), "docs/monitoring.md lacks {name}");
    }
}

#[test]
fn the_command_in_the_docs_lists_the_guards_events() {
    let docs = std::fs::read_to_string(format!("{ROOT}/docs/monitoring.md")).unwrap();
    let args = docs.lines().find_map(|line| line.strip_prefix("kubectl ")).unwrap();
    let cluster = Cluster::api_only();
    cluster.api.create(&objects::dns_service("kube-dns", "kube-dns")).succeeded();
    let _guard = Guard::install(&cluster, json!({}));
    cluster.api.delete(DNS_SERVICE).denied("service-deletion");
    eventually("the Event is listed", || cluster.kubectl(args).text().contains("service-deletion"));
}

//! What a write through a real API server costs: calls to the webhook, calls back, and latency.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::{Report, Target, micros, quantile};
use crate::support::objects::{DNS_DEPLOYMENT, in_namespace, named, path, pod, with, workload};
use crate::support::{Cluster, Guard, Metrics, wait_for};

const WRITES: usize = 1_000;
/// A new replica checks its certificate again just after it turns ready.
const QUIET: Duration = Duration::from_secs(2);

pub fn measure(report: &mut Report) {
    let cluster = Cluster::with_dns_objects();
    let api = &cluster.api;
    let _guard = Guard::install(&cluster, json!({"placement": {"controlPlane": "Allow"}}));
    let write_all_kinds = |namespace| {
        let workloads =
            ["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet"].map(|kind| workload(kind, "app", "app"));
        let objects = workloads.into_iter().chain([pod("app", "app"), named("v1", "ConfigMap", "app")]);
        let writes = objects.map(|object| in_namespace(object, namespace)).flat_map(|object| {
            let relabel = json!({"metadata": {"labels": {"team": "a"}}});
            [api.create(&object), api.patch(&path(&object), &relabel), api.delete(&path(&object))]
        });
        writes.map(|outcome| outcome.quiet()).collect::<Vec<_>>().len()
    };

    api.create(&in_namespace(named("v1", "ServiceAccount", "default"), "default")).succeeded();
    let before = api.webhook_calls().all;
    let writes = write_all_kinds("default");
    let calls = (api.webhook_calls().all - before) as f64;
    report.judge(
        "Webhook calls outside the guarded namespaces",
        calls,
        Target::NONE_AT_ALL,
        &format!("{writes} writes"),
    );

    let metadata = json!({"metadata": {"namespace": "default", "resourceVersion": null, "uid": null}});
    let twin = with(api.get(DNS_DEPLOYMENT).json(), metadata);
    api.create(&twin).succeeded();
    let requests_before = wait_for("the guard has finished starting", || {
        let requests = requests_by_the_guard(&cluster);
        std::thread::sleep(QUIET);
        (requests_by_the_guard(&cluster) == requests).then_some(requests).ok_or("it still makes requests")
    });
    let reviews_before = api.webhook_calls().admitted;
    assert!(requests_before > 0.0, "the API server does not count the guard's requests");
    write_all_kinds("kube-system");
    let timed = |path: &str, number: usize| {
        let patch: Value =
            json!({"spec": {"template": {"metadata": {"annotations": {"write": number.to_string()}}}}});
        let start = Instant::now();
        api.patch(path, &patch).quiet();
        micros(start.elapsed()) / 1e3
    };
    let (guarded, bare): (Vec<_>, Vec<_>) =
        (0..WRITES).map(|number| (timed(DNS_DEPLOYMENT, number), timed(&path(&twin), number))).unzip();

    let reviews = api.webhook_calls().admitted - reviews_before;
    assert!(reviews >= WRITES as u64, "only {reviews} of the writes were reviewed");
    let requests = requests_by_the_guard(&cluster) - requests_before;
    report.judge(
        "API calls for ordinary allowed writes",
        requests,
        Target::NONE_AT_ALL,
        &format!("{reviews} reviews"),
    );
    for (name, share) in [("median", 0.5), ("p99", 0.99)] {
        let [guarded, bare] = [&guarded, &bare].map(|times| quantile(share, times.iter().copied()));
        let basis = format!("{guarded:.2} ms guarded, {bare:.2} ms not");
        report.note(
            &format!("Latency added to a write, {name}"),
            &format!("{:.2} ms", guarded - bare),
            &basis,
        );
    }
}

/// The API server's own count. No other ServiceAccount is at work in this cluster.
fn requests_by_the_guard(cluster: &Cluster) -> f64 {
    let metrics = Metrics(cluster.api.get("/metrics").text());
    metrics.sum("apiserver_flowcontrol_dispatched_requests_total", &[("flow_schema", "service-accounts")])
}

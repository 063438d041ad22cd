//! What a write through a real API server costs: calls to the webhook, calls back, and latency.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::{Report, Target, Unit, micros, quantile};
use crate::support::objects::{DNS_DEPLOYMENT, in_namespace, named, path, pod, with, workload};
use crate::support::{Cluster, Guard, Metrics, wait_for};

const WRITES_A_ROUND: usize = 100;
/// A new replica checks its certificate again just after it turns ready.
const QUIET: Duration = Duration::from_secs(2);

pub fn measure(rounds: usize, report: &mut Report) {
    let cluster = Cluster::with_dns_objects();
    let api = &cluster.api;
    let guard = Guard::install(&cluster, json!({"placement": {"controlPlane": "Allow"}}));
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

    let (deletions, calls) = cluster.calls_for_kubernetes_own_deletions();
    let measure = "Webhook calls for kubelets' and controllers' deletions of Nodes and pods";
    report.judge(measure, calls as f64, Target::NONE_AT_ALL, &format!("{deletions} deletions"));

    let metadata = json!({"metadata": {"namespace": "default", "resourceVersion": null, "uid": null}});
    let twin = with(api.get(DNS_DEPLOYMENT).json(), metadata);
    api.create(&twin).succeeded();
    let before = wait_for("the guard has finished starting", || {
        let requests = requests_by_the_guard(&cluster);
        std::thread::sleep(QUIET);
        (requests_by_the_guard(&cluster) == requests).then_some(requests).ok_or("it still makes requests")
    });
    assert!(before > 0.0, "the API server does not count the guard's requests");
    let basis = format!("{} writes in kube-system", write_all_kinds("kube-system"));
    let after = requests_by_the_guard(&cluster);
    report.judge(
        "API calls for writes that are not to the path",
        after - before,
        Target::NONE_AT_ALL,
        &basis,
    );

    let timed = |path: &str, number: usize| {
        let patch: Value =
            json!({"spec": {"template": {"metadata": {"annotations": {"write": number.to_string()}}}}});
        let start = Instant::now();
        api.patch(path, &patch).quiet();
        micros(start.elapsed()) / 1e3
    };
    let (writes, cpu_before) = (WRITES_A_ROUND * rounds, guard.replicas[0].cpu());
    let (guarded, bare): (Vec<_>, Vec<_>) =
        (0..writes).map(|number| (timed(DNS_DEPLOYMENT, number), timed(&path(&twin), number))).unzip();
    let cpu = micros(guard.replicas[0].cpu() - cpu_before) / writes as f64;
    let requests = (requests_by_the_guard(&cluster) - after) / writes as f64;
    assert!(requests >= 1.0, "the writes were not read live");
    let basis = format!("{requests:.1} API calls for each of {writes} writes");
    report.note("CPU for a write that reads live", &format!("{cpu:.0} µs"), &basis);

    let added = |share| {
        let [guarded, bare] = [&guarded, &bare].map(|times| quantile(share, times.iter().copied()));
        (guarded - bare, format!("{guarded:.2} ms guarded, {bare:.2} ms not"))
    };
    let [(median, basis), (p99, basis_of_p99)] = [0.5, 0.99].map(added);
    let target = Target { must: 25.0, aim: 5.0, unit: Unit::Milliseconds };
    report.judge("Time added to a write to the path, median", median, target, &basis);
    report.note("The same at p99", &format!("{p99:.1} ms"), &basis_of_p99);
}

/// The API server's own count, less the guard's heartbeat, which has a flow schema of its own. No other ServiceAccount
/// is at work in this cluster.
fn requests_by_the_guard(cluster: &Cluster) -> f64 {
    let metrics = Metrics(cluster.api.get("/metrics").text());
    metrics.sum("apiserver_flowcontrol_dispatched_requests_total", &[("flow_schema", "service-accounts")])
}

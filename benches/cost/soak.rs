//! Two replicas under churn: no call may fail, and memory must stay flat.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::report::{Report, Target, quantile};
use crate::support::objects::{
    DNS_CONFIG, DNS_DEPLOYMENT, DNS_SERVICE, allow, named, node, path, pod, with, workload,
};
use crate::support::{Cluster, Guard};

const PAUSE: Duration = Duration::from_millis(200);
/// In rounds: the changes that take seconds to play out.
const SELDOM: usize = 50;

pub fn measure(period: Duration, report: &mut Report) {
    let cluster = Cluster::with_dns();
    let values = json!({"policy": {"placement": {"controlPlane": "Fallback"}}});
    let guard = Guard::chart(&cluster, values).with_replicas(2, "--certificate-lifetime=3m");
    let policy = std::fs::read_to_string(&guard.policy_file).unwrap();
    let before = cluster.api.webhook_calls();

    let mut resident = Vec::new();
    let start = Instant::now();
    for round in (0..).take_while(|_| start.elapsed() < period) {
        churn(&cluster, round);
        if round % SELDOM == 0 {
            disturb_dns(&cluster, round);
            std::fs::write(&guard.policy_file, format!("{policy}\n# round {round}\n")).unwrap();
        }
        resident.push(guard.replicas.iter().map(|replica| replica.resident_mib()).fold(0.0, f64::max));
        thread::sleep(PAUSE);
    }

    let after = cluster.api.webhook_calls();
    let renewals = guard.replicas[0].log().matches("presenting a certificate").count() - 1;
    let basis =
        format!("{} calls and {renewals} renewals in {} min", after.all - before.all, period.as_secs() / 60);
    report.judge(
        "Failed calls in the soak",
        (after.failed - before.failed) as f64,
        Target::NONE_AT_ALL,
        &basis,
    );
    // The first quarter is the warm-up.
    let quarters: Vec<_> = resident.chunks(resident.len().div_ceil(4)).collect();
    let [early, late] = [1, 3].map(|quarter| quantile(0.5, quarters[quarter].iter().copied()));
    let basis = format!("{late:.1} and {early:.1} MiB");
    report.judge(
        "Memory in the soak, last quarter against second",
        late / early,
        Target::times(1.1, 1.02),
        &basis,
    );
}

/// Every name is new, so whatever is kept by name and never dropped shows as growth.
fn churn(cluster: &Cluster, round: usize) {
    let (api, name) = (&cluster.api, format!("churn-{round}"));
    let cordoned = with(node(&name, "worker"), json!({"spec": {"unschedulable": true}}));
    for object in
        [cordoned, pod(&name, &name), workload("Deployment", &name, &name), named("v1", "ConfigMap", &name)]
    {
        api.create(&object).succeeded();
        api.delete(&path(&object)).succeeded();
    }
    api.acting_as(&name, &["system:masters"]).delete(DNS_SERVICE).denied("service-deletion");
    api.create(&workload("Deployment", &name, "kube-dns")).denied("second-provider");
    api.patch(DNS_CONFIG, &json!({"data": {"Corefile": format!(".:53 {{\n{name}\n}}\n")}}))
        .denied("broken-config");
}

fn disturb_dns(cluster: &Cluster, round: usize) {
    let api = &cluster.api;
    let restart = json!({"spec": {"template": {"metadata": {"annotations": {"round": round.to_string()}}}}});
    api.patch(DNS_DEPLOYMENT, &restart).succeeded();
    api.wait_for_rollout(DNS_DEPLOYMENT);
    let second =
        with(workload("Deployment", &format!("second-{round}"), "kube-dns"), allow("second-provider"));
    api.create(&second).warned("second-provider");
    api.delete(&path(&second)).succeeded();
}

//! The CPU that ten times the size costs, on every axis of `axes.yaml`.

pub mod check;
mod state;

use std::time::Duration;

use serde_json::{Map, Value, json};

use self::state::State;
use crate::load::on_server_core;
use crate::offline::Offline;
use crate::report::{Report, Target, Unit, micros, quantile};
use crate::support::https::{Connection, review};
use crate::support::objects::{named, pod, with, workload};
use crate::support::wait_for;

const SIZES: [usize; 2] = [500, 5_000];
/// Linear work takes 10 times as long, and quadratic work 100 times.
const TEN_TIMES: Target = Target::times(30.0, 10.0);
/// Longer than the pause before the standing faults are counted.
const SETTLED: Duration = Duration::from_millis(300);

/// `only` is a part of the names of the axes to measure.
pub fn measure(only: &str, rounds: usize, report: &mut Report) {
    let axes: Map<String, Value> = serde_saphyr::from_str(include_str!("axes.yaml")).unwrap();
    for (name, axis) in axes.iter().filter(|(name, _)| name.contains(only)) {
        let [(small, _), (large, peak)] = costs(axis, rounds);
        let pairs =
            small.iter().zip(&large).map(|((what, small), (_, large))| (large / small, what, small, large));
        let (growth, what, from, to) = pairs.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let (slowest, most) = large[1..].iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        let basis = format!("{what}: {from:.2}, then {to:.2} ms; slowest review {most:.1} ms; {peak:.0} MiB");
        report.judge(&format!("CPU for ten times the size, {name}"), growth, TEN_TIMES, &basis);
        if name == "every kind at once" {
            let target = Target { must: 200.0, aim: 200.0, unit: Unit::Milliseconds };
            report.judge("Slowest review from memory, at 5,000 of every kind", *most, target, slowest);
        }
    }
}

/// For each size, the milliseconds of CPU for the start and then for each review, and the peak of memory.
///
/// The sizes take turns on one core, since a shared host's cores drift in speed by more than the margin. A turn starts
/// with a review that is not counted, or the large state would empty the small one's caches and flatter the ratio.
fn costs(axis: &Value, rounds: usize) -> [(Vec<(&'static str, f64)>, f64); 2] {
    let mut sides = SIZES.map(|size| Side::start(&State::of(axis, size)));
    let mut connections = sides.each_ref().map(|side| side.server.client.connect().unwrap());
    for review in 0..sides[0].reviews.len() {
        let turns: Vec<_> =
            (0..rounds).map(|_| [0, 1].map(|at| sides[at].turn(&mut connections[at], review))).collect();
        for (at, side) in sides.iter_mut().enumerate() {
            side.costs.push((side.reviews[review].0, quantile(0.5, turns.iter().map(|turn| turn[at]))));
        }
    }
    sides.map(|side| (side.costs, side.server.replica.peak_mib()))
}

/// The server of one size.
struct Side {
    server: Offline,
    reviews: Vec<(&'static str, &'static str, String)>,
    costs: Vec<(&'static str, f64)>,
}

impl Side {
    fn start(state: &State) -> Self {
        let server = on_server_core(|| Offline::start(state.manifests()));
        Self { costs: vec![("the start", start_cost(&server))], server, reviews: reviews(state) }
    }

    fn turn(&self, connection: &mut Connection, review: usize) -> f64 {
        let (_, path, body) = &self.reviews[review];
        let mut time = || {
            let before = cpu(&self.server);
            let verdict = connection.post(path, body).unwrap().verdict().to_string();
            assert!(
                !verdict.contains("limits on size") && !verdict.contains("could not decode"),
                "{verdict}"
            );
            // A thread's time is added up when it next sleeps.
            std::thread::sleep(Duration::from_millis(2));
            cpu(&self.server) - before
        };
        time();
        time()
    }
}

fn cpu(server: &Offline) -> f64 {
    micros(server.replica.cpu_of_present_threads()) / 1e3
}

fn start_cost(server: &Offline) -> f64 {
    wait_for("it has counted the standing faults", || {
        let before = cpu(server);
        std::thread::sleep(SETTLED);
        (cpu(server) - before < 1.0).then_some(before).ok_or("it is still busy")
    })
}

/// Most bring a fault in, so that the state is judged twice: with the write and without it.
fn reviews(state: &State) -> Vec<(&'static str, &'static str, String)> {
    let edit = |kind, name, patch| review(state.get(kind, name), with(state.get(kind, name), patch));
    let delete = |kind, name| review(state.get(kind, name), Value::Null);
    let create = |object| review(Value::Null, object);
    let corefile = state.get("ConfigMap", "coredns")["data"]["Corefile"].as_str().unwrap().to_owned();
    let misspelt = json!({"data": {"Corefile": corefile.replace("loadbalance", "loadbalanse")}});
    let moved =
        json!({"metadata": {"labels": {"tier": "dns"}}, "spec": {"nodeSelector": {"pool": "none-such"}}});
    let closed = json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}});
    let quota = json!({"spec": {"hard": {"pods": "0"}}});
    let validated = [
        ("a Corefile", edit("ConfigMap", "coredns", misspelt)),
        ("a template", edit("Deployment", "coredns", json!({"spec": {"template": moved}}))),
        ("a selector", edit("Service", "kube-dns", json!({"spec": {"selector": {"tier": "none"}}}))),
        ("a cordon", edit("Node", "worker-1", json!({"spec": {"unschedulable": true}}))),
        ("a role", edit("ClusterRole", "coredns", json!({"rules": []}))),
        ("a binding", delete("ClusterRoleBinding", "coredns")),
        ("a Service's deletion", delete("Service", "kube-dns")),
        ("a provider", create(workload("Deployment", "newcomer", "kube-dns"))),
        ("another workload", create(workload("Deployment", "newcomer", "newcomer"))),
        ("a NetworkPolicy", create(with(named("networking.k8s.io/v1", "NetworkPolicy", "closed"), closed))),
        ("a quota", create(with(named("v1", "ResourceQuota", "none"), quota))),
    ];
    let mutated = ("a pod's place", "/mutate", create(pod("newcomer", "kube-dns")));
    validated.into_iter().map(|(what, body)| (what, "/validate", body)).chain([mutated]).collect()
}

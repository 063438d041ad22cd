//! Records what single writes do to real DNS, with no guard. Run it with `make truth`.
//!
//! It makes only the writes that the recording lacks: delete a line to take it again, or the file to take all.
//! `TRUTH_SEED` draws another sample, and `TRUTH_RECORDING` names another file. Runs side by side share the work.

mod corefile;
mod evidence;
mod fields;
mod lab;
mod plan;
mod query;
mod recording;
mod schema;
mod surroundings;
mod trial;
mod values;
mod write;

use std::time::Instant;

use lab::Lab;
use recording::{Header, Recording};

use crate::support::ROOT;

#[test]
fn what_each_write_does_to_dns_is_recorded() {
    let seed = std::env::var("TRUTH_SEED").map_or(1, |seed| seed.parse().expect("TRUTH_SEED is a number"));
    let path = std::env::var("TRUTH_RECORDING").unwrap_or(format!("{ROOT}/tests/truth/recording.jsonl"));
    let lab = Lab::start();
    let state = lab.state();
    let healthy: Vec<_> = state.iter().cloned().map(write::writable).collect();
    let plan = plan::writes(&lab.node.api, &healthy, seed);
    let version = lab.node.api.get("/version").json();
    let kubernetes = version["gitVersion"].as_str().unwrap().split(['-', '+']).next().unwrap();
    let header = Header { kubernetes: kubernetes.trim_start_matches('v'), coredns: "1.8.4", state: &state };
    let recording = Recording::open(path.into(), &header, &plan);
    for (index, write) in plan.iter().enumerate() {
        let Some(_claim) = recording.claim(index) else { continue };
        let start = Instant::now();
        let verdict = trial::judge(&lab, write, &healthy);
        recording.add(write, &verdict);
        let (dns, seconds) = (if verdict.up { "up" } else { "down" }, start.elapsed().as_secs());
        println!("{}/{} {dns} ({seconds} s) {} {}", index + 1, plan.len(), write.name, verdict.reason);
    }
}

//! Records what single writes do to real DNS, with no guard. Run it with `make truth`.
//!
//! It makes only the writes that a recording lacks: delete a line to take it again, or the file to take all.
//! docs/accuracy.md has the settings. Runs side by side share the work.

mod corefile;
mod evidence;
mod fields;
mod lab;
mod layout;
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
use layout::Layout;
use recording::{Header, Recording};

use crate::support::ROOT;

/// How many writes are made under each layout, unless `TRUTH_WRITES` says otherwise.
const USUAL_WRITES: usize = 100;

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is malformed")))
}

#[test]
fn what_each_write_does_to_dns_is_recorded() {
    let folder = setting("TRUTH_RECORDINGS", format!("{ROOT}/tests/truth/fitted"));
    let (seed, count) = (setting("TRUTH_SEED", 1), setting("TRUTH_WRITES", USUAL_WRITES));
    std::fs::create_dir_all(&folder).unwrap();
    let mut lab = Lab::start();
    let version = lab.node.api.get("/version").json();
    let kubernetes = version["gitVersion"].as_str().unwrap().split(['-', '+']).next().unwrap();
    for (index, layout) in (0..).zip(Layout::ALL) {
        lab.install(layout);
        let (state, coredns) = (&lab.state(), &*values::RELEASE);
        let healthy: Vec<_> = state.iter().cloned().map(write::writable).collect();
        // Each layout gets a sample of its own.
        let plan = plan::writes(&lab.node.api, &healthy, seed + (index << 32));
        let header = Header { kubernetes: kubernetes.trim_start_matches('v'), coredns, seed, state };
        let recording =
            Recording::open(format!("{folder}/{}-{coredns}.jsonl", layout.name()).into(), &header);
        for (number, write) in (1..).zip(plan.iter().take(count)) {
            let Some(_claim) = recording.claim(write) else { continue };
            let start = Instant::now();
            let verdict = trial::judge(&lab, write, &healthy);
            recording.add(write, &verdict);
            let (name, seconds) = (layout.name(), start.elapsed().as_secs());
            println!(
                "{name} {number}/{count} {:?} ({seconds} s) {} {}",
                verdict.dns, write.name, verdict.reason
            );
        }
    }
}

//! Replays the writes that `make truth` made on a real node, and holds the verdicts against what DNS did there.

use serde::Deserialize;
use serde_json::Value;

use crate::engine::Severity;
use crate::fixtures::{Cluster, Found};
use crate::rules::Source;

#[derive(Deserialize)]
struct Header {
    state: Vec<Value>,
}

#[derive(Deserialize)]
struct Trial {
    name: String,
    kind: String,
    object: String,
    operation: String,
    patch: Value,
    dns: String,
}

impl Trial {
    fn replay(&self, cluster: &Cluster) -> Found {
        match self.operation.as_str() {
            "CREATE" => cluster.write(self.patch.clone()),
            "DELETE" => cluster.delete(&self.kind, &self.object),
            _ => cluster.edit(&self.kind, &self.object, |object| {
                json_patch::patch(object, &json_patch::Patch::deserialize(&self.patch).unwrap()).unwrap();
            }),
        }
    }
}

#[test]
fn real_outages_are_announced_and_harmless_writes_pass() {
    let root = env!("CARGO_MANIFEST_DIR");
    let path = std::env::var("TRUTH_RECORDING").unwrap_or(format!("{root}/tests/truth/recording.jsonl"));
    let text = std::fs::read_to_string(path).unwrap();
    let (header, trials) = text.split_once('\n').unwrap();
    let cluster = serde_json::from_str::<Header>(header)
        .unwrap()
        .state
        .into_iter()
        .fold(Cluster::empty(), Cluster::with);
    cluster.standing(Source::Cluster).quiet();

    let (mut outages, mut stopped, mut harmless) = (0, 0, 0);
    let (mut missed, mut denied, mut warned) = (Vec::new(), Vec::new(), Vec::new());
    for trial in trials.lines().map(|line| serde_json::from_str::<Trial>(line).unwrap()) {
        let found = trial.replay(&cluster);
        let line = format!("{} {:?}", trial.name, found.0.iter().map(|it| it.cause).collect::<Vec<_>>());
        *if trial.dns == "down" { &mut outages } else { &mut harmless } += 1;
        match (trial.dns == "down", found.0.iter().map(|finding| finding.severity()).max()) {
            (true, None) => missed.push(line),
            (true, Some(Severity::Error)) => stopped += 1,
            (false, Some(Severity::Error)) => denied.push(line),
            (false, Some(_)) => warned.push(line),
            _ => {}
        }
    }
    println!("Missed: {missed:#?}\nHarmless, and denied: {denied:#?}\nHarmless, and warned of: {warned:#?}");
    println!("Outages announced: {} of {outages}", outages - missed.len());
    println!("Outages denied: {stopped} of {outages}");
    println!("Harmless writes denied: {} of {harmless}", denied.len());
    println!("Harmless writes warned of: {} of {harmless}", warned.len());
    assert!(outages >= 100 && harmless >= 100, "too few writes to judge by");
    assert!(missed.len() * 100 <= outages * 3, "under 97% of outages are announced");
    assert!(denied.is_empty(), "a harmless write is denied");
    assert!(warned.len() * 10 <= harmless, "over 10% of harmless writes are warned of");
}

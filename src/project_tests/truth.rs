//! Replays the writes that `make truth` made on a real node, and holds the verdicts against what DNS did there.

use std::collections::BTreeSet;
use std::path::Path;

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
    reason: String,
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

    /// What was changed, whatever the kind of the provider.
    fn edit(&self) -> &str {
        self.name.trim_start_matches("Deployment").trim_start_matches("DaemonSet")
    }
}

/// A recorded write, with what the rules say of it: `denied`, `warned` or `silent`.
type Judged = (Trial, &'static str);

/// Prints each write whose verdict is not the ideal one.
fn replay(folder: &Path) -> Vec<Judged> {
    let files: BTreeSet<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let mut judged = Vec::new();
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let (header, trials) = text.split_once('\n').unwrap();
        let state = serde_json::from_str::<Header>(header).unwrap().state;
        let cluster = state.into_iter().fold(Cluster::empty(), Cluster::with);
        cluster.standing(Source::Cluster).allowed();
        println!("{}", file.file_name().unwrap().display());
        for trial in trials.lines().map(|line| serde_json::from_str::<Trial>(line).unwrap()) {
            let findings = trial.replay(&cluster).0;
            let verdict = match findings.iter().map(|finding| finding.severity()).max() {
                Some(Severity::Error) => "denied",
                Some(_) => "warned",
                None => "silent",
            };
            if !matches!(
                (&*trial.dns, verdict),
                ("down", "denied") | ("up", "silent") | ("stalled", "denied" | "warned")
            ) {
                let causes: Vec<_> = findings.iter().map(|finding| finding.cause).collect();
                println!("  {}, {verdict} {causes:?}: {} ({})", trial.dns, trial.name, trial.reason);
            }
            judged.push((trial, verdict));
        }
    }
    judged
}

/// Prints the counts of denied, warned and silent writes for each outcome, and returns them.
fn score<'a>(title: &str, judged: impl Iterator<Item = &'a Judged> + Clone) -> [[usize; 3]; 3] {
    println!("{title}");
    ["down", "stalled", "up"].map(|dns| {
        let count =
            |wanted| judged.clone().filter(|(trial, verdict)| trial.dns == dns && *verdict == wanted).count();
        let [denied, warned, silent] = ["denied", "warned", "silent"].map(count);
        println!(
            "  {dns:7} {:4}: {denied} denied, {warned} warned, {silent} silent",
            denied + warned + silent
        );
        [denied, warned, silent]
    })
}

fn folder(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/truth").join(name)
}

#[test]
fn the_outages_that_the_rules_were_fitted_to_are_announced_and_harmless_writes_pass() {
    let [[denied, warned, silent], _, [false_denials, false_alarms, passed]] =
        score("Fitted", replay(&folder("fitted")).iter());
    let outages = denied + warned + silent;
    assert!(outages >= 100 && passed >= 100, "too few writes to judge by");
    assert!(silent * 100 <= outages * 3, "under 97% of outages are announced");
    assert!(denied * 100 >= outages * 80, "under 80% of outages are denied");
    assert_eq!(false_denials, 0, "a harmless write is denied");
    assert!(false_alarms * 10 <= false_alarms + passed, "over 10% of harmless writes are warned of");
}

/// This sample is a measurement, and no rule is fitted to it. Only a false denial has to be mended.
#[test]
fn no_harmless_write_of_the_fresh_sample_is_denied() {
    let fresh = replay(&std::env::var_os("TRUTH_RECORDINGS").map_or_else(|| folder("fresh"), Into::into));
    let [_, _, [false_denials, ..]] = score("Fresh", fresh.iter());
    let fitted = replay(&folder("fitted"));
    let seen: BTreeSet<_> = fitted.iter().map(|(trial, _)| trial.edit()).collect();
    score(
        "Fresh, and in no fitted recording",
        fresh.iter().filter(|(trial, _)| !seen.contains(trial.edit())),
    );
    assert_eq!(false_denials, 0, "a harmless write is denied");
}

//! Compares the checker's "will not load" verdict with a real CoreDNS, on generated and then damaged Corefiles.
//!
//! `DNSGUARD_DIFFERENTIAL_CASES` sets how many, and `DNSGUARD_DIFFERENTIAL_SEED` the seed of the first.

mod coredns;
mod directives;
mod generate;

use std::sync::atomic::{AtomicU64, Ordering};

use super::tests::Pod;
use super::{Build, Certainty, Fault, Input, Release, check, table};
use coredns::Outcome;

const QUICK_CASES: u64 = 60;
/// Most of a run is spent idle, while the `kubernetes` plugin waits five seconds for an API server.
const AT_ONCE: usize = 16;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

struct Comparison {
    seed: u64,
    corefile: String,
    denial: Option<Fault>,
    outcome: Outcome,
}

fn compare(seed: u64, release: Release) -> Comparison {
    let corefile = generate::corefile(seed);
    let container = &Pod { files: generate::FILES, variables: generate::VARIABLES };
    let build = Build::new(Some(release), &[]);
    let input = Input { path: coredns::COREFILE, text: &corefile, build, default_port: Some(53), container };
    let denial = check(&input, None)
        .faults
        .into_iter()
        .find(|fault| fault.certainty <= Certainty::NewerName && fault.topic.stops_loading());
    Comparison { seed, denial, outcome: coredns::start(&corefile), corefile }
}

#[test]
fn nothing_that_coredns_loads_is_called_unloadable_and_most_of_the_rest_is() {
    let release = coredns::release();
    let sound = ".:53 {\n kubernetes cluster.local\n forward . resolv.conf\n}\n";
    assert_eq!(coredns::start(sound), Outcome::Loaded, "this test needs `unshare` and user namespaces");

    let cases = setting("DNSGUARD_DIFFERENTIAL_CASES").unwrap_or(QUICK_CASES);
    let first = setting("DNSGUARD_DIFFERENTIAL_SEED").unwrap_or(0);
    let next = AtomicU64::new(first);
    let seeds =
        || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&n| n < first + cases);
    let comparisons: Vec<Comparison> = std::thread::scope(|scope| {
        let work = || seeds().map(|seed| compare(seed, release)).collect::<Vec<_>>();
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });

    let (mut unloadable, mut caught, mut false_denials) = (0, 0, Vec::new());
    for Comparison { seed, corefile, denial, outcome } in comparisons {
        unloadable += u64::from(outcome != Outcome::Loaded);
        match (outcome, denial) {
            (Outcome::Loaded, Some(fault)) => {
                false_denials.push(format!("seed {seed}: {fault:?}\n{corefile}"))
            }
            (Outcome::Loaded, None) => {}
            (Outcome::Refused(_), Some(_)) => caught += 1,
            (Outcome::Refused(reason), None) => println!("missed, seed {seed}: {reason}"),
        }
    }
    println!(
        "CoreDNS {release} refused {unloadable} of {cases} Corefiles, and the checker caught {caught} of those"
    );
    assert!(false_denials.is_empty(), "CoreDNS loads these:\n{}", false_denials.join("\n\n"));
    assert!((cases / 4..cases * 3 / 4).contains(&unloadable), "the cases no longer try both outcomes");
    assert!(caught * 100 >= unloadable * 95, "less than 95% was caught");
}

/// `make truth` adds these to the Corefile of a real cluster, and names the file to leave them in.
#[test]
fn a_directive_is_written_for_each_plugin_and_option_of_the_table() {
    let release = coredns::release();
    let directives = directives::of(release);
    for plugin in table::plugins().filter(|plugin| plugin.releases.contains(release)) {
        let uses = || directives.iter().filter(|it| it.split_whitespace().next() == Some(plugin.name));
        assert!(uses().next().is_some(), "no use of {}", plugin.name);
        for option in plugin.options.iter().filter(|option| option.releases.contains(release)) {
            assert!(uses().any(|it| it.contains(&format!("\n{}", option.name))), "no {}", option.name);
        }
    }
    if let Some(path) = std::env::var_os("TRUTH_DIRECTIVES") {
        std::fs::write(path, serde_json::to_string(&directives).unwrap()).unwrap();
    }
}

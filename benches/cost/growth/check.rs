//! The time that `check` takes on ten times the input.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;

use super::TEN_TIMES;
use crate::report::{Report, medians};
use crate::support::objects::{dns_service, example_cluster, pod, workload};
use crate::support::{DNSGUARD, Outcome, command};

/// What grows, how many at first, how to write so many, and the arguments of `check`.
type Input = (&'static str, usize, fn(&Path, usize), &'static str);

const INPUTS: [Input; 5] = [
    ("zones in a Corefile", 1_000, write_corefile, "--coredns-version 1.12.1 Corefile"),
    ("files in a folder", 500, write_manifests, "."),
    ("files by links to their folder", 500, write_links, "."),
    ("findings in one line of JSON", 500, write_one_line, "--output sarif ."),
    ("objects in a change", 500, write_change, "--base base new"),
];

/// The time for the least input, which is the program's start, is taken off both: it would flatter the ratio.
pub fn measure(rounds: usize, report: &mut Report) {
    for (what, size, write, args) in INPUTS {
        let folders = [0, size, size * 10].map(|size| {
            let folder = TempDir::new().unwrap();
            write(folder.path(), size);
            folder
        });
        let [start, small, large] = medians(3 * rounds, &folders, |folder| {
            let start = Instant::now();
            let outcome = Outcome::of(command(&DNSGUARD, folder.path()).arg("check").args(args.split(' ')));
            assert!(matches!(outcome.code, 0 | 1), "{outcome}");
            start.elapsed().as_secs_f64() * 1e3
        });
        let (small, large) = (small - start, large - start);
        let basis = format!("{large:.1} ms for {}, {small:.1} ms for {size}", size * 10);
        report.judge(&format!("Time of `check` for ten times the {what}"), large / small, TEN_TIMES, &basis);
    }
}

/// 10,000 zones come near a ConfigMap's 1 MiB.
fn write_corefile(folder: &Path, zones: usize) {
    let root = ".:53 {\n    errors\n    health\n    ready\n    kubernetes cluster.local\n    forward . 192.0.2.1\n}\n";
    let zone = |zone| {
        format!(
            "zone-{zone}.example.test:53 {{\n    errors\n    cache 30\n    forward . 192.0.2.2 192.0.2.3\n}}\n"
        )
    };
    fs::write(folder.join("Corefile"), root.to_owned() + &(0..zones).map(zone).collect::<String>()).unwrap();
}

/// Each file has a Deployment in kube-system, which every rule about providers must consider.
fn write_manifests(folder: &Path, files: usize) {
    let write = |name: &str, object| {
        fs::write(folder.join(format!("{name}.yaml")), serde_saphyr::to_string(&object).unwrap()).unwrap()
    };
    write("service", dns_service("kube-dns", "kube-dns"));
    write("provider", workload("Deployment", "provider", "kube-dns"));
    for name in (0..files).map(|number| format!("application-{number}")) {
        write(&name, workload("Deployment", &name, &name));
    }
}

fn write_links(folder: &Path, count: usize) {
    fs::create_dir(folder.join("real")).unwrap();
    write_manifests(&folder.join("real"), count);
    (0..count).for_each(|number| symlink("real", folder.join(format!("link-{number}"))).unwrap());
}

fn write_one_line(folder: &Path, strays: usize) {
    let strays = (0..strays).map(|number| pod(&format!("stray-{number}"), "kube-dns"));
    let items: Vec<_> = example_cluster().into_iter().chain(strays).collect();
    fs::write(
        folder.join("all.json"),
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
    )
    .unwrap();
}

/// Every application is renamed.
fn write_change(folder: &Path, count: usize) {
    for side in ["base", "new"] {
        let applications =
            (0..count).map(|number| workload("Deployment", &format!("{side}-{number}"), "app"));
        let objects = example_cluster().into_iter().chain(applications);
        fs::write(folder.join(side), objects.map(|it| format!("---\n{it}\n")).collect::<String>()).unwrap();
    }
}

//! The time that `check` takes on ten times the input.

use std::fs;
use std::path::Path;
use std::time::Instant;

use tempfile::TempDir;

use crate::report::{Report, Target, medians};
use crate::support::objects::{dns_service, workload};
use crate::support::{DNSGUARD, Outcome, command};

const ROUNDS: usize = 101;

pub fn measure(report: &mut Report) {
    compare(report, "a Corefile", "zones", 1_000, write_corefile, "--coredns-version 1.12.1 Corefile");
    compare(report, "a folder", "files", 500, write_manifests, ".");
}

/// The time for the least input, which is the program's start, is taken off both: it would flatter the ratio.
fn compare(report: &mut Report, what: &str, unit: &str, size: usize, write: fn(&Path, usize), args: &str) {
    let folders = [0, size, size * 10].map(|size| {
        let folder = TempDir::new().unwrap();
        write(folder.path(), size);
        folder
    });
    let [start, small, large] = medians(ROUNDS, &folders, |folder| {
        let start = Instant::now();
        Outcome::of(command(DNSGUARD, folder.path()).arg("check").args(args.split(' '))).succeeded();
        start.elapsed().as_secs_f64() * 1e3
    });
    let (small, large) = (small - start, large - start);
    let basis = format!("{large:.1} ms for {} {unit}, {small:.1} ms for {size}", size * 10);
    report.judge(
        &format!("Time for {what} ten times the size"),
        large / small,
        Target::times(12.0, 10.0),
        &basis,
    );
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

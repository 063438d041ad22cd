//! `check` on a repository that holds only a part of cluster DNS.

use serde_json::{Value, json};

use crate::check::CLEAN;
use crate::program::{Folder, Outcome};

const MAIN: &str = ".:53 {\n  kubernetes cluster.local\n  forward . /etc/resolv.conf\n}\n";
const STUB: &str = "corp.example {\n  forward . 192.0.2.53\n}\n";

fn config_map(name: &str, data: Value) -> String {
    let metadata = json!({"name": name, "namespace": "kube-system"});
    format!("---\n{}\n", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
}

fn main(text: &str) -> String {
    config_map("coredns", json!({"Corefile": text}))
}

fn custom(key: &str, text: &str) -> String {
    config_map("coredns-custom", json!({key: text}))
}

fn check(text: &str) -> Outcome {
    Folder::new().with("new.yaml", text).run("check --coredns-version 1.12.1 new.yaml")
}

fn change(old: &str, new: &str) -> Outcome {
    let folder = Folder::new().with("old.yaml", old).with("new.yaml", new);
    folder.run("check --coredns-version 1.12.1 --base old.yaml new.yaml")
}

#[test]
fn coredns_custom_is_read_as_the_managed_corefile_imports_it() {
    for (key, text) in [("a.server", STUB), ("a.override", "log\n"), ("db.zone", "}")] {
        let outcome = check(&custom(key, text));
        outcome.assert_prints(0, CLEAN);
        outcome.assert_prints(0, "so it was not checked against");
    }
    for (key, text) in [
        ("a.server", "corp.example {\n  forward . 192.0.2.53\n"),
        ("a.server", ".:53 {\n  whoami\n}\n"),
        ("a.override", "lgo\n"),
        ("a.override", STUB),
    ] {
        check(&custom(key, text)).assert_prints(1, "error[broken-config]");
    }
    check(&config_map("other", json!({"db.server": "{"}))).assert_prints(0, "nothing about cluster DNS");
}

#[test]
fn a_corefile_may_not_lose_the_kubernetes_plugin() {
    let without = MAIN.replace("  kubernetes cluster.local\n", "");
    change(&main(MAIN), &main(&without)).assert_prints(1, "error[broken-config]: no `kubernetes` plugin");
    let renamed = config_map("coredns-5f7b", json!({"Corefile": without}));
    change(&main(MAIN), &renamed).assert_prints(1, "error[broken-config]");
    let [old, new] = [MAIN, &without].map(|text| main(&format!("{text}import custom/*.server\n")));
    change(&old, &new).assert_prints(0, "warning[broken-config]: no `kubernetes` plugin");
    let folder = Folder::new().with("old/Corefile", MAIN).with("new/Corefile", &without);
    folder.run("check --base old new").assert_prints(1, "error[broken-config]");
    folder.run("check new").assert_prints(0, CLEAN);
}

#[test]
fn a_lost_zone_upstream_or_domain_draws_a_warning() {
    let lost = "warning[lost-zone]: CoreDNS no longer has the zone `corp.example`";
    change(&main(&[MAIN, STUB].concat()), &main(MAIN)).assert_prints(0, lost);
    change(&custom("a.server", STUB), &custom("a.override", "log\n")).assert_prints(0, lost);
    change(&custom("a.server", STUB), "").assert_prints(0, lost);
    change(&main(&MAIN.replace("/etc/resolv.conf", "10.0.0.2")), &main(MAIN))
        .assert_prints(0, "warning[lost-zone]");
    change(&main(MAIN), &main(&MAIN.replace("cluster.local", "k8s.test")))
        .assert_prints(0, "warning[wrong-address]");

    let importing = format!("{MAIN}import custom/*.server\n");
    let moved = main(&importing) + &custom("a.server", STUB);
    change(&main(&[&importing, STUB].concat()), &moved).assert_prints(0, CLEAN);
}

#[test]
fn an_empty_corefile_fails() {
    for text in ["", " \r\n", "\u{feff}", "# .:53 {}\n"] {
        Folder::new().with("Corefile", text).run("check Corefile").assert_prints(1, "error[broken-config]");
        check(&main(text)).assert_prints(1, "error[broken-config]");
    }
    Folder::new().with("Corefile", "import conf.d/*\n").run("check Corefile").assert_prints(0, CLEAN);
}

#[test]
fn the_values_of_a_coredns_chart_are_named_as_not_checked() {
    let text = "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-coredns}}";
    check(text).assert_prints(0, "HelmChartConfig rke2-coredns was not checked");
    assert!(!check(&text.replace("coredns", "canal")).stdout.contains("HelmChartConfig"));
}

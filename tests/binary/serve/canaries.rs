//! No output shows a credential, however its stanza is mistyped.

use super::*;
use crate::program::Folder;

/// `SECRET` stands for each argument that can hold a credential.
const STANZAS: [&str; 9] = [
    "route53 a.test.:Z1 { ; aws_access_key SECRET SECRET ; }",
    "tsig { ; secret key.a.test. SECRET ; require all ; }",
    "etcd a.test { ; credentials root SECRET ; }",
    "etcd a.test { ; endpoint https://root:SECRET@192.0.2.1:2379 ; }",
    "azure group:a.test { ; tenant t ; client c ; secret SECRET ; }",
    "nomad a.test { ; token SECRET ; }",
    "redis { ; address 192.0.2.1 ; password SECRET ; }",
    "pdsql postgres SECRET",
    "forward . 192.0.2.1 {$FROM_ENV}",
];
const SECRETS: [&str; 5] =
    ["CANARYq7+/Zx==", "canaryqzx", "\"two canary words\"", "pre.canary.post", "{$FROM_ENV}"];
const CASES: usize = 400;

/// A stanza with one of the slips that people make. `;` stands for the end of a line.
fn mistyped(random: &mut fastrand::Rng) -> String {
    let stanza = STANZAS[random.usize(..STANZAS.len())];
    let mut words: Vec<_> = stanza.split(' ').map(str::to_owned).collect();
    let at = random.usize(..words.len());
    let is_name =
        words[at].len() > 4 && words[at].bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    match random.usize(..7) {
        0 | 1 if is_name => drop(words[at].remove(2)),
        0 if words[at].len() == 1 => drop(words.remove(at)),
        1 | 2 => words.insert(at + 1, ["=", "extra", ";", "{", "}"][random.usize(..5)].to_owned()),
        3 => words.insert(at, words[at].clone()),
        4 => words[at].insert(0, '"'),
        5 => words[at].push(':'),
        _ => words.push("; loadbalanse".to_owned()),
    }
    let secret = SECRETS[random.usize(..SECRETS.len())];
    format!("a.test {{\n{}\n}}\n", words.join(" ").replace(" ; ", "\n").replace("SECRET", secret))
}

fn corefiles() -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(20);
    (0..CASES).map(move |_| format!(".:53 {{\nkubernetes cluster.local\n}}\n{}", mistyped(&mut random)))
}

fn config_map(name: &str, corefile: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "kube-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"Corefile": corefile}})
}

fn objects() -> String {
    let with_variable = "env: [{name: FROM_ENV, value: Canary-from-env}]\n          args:";
    include_str!("../dns.yaml").replace("args:", with_variable)
}

#[track_caller]
fn assert_shows_no_canary(output: &str) {
    let leaks: Vec<_> =
        output.lines().filter(|line| line.to_lowercase().contains("canary")).take(8).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn no_denial_warning_or_log_shows_a_credential() {
    let home = Home::new();
    home.write("state.json", objects());
    let server = home.serve("");
    let mut connection = server.client.connect().unwrap();
    let old = config_map("coredns", ".:53 {\nkubernetes cluster.local\n}");
    let mut denied = 0;
    for corefile in corefiles() {
        let answer =
            connection.post("/validate", review(old.clone(), config_map("coredns", &corefile))).unwrap();
        assert!(!answer.body.to_lowercase().contains("canary"), "{corefile}{}", answer.body);
        denied += usize::from(answer.is_denied("broken-config"));
    }
    assert!(denied > CASES / 2, "only {denied} were denied");
    assert_shows_no_canary(&server.process.log());
}

#[test]
fn no_report_shows_a_credential() {
    let folder = corefiles().enumerate().fold(Folder::new(), |folder, (number, corefile)| {
        let manifest = config_map(&format!("c{number}"), &corefile);
        match number % 3 {
            0 => folder.with(&format!("in/{number}/Corefile"), corefile),
            1 => folder.with(&format!("in/{number}.json"), manifest.to_string()),
            _ => folder.with(&format!("in/{number}.yaml"), serde_saphyr::to_string(&manifest).unwrap()),
        }
    });
    for format in ["text", "json", "sarif", "openreports"] {
        let outcome = folder.run(&format!("check in --coredns-version 1.12.1 --output {format}"));
        assert!(
            outcome.status == 1 && outcome.stdout.matches("broken-config").count() > CASES / 2,
            "{outcome:?}"
        );
        assert_shows_no_canary(&(outcome.stdout + &outcome.stderr));
    }
}

#[test]
fn a_report_names_a_variable_and_not_its_value_even_where_the_manifest_is_one_line() {
    let objects = objects().replace("loadbalance", "{$FROM_ENV}");
    let items: Vec<Value> = serde_saphyr::from_multiple(&objects).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    for (name, content) in [("dns.yaml", objects), ("dns.json", list)] {
        let outcome = Folder::new().with(name, content).run(&format!("check {name}"));
        outcome.assert_prints(1, "{$FROM_ENV}");
        assert_shows_no_canary(&outcome.stdout);
    }
}

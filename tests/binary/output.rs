//! The formats.

use serde_json::{Value, json};

use crate::check::{HEALTHY, with_typo};
use crate::program::Folder;

fn report(format: &str, name: &str, text: &str) -> Value {
    serde_json::from_str(&Folder::new().with(name, text).run(&format!("check --output {format} .")).stdout)
        .unwrap()
}

#[test]
fn text_shows_the_line_a_caret_and_the_fix_with_no_colour_in_a_pipe() {
    let outcome = Folder::new().with("dns.yaml", with_typo()).run("check dns.yaml");
    outcome
        .assert_prints(1, "  --> dns.yaml:19:9\n   |\n19 |         loadbalanse\n   |         ^^^^^^^^^^^\n");
    outcome.assert_prints(1, "= fix: ");
    assert!(!outcome.stdout.contains('\u{1b}'));
}

#[test]
fn a_long_line_is_cut_and_its_control_characters_never_reach_the_terminal() {
    let corefile = format!("#{}\n.:53 {{\n  wh\u{1b}[2Joami\u{202e}\n}}", "é".repeat(5000));
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a\n\u{1b}"}, "data": {"Corefile": corefile}});
    let text = object.to_string();
    let column = text[..text.find("wh").unwrap()].chars().count() + 1;
    let outcome = Folder::new().with("a.json", &text).run("check --coredns-version 1.12.1 a.json");
    outcome.assert_prints(1, &format!("a.json:1:{column}"));
    assert!(outcome.stdout.len() < 2000 && !outcome.stdout.contains(['\u{1b}', '\u{202e}']), "{outcome:?}");
}

#[test]
fn json_has_the_documented_fields() {
    let mut report = report("json", "dns.yaml", &with_typo());
    let finding = &mut report["findings"][0];
    assert!(finding["message"].take().as_str().unwrap().contains("loadbalanse"));
    assert!(finding["fix"].take().is_string());
    let finding = json!({
        "rule": "broken-config", "severity": "error", "ownSeverity": "error", "cause": "does-not-load",
        "message": null, "fix": null, "liftedBy": null,
        "subject": {"kind": "Deployment", "namespace": "kube-system", "name": "coredns"},
        "location": {"file": "./dns.yaml", "line": 19, "column": 9, "endLine": 19, "endColumn": 20},
    });
    assert_eq!(
        report,
        json!({"findings": [finding], "complete": true, "unchecked": [], "notes": [], "cluster": null, "order": [],
               "context": null, "time": null, "mode": null, "guardVersion": null, "version": env!("CARGO_PKG_VERSION")})
    );
}

#[test]
fn sarif_is_valid_and_points_at_the_line() {
    // The published pattern for a language code has a stray bracket, which a strict validator refuses.
    let schema = include_str!("sarif-schema/sarif-2.1.0.json").replace("{2}]?$", "{2}$");
    let schema = serde_json::from_str(&schema).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let faulty = report("sarif", "my dns.yaml", &with_typo());
    for log in
        [&faulty, &report("sarif", "a.yaml", HEALTHY), &report("sarif", "Corefile", ".:53 {\n  nothing\n}")]
    {
        validator.validate(log).unwrap();
    }
    assert!(!validator.is_valid(&json!({"version": "2.1.0", "runs": [{}]})));

    let result = &faulty["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("broken-config"), &json!("error")));
    let region = json!({"startLine": 19, "startColumn": 9, "endLine": 19, "endColumn": 20});
    let place = json!({"artifactLocation": {"uri": "my%20dns.yaml"}, "region": region});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn sarif_gives_a_finding_in_a_pipe_a_path() {
    let place = |flags: &str| {
        let outcome = Folder::new().with("stdin", with_typo()).run(&format!("check -o sarif {flags}"));
        let log: Value = serde_json::from_str(&outcome.stdout).unwrap();
        let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        json!([place["artifactLocation"]["uri"], place["region"]["startLine"]])
    };
    assert_eq!(place("-"), json!(["manifests/kube-system/deployments/coredns", 19]));
    assert_eq!(place("--sarif-location dns/values.yaml -"), json!(["dns/values.yaml", 1]));
    assert_eq!(place("--sarif-location dns/values.yaml stdin"), json!(["stdin", 19]));
}

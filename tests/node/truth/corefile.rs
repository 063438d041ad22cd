//! Every line and word of the Corefile deleted or altered, and directives added.

use std::ops::Range;

use serde_json::{Value, json};

use super::write::Write;
use crate::support::objects;

/// Every address is inside the test's network namespace.
const OTHER_WORDS: [(&str, &[&str]); 8] = [
    (".:53", &[".", ".:1053", "cluster.local:53", "dns://.:53"]),
    (".", &["example", "cluster.local"]),
    ("/etc/resolv.conf", &["192.0.2.53", "127.0.0.1", "192.0.2.99", "192.0.2.53:5353"]),
    ("cluster.local", &["local", "cluster.local.", "."]),
    ("insecure", &["verified", "disabled"]),
    ("30", &["0", "4000", "30s"]),
    (":8080", &[":8081", "localhost:8080", ":8181"]),
    (":8181", &[":8182", ":9153"]),
];
const PLUGINS: [&str; 14] = [
    "log",
    "loadbalance",
    "bind 127.0.0.1",
    "bufsize 1232",
    "autopath @kubernetes",
    "import absent.conf",
    "import custom/*.override",
    "file absent.db example.org",
    "proxy . 192.0.2.53",
    "rewrite name old.example outside.example",
    "rewrite name suffix cluster.local. other.local.",
    "template IN A { \n rcode NXDOMAIN \n }",
    "acl { \n block \n }",
    "hosts { \n 192.0.2.99 extra.example \n }",
];
const KUBERNETES_OPTIONS: [&str; 5] =
    ["namespaces kube-system", "noendpoints", "upstream", "endpoint_pod_names", "labels tier=dns"];

pub fn edits(config_map: &Value) -> Vec<Write> {
    let lines: Vec<_> = config_map["data"]["Corefile"].as_str().unwrap().lines().collect();
    let mut writes = Vec::new();
    let mut splice = |group: &str, range: Range<usize>, new: &[&str]| {
        writes.push(spliced(config_map, &lines, range, new).in_group(group));
    };
    for (at, line) in lines.iter().enumerate() {
        splice(line, at..at + 1, &[]);
        splice(line, at..at + 1, &[line, line]);
        if line.ends_with('{') {
            splice(&format!("block {at}"), at..block_end(&lines, at), &[]);
        }
        let words: Vec<_> = line.split_whitespace().collect();
        for (place, word) in words.iter().enumerate() {
            let others = OTHER_WORDS.iter().filter(|(old, _)| old == word).flat_map(|(_, others)| *others);
            for other in others.chain(&["", &format!("{word}x")]) {
                let new = [&words[..place], &[other], &words[place + 1..]].concat().join(" ");
                splice(&format!("{at} {place}"), at..at + 1, &[&format!("{}{}", indent(line), new.trim())]);
            }
        }
    }
    let options = lines.iter().position(|line| line.contains("kubernetes")).unwrap() + 1;
    for (at, additions) in [(1, &PLUGINS[..]), (options, &KUBERNETES_OPTIONS)] {
        additions.iter().for_each(|line| splice(line, at..at, &[line]));
    }
    writes
}

/// Each directive that was generated from the plugin table, in the place of any of the same plugin.
pub fn directives(config_map: &Value) -> Vec<Write> {
    let path = std::env::var("TRUTH_DIRECTIVES").expect("run this with `make truth`");
    let directives: Vec<String> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let lines: Vec<_> = config_map["data"]["Corefile"].as_str().unwrap().lines().collect();
    let write = |directive: &String| {
        let plugin = directive.split_whitespace().next().unwrap();
        let range = match lines.iter().position(|line| line.split_whitespace().next() == Some(plugin)) {
            Some(at) if lines[at].ends_with('{') => at..block_end(&lines, at),
            Some(at) => at..at + 1,
            None => 1..1,
        };
        spliced(config_map, &lines, range, &[directive]).in_group(plugin)
    };
    directives.iter().map(write).collect()
}

/// The line after the `}` of the block that opens on line `at`.
fn block_end(lines: &[&str], at: usize) -> usize {
    let end = format!("{}}}", indent(lines[at]));
    at + 1 + lines[at..].iter().position(|line| *line == end).unwrap()
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn spliced(config_map: &Value, lines: &[&str], range: Range<usize>, new: &[&str]) -> Write {
    let text = [&lines[..range.start], new, &lines[range.end..], &[""]].concat().join("\n");
    let words = |lines: &[&str]| lines.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    let what = format!("line {}, `{}` to `{}`", range.start + 1, words(&lines[range]), words(new));
    Write::update(objects::with(config_map.clone(), json!({"data": {"Corefile": text}})), &what)
}

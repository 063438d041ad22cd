//! Corefiles of the kind that clusters have, with the slips that people make in them.

use fastrand::Rng;

pub const FILES: &[(&str, &str)] = &[
    ("/run/resolv.conf", "nameserver 192.0.2.1\nnameserver 192.0.2.2\n"),
    ("/run/bare.conf", "search example.test\n"),
    ("/run/custom/a.override", "log . {\n  class error\n}\n"),
    ("/run/custom/b.override", "# nothing yet\n"),
    ("/run/custom/lab.server", "lab.test:53 {\n  forward . 192.0.2.9\n}\n"),
    ("/run/records", "192.0.2.7 git.corp.test\n"),
    ("/run/db", "@ 60 IN SOA ns.corp.test. admin.corp.test. 1 60 60 60 60\n"),
    ("/run/empty", ""),
];

pub const VARIABLES: &[(&str, &str)] = &[
    ("UPSTREAM", "192.0.2.53"),
    ("TWO", "192.0.2.53 192.0.2.54"),
    ("DOMAIN", "cluster.local"),
    ("TTL", "30"),
];

/// Each plugin's first lines, and the options that may follow in its block. `|` separates the choices.
const PLUGINS: &[(&str, &str)] = &[
    ("errors|errors stdout", r#"consolidate 5m ".* i/o timeout$"|consolidate 30s ^Failed"#),
    ("health|health :8080|health [::1]:8090", "lameduck 5s"),
    ("ready|ready :8181", ""),
    ("prometheus :9153|prometheus|prometheus 0.0.0.0:9253", ""),
    (
        "kubernetes cluster.local in-addr.arpa ip6.arpa|kubernetes {$DOMAIN} 10.0.0.0/8|kubernetes",
        "pods insecure|pods verified|fallthrough in-addr.arpa ip6.arpa|ttl 30|ttl {$TTL}|endpoint_pod_names|noendpoints|\
         namespaces default web|labels team in (a, b)|ignore empty_service|endpoint http://127.0.0.1:8001",
    ),
    (
        "forward . resolv.conf|forward . 192.0.2.53 [2001:db8::53]:5353|forward corp.test tls://192.0.2.53|\
         forward . {$UPSTREAM} 2001:db8::1|forward . /run/resolv.conf dns://192.0.2.1:54",
        "max_concurrent 1000|policy sequential|force_tcp|prefer_udp|expire 10s|health_check 0.5s no_rec|max_fails 3|\
         except a.test b.test|tls_servername dns.example.test|tls",
    ),
    (
        "cache 30|cache|cache {%TTL%} corp.test",
        "success 9984 30|denial 9984 5 1|prefetch 10 1m 20%|serve_stale 1h",
    ),
    (
        "hosts|hosts records|hosts /run/records corp.test",
        "192.0.2.7 a.test|ttl 60|reload 15s|no_reverse|import records|fallthrough",
    ),
    ("log|log . {combined}|log corp.test \"{remote} - {type} {name}\"", "class denial error|class all"),
    (
        "template IN A corp.test|template ANY AAAA",
        r#"match ^ip-(?P<a>[0-9]+)[.]corp\.test\.$|answer "{{ .Name }} 60 IN A 192.0.2.1"|rcode NXDOMAIN|fallthrough"#,
    ),
    (
        "rewrite name a.test b.default.svc.cluster.local|rewrite stop name suffix .corp.test .cluster.local|\
         rewrite name regex (.*)\\.a\\.test {1}.b.test|rewrite continue type ANY HINFO|rewrite class CH IN|\
         rewrite ttl regex (.*)\\.test 15|rewrite edns0 subnet set 24 56|rewrite edns0 local set 0xffee {client_ip}|\
         rewrite name suffix .a.test .b.test answer auto|\
         rewrite stop {\n name regex (.*)\\.a\\.test {1}.b.test\n answer name (.*)\\.b\\.test {1}.a.test\n }",
        "",
    ),
    ("bind 127.0.0.1|bind 192.0.2.10 ::1", ""),
    (
        "acl|acl corp.test",
        "allow net 10.0.0.0/8 ::1|filter type AAAA|block type A ANY net 192.0.2.0/24|block net *",
    ),
    (
        "dns64|dns64 64:ff9b::/96|dns64 {\n prefix 64:ff9b::/64\n translate_all\n }|autopath @kubernetes|\
         autopath corp.test resolv.conf|erratic {\n drop 3\n delay 2 5ms\n }|local|root /run|\
         pprof :6053 {\n block 5\n }|k8s_external ext.test {\n ttl 30\n apex dns\n }|dnssec {\n cache_capacity 10\n }",
        "",
    ),
    (
        "file db corp.test {\n reload 30s\n }|auto {\n directory /run/zones db\\.(.*) {1}\n reload 1m\n }|\
         transfer {\n to * 192.0.2.2:53\n }|secondary corp.test {\n transfer from 192.0.2.2\n }|\
         grpc corp.test 192.0.2.2:443 {\n policy random\n }|trace zipkin 127.0.0.1:9411 {\n every 10\n }",
        "",
    ),
    ("loop", ""),
    ("reload|reload 10s|reload 1m 5s", ""),
    ("loadbalance|loadbalance round_robin", ""),
    ("bufsize 1232|whoami|minimal|metadata|nsid dns|any|chaos", ""),
    ("import common|import custom/*.override|import none/*.override|import empty", ""),
];

const KEYS: &str = "corp.test:53|a.test, b.test|10.0.0.0/24|dns://c.test:5353|D.test.|10.1.0.0/15 e.test|.:5353|f.test,\n g.test";

const STRAYS: &str = "{|}|\"|\"\"|#|,|0|-1|99999|5|5x|1h|-5s|50%|.|*|(|[a|a..b|::1|fd00::1:53|[::1]|:80:|192.0.2.300|\
    010.0.0.1|192.0.2.1:|dns.example.test|grpc://192.0.2.1|/run/none|bare.conf|custom|{$UNSET}|{$TWO}|import|\
    fallthrough|upstream|proxy|view|keepttl|name|answer|regex|stop|{2}|{{|\u{a0}|\r";

pub fn corefile(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let mut text = String::from("(common) {\n  debug\n  cancel\n}\n");
    block(rng, ".:53", 2, &mut text);
    for _ in 0..rng.usize(..3) {
        let key = pick(rng, KEYS);
        block(rng, key, 7, &mut text);
    }
    text += pick(rng, "||import custom/*.server\n|# the end");
    for _ in 0..rng.choice([0, 1, 1, 1, 1, 2, 3]).unwrap() {
        text = damage(rng, &text);
    }
    if rng.u8(..10) == 0 { format!("\u{feff}{}", text.replace('\n', "\r\n")) } else { text }
}

fn pick(rng: &mut Rng, choices: &'static str) -> &'static str {
    rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap()
}

/// A block that has each plugin with a chance of one in `rarity`.
fn block(rng: &mut Rng, key: &str, rarity: u8, text: &mut String) {
    *text += &format!("{key} {{\n");
    for (heads, options) in PLUGINS {
        if rng.u8(..rarity) == 0 {
            let head = pick(rng, heads);
            let lines: Vec<_> = options.split_terminator('|').filter(|_| rng.u8(..3) == 0).collect();
            *text += &match lines[..] {
                [] => format!("  {head}\n"),
                _ => format!("  {head} {{\n    {}\n  }}\n", lines.join("\n    ")),
            };
        }
    }
    *text += "}\n";
}

fn damage(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<Vec<String>> =
        text.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect();
    lines.retain(|line| !line.is_empty());
    let (row, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    let column = rng.usize(..lines[row].len());
    let mut letters: Vec<char> = lines[row][column].chars().collect();
    let letter = rng.usize(..letters.len());
    match rng.u8(..14) {
        0 => drop(lines.remove(row)),
        1 => lines.insert(other, lines[row].clone()),
        2 => lines.swap(row, other),
        3 if row > 0 => {
            let line = lines.remove(row);
            lines[row - 1].extend(line);
        }
        4 => lines[row].insert(column, "\n".into()),
        5 => drop(lines[row].remove(column)),
        6 => lines[row].insert(column + 1, pick(rng, STRAYS).into()),
        7 => lines[row][column] += pick(rng, STRAYS),
        8 => lines[row][column] = rng.choice(&lines[other]).unwrap().clone(),
        9 => lines[row][column] = lines[row][column].to_uppercase(),
        10 => lines[row][column] = format!("\"{}\"", lines[row][column]),
        11 => {
            letters.remove(letter);
            lines[row][column] = letters.into_iter().collect();
        }
        _ => *lines[row].last_mut().unwrap() = pick(rng, STRAYS).into(),
    }
    lines.iter().map(|line| line.join(" ") + "\n").collect()
}

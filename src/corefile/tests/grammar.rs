//! Each plugin's grammar: a form that loads, beside forms that do not. A `;` stands for a line break.

use super::Certainty::*;
use super::*;
use crate::corefile::grammar::{Plugin, Rule};
use crate::corefile::table::{self, NEWEST};

const POD: Pod = Pod {
    files: &[("/run/pem", "-----BEGIN X-----"), ("/run/db", "@ IN SOA a b 1 1 1 1 1")],
    variables: &[],
};

fn verdict(lines: &str, release: &str) -> Vec<Certainty> {
    certainties(report(&block(&lines.replace(';', "\n")), release, &POD, None).faults)
}

/// What loads on the newest release, and edits of it, as `old>new`, that are each refused.
#[rustfmt::skip]
const CASES: &[(&str, &[&str])] = &[
    ("acl {;Block type MX TXT net 192.0.2.0/24 ::1;allow net *;}", &["Block>blok", "MX>mx", "/24>/40", "type >", "*>"]),
    ("any", &["any>any thing", "any>any {;}"]),
    ("auto {;directory /zones db(.*) {1};reload 1m;}", &["(.*)>.*", " {1}>", "1m>-1m"]),
    ("autopath a.test @kubernetes", &["@>", " a.test @kubernetes>"]),
    ("azure group:a.test {;access private;}", &["group:>", "private>own", " {> group:a.test {"]),
    ("cache 9 {;serve_stale 1h verify 1s 5s 1m;serve_stale_policy prefer_positive;}", &["9>0", "5s>1ms", "1m>1h", "serve_stale 1h verify 1s 5s 1m>"]),
    ("cancel 2s", &["2s>2", "2s>0s"]),
    ("chaos name author", &["author>author {;x;}"]),
    ("clouddns a.test:project:zone", &[":zone>"]),
    ("dns64 {;prefix 2001:db8::/64;allow_ipv4;}", &["/64>/60", "2001:db8::/64>192.0.2.1/32", "ipv4>ipv6"]),
    ("dnssec {;key file secret/Ka;cache_capacity 5;}", &[" secret/Ka>", "secret/Ka>Ka", "5>five"]),
    ("dnstap listen tls://:6000 full 2 2 {;tls pem pem;}", &["listen >", "2 2>2 0", "pem pem>pem"]),
    ("erratic {;delay 2 1s;large;}", &["2>-2", "1s>1"]),
    ("errors {;consolidate 1m a info show_first;}", &["info show_first>show_first info", " a > ( "]),
    ("etcd {;credentials a b;min-lease-ttl 90;}", &["a b>a", "90>soon"]),
    ("file db {;reload 0;}", &["db>none", "db>pem", " 0>"]),
    ("forward . tls://192.0.2.1%a.test {;resolver ::1;max_age 10s;}", &["::1>a.test", "10s>9s", "max_age>tls_servername"]),
    ("geoip pem {;edns-subnet;}", &["pem>none", "-subnet>0"]),
    ("grpc . 192.0.2.1:443 unix:///run/s {;policy random;}", &["192.0.2.1:443>a.test", "random>best"]),
    ("grpc_server {;max_streams 0;}", &["0>-1", "0>0;max_streams 1"]),
    ("header {;response set RA;}", &["RA>tc", "set>add", "response set RA>"]),
    ("hosts {;fallthrough;fallthrough_unsupported;}", &["fallthrough;>", "ted>ted a.test"]),
    ("kubernetes a.test b.test {;multicluster B.test.;labels a in (b, c),d;apiserver_qps 0.5;}", &[" b.test>", " in > ", ",d>,d!=e", "0.5>-1"]),
    ("kubernetes a.test;k8s_external b.test {;ttl 5;}", &["5>9999", "kubernetes a.test>"]),
    ("loadbalance weighted db {;reload 5s;}", &[" db>", "weighted db>round_robin", "reload 5s>prefer ::/0"]),
    ("local {;localhost_prefix on;}", &[" on> 2"]),
    ("metadata a.test", &["a.test>a.test;metadata"]),
    ("multisocket 4", &["4>0", "4>4 4"]),
    ("nomad {;TTL 5;}", &["5>5 5", "TTL>tll"]),
    ("on startup /bin/true", &["startup>boot", " /bin/true>"]),
    ("pprof {;block 1;}", &["1>one"]),
    ("proxyproto {;allow ::/0;default skip;}", &["/0>", "skip>pass"]),
    ("quic {;worker_pool_size 1;}", &["1>0", "quic>quic on"]),
    ("rewrite edns0 local set 0xff00 {geoip/city} revert", &["geoip/>", "0xff00>0x1ff00", "set>unset"]),
    ("rewrite edns0 subnet set 0x18 64", &["0x18>40", " 64>"]),
    ("rewrite ttl suffix a.test 5-", &["5->9-5", "suffix>ending"]),
    ("rewrite rcode a.test servfail 0", &["servfail>fail", " 0>"]),
    ("rewrite stop {;name regex (.*)a {1}b;answer auto;}", &["(.*)>.*", "answer >", "auto>auto name b a"]),
    ("root /zones;autopath search.conf", &["root /zones>", "/zones>"]),
    ("route53 a.test:Z1 {;refresh 5;credentials a b;}", &[":Z1>", "5>0", "a b>a b c"]),
    ("secondary {;transfer from 192.0.2.1:53;}", &["192.0.2.1:53>*", "transfer from 192.0.2.1:53>"]),
    ("shed", &["shed>shed all"]),
    ("sign db {;directory /signed;}", &[" /signed>", "db >"]),
    ("template IN A {;answer \"{{ index .Match 1 | printf \\\"%s\\\" }}\";}", &["index>indx", ".Match>Match", " }}>"]),
    ("timeouts {;idle 30;}", &["30>2d", "idle 30>"]),
    ("tls pem pem {;client_auth require;}", &["pem pem>pem", "pem {>none {", "pem {>db {", "require>demand", "client_auth require>acme a.test"]),
    ("tls {;acme *.a.test;ca https://ca.test;}", &["*.>*.*.", "https://>", "acme *.a.test>"]),
    ("trace Zipkin a.test:9411 {;every 5;}", &["Zipkin>jaeger", "every>each"]),
    ("transfer {;to * 192.0.2.1;}", &["192.0.2.1>a.test", "to * 192.0.2.1>"]),
    ("tsig {;secret a. b;require AXFR;}", &[" b>", "AXFR>axfr"]),
    ("view a {;expr name() endsWith 'a.test.' && incidr(client_ip(), '::/0');}", &["'a.test.'>\"a.test.\"", "0')>0'", " a > "]),
    ("whoami", &["whoami>whoami now"]),
];

#[test]
fn each_plugin_takes_its_own_grammar_and_no_other() {
    let release = &NEWEST.to_string();
    for (sound, edits) in CASES {
        assert_eq!(verdict(sound, release), [], "{sound}");
        for (old, new) in edits.iter().filter_map(|edit| edit.split_once('>')) {
            let broken = sound.replacen(old, new, 1);
            assert!(verdict(&broken, release).contains(&Certain), "{broken}");
        }
    }
}

#[test]
fn a_line_is_read_as_its_own_release_reads_it() {
    for (lines, refusing, taking) in [
        ("acl {;drop;}", "1.10.0", "1.10.1"),
        ("bind eth0", "1.8.3", "1.8.4"),
        ("rewrite name suffix a b answer auto", "1.8.3", "1.8.4"),
        ("rewrite ttl a 5-9", "1.9.3", "1.9.4"),
        ("rewrite edns0 nsid set revert", "1.11.3", "1.11.4"),
        ("rewrite edns0 nsid unset", "1.12.2", "1.12.3"),
        ("template IN A {;answer \"{{ parseInt .Name 16 8 }}\";}", "1.9.4", "1.10.0"),
        ("errors {;consolidate 1m a show_first;}", "1.13.2", "1.14.0"),
        ("cache {;serve_stale 1h verify 1s;}", "1.14.3", "1.14.4"),
        ("reload 5s 0s", "1.14.1", "1.14.2"),
        ("forward . grpc://192.0.2.1", "1.7.0", "1.6.9"),
        ("secondary {;transfer from ::1;transfer to *;}", "1.8.0", "1.7.1"),
        ("ready {;novelty;}", "1.14.4", "1.14.3"),
        ("trace {;novelty;}", "1.14.4", "1.14.3"),
        ("any thing", "1.14.4", "1.14.3"),
    ] {
        assert!(matches!(verdict(lines, refusing)[..], [Certain | NewerName]), "{lines}");
        assert_eq!(verdict(lines, taking), [], "{lines}");
    }
}

#[test]
fn a_value_of_unknown_form_is_doubted_in_a_release_newer_than_the_table() {
    for lines in ["reload 1d", "health 8080", "forward . new://192.0.2.1", "cache {;prefetch 1 1m half;}"] {
        assert_eq!(verdict(lines, "1.14.7"), [Certain], "{lines}");
        assert_eq!(verdict(lines, "1.40.0"), [DependsOnBuild], "{lines}");
    }
}

#[test]
fn a_plugin_has_one_row_for_each_release_from_its_first() {
    for (index, plugin) in table::plugins().enumerate() {
        let next = table::plugins().skip(index + 1).find(|other| other.name == plugin.name);
        assert!(next.is_none_or(|next| next.releases.since == plugin.releases.before), "{}", plugin.name);
    }
}

#[test]
fn rules_name_options_that_their_plugins_have() {
    for Plugin { name, options, rules, .. } in table::plugins() {
        for &rule in *rules {
            let named = match rule {
                Rule::Needs(one, other) | Rule::Excludes(one, other) | Rule::NotBelow(one, other, _) => {
                    [one, other]
                }
                Rule::Requires(one)
                | Rule::RequiresWithoutArguments(one)
                | Rule::OnlyAfter(one, _)
                | Rule::NotAfter(one, _)
                | Rule::NotWithArguments(one)
                | Rule::OwnZones(one) => [one; 2],
                _ => continue,
            };
            assert!(
                named.iter().all(|it| options.iter().any(|option| option.name == *it)),
                "{name}: {named:?}"
            );
        }
    }
}

#[test]
fn secondary_skips_what_is_left_over_after_its_block() {
    assert_eq!(verdict("secondary a.test {;transfer from 192.0.2.1;} loop", "1.13.1"), []);
    assert_eq!(verdict("secondary a.test {;transfer from 192.0.2.1;} secondary", "1.13.1"), [Certain]);
}

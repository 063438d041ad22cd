//! Whether a Corefile that loads serves the cluster.

use std::net::{IpAddr, Ipv4Addr};

use super::Certainty::*;
use super::*;

const SERVICE: &[IpAddr] = &[IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10))];

pub fn cluster() -> Expectations<'static> {
    let probe = |kind, port, path| Probe {
        kind,
        port,
        path: Some(path),
        host: None,
        is_local: false,
        has_sidecars: false,
    };
    let probes = vec![probe("liveness", 8080, "/health"), probe("readiness", 8181, "/ready")];
    Expectations { addresses: SERVICE.to_vec(), port: Some(53), probes, ..Expectations::default() }
}

#[track_caller]
pub fn assert_faults(text: &str, cluster: &Expectations, expected: &[(Certainty, &str)]) {
    let found = report(text, "1.12.1", &EMPTY_POD, Some(cluster)).faults;
    let is_expected = |(fault, (certainty, cause)): (&Fault, &(_, _))| {
        fault.certainty == *certainty && fault.cause.contains(cause)
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_expected),
        "{text}\n{found:#?}"
    );
}

#[test]
fn the_usual_additions_still_serve() {
    for lines in [
        "",
        "hosts {\n192.0.2.7 git.corp.test\nfallthrough\n}",
        "hosts /etc/hosts corp.test {\n192.0.2.7 git.corp.test\n}",
        "template ANY AAAA {\nrcode NOERROR\n}",
        "template IN A {\nmatch ^ip-.*\nanswer \"{{ .Name }} A 192.0.2.1\"\nfallthrough\n}",
        "acl {\nallow net 10.0.0.0/8\nblock\n}",
        "acl {\nblock type ANY\n}",
        "rewrite name suffix .corp.test .svc.cluster.local",
        "rewrite name suffix .svc.cluster.local.svc.cluster.local .svc.cluster.local",
        "bind 0.0.0.0",
    ] {
        assert_faults(&usual_with(lines), &cluster(), &[]);
    }
}

#[test]
fn a_plugin_ahead_of_kubernetes_may_hide_it() {
    for (lines, culprit) in [
        ("hosts {\n192.0.2.7 git.corp.test\n}", "hosts"),
        ("hosts {\nfallthrough in-addr.arpa\n}", "hosts"),
        ("template IN A {\nanswer \"{{ .Name }} A 192.0.2.1\"\nfallthrough\n}", "template"),
        ("template ANY ANY local {\nmatch ^ip-.*\n}", "template"),
        ("acl {\nblock net *\n}", "acl"),
        ("rewrite name suffix cluster.local corp.test", "rewrite"),
        ("rewrite name regex .* a.test", "rewrite"),
    ] {
        assert_faults(&usual_with(lines), &cluster(), &[(Certain, culprit)]);
    }
}

#[test]
fn a_more_specific_block_hides_kubernetes_unless_it_is_a_view() {
    let with = |key, lines| format!("{USUAL}{key} {{\n{lines}\nforward . 192.0.2.1\n}}");
    assert_faults(&with("cluster.local", ""), &cluster(), &[(Certain, "server block")]);
    assert_faults(&with("local", ""), &cluster(), &[(Certain, "server block")]);
    assert_faults(&with("cluster.local:5353", ""), &cluster(), &[]);
    assert_faults(&with("cluster.local", "view lab {\nexpr false\n}"), &cluster(), &[]);
    assert_faults(&with("cluster.local", "kubernetes"), &cluster(), &[]);
}

#[test]
fn kubernetes_must_be_there_with_a_domain_that_reaches_it() {
    let with = |lines| block(&format!("health\nready\nforward . 192.0.2.1\n{lines}"));
    assert_faults(&with(""), &cluster(), &[(Certain, "no kubernetes")]);
    assert_faults(&with("kubernetes in-addr.arpa ip6.arpa"), &cluster(), &[(Certain, "no kubernetes")]);
    assert_faults(&with("kubernets cluster.local"), &cluster(), &[(Certain, "plugin `kubernets`")]);
    assert_faults(&with("import secret/*"), &cluster(), &[]);
    let elsewhere = with("") + "corp.test {\nkubernetes cluster.local\n}";
    assert_faults(&elsewhere, &cluster(), &[(Certain, "server block")]);
    let custom = report(&with("kubernetai cluster.local"), "custom", &EMPTY_POD, Some(&cluster()));
    assert_eq!(certainties(custom.faults), [DependsOnBuild, Likely]);
}

#[test]
fn something_must_listen_where_the_service_sends() {
    for text in [
        USUAL.replace(".:53", ".:5353"),
        USUAL.replace(".:53", "tls://.:53"),
        usual_with("bind 127.0.0.1 lo"),
    ] {
        assert_faults(&text, &cluster(), &[(Certain, "no listener on 53")]);
    }
    assert_faults(&USUAL.replace(".:53", ".:5353 ."), &cluster(), &[]);
    assert_faults("# nothing\n", &cluster(), &[(Certain, "empty")]);
}

#[test]
fn health_and_ready_must_be_where_the_probes_look() {
    assert_faults(&USUAL.replace("ready\n", "\n"), &cluster(), &[(Certain, "readiness")]);
    assert_faults(&USUAL.replace("health", "health :9090"), &cluster(), &[(Certain, "liveness")]);
    assert_faults(&USUAL.replace("health", "health localhost:8080"), &cluster(), &[(Certain, "liveness")]);
    assert_faults(&USUAL.replace("health", "health {$secret}:8080"), &cluster(), &[]);
}

#[test]
fn a_plugin_may_not_share_the_port_of_one_that_is_probed() {
    let with = |line: &str| format!("{USUAL}a.test {{\n{line}\nforward . 192.0.2.1\n}}");
    assert_faults(&with("prometheus :8080"), &cluster(), &[(Likely, "shares 8080")]);
    assert_faults(&with("pprof 0.0.0.0:8181"), &cluster(), &[(Likely, "shares 8181")]);
    for harmless in ["prometheus localhost:8080", "prometheus :9153", "ready :8181", "pprof {$secret}"] {
        assert_faults(&with(harmless), &cluster(), &[]);
    }
}

#[test]
fn a_probe_that_a_neighbour_may_answer_is_left_alone() {
    let with = |has_sidecars| {
        let probe = Probe {
            kind: "liveness",
            port: 9000,
            path: Some("/healthz"),
            host: None,
            is_local: false,
            has_sidecars,
        };
        Expectations { probes: vec![probe], ..cluster() }
    };
    assert_faults(USUAL, &with(true), &[]);
    assert_faults(USUAL, &with(false), &[(Certain, "liveness")]);
}

#[test]
fn forwarding_to_itself_is_a_loop_by_any_road() {
    for target in ["10.96.0.10", "192.0.2.1 dns://10.96.0.10:53", "127.0.0.1", "127.0.0.53", "[::1]:53"] {
        assert_faults(&USUAL.replace("/etc/resolv.conf", target), &cluster(), &[(Certain, "loop")]);
    }
    assert_faults(&format!("{USUAL}a.test {{\nforward . 10.96.0.10\n}}"), &cluster(), &[(Certain, "loop")]);
    assert_faults(USUAL, &Expectations { resolves_through_itself: true, ..cluster() }, &[(Certain, "loop")]);
    assert_faults(USUAL, &Expectations { resolvers: SERVICE.to_vec(), ..cluster() }, &[(Certain, "loop")]);
    let among_others = Expectations { resolvers: SERVICE.to_vec(), has_other_resolvers: true, ..cluster() };
    assert_faults(USUAL, &among_others, &[(Likely, "loop")]);
}

#[test]
fn forwarding_to_another_block_of_itself_is_no_loop() {
    for extra in [
        "a.test {\nforward . 127.0.0.1:8600\n}",
        ".:5353 {\nforward . 127.0.0.1\n}",
        "a.test {\nrewrite name suffix a.test svc.cluster.local\nforward . 10.96.0.10\n}",
        "a.test {\nbind 169.254.20.10\nforward . 10.96.0.10\n}",
    ] {
        assert_faults(&format!("{USUAL}{extra}"), &cluster(), &[]);
    }
}

#[test]
fn leaving_outside_names_unanswered_is_only_likely_to_be_a_mistake() {
    assert_faults(&USUAL.replace("forward .", "forward corp.test"), &cluster(), &[(Likely, "outside names")]);
    assert_faults(&USUAL.replace(".:53", "cluster.local"), &cluster(), &[(Likely, "outside names")]);
}

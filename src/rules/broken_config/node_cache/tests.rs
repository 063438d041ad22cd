use serde_json::json;

use super::*;
use crate::fixtures::path::config_map;
use crate::fixtures::{Cluster, Found};
use crate::rules::Source;

const STUB: &str = "corp.test {\nforward . 192.0.2.1\n}\n.:53 {";

fn cached() -> Cluster {
    Cluster::healthy().with_cache()
}

fn edit(cluster: &Cluster, old: &str, new: &str) -> Found {
    cluster.write(cluster.cache_corefile(old, new))
}

#[test]
fn a_cache_of_either_kind_is_clean_and_its_corefile_is_checked() {
    for cluster in [cached(), Cluster::healthy().with_plain_cache()] {
        cluster.standing(Source::Cluster).quiet();
        edit(&cluster, "cache 30", "cache 60").quiet();
        edit(&cluster, "cache 30", "cahce 30").denied(ID).saying("key Corefile, line 2, column 5");
        edit(&cluster, "cache 30", "ready").denied(ID).saying("NodeLocal DNSCache 1.25.0");
        edit(&cluster, ":8080", ":8081").denied(ID).saying("liveness");
    }
}

#[test]
fn only_a_template_has_its_placeholders_filled() {
    edit(&cached(), "bind 169.254.20.10 10.96.0.10", "bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__")
        .quiet();
    edit(&cached(), "cluster.local", "__PILLAR__DNS__DOMAIN__").denied(ID).saying("installer");
    edit(&cached(), "__PILLAR__CLUSTER__DNS__", "__PILLAR__CLUSTER_DNS__").denied(ID);
    edit(&Cluster::healthy().with_plain_cache(), "10.96.0.10", "__PILLAR__CLUSTER__DNS__").denied(ID);
}

#[test]
fn a_command_line_that_stops_it_is_denied() {
    for (args, problem) in [
        (&["-localip", "169.254.20.10,"][..], "not an IP address"),
        (&["-syncinterval", "60"], "`60ns`"),
        (&["-syncinterval", "30s"], "`60ns`"),
        (&["-health-port", ":8080"], "port's number"),
        (&["-setupiptables", "false"], "is not a flag"),
        (&["-conf", "/etc/coredns/Corefile"], "no volume puts a file there"),
        (&["-basecorefile", "/etc/coredns/Corefile"], "no volume puts a file there"),
    ] {
        cached().tries(|it| it.cache_with_args(args)).denied(ID).saying(problem);
    }
    cached().tries(|it| it.cache_with_args(&["-setupiptables=false", "-syncinterval", "1ns"])).quiet();
    let both_families = ["-localip", "169.254.20.10,10.96.0.10,fd00::a"];
    cached().tries(|it| it.cache_with_args(&both_families)).warned(ID).saying("second IP family");
}

#[test]
fn it_needs_the_hosts_network_unless_it_sets_up_no_interface() {
    let off_the_host = |it: &Cluster| it.cache(json!({"livenessProbe": null}), json!({"hostNetwork": false}));
    cached().tries(off_the_host).denied(ID).saying("hostNetwork");
    cached().tries(|it| it.cache(json!({"securityContext": null}), json!({}))).denied(ID).saying("NET_ADMIN");
    let redirected = cached().step(|it| it.cache_with_args(&["-setupinterface=false"]));
    let unprivileged = json!({"securityContext": null, "livenessProbe": null});
    redirected.tries(|it| it.cache(unprivileged.clone(), json!({"hostNetwork": false}))).quiet();
}

#[test]
fn it_may_not_forward_to_itself() {
    edit(&cached(), "__PILLAR__CLUSTER__DNS__", "10.96.0.10").denied(ID).saying("an address that it binds");
    cached().tries(|it| it.cache_with_args(&["-upstreamsvc", "kube-dns"])).denied(ID);
    cached().tries(|it| it.cache(json!({}), json!({"dnsPolicy": "ClusterFirstWithHostNet"}))).denied(ID);
    cached().write(config_map("kube-dns", json!({"upstreamNameservers": r#"["169.254.20.10"]"#}))).denied(ID);
}

#[test]
fn coredns_may_not_forward_what_the_cache_hands_back() {
    cached().edits("/etc/resolv.conf", "169.254.20.10").warned(ID).saying("`in-addr.arpa`");
    let all_handed_on = cached().step(|it| it.cache_corefile("__PILLAR__UPSTREAM__SERVERS__", "10.96.7.7"));
    all_handed_on.edits("/etc/resolv.conf", "169.254.20.10").denied(ID).saying("sends them back");
    all_handed_on.edits("/etc/resolv.conf", "169.254.169.253").quiet();
}

#[test]
fn a_stub_zone_must_be_known_to_the_cache() {
    cached().edits(".:53 {", STUB).warned(ID).saying("`corp.test` never reach");
    let listed = cached().step(|it| it.cache_corefile("cluster.local:53", "cluster.local:53 test:53"));
    let listed = listed.step(|it| it.corefile(".:53 {", STUB));
    edit(&listed, " test:53", "").warned(ID);

    let all_handed_on =
        cached().step(|it| it.cache_corefile("__PILLAR__UPSTREAM__SERVERS__", "__PILLAR__CLUSTER__DNS__"));
    all_handed_on.edits(".:53 {", STUB).quiet();
    let by_settings =
        cached().step(|_| config_map("kube-dns", json!({"stubDomains": r#"{"corp.test": ["192.0.2.1"]}"#})));
    by_settings.edits(".:53 {", STUB).quiet();
    let unused = Cluster::healthy().with_plain_cache().with_given("10.96.0.10", "cluster.local");
    unused.edits(".:53 {", STUB).quiet();
}

#[test]
fn each_image_is_read_as_the_coredns_release_in_it() {
    let at = |tag: &str| {
        let image = json!({"image": format!("registry.k8s.io/dns/k8s-dns-node-cache:{tag}")});
        cached().after(|it| it.cache(image.clone(), json!({})))
    };
    edit(&at("1.22.28"), "cache 30", "cache 30 {\nkeepttl\n}").warned(ID).saying("`keepttl`");
    edit(&at("1.26.7"), "cache 30", "cache 30 {\nkeepttl\n}").quiet();
    edit(&at("1.26.7"), "force_tcp", "max_age 30s").warned(ID).saying("`max_age`");
}

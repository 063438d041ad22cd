//! What becomes of a query on its way through a block's plugins.

use super::Certainty::*;
use super::serving::{assert_faults, cluster};
use super::*;

fn with_pod_at(address: [u8; 4]) -> Expectations<'static> {
    Expectations { pod_addresses: vec![address.into()], is_alone: true, ..cluster() }
}

#[test]
fn a_plugin_that_ends_or_spoils_every_cluster_query_is_certain() {
    for (lines, cause) in [
        ("tsig {\nrequire all\n}", "`tsig`"),
        ("k8s_external", "`k8s_external`"),
        ("rewrite type A AAAA", "`rewrite`"),
        ("rewrite name substring cluster other", "`rewrite`"),
        ("rewrite type A ANY", "`rewrite`"),
        ("rewrite name substring svc service", "`rewrite`"),
        ("rewrite name regex (.*)[.]cluster[.]local {1}.other.local answer auto", "`rewrite`"),
        ("rewrite name regex (.*) {1} answer auto", "`rewrite`"),
        ("rewrite rcode suffix cluster.local NOERROR REFUSED", "`rewrite`"),
        ("template IN A {\nmatch [.]svc[.]cluster[.]local[.]$\nrcode NXDOMAIN\nfallthrough\n}", "`template`"),
        ("rewrite edns0 nsid set revert", "`rewrite`"),
        ("acl {\nallow net 127.0.0.1\nblock\n}", "`acl`"),
        ("view a {\nexpr incidr(client_ip(), '2001:db8::/32')\n}", "`view`"),
        ("view a {\nexpr type() in ['MX']\n}", "`view`"),
        ("bind lo {\nexcept ::1\n}", "no listener"),
        ("erratic", "never ready"),
        ("dnssec {\nkey file Ka.test\n}", "`Ka.test`"),
    ] {
        assert_faults(&usual_with(lines), &cluster(), &[(Certain, cause)]);
    }
}

#[test]
fn a_plugin_for_other_queries_is_harmless() {
    for lines in [
        "tsig {\nrequire AXFR\n}",
        "k8s_external a.test",
        "etcd a.test",
        "rewrite name substring clu x",
        "rewrite rcode regex .* SERVFAIL NOERROR",
        "rewrite ttl regex .* 30\nrewrite name suffix local test",
        "rewrite name regex ^([^.]+[.][^.]+)[.]$ {1}.svc.cluster.local answer auto",
        "template ANY ANY {\nmatch ^([^.]+[.]){3,}svc[.]cluster[.]local[.]$\nrcode NXDOMAIN\nfallthrough\n}",
        "rewrite type AAAA A",
        "rewrite edns0 nsid set\nrewrite name suffix local test",
        "view a {\nexpr type() in ['A', 'AAAA']\n}",
        "grpc . 192.0.2.1",
        "whoami",
    ] {
        assert_faults(&usual_with(lines), &cluster(), &[]);
    }
}

#[test]
fn a_list_of_networks_is_held_against_the_pods_addresses() {
    for lines in [
        "acl {\nallow net 172.20.0.0/16\nblock\n}",
        "view a {\nexpr incidr(client_ip(), '192.0.2.0/24') or incidr(client_ip(), '172.20.0.0/16')\n}",
    ] {
        assert_faults(&usual_with(lines), &with_pod_at([172, 20, 1, 5]), &[]);
        let found =
            report(&usual_with(lines), "1.12.1", &EMPTY_POD, Some(&with_pod_at([10, 1, 1, 5]))).faults;
        assert!(found[0].fix.contains("dnsguard try"));
        assert_eq!(certainties(found), [Likely]);
    }
}

#[test]
fn a_plugin_between_kubernetes_and_forward_may_take_the_outside_names() {
    for lines in ["etcd", "secondary {\ntransfer from 192.0.2.1\n}", "file /run/secret/db"] {
        assert_faults(&usual_with(lines), &cluster(), &[(Likely, "outside names")]);
    }
    let to_itself = USUAL.replace("/etc/resolv.conf", "127.0.0.1:5301");
    assert_faults(&to_itself, &with_pod_at([10, 1, 1, 5]), &[(Likely, "outside names")]);
    assert_faults(&to_itself, &cluster(), &[]);
}

#[test]
fn an_error_for_the_other_address_record_is_a_warning() {
    assert_faults(
        &usual_with("template ANY AAAA {\nrcode NXDOMAIN\n}"),
        &cluster(),
        &[(Likely, "fails AAAA")],
    );
    assert_faults(&usual_with("acl {\ndrop type AAAA\n}"), &cluster(), &[(Likely, "fails AAAA")]);
}

#[test]
fn what_only_a_pod_can_show_is_to_be_tried() {
    for (lines, cause) in [
        ("route53 a.test.:Z1", "needs a service"),
        ("etcd {\nfallthrough\n}", "needs a service"),
        ("etcd a.test {\ncredentials a b\n}", "needs a service"),
        ("dnssec {\nkey aws_secretsmanager Ka.test\n}", "needs a service"),
        ("bind net1", "interface"),
        ("pprof profiler.test:6060", "host name"),
        ("rewrite class IN CH", "class"),
    ] {
        assert_faults(&usual_with(lines), &cluster(), &[(Likely, cause)]);
    }
    assert_faults(&usual_with("bind eth0"), &cluster(), &[]);
}

#[test]
fn a_fixed_address_is_certain_to_fail_once_a_pod_shows_that_it_has_another() {
    let (text, alone) = (usual_with("pprof 10.9.8.7:6060"), Expectations { is_alone: true, ..cluster() });
    assert_faults(&text, &alone, &[(Likely, "listens on")]);
    assert_faults(&text, &with_pod_at([10, 1, 1, 5]), &[(Certain, "listens on")]);
    assert_faults(&text, &with_pod_at([10, 9, 8, 7]), &[]);
}

#[test]
fn an_option_of_kubernetes_that_hides_the_api_server_is_certain() {
    let with_option = |option| USUAL.replace("ttl 30", option);
    for (option, certainty, cause) in [
        ("namespaces web shop", Certain, "namespaces"),
        ("namespaces web\nnamespaces default", Likely, "namespaces"),
        ("labels team=web", Likely, "labels"),
        ("noendpoints\nignore empty_service", Certain, "no endpoints"),
    ] {
        assert_faults(&with_option(option), &cluster(), &[(certainty, cause)]);
    }
    assert_faults(&with_option("tls a b c"), &cluster(), &[]);
    assert_eq!(
        certainties(faults(&with_option("endpoint https://api.test\ntls a b c"), "1.12.1")),
        [Certain; 3]
    );
    assert_eq!(certainties(faults(&with_option("startup_timeout 0s"), "1.13.1")), [Certain]);
}

#[test]
fn rewrites_that_feed_each_other_end_at_the_longest_name() {
    let rule =
        format!("rewrite continue name regex {} {} answer auto\n", "(.?)".repeat(60), "{0}{1}{2}".repeat(20));
    assert_faults(&usual_with(&rule.repeat(200)), &cluster(), &[(Certain, "`rewrite`")]);
}

//! Corefiles that load and serve most names, and still do harm. Each has a harmless neighbour.

use super::Certainty::*;
use super::serving::{assert_faults, cluster};
use super::*;

#[track_caller]
fn assert_warns(text: &str, cause: &str) {
    assert_faults(text, &cluster(), &[(Likely, cause)]);
    assert_eq!(faults(text, "1.12.1"), [], "with no cluster, only loading is judged");
}

#[track_caller]
fn assert_quiet(text: &str) {
    assert_faults(text, &cluster(), &[]);
}

fn beside(key: &str, lines: &str) -> String {
    format!("{USUAL}{key} {{\n{lines}\n}}")
}

fn before_forward(lines: &str) -> String {
    USUAL.replace("    forward", &format!("{lines}\n    forward"))
}

#[test]
fn a_forward_must_be_reached() {
    let (wide, narrow) = ("forward a.test 192.0.2.1", "forward b.a.test 192.0.2.2");
    assert_warns(&usual_with(wide), "`a.test` unreached");
    assert_warns(&before_forward(&format!("{wide}\n{narrow}")), "`b.a.test` unreached");
    assert_warns(&before_forward("forward consul.cluster.local 192.0.2.1"), "unreached");
    assert_warns(&before_forward(&format!("hosts /etc/hosts a.test\n{wide}")), "unreached");
    assert_quiet(&before_forward(&format!("{narrow}\n{wide}")));
    assert_quiet(&usual_with(wide).replace("max_concurrent 1000", "except a.test"));
    assert_quiet(&usual_with(wide).replace("max_concurrent 1000", "next NXDOMAIN"));
}

#[test]
fn a_forward_must_be_for_the_zone_of_its_block() {
    assert_warns(&beside("a.test", "forward b.test 192.0.2.1"), "`b.test` unreached");
    assert_quiet(&beside("a.test", "forward test 192.0.2.1"));
    assert_quiet(&beside("a.test", "rewrite name x.a.test x.b.test\nforward b.test 192.0.2.1"));
    assert_quiet(&beside("10.0.0.0/15", "forward 1.10.in-addr.arpa 192.0.2.1"));
}

#[test]
fn a_stub_zone_must_answer() {
    assert_warns(&beside("a.test", "errors\ncache 30"), "answers nothing");
    for lines in ["chaos", "hosts", "acl {\nblock\n}", "import secret/*", "template ANY ANY"] {
        assert_quiet(&beside("a.test", lines));
    }
    assert_quiet(&beside("a.test:5353", "log"));
}

#[test]
fn no_block_or_plugin_may_take_a_namespace_away() {
    assert_warns(&beside("web.svc.cluster.local", "forward . 192.0.2.1"), "hidden by this server block");
    assert_warns(&usual_with("hosts /etc/hosts web.svc.cluster.local"), "hidden by `hosts`");
    assert_quiet(&beside("web.svc.cluster.local", "kubernetes cluster.local"));
    assert_quiet(&beside("ingress.cluster.local", "forward . 192.0.2.1"));
}

#[test]
fn kubernetes_should_serve_every_service() {
    let with = |option| USUAL.replace("pods insecure", option);
    for option in ["namespaces default web", "labels team=web", "namespace_labels team in (web)"] {
        assert_warns(&with(option), "kubernetes");
        assert_faults(&with(option), &Expectations { is_auxiliary: true, ..cluster() }, &[]);
    }
    assert_quiet(&with("labels !hidden"));
    assert_quiet(&beside("web.test", "kubernetes {\nnamespaces web\n}"));
}

#[test]
fn a_zone_file_must_be_mounted() {
    assert_warns(&beside("a.test", "file /run/a.db"), "zone file");
    assert_warns(&beside("a.test", "file a.db"), "zone file");
    assert_quiet(&beside("a.test", "file /run/secret/a.db"));
    assert_quiet(&beside("a.test", "file a.db\nroot /run/secret"));
}

#[test]
fn a_template_may_not_hide_a_record_of_hosts() {
    let with = |template| usual_with(&format!("hosts {{\n192.0.2.7 git.a.test\nfallthrough\n}}\n{template}"));
    assert_warns(&with("template IN A a.test"), "hidden by template");
    assert_warns(&with("template IN A a.test {\nmatch ^ip-\n}"), "hidden by template");
    assert_quiet(&with("template IN A a.test {\nmatch ^ip-\nfallthrough\n}"));
    assert_quiet(&with("template IN AAAA a.test"));
    assert_quiet(&with("template IN A b.test"));

    let pod = Pod { files: &[("/run/hosts", "# ours\n192.0.2.7 git git.a.test\n")], variables: &[] };
    let text = usual_with("hosts /run/hosts {\nfallthrough\n}\ntemplate IN ANY a.test");
    assert_eq!(
        causes(report(&text, "1.12.1", &pod, Some(&cluster())).faults),
        ["`` hosts hidden by template"]
    );
}

#[test]
fn a_regex_rewrite_must_restore_the_name_in_the_answer() {
    let with = |answer| usual_with(&format!("rewrite name regex (.*)[.]a[.]test {{1}}.b.test {answer}"));
    assert_warns(&with(""), "answer name");
    assert_warns(&with("answer value name auto"), "answer name");
    assert_quiet(&with("answer auto"));
    assert_quiet(&with("answer name (.*)[.]b[.]test {1}.a.test"));
}

#[test]
fn a_plugin_that_passes_only_the_clusters_names_on_hides_the_rest() {
    assert_warns(&usual_with("hosts {\nfallthrough cluster.local\n}"), "outside names");
}

#[test]
fn an_acl_is_a_certain_fault_only_if_it_refuses_everyone() {
    let with = |rule| usual_with(&format!("acl {{\n{rule}\n}}"));
    for rule in ["block", "DROP NET *", "block net 0.0.0.0/0", "filter type A AAAA"] {
        assert_faults(&with(rule), &cluster(), &[(Certain, "acl")]);
    }
    for rule in ["block net 192.0.2.0/24", "filter type AAAA", "block type A net ::/0", "block net {$secret}"]
    {
        assert_quiet(&with(rule));
    }
}

//! Whether a Corefile loads. The differential test covers one release; these cover the others, and unknown inputs.

use super::Certainty::*;
use super::*;
use crate::corefile::lexer::Lexer;

#[test]
fn words_are_cut_as_coredns_cuts_them() {
    let words = |text| Lexer::new(text, 0).map(|token| token.text.into_owned()).collect::<Vec<_>>();
    assert_eq!(words("\u{feff}a\rb\r\nc\u{a0}d # e\nf#g h"), ["ab", "c", "d", "f", "h"]);
    assert_eq!(words(r#""a b"c "" "\"\\" d"e" .:53{"#), ["a b", "c", "", r#""\\"#, r#"d"e""#, ".:53{"]);
    assert_eq!(words("a \"b\nc"), ["a", "b\nc"]);
}

#[test]
fn the_usual_corefile_loads_on_every_release_that_has_its_options() {
    for release in ["1.6.8", "1.8.4", "1.12.1", "1.14.7", "1.40.0", "custom"] {
        assert_eq!(faults(USUAL, release), [], "{release}");
    }
    assert_eq!(faults(&format!("\u{feff}{}", USUAL.replace('\n', "\r\n")), "1.12.1"), []);
}

#[test]
fn the_oddities_that_coredns_accepts_are_accepted() {
    for text in [
        ".",
        ".\nlog\nerrors",
        ".\n{\nlog\n}",
        "a.test,\nb.test {\n}",
        ". {\nhealth {\nlameduck 5s\n}",
        ". {\nhosts { fallthrough }\n}",
        ". {\nforward . 192.0.2.1 { max_fails 1 policy random }\n}",
        "(unused) {\nnonsense\n}\n. {\n}",
        ". {\nrewrite name regex a{[[b]\\Q(\\E c\n}",
        ". {\nview a {\nexpr true\n}\n}\n. {\n}",
        ". {\nbind lo\n}\n. {\nbind eth0\n}",
    ] {
        assert_eq!(faults(text, "1.12.1"), [], "{text}");
    }
}

#[test]
fn what_a_release_lacks_is_judged_by_that_release() {
    for (lines, lacking, certainty, having) in [
        ("multisocket", "1.11.4", NewerName, "1.12.0"),
        ("federation {\na a.test\n}", "1.7.0", Certain, "1.6.9"),
        ("kubernetes a {\nupstream\n}", "1.7.0", Certain, "1.6.9"),
        ("file secret/db {\ntransfer to *\n}", "1.8.0", Certain, "1.7.1"),
        ("header {\nset ra\n}", "1.12.4", Certain, "1.12.3"),
        ("ready {\nmonitor continuously\n}", "1.12.1", NewerName, "1.12.2"),
        ("ready {\n}", "1.12.1", Certain, "1.12.2"),
        ("prometheus {\nruntime_metrics\n}", "1.14.2", NewerName, "1.14.3"),
        ("rewrite cname exact a.test b.test", "1.10.1", NewerName, "1.11.0"),
        ("forward . 192.0.2.1 {\nfailover SERVFAIL\n}", "1.12.1", NewerName, "1.13.0"),
        ("forward . 192.0.2.1 {\nhealth_check 5s domain a.test\n}", "1.9.1", NewerName, "1.9.2"),
        ("forward a.test 192.0.2.1\nforward . 192.0.2.2", "1.9.3", Certain, "1.9.4"),
        ("forward . dns.example.test", "1.14.3", Certain, "1.14.4"),
        ("forward . https://192.0.2.1", "1.14.4", Certain, "1.14.5"),
        ("forward . [2001:db8::1]", "1.14.1", Certain, "1.14.2"),
        ("errors {\nconsolidate 5m .* warning\n}", "1.8.4", Certain, "1.8.5"),
    ] {
        assert_eq!(certainties(faults(&block(lines), lacking)), [certainty], "{lines}");
        assert_eq!(faults(&block(lines), having), [], "{lines}");
    }
}

#[test]
fn a_name_inside_the_cluster_is_never_a_server_to_forward_to() {
    assert_eq!(certainties(faults(&block("forward . consul.default.svc"), "1.14.7")), [Certain]);
}

#[test]
fn a_semicolon_after_a_server_makes_it_a_bad_address() {
    for release in ["1.8.4", "1.14.7", "custom"] {
        let found = faults(&block("forward . 8.8.8.8;"), release);
        let told: Vec<_> = found.iter().map(|fault| (fault.certainty, &*fault.summary)).collect();
        assert_eq!(told, [(Certain, "`8.8.8.8;` is not an address that `forward` can use")], "{release}");
    }
}

#[test]
fn a_build_outside_the_table_is_doubted_only_where_releases_differ() {
    for release in ["custom", "1.40.0"] {
        for lines in ["k8s_gateway a.test", "cache {\nnovelty\n}", "proxy . 192.0.2.1", "cache\ncache"] {
            assert_eq!(certainties(faults(&block(lines), release)), [DependsOnBuild], "{lines}");
        }
        for lines in ["forward .", "log }", "cache{", "health fd00::1:8080"] {
            assert!(certainties(faults(&block(lines), release)).contains(&Certain), "{lines}");
        }
    }
    for lines in ["health 8080", "reload soon", "forward . 192.0.2.300"] {
        assert_eq!(certainties(faults(&block(lines), "custom")), [Certain], "{lines}");
    }
}

#[test]
fn a_declared_plugin_is_accepted_with_any_arguments() {
    let extra = ["k8s_gateway".to_owned()];
    let build = Build::new(Some(Release::new(1, 12, 1)), &extra);
    assert_eq!(check_alone(&block("k8s_gateway a.test {\nany thing\n}"), build), []);
    assert_eq!(certainties(check_alone(&block("k8s_gatewy a.test"), build)), [Certain]);
}

#[test]
fn what_is_unknown_is_never_held_against_the_file() {
    for lines in [
        "import secret/extra",
        "import {$secret}",
        "{$secret} a b",
        "forward {$secret} {$secret} {\nmax_fails {$secret}\n{$secret}\n}",
        "forward . /run/secret/resolv.conf",
        "health {$secret}\nbind {$secret}\nrewrite {$secret}\nkubernetes {$secret} 10.0.0.0/8",
    ] {
        assert_eq!(faults(&block(lines), "1.12.1"), [], "{lines}");
    }
    assert_eq!(faults(".:{$secret} {\n}\n. {\nimport secret/view\n}\n. {\n}", "1.12.1"), []);
}

#[test]
fn a_variable_is_one_word_whatever_it_holds() {
    let pod = Pod {
        files: &[],
        variables: &[("ONE", "192.0.2.1"), ("TWO", "192.0.2.1 192.0.2.2"), ("VIA", "{$ONE}")],
    };
    let verdict = |lines| certainties(report(&block(lines), "1.12.1", &pod, None).faults);
    assert_eq!(verdict("forward . {$ONE} {%ONE%}:54 {$VIA}"), []);
    assert_eq!(verdict("forward . {$TWO}"), [Certain]);
    assert_eq!(verdict("forward . {$UNSET}"), [Certain]);
}

#[test]
fn a_fault_in_an_imported_file_points_into_that_file() {
    let pod = Pod { files: &[("/run/custom/a.override", "# mine\n  cache 60\n")], variables: &[] };
    let found = report(&usual_with("import custom/*.override"), "1.12.1", &pod, None).faults;
    let places: Vec<_> =
        found.iter().map(|fault| (&*fault.path, fault.line, fault.column, fault.length)).collect();
    assert_eq!(places, [("/run/custom/a.override", 2, 3, 5)]);
}

#[test]
fn a_cause_outlives_edits_elsewhere_and_a_change_of_release() {
    let broken = usual_with("loadbalanse\nforward a.test 192.0.2.1 {\nfailover SERVFAIL\n}");
    let edited = format!(
        "# a note\na.test {{\n}}\n{}",
        broken.replace("errors", "errors\nlog").replace(".:53", ".:54")
    );
    assert_eq!(causes(faults(&broken, "1.12.1")), causes(faults(&edited, "1.11.3")));
}

#[test]
fn the_same_mistake_in_another_block_is_another_fault() {
    assert_eq!(faults("a.test {\nforwad . ::2\n}\nb.test {\nforwad . ::2\n}", "1.12.1").len(), 2);
}

#[test]
fn every_fault_is_reported_in_the_order_of_the_text() {
    let text = USUAL.replace("5s", "5").replace("insecure", "insecur").replace("cache 30", "cahce 0");
    let found = faults(text.trim_end().trim_end_matches('}'), "1.12.1");
    assert_eq!(found.iter().map(|fault| fault.line).collect::<Vec<_>>(), [1, 4, 8, 16, 16]);
}

#[test]
fn the_rights_that_kubernetes_needs_follow_its_options() {
    let watches = |lines| report(&block(lines), "1.12.2", &EMPTY_POD, None).watches;
    let all = Watches { endpoints: false, pods: true, service_imports: false };
    assert_eq!(watches("kubernetes a {\npods verified\nnoendpoints\n}"), Some(all));
    assert_eq!(watches("kubernetes a {\nkubeconfig /other\n}"), None);
    assert_eq!(watches("log"), None);
}

#[test]
fn a_tag_names_the_release_that_it_starts_with() {
    assert_eq!(Release::from_tag("v1.13.2-eksbuild.19"), Some(Release::new(1, 13, 2)));
    assert_eq!(["latest", "v4.0", "1.x.2"].map(Release::from_tag), [None; 3]);
    assert!("1.12.1-rc".parse::<Release>().is_err());
}

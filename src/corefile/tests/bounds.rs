//! Files that would take for ever, or all memory, to read naively.

use super::Certainty::*;
use super::*;

#[test]
fn a_snippet_file_or_variable_that_refers_to_itself_is_a_fault() {
    let files = &[("/run/a", "import b"), ("/run/b", "log\nimport a"), ("/run/Corefile", "import Core*")];
    let pod = Pod { files, variables: &[("SELF", "x{$SELF}"), ("A", "{$B}"), ("B", "{$A}")] };
    for text in [
        "(a) {\nimport a\n}\n. {\nimport a\n}",
        ". {\nimport a\n}",
        "import Core*",
        "{$SELF}",
        ". {\nlog {$A}\n}",
    ] {
        assert_eq!(certainties(report(text, "1.12.1", &pod, None).faults), [Certain], "{text}");
    }
}

#[test]
fn a_snippet_that_imports_itself_unused_is_refused_from_1_13() {
    let text = "(a) {\nimport a\n}\n. {\n}";
    assert_eq!(faults(text, "1.12.4"), []);
    assert_eq!(certainties(faults(text, "1.13.0")), [Certain]);
}

#[test]
fn imports_that_double_at_each_step_are_cut_off() {
    let steps: String = (0..60).map(|n| format!("(s{}) {{\nimport s{n}\nimport s{n}\n}}\n", n + 1)).collect();
    let text = format!("(s0) {{\n}}\n{steps}. {{\nimport s60\n}}");
    assert_eq!(certainties(faults(&text, "1.12.1")), [Likely]);
    assert_eq!(certainties(faults(&text, "1.13.0")), [Certain]);
}

#[test]
fn a_typo_is_found_at_the_end_of_a_mebibyte() {
    let zones: String = (0..28_000).map(|n| format!("z{n}.test {{\n forward . 192.0.2.53\n}}\n")).collect();
    let found = faults(&format!("{zones}z7.test {{\n forwad . 192.0.2.53\n}}"), "1.12.1");
    assert_eq!(causes(found), ["`z7.test` plugin `forwad`", "`z7.test` twice on dns 53"]);
}

#[test]
fn a_file_past_the_budget_is_given_up_with_one_warning() {
    let repeat = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let snippet = format!("(s) {{\nhosts /x {}\n}}\n", "::/128 ".repeat(2000));
    for text in [
        snippet + &repeat(450, &|n| format!("z{n} {{\nimport s\n}}\n")),
        repeat(100_000, &|n| format!("z{n} {{\n}}\n")),
        block(&"log\n".repeat(200_000)),
        format!("(s) {{\n{}}}", "a ".repeat(200_000)),
        repeat(200_000, &|n| format!("{n} ")),
    ] {
        let Report { faults, cut_short, is_partial, .. } = report(&text, "1.12.1", &EMPTY_POD, None);
        assert!(faults[0].summary.contains("was not checked") && cut_short && is_partial, "{faults:?}");
        assert_eq!(certainties(faults), [Likely]);
    }
}

#[test]
fn a_mebibyte_of_records_is_checked_to_its_end() {
    let records: String = (0..45_000).map(|n| format!("192.0.2.1 h{n}.a.test\n")).collect();
    let found = faults(&block(&format!("hosts {{\n{records}ttl 0\n}}")), "1.12.1");
    assert_eq!(causes(found), ["`` hosts ttl `0`"]);
}

#[test]
fn a_large_file_that_many_blocks_read_spends_the_budget() {
    let large = "# a note\n".repeat(100_000) + "nameserver 192.0.2.1\n";
    let pod = Pod { files: &[("/run/large", &large)], variables: &[] };
    for lines in ["forward . large", "template IN A\nhosts large"] {
        let text = |blocks| (0..blocks).map(|n| format!("z{n} {{\n{lines}\n}}\n")).collect::<String>();
        assert_eq!(report(&text(2), "1.12.1", &pod, None).faults, [], "{lines}");
        assert_eq!(causes(report(&text(1000), "1.12.1", &pod, None).faults), ["`` too large"], "{lines}");
    }
}

#[test]
fn the_list_of_zones_is_bounded_and_says_so() {
    let keys: String = (0..200).map(|n| format!("z{n}.test ")).collect();
    let text = format!("{keys} {{\n{}}}", "forward test 192.0.2.1\n".repeat(1000));
    let found = report(&text, "1.12.1", &EMPTY_POD, None);
    assert_eq!((found.forwards.len(), found.is_partial, found.cut_short), (200, true, false));
}

#[test]
fn faults_on_one_line_each_have_their_own_column() {
    let found = faults(&block("bind \u{e9}: ::1 b: c:"), "1.12.1");
    assert_eq!(found.iter().map(|fault| fault.column).collect::<Vec<_>>(), [6, 13, 16]);
}

#[test]
fn a_flood_of_faults_is_cut_short() {
    let lines: String = (0..100_000).map(|n| format!("x{n}\n")).collect();
    let report = report(&block(&lines), "1.12.1", &EMPTY_POD, None);
    assert_eq!((report.faults.len(), report.cut_short), (1000, true));
}

#[test]
fn a_word_in_a_message_is_short_and_cannot_drive_a_terminal() {
    let found = faults(&block(&format!("\"a\u{1b}[2J\n{}\"", "b".repeat(10_000))), "1.12.1");
    assert!(found[0].summary.contains(r"`a\u{1b}[2J\nbbb") && found[0].summary.len() < 200, "{found:?}");
}

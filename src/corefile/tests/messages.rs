//! The messages for common mistakes.

use std::fmt::Write;

use super::*;

#[test]
fn each_usual_mistake_is_named_with_its_place_and_its_fix() {
    let mut shown = String::new();
    for (old, new) in [
        ("\n", " "),
        (".:53 {", ".:53{"),
        (".:53 {", ".:53, {"),
        (".:53", ".:99999"),
        ("    loadbalance\n}", "    loadbalance"),
        ("5s\n    }", "5s"),
        ("ttl 30\n    }", "ttl 30\n    }\n    }"),
        ("ttl 30", "ttl 30s"),
        ("health {", "health\n    {"),
        ("health {", "health{"),
        ("health {", "health fd00::1:8080 {"),
        ("ready", "ready 8181"),
        ("errors", "log . \"{remote}"),
        ("errors", "proxy . 192.0.2.1"),
        ("errors", "import extra"),
        ("errors", "cache 60"),
        ("errors", "fallthrough"),
        ("errors", "rewrite name regex *.a.test b.test"),
        ("errors", "hosts {\n fallthrough\n 192.0.2.7 a.test\n}"),
        ("errors", "hosts"),
        ("loadbalance", "loadbalanse"),
        ("pods insecure", "pods insecur"),
        ("pods insecure", "upstream"),
        ("max_concurrent 1000", "max_concurent 1000"),
        ("max_concurrent 1000", "failover SERVFAIL"),
        ("/etc/resolv.conf", "consul.default.svc"),
        ("/etc/resolv.conf", "192.0.2.1,192.0.2.2"),
        ("/etc/resolv.conf", "10.96.0.10"),
        ("    ready\n", ""),
        (".:53", ".:5353"),
    ] {
        writeln!(shown, "{old:?} -> {new:?}").unwrap();
        for fault in report(&USUAL.replace(old, new), "1.12.1", &EMPTY_POD, Some(&serving::cluster())).faults
        {
            let Fault { line, column, certainty, summary, fix, .. } = fault;
            writeln!(shown, "  {line}:{column} {certainty:?}: {summary}\n    {fix}").unwrap();
        }
    }
    insta::assert_snapshot!(shown);
}

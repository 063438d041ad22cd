//! NodeLocal DNSCache, and the zones that a report lists.

use super::Certainty::*;
use super::*;

const CACHE: &str = "\
cluster.local:53 {
    cache 30
    bind 169.254.20.10 10.96.0.10
    forward . 10.96.7.7 {
        force_tcp
    }
    health 169.254.20.10:8099
}
.:53 {
    bind 169.254.20.10 10.96.0.10
    forward . /etc/resolv.conf
}
";

fn cache_faults(text: &str, tag: &str) -> Vec<(Certainty, String)> {
    let probe = Probe {
        kind: "liveness",
        port: 8099,
        path: Some("/health"),
        host: Some([169, 254, 20, 10].into()),
        is_local: false,
        has_sidecars: true,
    };
    let addresses = vec![[169, 254, 20, 10].into(), [10, 96, 0, 10].into()];
    let cluster = Expectations {
        addresses,
        port: Some(53),
        probes: vec![probe],
        is_cache: true,
        ..Expectations::default()
    };
    let build = Build::node_cache(tag);
    let input = Input { path: "/run/Corefile", text, build, default_port: Some(53), container: &EMPTY_POD };
    check(&input, Some(&cluster)).faults.into_iter().map(|fault| (fault.certainty, fault.cause)).collect()
}

#[test]
fn the_usual_cache_is_clean_in_every_image() {
    for tag in ["1.15.13", "1.21.1", "1.22.28", "1.26.8-build20260819", "1.40.0", "latest"] {
        assert_eq!(cache_faults(CACHE, tag), [], "{tag}");
    }
    assert_eq!(cache_faults(&CACHE.replace("169.254.20.10 10.96.0.10", "0.0.0.0"), "1.25.0"), []);
}

#[test]
fn a_cache_has_only_the_plugins_and_options_of_its_image() {
    for (line, tag, expected) in [
        ("ready", "1.25.0", &[Certain][..]),
        ("ready", "latest", &[DependsOnBuild]),
        ("cahce", "1.40.0", &[DependsOnBuild]),
        ("dns64", "1.21.1", &[Certain]),
        ("dns64", "1.21.3", &[]),
        ("errors {\nstacktrace\n}", "1.21.1", &[NewerName]),
        ("errors {\nstacktrace\n}", "1.25.0", &[]),
    ] {
        let found = cache_faults(&CACHE.replace("cache 30", line), tag);
        assert_eq!(found.iter().map(|fault| fault.0).collect::<Vec<_>>(), expected, "{line} in {tag}");
    }
}

#[test]
fn a_cache_must_listen_on_its_addresses_and_forward_to_others() {
    for (old, new, certainty, cause) in [
        ("10.96.7.7", "10.96.0.10", Certain, "loop"),
        ("/etc/resolv.conf", "169.254.20.10:53", Certain, "loop"),
        ("bind 169.254.20.10", "bind __PILLAR__LOCAL__DNS__", Certain, "bind address"),
        ("cluster.local", "__PILLAR__DNS__DOMAIN__", Certain, "placeholder"),
        ("169.254.20.10 10.96.0.10", "192.0.2.1", Certain, "no listener on 169.254.20.10"),
        (" 10.96.0.10", "", Likely, "no listener on 10.96.0.10"),
        (" 10.96.0.10", " 10.96.0.10 192.0.2.1", Likely, "bind 192.0.2.1"),
        ("169.254.20.10:8099", "169.254.20.11:8099", Certain, "liveness"),
        ("health 169.254.20.10:8099", "", Certain, "liveness"),
        ("forward . /etc/resolv.conf", "", Likely, "outside names"),
    ] {
        let found = cache_faults(&CACHE.replace(old, new), "1.25.0");
        assert!(
            found.first().is_some_and(|it| it.0 == certainty && it.1.contains(cause)),
            "{new}: {found:?}"
        );
    }
}

#[test]
fn a_report_lists_the_zones_that_are_answered_and_their_servers() {
    let main = USUAL.replace(
        "forward . /etc/resolv.conf",
        "hosts /etc/hosts h.test\nforward F.test. 192.0.2.2\nforward . /etc/resolv.conf tls://192.0.2.3",
    );
    let text =
        main + "b.test 10.0.0.0/8 {\nforward . 192.0.2.1:54\n}\nc.test {\nfile db\n}\nidle.test {\nlog\n}";
    let pod = Pod { files: &[("/run/db", "@ IN SOA a b 1 1 1 1 1")], variables: &[] };
    let found = report(&text, "1.12.1", &pod, None);
    let routes: Vec<_> = found.forwards.iter().map(|(zone, to)| format!("{zone}={}", to.join(","))).collect();
    let expected = ".=/etc/resolv.conf,tls://192.0.2.3 10.in-addr.arpa=192.0.2.1:54 b.test=192.0.2.1:54 \
                    c.test= f.test=192.0.2.2 h.test=";
    assert_eq!((routes.join(" ").as_str(), found.is_partial), (expected, false));
}

#[test]
fn a_report_says_when_zones_may_be_missing_from_it() {
    for text in
        ["import secret/*", ". {\nforward {$secret} ::2\n}", ". {\nforward . {$secret}\n}", ". { log }"]
    {
        assert!(report(text, "1.12.1", &EMPTY_POD, None).is_partial, "{text}");
    }
}

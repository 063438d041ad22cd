//! Whether stock CoreDNS, or the node cache, takes its command line.

use super::ID;
use crate::corefile::{BOOLEANS, Quoted, did_you_mean, seconds};
use crate::dns::{Server, flags, image};
use crate::rules::Fault;

struct Program {
    name: &'static str,
    with_value: &'static [&'static str],
    switches: &'static [&'static str],
    example: &'static str,
}

const COREDNS: Program = Program {
    name: "CoreDNS",
    with_value: &["conf", "dns.port", "p", "pidfile"],
    switches: &["quiet", "plugins", "version"],
    example: "[-conf, /etc/coredns/Corefile]",
};

/// It takes CoreDNS's flags too.
#[rustfmt::skip]
const NODE_CACHE: Program = Program {
    name: "NodeLocal DNSCache",
    with_value: &[
        "localip", "interfacename", "syncinterval", "metrics-listen-address", "basecorefile", "corefile", "kubednscm",
        "upstreamsvc", "health-port", "initialdelay",
    ],
    switches: &["setupinterface", "setupiptables", "setupebtables", "skipteardown", "reloadwithsignal"],
    example: "[-localip, 169.254.20.10, -setupiptables=false]",
};

/// The first word that it would stop at. Past one that it does not know, flags cannot be told from values.
pub fn check(server: Server<'_>) -> Option<Fault> {
    let (coredns, container) = (server.coredns()?, server.coredns_container()?);
    let program = match &coredns.cache {
        Some(cache) => cache.is_stock.then_some(NODE_CACHE)?,
        None => coredns.is_stock.then_some(COREDNS)?,
    };
    let with_value = [program.with_value, COREDNS.with_value].concat();
    let switches = [program.switches, COREDNS.switches].concat();
    let mut words = container.command.iter().skip(1).chain(&container.args);
    let (word, problem, fix, is_certain) = loop {
        let word = words.next().filter(|word| *word != "--" && !word.starts_with("$("))?;
        let Some((name, value)) = flags::split(word) else {
            let fix = format!("Give it only flags and their values, as in `args: {}`.", program.example);
            break (word, "is not a flag", fix, true);
        };
        let value =
            value.or_else(|| with_value.contains(&name).then(|| words.next().map(|it| it.as_str()))?);
        let known = value.filter(|value| !value.contains("$("));
        if let Some(fix) = known.and_then(|value| refusal(name, value, switches.contains(&name))) {
            break (word, "has a value that it cannot use", fix.to_owned(), true);
        } else if with_value.contains(&name) {
            if value.is_none() {
                break (
                    word,
                    "lacks its value",
                    "Add the value as the next item of the list.".to_owned(),
                    true,
                );
            }
        } else if name.contains(char::is_whitespace) {
            let fix = "Make the flag and its value two items of the list, or join them with `=`.";
            break (word, "is two arguments in one", fix.to_owned(), true);
        } else if !switches.contains(&name) {
            // The libraries of some releases bring flags of their own.
            let near = did_you_mean(name, with_value.iter().chain(&switches).copied());
            let is_misspelt = !near.is_empty() && name.len() > 3 && image::is_official(container);
            break (word, "is no flag that it documents", near + "Its `-help` lists the flags.", is_misspelt);
        }
    };
    let word = Quoted(word);
    let outcome = if is_certain { "cannot" } else { "may not" };
    let fault = Fault::at_start(ID, server, "bad-argument")
        .detail(format!("argument {word}"))
        .at_field(server.container_field("args"));
    Some(fault.likely_if(!is_certain).says(
        format!("{server} gives {} {word}, which {problem}, so new DNS pods {outcome} start.", program.name),
        fix,
    ))
}

/// The fix, if the program stops at this value of a flag.
fn refusal(flag: &str, value: &str, is_switch: bool) -> Option<&'static str> {
    // The cache multiplies the interval by a second. The product overflows, and it panics if that is not positive.
    let is_interval = |seconds: f64| ((seconds * 1e9).round() as i64).wrapping_mul(1_000_000_000) > 0;
    match flag {
        _ if is_switch => (!BOOLEANS.contains(&value)).then_some("Give it `true` or `false`."),
        "health-port" => value.parse::<i64>().is_err().then_some("Give it only the port's number."),
        "syncinterval" => (!seconds(value).is_some_and(is_interval))
            .then_some("The cache reads each nanosecond as a second, so write `60ns` for a minute."),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::ID;
    use crate::fixtures::{Cluster, Found};
    use crate::objects::FieldPath;

    fn with(container: Value) -> Found {
        Cluster::healthy().tries(|it| it.deployment(container.clone(), json!({})))
    }

    fn also(extra: &[&str]) -> Found {
        with(json!({"args": ([&["-conf", "/etc/coredns/Corefile"], extra].concat())}))
    }

    #[test]
    fn every_way_to_write_a_flag_passes() {
        also(&["-quiet", "--pidfile=/tmp/a b", "-p", "53", "--dns.port", "53", "-quiet=false", "--"]).quiet();
        also(&["$(MORE)", "word"]).quiet();
        with(json!({"command": ["/coredns", "-conf"], "args": ["/etc/coredns/Corefile"]})).quiet();
    }

    #[test]
    fn a_command_line_that_no_release_takes_is_denied() {
        for (extra, problem) in [
            ("coredns", "not a flag"),
            ("", "not a flag"),
            ("-pidfile", "its value"),
            ("-quiet=yes", "cannot use"),
            ("-p 53", "two arguments"),
        ] {
            let found = also(&[extra]).denied(ID);
            assert!(found.text().contains(problem), "{extra}");
            assert_eq!(
                found.0[0].reference.field_path,
                FieldPath::Field("spec.template.spec.containers.0.args".into())
            );
        }
    }

    #[test]
    fn an_unknown_flag_is_a_warning_unless_misspelt_and_a_custom_build_may_have_any() {
        also(&["-logtostderr"]).warned(ID);
        assert!(also(&["-dns.prot", "53"]).denied(ID).text().contains("Did you mean `dns.port`?"));
        with(json!({"image": "example.test/resolver:7", "args": ["run", "-conf", "/etc/coredns/Corefile"]}))
            .quiet();
    }
}

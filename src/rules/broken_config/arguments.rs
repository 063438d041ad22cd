//! Whether stock CoreDNS takes its command line.

use super::ID;
use crate::corefile::{Quoted, did_you_mean};
use crate::dns::{Server, flags};
use crate::rules::Finding;

const WITH_VALUE: [&str; 4] = ["conf", "dns.port", "p", "pidfile"];
const SWITCHES: [&str; 3] = ["quiet", "plugins", "version"];

/// The first word that it would stop at. Past one that it does not know, flags cannot be told from values.
pub fn check(server: Server<'_>) -> Option<Finding> {
    let container = server.coredns().filter(|coredns| coredns.is_stock).and(server.coredns_container())?;
    let mut words = container.command.iter().skip(1).chain(&container.args);
    let (word, problem, fix, is_certain) = loop {
        let word = words.next().filter(|word| *word != "--" && !word.starts_with("$("))?;
        let Some((name, value)) = flags::split(word) else {
            let fix = "Give it only flags and their values, as in `args: [-conf, /etc/coredns/Corefile]`.";
            break (word, "is not a flag", fix.to_owned(), true);
        };
        if WITH_VALUE.contains(&name) {
            if value.is_none() && words.next().is_none() {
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
        } else if !SWITCHES.contains(&name) {
            // The libraries of some releases bring flags of their own.
            let near = did_you_mean(name, WITH_VALUE.into_iter().chain(SWITCHES));
            break (word, "is no flag that it documents", near + "`coredns -help` lists the flags.", false);
        }
    };
    let word = Quoted(word);
    let outcome = if is_certain { "cannot" } else { "may not" };
    let fault = Finding::at_start(ID, server, "bad-argument")
        .detail(format!("argument {word}"))
        .at_field(server.container_field("args"));
    Some(fault.warning_if(!is_certain).says(
        format!("{server} gives CoreDNS {word}, which {problem}, so new DNS pods {outcome} start."),
        fix,
    ))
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
    fn an_unknown_flag_is_a_warning_and_a_custom_build_may_have_any() {
        assert!(also(&["-dns.prot", "53"]).warned(ID).text().contains("Did you mean `dns.port`?"));
        with(json!({"image": "example.test/resolver:7", "args": ["run", "-conf", "/etc/coredns/Corefile"]}))
            .quiet();
    }
}

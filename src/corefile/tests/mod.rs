//! The checker from the outside: text in, faults out.

mod bounds;
mod cache;
mod chain;
mod grammar;
mod harm;
mod loading;
mod messages;
mod serving;

use super::*;

const USUAL: &str = "\
.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
        max_concurrent 1000
    }
    cache 30
    loop
    reload
    loadbalance
}
";

const EMPTY_POD: Pod = Pod { files: &[], variables: &[] };

/// The usual Corefile with `lines` added to its block.
fn usual_with(lines: &str) -> String {
    USUAL.replace("    loop\n", &format!("    loop\n{lines}\n"))
}

fn block(lines: &str) -> String {
    format!(". {{\n{lines}\n}}\n")
}

/// `release` is a release, or anything else for a custom build.
fn report(text: &str, release: &str, pod: &Pod, cluster: Option<&Expectations>) -> Report {
    let build = Build::new(release.parse().ok(), &[]);
    check(&Input { path: "/run/Corefile", text, build, default_port: Some(53), container: pod }, cluster)
}

fn faults(text: &str, release: &str) -> Vec<Fault> {
    report(text, release, &EMPTY_POD, None).faults
}

fn certainties(faults: Vec<Fault>) -> Vec<Certainty> {
    faults.into_iter().map(|fault| fault.certainty).collect()
}

fn causes(faults: Vec<Fault>) -> Vec<String> {
    faults.into_iter().map(|fault| fault.cause).collect()
}

/// A container that has only these files under `/run`, and these variables. What is named `secret` is unknown.
pub struct Pod<'a> {
    pub files: &'a [(&'a str, &'a str)],
    pub variables: &'a [(&'a str, &'a str)],
}

impl Container for Pod<'_> {
    fn entry(&self, path: &str) -> Lookup<'_> {
        match self.files.iter().find(|(own, _)| *own == path) {
            Some((_, text)) => Lookup::File(text),
            None => match self.list(path) {
                None => Lookup::Unknown,
                Some(names) if names.is_empty() => Lookup::Missing,
                Some(_) => Lookup::Directory,
            },
        }
    }

    fn list(&self, directory: &str) -> Option<Vec<&str>> {
        let below = self.files.iter().filter_map(|(path, _)| path.strip_prefix(directory)?.strip_prefix('/'));
        let mut names: Vec<_> = below.filter_map(|path| path.split('/').next()).collect();
        names.dedup();
        (directory.starts_with("/run") && !directory.contains("secret")).then_some(names)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value);
        (name != "secret").then_some(value)
    }

    fn working_directory(&self) -> &str {
        "/run"
    }
}

use std::net::Ipv6Addr;

use super::common::corefile::{self, MALFORMED_ADDRESS as ID};
use super::example::{Example, Step};
use super::{Context, Fault, Rule};
use crate::corefile::{Quoted, split_host_port};
use crate::dns::{Server, flags};
use crate::objects::pod_spec::Container;

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("health", "health :::8080"),
    Step::EditCorefile("health", "health [::]:8080"),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "An address and port are malformed, as in `::1:53`",
    explanation: "\
An IPv6 address needs brackets before a port, as in `[::1]:53`. A template that writes `HOST:PORT` works on IPv4 and breaks on the
first IPv6 cluster.

This rule denies a malformed address in:

- a Corefile's `health`, `ready`, `prometheus`, `pprof` or `bind`, where it stops CoreDNS from starting
- the `--probe` flag of the kube-dns sidecar, where the probe fails and the kubelet keeps restarting the DNS pods",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for server in context.servers() {
        faults.extend(corefile::faults(ID, *context, server));
        for container in &server.spec.containers {
            let probes = flags::values(container, &["probe"]).flatten();
            faults.extend(probes.filter_map(|probe| check_probe(server, container, &probe)));
        }
    }
}

/// `probe` is `label,server,name[,interval[,type]]`.
fn check_probe(owner: Server<'_>, container: &Container, probe: &str) -> Option<Fault> {
    let mut fields = probe.split(',');
    let (label, server, _name) = (Quoted(fields.next()?), fields.next()?, fields.next()?);
    // The sidecar adds `:53` only to an address with no colon at all.
    let problem = match split_host_port(server) {
        _ if !server.contains(':') => return None,
        Ok((_, port)) if port.parse::<u16>().is_ok_and(|port| port > 0) || port == "domain" => return None,
        Ok(_) => "has no usable port".to_owned(),
        Err(error) => error.to_string(),
    };
    let (name, address) = (owner, Quoted(server));
    let fault = Fault::of(ID, owner, "bad-probe-address")
        .detail(format!("probe {label} {address}"))
        .at_field(owner.provider.pod_field("containers"));
    Some(fault.says(
        format!(
            "In container {} of {name}, the address {address} of --probe {label} {problem}. The probe would always fail, \
             and the DNS pods be restarted for ever.",
            container.name
        ),
        format!("Write it as `{}`.", corrected(server).as_deref().unwrap_or("host:port")),
    ))
}

/// What was probably meant. `::1:53` is an address too, but a last group of digits is far likelier to be a port.
fn corrected(server: &str) -> Option<String> {
    let bare = server.replace(['[', ']'], "");
    let split = bare.rsplit_once(':').and_then(|(host, port)| Some((host.parse().ok()?, port.parse().ok()?)));
    let (host, port): (Ipv6Addr, u16) = split.or_else(|| Some((bare.parse().ok()?, 53)))?;
    Some(format!("[{host}]:{port}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, Found};

    fn sidecar(words: &[&str]) -> Found {
        let cluster = Cluster::healthy();
        let container =
            json!({"name": "sidecar", "image": "example.test/dns-sidecar:1", "command": words, "args": null});
        cluster.write(cluster.deployment(container, json!({})))
    }

    fn probing(server: &str) -> Found {
        sidecar(&[
            "/sidecar",
            &format!("--probe=kubedns,{server},kubernetes.default.svc.cluster.local,5,SRV"),
        ])
    }

    #[test]
    fn a_probes_address_must_be_one_that_can_be_dialled() {
        ["127.0.0.1", "127.0.0.1:10053", "[::1]:53", "localhost:53"]
            .into_iter()
            .for_each(|good| probing(good).quiet());
        let bad = ["::1:10053", "::1", "[::1]", "[::1:53]", "127.0.0.1:", "127.0.0.1:53:53"];
        insta::assert_snapshot!(bad.map(|bad| probing(bad).denied(ID).text()).join("\n\n"));
    }

    #[test]
    fn the_flag_is_found_in_every_spelling() {
        for words in [
            &["/sidecar", "--probe=a,127.0.0.1,name", "--probe=b,::1:53,name"][..],
            &["/sidecar", "--probe", "b,::1:53,name"],
            &["/sidecar", "-probe=b,::1:53,name"],
            &["/sidecar", "-probe", "b,::1:53,name"],
            &["/bin/sh", "-c", "exec /sidecar --v=2 --probe 'b,::1:53,name'"],
        ] {
            sidecar(words).denied(ID).saying("`[::1]:53`");
        }
        sidecar(&["/sidecar", "--probe=b,$(HOST)::53,name"]).quiet();
    }

    #[test]
    fn a_corefiles_listeners_are_this_rules_alone() {
        let cluster = Cluster::healthy();
        for (old, new) in [
            ("health", "health fd00::1:8080"),
            ("ready", "ready [::]"),
            ("loop", "prometheus :::9153"),
            ("loop", "bind [::1]:53"),
        ] {
            cluster.write(cluster.corefile(old, new)).denied(ID).saying("key Corefile");
        }
        cluster.write(cluster.corefile("health", "health [::]:8080")).quiet();
    }
}

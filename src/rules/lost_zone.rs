use std::net::IpAddr;

use super::common::place;
use super::example::{Example, Step};
use super::{Context, Finding, Rule};
use crate::corefile::Quoted;
use crate::dns::Server;
use crate::dns::routes::{self, ROOT, Routes};

const ID: &str = "lost-zone";
/// The rest are counted.
const MAX_NAMED: usize = 5;

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("forward corp.example 192.0.2.53", "log"),
    Step::EditCorefile("192.0.2.53", "192.0.2.54"),
)
.given(&[Step::EditCorefile("forward .", "forward corp.example 192.0.2.53\nforward .")]);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A stub zone, or an upstream of the cluster's own choosing, goes from the Corefile",
    explanation: "\
Installers put their stock Corefile back at an upgrade or a restart, and what was added to it goes. The cluster's own names still
resolve, so it is the applications that find out.

A write is warned of when a zone that was forwarded, or answered from a file, goes to the general upstream or to nothing; when named
upstream servers give way to `/etc/resolv.conf`; and when private ones give way to public ones. The warning names what goes. Moving a
zone to other servers passes, as does replacing it with a wider zone. This covers imported files, the node cache, and kube-dns's
`stubDomains` and `upstreamNameservers`.

It is always a warning, since the removal may be meant. Set the rule's mode to `Strict` to deny it.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, findings: &mut Vec<Finding>) {
    for server in context.next_pods().filter(|server| server.provider.is_running()) {
        let were = context.former(server.provider).and_then(|former| former.next.routes());
        let Some((were, are)) = were.zip(server.revision.routes()).filter(|(_, are)| !are.is_partial) else {
            continue;
        };
        let zones: Vec<_> = lost_zones(context, server, &were, &are).collect();
        let lost = [
            ("zone", "no longer has the zone", zones, "so names there may stop resolving"),
            (
                "upstream",
                "no longer forwards to",
                lost_upstreams(&were, &are),
                "so names that only it knows stop resolving",
            ),
        ];
        for (cause, verb, names, harm) in lost.into_iter().filter(|(_, _, names, _)| !names.is_empty()) {
            let mut list = names
                .iter()
                .take(MAX_NAMED)
                .map(|name| Quoted(name).to_string())
                .collect::<Vec<_>>()
                .join(", ");
            if names.len() > MAX_NAMED {
                list += &format!(" and {} more", names.len() - MAX_NAMED);
            }
            let finding = Finding::of(ID, server, cause).warning().says(
                format!("{server} {verb} {list}, {harm}."),
                "If an installer wrote this, put your part into its settings, or into a file that the Corefile imports.",
            );
            findings.push(place::in_configuration(finding, context.store, &server, ""));
        }
    }
}

fn lost_zones<'a>(
    context: &Context<'_>,
    server: Server<'_>,
    were: &'a Routes<'_>,
    are: &Routes<'_>,
) -> impl Iterator<Item = &'a str> {
    let former = context
        .before
        .and_then(|it| Some((it, it.caches.iter().find(|cache| cache.key() == server.service.key)?)));
    // What a cache no longer hands on to the cluster's DNS is for the rules that know what that serves.
    let is_handed_on = move |to: &String| former.is_some_and(|(path, cache)| path.is_cluster_dns(cache, to));
    let lost = were.stub_zones().filter(move |(zone, servers)| {
        let is_kept = |(taker, now): (&str, &[String])| taker != ROOT || (!now.is_empty() && now == *servers);
        !are.of(zone).is_some_and(is_kept) && !servers.iter().any(is_handed_on)
    });
    lost.map(|(zone, _)| zone)
}

fn lost_upstreams<'a>(were: &'a Routes<'_>, are: &Routes<'_>) -> Vec<&'a str> {
    fn named<'a>(routes: &'a Routes<'_>) -> impl Iterator<Item = &'a str> {
        routes.upstreams().iter().map(String::as_str).filter(|server| !routes::is_file(server))
    }
    let is_private = |server: &&str| match routes::address(server) {
        Some(IpAddr::V4(ip)) => ip.is_private() || ip.is_link_local(),
        Some(IpAddr::V6(ip)) => ip.is_unique_local(),
        None => false,
    };
    match named(are).next() {
        None => named(were).collect(),
        Some(_) if named(are).any(|server| is_private(&server)) => Vec::new(),
        Some(_) => named(were).filter(is_private).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, merged, named};
    use crate::rules::Source;

    fn with_block(block: &str) -> Cluster {
        Cluster::healthy().after(|it| it.corefile(".:53 {", &format!("{block}\n.:53 {{")))
    }

    fn stock() -> serde_json::Value {
        Cluster::healthy().get("ConfigMap", "coredns")
    }

    #[test]
    fn a_stock_corefile_is_warned_of_with_the_zones_that_go() {
        let cluster = with_block("a.test b.test 10.0.0.0/8 {\nforward . 192.0.2.1\n}");
        cluster.write(stock()).warned(ID).saying("`10.in-addr.arpa`, `a.test`, `b.test`, so");
        cluster.standing(Source::Cluster).quiet();
        let many = with_block("a b c d e f g {\nforward . 192.0.2.1\n}");
        many.write(stock()).warned(ID).saying("`e` and 2 more");
    }

    #[test]
    fn a_zone_may_move_widen_or_join_the_root() {
        let cluster = with_block("a.corp.test {\nforward . 192.0.2.1\n}");
        cluster.edits("192.0.2.1", "192.0.2.2").quiet();
        cluster.edits("a.corp.test", "Corp.Test.").quiet();
        cluster.edits("a.corp.test", "b.a.corp.test").warned(ID).saying("`a.corp.test`");
        cluster.write(Cluster::healthy().corefile("/etc/resolv.conf", "192.0.2.1")).quiet();
    }

    #[test]
    fn an_upstream_is_lost_to_the_nodes_own_or_to_a_public_one() {
        let cluster = Cluster::healthy().step(|it| it.corefile("/etc/resolv.conf", "10.0.0.2"));
        cluster.write(stock()).warned(ID).saying("no longer forwards to `10.0.0.2`");
        cluster.edits("10.0.0.2", "192.0.2.1").warned(ID);
        cluster.edits("10.0.0.2", "10.0.0.3 192.0.2.1").quiet();
    }

    #[test]
    fn an_imported_file_counts_and_one_that_cannot_be_read_loses_nothing() {
        let custom = merged(
            named("ConfigMap", "custom"),
            json!({"data": {"a.server": "a.test {\nforward . 192.0.2.1\n}"}}),
        );
        let importing = || with_block("import custom/*.server");
        let cluster =
            importing().with_custom(json!({"configMap": {"name": "custom", "optional": true}})).with(custom);
        cluster.delete("ConfigMap", "custom").warned(ID).saying("`a.test`");
        cluster
            .write(
                importing().with_custom(json!({"secret": {"optional": true}})).get("Deployment", "coredns"),
            )
            .quiet();
    }

    #[test]
    fn kube_dns_loses_its_stub_domains_the_same_way() {
        let container =
            json!({"image": "example.test/k8s-dns-kube-dns:1", "args": ["--config-dir=/etc/coredns"]});
        let volumes = json!({"volumes": [{"name": "config", "configMap": {"name": "coredns"}}]});
        let cluster =
            Cluster::healthy().after(|it| it.deployment(container.clone(), volumes.clone())).patched(
                "ConfigMap",
                "coredns",
                json!({"data": {"stubDomains": r#"{"a.test": ["192.0.2.1"]}"#}}),
            );
        cluster.write(stock()).warned(ID).saying("`a.test`");
        cluster
            .patch("ConfigMap", "coredns", json!({"data": {"stubDomains": r#"{"a.test": ["192.0.2.2"]}"#}}))
            .quiet();
    }
}

use std::net::{IpAddr, Ipv6Addr};

use super::common::place;
use super::example::{Example, Step};
use super::{Context, Fault, Rule};
use crate::corefile::Quoted;
use crate::dns::routes::{self, ROOT, Routes};
use crate::dns::{DnsPath, Revision, Server};
use crate::objects::port::DNS_PORT;

const ID: &str = "lost-zone";
/// How many names a message lists. The rest are only counted.
const MAX_NAMED: usize = 5;

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("corp.example:53 {\n    forward . 192.0.2.53\n}\n", ""),
    Step::EditCorefile("192.0.2.53", "192.0.2.54"),
)
.given(&[Step::EditCorefile(".:53 {", "corp.example:53 {\n    forward . 192.0.2.53\n}\n.:53 {")]);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "A stub zone or a custom upstream server is removed from the Corefile",
    explanation: "\
Many installers restore their default Corefile during an upgrade or a restart, which removes your additions. Cluster names still
resolve, so the first sign is usually a failing application.

This rule warns, and names what is lost, when:

- a zone that was forwarded, served from a file or served as a second `kubernetes` domain now goes to the default upstream or nowhere
- all the records that `hosts` had in the Corefile are gone
- specific upstream servers are replaced with `/etc/resolv.conf`
- private upstream servers are replaced with public ones

It covers imported files, NodeLocal DNSCache, and the `stubDomains` and `upstreamNameservers` of kube-dns. You can move a zone to
other servers or to the node cache, or replace it with a parent zone, without a warning.

It is a warning because the removal may be intentional. Set the rule's mode to `Strict` to deny it.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for server in context.next_pods().filter(|server| server.provider.is_running()) {
        let Some((before, former)) = context.before.zip(context.former(server.provider)) else { continue };
        let new_routes = server.revision.routes().filter(|new_routes| !new_routes.is_partial);
        let Some((old_routes, new_routes)) = former.next.routes().zip(new_routes) else { continue };
        let (domain, domains) = (context.domain(), [&former.next, server.revision].map(Revision::domains));
        let mut zones = lost_zones(context, before, server, &old_routes, &new_routes);
        // Giving the cluster's own names back to the `kubernetes` plugin is a repair.
        let services = format!(".svc.{domain}");
        zones.retain(|zone| {
            server.is_cache() || !(*zone == domain || format!(".{zone}").ends_with(&services))
        });
        // The loss of the cluster's own domain is a matter for `wrong-address`.
        if domains.iter().all(|served| served.contains(&domain)) {
            let is_lost = |alias: &&str| new_routes.of(alias).is_none_or(|(taker, _)| taker == ROOT);
            zones.extend(
                domains[0].iter().filter(|it| !domains[1].contains(it)).map(String::as_str).filter(is_lost),
            );
        }
        let upstreams = lost_upstreams(before, &old_routes, &new_routes);
        let lost = [
            (
                "hosts",
                "no longer has the `hosts` records, such as",
                Vec::from_iter(lost_host(&former.next, server.revision)),
                "so those names may stop resolving",
            ),
            ("zone", "no longer has the zone", zones, "so names there may stop resolving"),
            ("upstream", "no longer forwards to", upstreams, "so names that only it knows stop resolving"),
        ];
        for (cause, verb, names, harm) in lost.into_iter().filter(|(_, _, names, _)| !names.is_empty()) {
            let fault = Fault::of(ID, server, cause).likely().says(
                format!("{server} {verb} {}, {harm}.", listed(&names)),
                "If an installer wrote this, put your part into its settings, or into a file that the Corefile imports.",
            );
            faults.push(place::in_configuration(fault, context.store, &server, ""));
        }
    }
}

/// One of the names, if the Corefile loses all its own records and reads no new file that they could have moved to.
fn lost_host<'a>(former: &'a Revision<'_>, next: &Revision<'_>) -> Option<&'a str> {
    let (old, new) = (former.coredns()?.report.as_ref()?, next.coredns()?.report.as_ref()?);
    let is_lost =
        new.inline_host.is_none() && new.hosts_files.iter().all(|file| old.hosts_files.contains(file));
    old.inline_host.as_deref().filter(|_| is_lost && old.is_sound())
}

fn listed(names: &[&str]) -> String {
    let named: Vec<_> = names.iter().take(MAX_NAMED).map(|name| Quoted(name).to_string()).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

fn lost_zones<'a>(
    context: &Context<'_>,
    before: &DnsPath<'_>,
    server: Server<'_>,
    old_routes: &'a Routes<'_>,
    new_routes: &Routes<'_>,
) -> Vec<&'a str> {
    let former = before.caches.iter().find(|cache| cache.key() == server.service.key);
    // What a cache no longer hands on to the cluster's DNS is for the rules that know what that serves.
    let was_handed_on = |to: &String| former.is_some_and(|cache| before.is_cluster_dns(cache, to));
    let caches = context.used_caches().filter(|_| !server.is_cache());
    let caches: Vec<_> = caches.filter_map(|cache| Some((cache, cache.provider().next.routes()?))).collect();
    let is_the_caches = |zone: &str| {
        caches.iter().any(|(cache, routes)| {
            routes.of(zone).is_some_and(|(taker, servers)| {
                taker != ROOT && !servers.iter().any(|to| context.is_cluster_dns(cache, to))
            })
        })
    };
    let lost = old_routes.zones.iter().filter(|(zone, servers)| {
        let is_kept = |(taker, now): (&str, &[String])| taker != ROOT || (!now.is_empty() && now == servers);
        zone != ROOT
            && !new_routes.of(zone).is_some_and(is_kept)
            && !servers.iter().any(|to| was_handed_on(to) || leads_back(before, to))
            && !is_the_caches(zone)
    });
    lost.map(|(zone, _)| zone.as_str()).collect()
}

/// Whether forwarding to `server` leads back to cluster DNS. Removing such a server ends a loop.
fn leads_back(path: &DnsPath<'_>, server: &str) -> bool {
    routes::endpoint(server).is_some_and(|to| {
        let is_this_host = matches!(to.ip(), IpAddr::V4(ip) if matches!(ip.octets(), [127, 0, ..]))
            || to.ip() == Ipv6Addr::LOCALHOST;
        let is_the_dns =
            path.services.iter().any(|it| !it.is_auxiliary && it.addresses().any(|own| own == to.ip()));
        to.port() == DNS_PORT
            && (is_this_host || is_the_dns || path.caches.iter().any(|it| it.addresses().contains(&to.ip())))
    })
}

fn lost_upstreams<'a>(
    before: &DnsPath<'_>,
    old_routes: &'a Routes<'_>,
    new_routes: &Routes<'_>,
) -> Vec<&'a str> {
    let now: Vec<_> = new_routes.upstreams().iter().filter(|server| !routes::is_file(server)).collect();
    if now.iter().any(|server| routes::address(server).is_none_or(is_private)) {
        return Vec::new();
    }
    let is_lost = |server: &&String| {
        routes::address(server).is_some_and(|it| now.is_empty() || (is_private(it) && !it.is_loopback()))
            && !leads_back(before, server)
    };
    old_routes.upstreams().iter().filter(is_lost).map(String::as_str).collect()
}

/// Whether the address is one that no public resolver can have.
fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => {
            let is_shared = matches!(ip.octets(), [100, 64..128, ..]);
            ip.is_private() || ip.is_link_local() || ip.is_loopback() || ip.is_documentation() || is_shared
        }
        IpAddr::V6(ip) => {
            ip.is_unique_local() || ip.is_loopback() || matches!(ip.segments(), [0x2001, 0xdb8, ..])
        }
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
        cluster.edits("10.0.0.2", "9.9.9.9").warned(ID);
        cluster.edits("10.0.0.2", "10.0.0.3 9.9.9.9").quiet();
        cluster.after(|it| it.corefile("10.0.0.2", "9.9.9.9")).edits("9.9.9.9", "1.1.1.1").quiet();
    }

    #[test]
    fn the_records_of_hosts_are_lost_unless_they_may_have_moved_to_a_file() {
        let cluster = Cluster::healthy()
            .step(|it| it.corefile("cache 30", "hosts {\n192.0.2.7 git.test\nfallthrough\n}"));
        cluster.write(stock()).warned(ID).saying("`git.test`");
        cluster.edits("hosts {\n192.0.2.7 git.test", "hosts /etc/hosts {").quiet();
    }

    #[test]
    fn a_repair_loses_nothing() {
        for wrong in ["10.96.0.10", "127.0.0.53", "10.0.0.256"] {
            Cluster::healthy().after(|it| it.corefile("/etc/resolv.conf", wrong)).write(stock()).quiet();
        }
        with_block("web.svc.cluster.local {\nforward . 192.0.2.1\n}").write(stock()).quiet();
    }

    #[test]
    fn a_second_domain_and_a_reverse_tree_are_zones_too() {
        let cluster = Cluster::healthy().step(|it| it.corefile("cluster.local", "cluster.local k8s.test"));
        cluster.write(stock()).warned(ID).saying("`k8s.test`");
        with_block("in-addr.arpa {\nforward . 192.0.2.1\n}")
            .write(stock())
            .warned(ID)
            .saying("`in-addr.arpa`");
    }

    #[test]
    fn a_zone_may_move_into_the_node_cache_and_is_lost_from_there() {
        let block = "a.test {\nbind 169.254.20.10 10.96.0.10\nforward . 192.0.2.1\n}\n.:53 {";
        let cluster = with_block("a.test {\nforward . 192.0.2.1\n}").with_cache();
        let cluster = cluster.step(|it| it.cache_corefile(".:53 {", block)).step(|_| stock());
        cluster.tries(|it| it.cache_corefile(block, ".:53 {")).warned(ID).saying("`a.test`");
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

    #[test]
    fn losing_every_record_of_hosts_is_warned_of() {
        let hosts = "hosts {\n192.0.2.7 git.corp.test\nfallthrough\n}";
        let cluster = Cluster::healthy().after(|it| it.corefile("loop", &format!("loop\n{hosts}")));
        cluster.edits(hosts, "").warned(ID).saying("`git.corp.test`");
        cluster.edits("git.", "wiki.").quiet();
    }
}

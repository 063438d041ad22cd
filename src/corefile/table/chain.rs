//! The plugins that can end or change a pod's query before `forward` has it, in the order of CoreDNS's `plugin.cfg`.
//!
//! The others pass an ordinary query on, or come after `forward`. So does `auto`, but for the zones of its files.

use crate::corefile::grammar::Link;
use crate::corefile::grammar::Queries::{self, *};
use crate::corefile::release::Releases;

const NAME_ZONES: &str =
    "Name its zones on the plugin's line. With none, it takes all those of its server block.";
const ACL: Link =
    link("acl", ByRole, "Put an `allow` for the cluster's networks before the rule that refuses.");

pub static CHAIN: &[Link] = &[
    Link { releases: Releases::before(1, 14, 2), ..ACL },
    link("tsig", Unsigned, "Pods do not sign their queries: require it only for types such as AXFR."),
    link("rewrite", ByRole, "Narrow the rule to the names that it is meant for."),
    Link { releases: Releases::since(1, 14, 2), ..ACL },
    link("template", ByRole, "Give it a zone of its own, or a `match` and `fallthrough`."),
    link("hosts", Zones(1), "Add `fallthrough` as the last line of its block."),
    link("route53", ZoneParts(0), NAME_ZONES),
    link("azure", ZoneParts(1), NAME_ZONES),
    link("clouddns", ZoneParts(0), NAME_ZONES),
    link("k8s_external", Zones(0), NAME_ZONES),
    link("kubernetes", ByRole, "Give it only the cluster's domain and the reverse zones."),
    link("file", Zones(1), NAME_ZONES),
    link("secondary", Zones(0), NAME_ZONES),
    link("etcd", Zones(0), NAME_ZONES),
    // It comes just after `forward`, but either is a way out of the cluster.
    link("grpc", Upstream, NAME_ZONES),
];

const fn link(plugin: &'static str, takes: Queries, fix: &'static str) -> Link {
    Link { plugin, releases: Releases::ALL, takes, fix }
}

/// The plugins that keep CoreDNS from starting or serving unless a service outside it answers, each with the word
/// in its block that makes it so, if it takes one, and that service.
pub const NEEDS_A_SERVICE: &[(&str, Option<&str>, &str)] = &[
    ("route53", None, "Route 53"),
    ("azure", None, "Azure DNS"),
    ("clouddns", None, "Cloud DNS"),
    ("nomad", None, "a Nomad server"),
    ("etcd", Some("credentials"), "etcd"),
    ("etcd", Some("fallthrough"), "etcd"),
    ("dnssec", Some("aws_secretsmanager"), "AWS Secrets Manager"),
    ("kubernetes", Some("kubeconfig"), "the API server of its `kubeconfig`"),
    ("kubernetes", Some("endpoint"), "the API server at its `endpoint`"),
];

/// The plugins that tell `ready` to wait until they have answered queries, which a pod that is not Ready never gets.
pub const WAITS_FOR_QUERIES: &[&str] = &["erratic"];

//! The plugins and options of each CoreDNS release. A new release is added here and nowhere else.

use super::plugins::grammar::Value::{self, *};
use super::plugins::grammar::{MANY, Plugin, Reads, Setting, line, option, plugin};
use super::plugins::{chain, forward, kubernetes, listeners, rewrite, simple};
use super::release::Release;

/// The releases that the table is exact for.
pub const OLDEST: Release = Release::new(1, 6, 0);
pub const NEWEST: Release = Release::new(1, 14, 7);

/// Those that clusters use come first, since it is searched in order.
pub static PLUGINS: &[Plugin] = &[
    plugin("errors").once().read_by(simple::errors, ERRORS),
    plugin("forward").once_before(1, 9, 4).read_by(forward::read, FORWARD),
    plugin("cache").once().read_by(simple::cache, CACHE),
    plugin("health").read_by(listeners::health, HEALTH),
    plugin("ready").since(1, 5, 0).once().read_by(listeners::ready, READY),
    plugin("kubernetes").once().read_by(kubernetes::read, KUBERNETES),
    plugin("prometheus").once().read_by(listeners::prometheus, PROMETHEUS),
    plugin("loop").once().read_by(simple::no_arguments, &[]),
    plugin("reload").read_by(simple::reload, &[]),
    plugin("loadbalance").read_by(simple::loadbalance, LOADBALANCE),
    plugin("log").read_by(simple::log, LOG),
    plugin("hosts").zones_from(1).once().read_by(chain::hosts, HOSTS),
    plugin("rewrite").read_by(rewrite::read, REWRITE),
    plugin("template").zones_from(2).read_by(chain::template, TEMPLATE),
    plugin("bind").read_by(listeners::bind, BIND),
    plugin("bufsize").since(1, 6, 6).read_by(simple::bufsize, &[]),
    plugin("acl").since(1, 6, 4).read_by(chain::acl, &[]),
    plugin("pprof").once().read_by(listeners::pprof, &[]),
    plugin("any"),
    plugin("auto").zones_from(0).answers().with(&[TRANSFER]),
    plugin("autopath"),
    plugin("azure").zones_from(MANY).since(1, 6, 2).with(&[option("access").since(1, 6, 8)]),
    plugin("cancel"),
    plugin("chaos"),
    plugin("clouddns").zones_from(MANY).since(1, 6, 3),
    plugin("debug").read_by(simple::no_arguments, &[]),
    plugin("dns64").since(1, 7, 0).with(&[option("allow_ipv4").since(1, 8, 7)]),
    plugin("dnssec").once(),
    plugin("dnstap").with(DNSTAP),
    plugin("erratic"),
    plugin("etcd")
        .zones_from(0)
        .with(&[option("min-lease-ttl").since(1, 12, 4), option("max-lease-ttl").since(1, 12, 4)]),
    plugin("federation").removed(1, 7, 0, "Remove it: Kubernetes federation v1 is gone."),
    plugin("file").zones_from(1).answers().with(FILE),
    plugin("geoip").since(1, 8, 5).with(&[option("edns-subnet").since(1, 9, 2)]),
    plugin("grpc").zones_from(MANY).once().answers().with(&[option("fallthrough").since(1, 12, 3)]),
    plugin("grpc_server").since(1, 14, 0),
    plugin("header").since(1, 8, 5).with(HEADER),
    plugin("https").since(1, 14, 0),
    plugin("https3").since(1, 14, 0).with(&[option("max_connections").since(1, 14, 7)]),
    plugin("k8s_external")
        .zones_from(0)
        .with(&[option("headless").since(1, 9, 4), option("fallthrough").since(1, 11, 0)]),
    plugin("local").since(1, 8, 1).with(&[option("localhost_prefix").since(1, 14, 5)]),
    plugin("metadata"),
    plugin("minimal").since(1, 8, 4),
    plugin("multisocket").since(1, 12, 0),
    plugin("nomad").zones_from(0).since(1, 13, 0).with(&[option("filter").since(1, 13, 2)]),
    plugin("nsid").once(),
    plugin("on"),
    plugin("proxy").removed(1, 5, 0, "Use `forward`, which takes the same zone and addresses."),
    plugin("proxyproto").since(1, 14, 2).with(&[option("udp_session_tracking").since(1, 14, 3)]),
    plugin("quic").since(1, 12, 2),
    plugin("root"),
    plugin("route53")
        .zones_from(MANY)
        .with(&[option("refresh").since(1, 6, 2), option("aws_endpoint").since(1, 8, 7)]),
    plugin("secondary").zones_from(0).answers().with(SECONDARY),
    plugin("shed").since(1, 14, 7).once(),
    plugin("sign").since(1, 6, 3),
    plugin("timeouts").since(1, 10, 1),
    plugin("tls").with(&[option("keylog").since(1, 14, 3)]),
    plugin("trace"),
    plugin("transfer").since(1, 6, 5).with(&[option("source").since(1, 14, 5)]),
    plugin("tsig").since(1, 9, 4).once().with(&[option("require_opcode").since(1, 14, 3)]),
    plugin("view").since(1, 10, 0).once(),
    plugin("whoami"),
];

const NO_ARGUMENTS: Reads = line(0, 0, &[]);
const SOME: Reads = line(1, MANY, &[]);
const COUNT: Value = Number(0, i64::MAX);
const POSITIVE: Value = Number(1, i64::MAX);
const INTEGER: Value = Number(i64::MIN, i64::MAX);
/// A duration that is not negative.
const WAIT: Value = Duration(0.0, f64::INFINITY);
const ANY_DURATION: Value = Duration(f64::NEG_INFINITY, f64::INFINITY);
const TRANSFER: Setting = option("transfer").removed(1, 8, 0, "Use the `transfer` plugin instead.");
const DELETE: &str = "Delete the line: it had no effect any more.";

#[rustfmt::skip]
const RCODES: &[&str] = &[
    "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "NOTIMPL", "REFUSED", "YXDOMAIN", "YXRRSET",
    "NXRRSET", "NOTAUTH", "NOTZONE", "DSOTYPENI", "BADSIG", "BADKEY", "BADTIME", "BADMODE", "BADNAME",
    "BADALG", "BADTRUNC", "BADCOOKIE",
];
pub const CLASSES: &[&str] = &["IN", "CS", "CH", "HS", "NONE", "ANY"];
#[rustfmt::skip]
pub const TYPES: &[&str] = &[
    "A", "AAAA", "ANY", "CNAME", "MX", "NS", "PTR", "SOA", "SRV", "TXT", "HTTPS", "SVCB", "AFSDB",
    "AMTRELAY", "APL", "ATMA", "AVC", "AXFR", "CAA", "CDNSKEY", "CDS", "CERT", "CSYNC", "DHCID", "DLV",
    "DNAME", "DNSKEY", "DS", "EID", "EUI48", "EUI64", "GID", "GPOS", "HINFO", "HIP", "IPSECKEY", "ISDN",
    "IXFR", "KEY", "KX", "L32", "L64", "LOC", "LP", "MAILA", "MAILB", "MB", "MD", "MF", "MG", "MINFO", "MR",
    "NAPTR", "NID", "NIMLOC", "NINFO", "NSAP-PTR", "NSEC", "NSEC3", "NSEC3PARAM", "NULL", "NXNAME", "NXT",
    "None", "OPENPGPKEY", "OPT", "PX", "RESINFO", "RKEY", "RP", "RRSIG", "RT", "Reserved", "SIG", "SMIMEA",
    "SPF", "SSHFP", "TA", "TALINK", "TKEY", "TLSA", "TSIG", "UID", "UINFO", "UNSPEC", "URI", "X25",
    "ZONEMD",
];

const FORWARD: &[Setting] = &[
    option("max_concurrent").since(1, 6, 8).word(COUNT),
    option("except").reads(SOME),
    option("expire").word(WAIT),
    option("force_tcp").reads(NO_ARGUMENTS),
    option("prefer_udp").reads(NO_ARGUMENTS),
    option("health_check").reads(line(1, MANY, &[WAIT, Any])),
    option("max_fails").word(COUNT),
    option("policy").word(OneOf(&["random", "round_robin", "sequential"])),
    option("tls").reads(line(0, 3, &[File])),
    option("tls_servername").word(Any),
    option("next").since(1, 11, 4).reads(line(1, MANY, &[AnyCaseOf(RCODES)])),
    option("failfast_all_unhealthy_upstreams").since(1, 12, 1).reads(NO_ARGUMENTS),
    option("failover").since(1, 13, 0).reads(line(1, MANY, &[AnyCaseOf(RCODES.split_at(1).1)])),
    option("max_connect_attempts").since(1, 13, 2).word(Number(0, u32::MAX as i64)),
    option("max_idle_conns").since(1, 14, 1).word(COUNT),
    option("max_age").since(1, 14, 3).word(WAIT),
    option("resolver").since(1, 14, 4).reads(SOME),
    option("next_on_nodata").since(1, 14, 4).reads(NO_ARGUMENTS),
    option("doh_method").since(1, 14, 5).word(AnyCaseOf(&["GET", "POST"])),
    option("read_timeout").since(1, 14, 5).word(Duration(1e-9, f64::INFINITY)),
    option("source_address").since(1, 14, 6).word(Ip),
];

/// The words after the interval of forward's `health_check`.
pub const HEALTH_CHECK: &[Setting] = &[option("no_rec").since(1, 6, 8), option("domain").since(1, 9, 2)];

const KUBERNETES: &[Setting] = &[
    option("pods").reads(line(1, 1, &[OneOf(&["disabled", "insecure", "verified"])])),
    option("fallthrough"),
    option("ttl").reads(line(1, MANY, &[Number(0, 3600), Any])),
    option("endpoint").reads(SOME),
    option("endpoint_pod_names").reads(NO_ARGUMENTS),
    option("ignore").reads(line(0, MANY, &[OneOf(&["empty_service"]), Any])),
    option("kubeconfig").reads(line(1, 2, &[File, Any])),
    option("labels").reads(SOME),
    option("namespace_labels").reads(SOME),
    option("namespaces").reads(SOME),
    option("noendpoints").reads(NO_ARGUMENTS),
    option("tls").reads(line(3, 3, &[])),
    option("upstream").removed(1, 7, 0, DELETE),
    option("resyncperiod").removed(1, 7, 0, DELETE),
    TRANSFER,
    option("multicluster").since(1, 12, 2),
    option("startup_timeout").since(1, 12, 3).reads(line(1, MANY, &[ANY_DURATION, Any])),
    option("apiserver_qps").since(1, 14, 0).reads(SOME),
    option("apiserver_burst").since(1, 14, 0).reads(line(1, MANY, &[COUNT, Any])),
    option("apiserver_max_inflight").since(1, 14, 0).reads(line(1, MANY, &[COUNT, Any])),
    option("zonal").since(1, 14, 7),
];

const CAPACITY_AND_TTLS: Reads = line(1, MANY, &[INTEGER, POSITIVE, COUNT, Any]);
const REFRESH_MODE: Value = Since(Release::new(1, 9, 2), &AnyCaseOf(&["immediate", "verify"]));
const CACHE: &[Setting] = &[
    option("success").reads(CAPACITY_AND_TTLS),
    option("denial").reads(CAPACITY_AND_TTLS),
    option("prefetch").reads(line(1, 3, &[COUNT, ANY_DURATION, Percentage])),
    option("serve_stale").since(1, 6, 6).reads(line(
        0,
        MANY,
        &[WAIT, REFRESH_MODE, Since(Release::new(1, 14, 0), &Any)],
    )),
    option("disable").since(1, 9, 4).reads(line(1, MANY, &[OneOf(&["success", "denial"]), Any])),
    option("servfail").since(1, 9, 4).reads(line(1, 1, &[Duration(0.0, 300.0)])),
    option("keepttl").since(1, 10, 1).reads(NO_ARGUMENTS),
    option("serve_stale_policy").since(1, 14, 7),
];

const LOG_LEVEL: Value =
    Since(Release::new(1, 8, 5), &OneOf(&["debug", "info", "warning", "error", "show_first"]));
const ERRORS: &[Setting] = &[
    option("consolidate").reads(line(
        2,
        4,
        &[ANY_DURATION, Regex, LOG_LEVEL, Since(Release::new(1, 13, 0), &Any)],
    )),
    option("stacktrace").since(1, 9, 3).reads(Reads::Nothing),
];

const HOSTS: &[Setting] = &[
    option("fallthrough"),
    option("no_reverse").reads(Reads::Nothing),
    option("reload").reads(line(1, 1, &[WAIT])),
    option("ttl").reads(line(1, MANY, &[Number(1, 65535), Any])),
    option("fallthrough_unsupported").since(1, 14, 7),
];

const RECORDS: Reads = line(1, MANY, &[Template]);
const TEMPLATE: &[Setting] = &[
    option("match").reads(line(1, MANY, &[Regex])),
    option("answer").reads(RECORDS),
    option("additional").reads(RECORDS),
    option("authority").reads(RECORDS),
    option("rcode").word(OneOf(RCODES)),
    option("fallthrough"),
    option("upstream"),
    option("ederror").since(1, 10, 1).reads(line(1, 2, &[Number(0, 65535), Any])),
];

/// The kinds of rule.
const REWRITE: &[Setting] = &[
    option("name"),
    option("class"),
    option("type"),
    option("ttl"),
    option("edns0"),
    option("cname").since(1, 11, 0),
    option("rcode").since(1, 11, 2),
];

const HEALTH: &[Setting] = &[option("lameduck").reads(line(1, 1, &[ANY_DURATION]))];
const READY: &[Setting] =
    &[option("monitor").since(1, 12, 2).reads(line(1, 1, &[OneOf(&["until-ready", "continuously"])]))];
const PROMETHEUS: &[Setting] = &[option("runtime_metrics").since(1, 14, 3), option("tls").since(1, 14, 3)];
const LOG: &[Setting] =
    &[option("class").reads(line(1, MANY, &[OneOf(&["all", "denial", "error", "success"])]))];
const BIND: &[Setting] = &[option("except").since(1, 8, 4).reads(SOME)];
/// Its policies.
const LOADBALANCE: &[Setting] = &[option("round_robin"), option("weighted").since(1, 10, 1)];

const FILE: &[Setting] =
    &[TRANSFER, option("fallthrough").since(1, 12, 2), option("reload_by_mtime").since(1, 14, 4)];
const SECONDARY: &[Setting] = &[
    option("upstream").removed(1, 8, 0, DELETE),
    option("fallthrough").since(1, 14, 4),
    option("catalog").since(1, 14, 5),
];
const NAME_A_DIRECTION: &str = "Put `query` or `response` before it.";
const HEADER: &[Setting] =
    &[option("set").removed(1, 12, 4, NAME_A_DIRECTION), option("clear").removed(1, 12, 4, NAME_A_DIRECTION)];
const DNSTAP: &[Setting] = &[
    option("identity").since(1, 9, 4),
    option("version").since(1, 9, 4),
    option("skipverify").since(1, 11, 0),
    option("extra").since(1, 11, 1),
    option("tls").since(1, 14, 4),
];

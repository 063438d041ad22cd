//! The plugins of a usual cluster's Corefile.

use super::rewrite;
use super::values::*;
use crate::corefile::forms;
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::grammar::{
    Braces, Http, Keyword, Line, Plugin, Role, Rule, Uses, many, plugin, since, word,
};

pub const PLUGINS: &[Plugin] = &[
    plugin("errors").once().line(&[Optional(&[OneOf(&["stdout"])])]).options(ERRORS),
    FORWARD.before(1, 9, 4).once(),
    FORWARD.since(1, 9, 4),
    plugin("cache")
        .once()
        .line(&[Optional(&[Either(&[Is(&forms::NO_NUMBER), POSITIVE])]), REST])
        .options(CACHE)
        .rules(&[Rule::Needs("serve_stale_policy", "serve_stale")]),
    http("health", Http { host: "", port: 8080, path: "/health", must_listen: true })
        .options(&[word("lameduck").line(&[ANY_DURATION])]),
    READY.since(1, 5, 0).before(1, 12, 2).braces(Braces::Refused),
    READY.since(1, 12, 2).before(1, 14, 4).braces(Braces::KnownOptions),
    READY.since(1, 14, 4),
    plugin("kubernetes").once().line(&[REST]).options(KUBERNETES).role(Role::Kubernetes).rules(&[
        Rule::Excludes("namespaces", "namespace_labels"),
        Rule::Excludes("zonal", "noendpoints"),
        Rule::OwnZones("multicluster"),
    ]),
    PROMETHEUS.before(1, 14, 3).braces(Braces::Refused),
    PROMETHEUS.since(1, 14, 3),
    plugin("loop").once().braces(Braces::Refused),
    RELOAD.before(1, 14, 2).line(&[Optional(&[INTERVAL, Optional(&[JITTER])])]),
    RELOAD.since(1, 14, 2).line(&[Optional(&[INTERVAL, Optional(&[Either(&[Duration(0.0, 0.0), JITTER])])])]),
    LOADBALANCE.before(1, 10, 1).uses(Uses::FirstShort).braces(Braces::Unread),
    LOADBALANCE.since(1, 10, 1).before(1, 12, 4).uses(Uses::First).braces(Braces::KnownOptions),
    LOADBALANCE
        .since(1, 12, 4)
        .rules(&[Rule::OnlyAfter("reload", "weighted"), Rule::NotAfter("prefer", "weighted")]),
    plugin("log").line(&[REST]).options(&[word("class").line(&[LOG_CLASS, many(&[LOG_CLASS])])]),
    plugin("template")
        .line(&[OneOf(CLASSES), OneOf(TYPES), REST])
        .options(TEMPLATE)
        .role(Role::Template)
        .zones_from(2),
    plugin("hosts")
        .once()
        .line(&[REST])
        .options(HOSTS)
        .braces(Braces::RecordsUntil("fallthrough"))
        .rules(&[Rule::Needs("fallthrough_unsupported", "fallthrough")])
        .role(Role::Hosts)
        .zones_from(1),
    plugin("rewrite").line(rewrite::LINE).braces(Braces::Arguments).role(Role::Rewrite),
    plugin("bind").line(SOME).options(&[word("except").since(1, 8, 4).line(SOME)]).role(Role::Bind),
    plugin("bufsize").since(1, 6, 6).uses(Uses::First).line(&[Optional(&[Number(512, 4096)])]),
    plugin("acl").since(1, 6, 4).line(&[REST]).options(ACL).role(Role::Acl),
    http("pprof", Http { host: "localhost", port: 6053, path: "/debug/pprof/", must_listen: false })
        .once()
        .options(&[word("block").line(&[Optional(&[INTEGER])])]),
    plugin("debug").braces(Braces::Refused),
];

const fn http(name: &'static str, http: Http) -> Plugin {
    plugin(name).line(&[Optional(ONE)]).role(Role::Http(http))
}

const READY: Plugin = http("ready", Http { host: "", port: 8181, path: "/ready", must_listen: false })
    .once()
    .options(&[word("monitor").since(1, 12, 2).line(&[OneOf(&["until-ready", "continuously"])])]);

const PROMETHEUS: Plugin =
    http("prometheus", Http { host: "localhost", port: 9153, path: "/metrics", must_listen: false })
        .once()
        .options(&[word("runtime_metrics").since(1, 14, 3), word("tls").since(1, 14, 3).once().line(ONE)]);

const RELOAD: Plugin = plugin("reload").uses(Uses::First);
const INTERVAL: Syntax = Duration(2.0, f64::INFINITY);
const JITTER: Syntax = Duration(1.0, f64::INFINITY);

const LOADBALANCE: Plugin = plugin("loadbalance")
    .line(&[Optional(&[Choice(
        "policy",
        &[word("round_robin"), word("weighted").since(1, 10, 1).line(ONE)],
    )])])
    .options(&[
        word("reload").since(1, 10, 1).line(&[ANY_DURATION]),
        word("prefer").since(1, 12, 4).line(&[many(&[NETWORK])]),
    ]);

const LOG_CLASS: Syntax = OneOf(&["all", "denial", "error", "success"]);

const FAILURE: Syntax = AnyCaseOf(RCODES.split_at(1).1);
const HEALTH_CHECK: &[Keyword] = &[
    word("no_rec").since(1, 6, 8),
    word("domain").since(1, 9, 2).before(1, 9, 4).line(ONE),
    word("domain").since(1, 9, 4).line(&[Is(&forms::DOMAIN)]),
];
/// The zone and the servers are checked in `plugins::forward`, not by this row.
const FORWARD: Plugin = plugin("forward")
    .line(&[REST])
    .role(Role::Forward)
    .rules(&[Rule::NotBelow("max_age", "expire", 10.0)])
    .options(&[
        word("max_concurrent").since(1, 6, 8).words(&[COUNT]),
        word("except").line(SOME),
        word("expire").words(&[NON_NEGATIVE_DURATION]),
        word("force_tcp"),
        word("prefer_udp"),
        word("health_check")
            .line(&[NON_NEGATIVE_DURATION, many(&[Choice("`health_check` setting", HEALTH_CHECK)])]),
        word("max_fails").before(1, 9, 0).words(&[COUNT]),
        word("max_fails").since(1, 9, 0).words(&[Number(0, u32::MAX as i64)]),
        word("policy").words(&[OneOf(&["random", "round_robin", "sequential"])]),
        word("tls").line(TLS_FILES),
        word("tls_servername").words(ONE),
        word("next").since(1, 11, 4).line(&[AnyCaseOf(RCODES), many(&[AnyCaseOf(RCODES)])]),
        word("failfast_all_unhealthy_upstreams").since(1, 12, 1),
        word("failover").since(1, 13, 0).line(&[FAILURE, many(&[FAILURE])]),
        word("max_connect_attempts").since(1, 13, 2).words(&[Number(0, u32::MAX as i64)]),
        word("max_idle_conns").since(1, 14, 1).words(&[COUNT]),
        word("max_age").since(1, 14, 3).words(&[NON_NEGATIVE_DURATION]),
        word("resolver").since(1, 14, 4).line(&[IP_AND_PORT, many(&[IP_AND_PORT])]),
        word("next_on_nodata").since(1, 14, 4),
        word("doh_method").since(1, 14, 5).words(&[OneOf(&["GET", "POST"])]),
        word("read_timeout").since(1, 14, 5).words(&[POSITIVE_DURATION]),
        word("source_address").since(1, 14, 6).words(&[IP]),
    ]);

const KUBERNETES: &[Keyword] = &[
    word("pods").line(&[OneOf(&["disabled", "insecure", "verified"])]),
    FALLTHROUGH,
    word("ttl").line(&[TTL, REST]),
    word("endpoint").line(SOME),
    word("endpoint_pod_names"),
    word("ignore").line(&[Optional(&[OneOf(&["empty_service"]), REST])]),
    word("kubeconfig").line(&[File, Optional(ONE)]),
    word("labels").line(&[Joined(&forms::SELECTOR)]),
    word("namespace_labels").line(&[Joined(&forms::SELECTOR)]),
    word("namespaces").line(SOME),
    word("noendpoints"),
    word("tls").line(&[Any, Any, Any]),
    UPSTREAM.before(1, 7, 0).instead(DELETE_THE_LINE),
    word("resyncperiod").before(1, 7, 0).instead(DELETE_THE_LINE).line(&[REST]),
    TRANSFER,
    word("multicluster").since(1, 12, 2).line(&[REST]),
    // CoreDNS reads any duration, and then panics unless it is above zero.
    word("startup_timeout").since(1, 12, 3).line(&[POSITIVE_DURATION, REST]),
    word("apiserver_qps").since(1, 14, 0).line(&[Decimal(0.0, f64::INFINITY)]),
    word("apiserver_burst").since(1, 14, 0).line(&[COUNT]),
    word("apiserver_max_inflight").since(1, 14, 0).line(&[COUNT]),
    word("zonal").since(1, 14, 7),
];

const CAPACITY_AND_TTLS: Line = &[INTEGER, Optional(&[POSITIVE, Optional(&[COUNT, REST])])];
/// The TTL of a stale answer, and how soon a failed refresh is tried again.
const STALE_TIMES: Syntax = since(1, 14, 7, &[Is(&forms::WHOLE_SECONDS), Optional(&[Duration(0.0, 300.0)])]);
const REFRESH_MODES: &[Keyword] = &[
    word("immediate").any_case().line(&[STALE_TIMES]),
    word("verify").any_case().line(&[since(1, 14, 4, &[NON_NEGATIVE_DURATION, STALE_TIMES])]),
];
const CACHE: &[Keyword] = &[
    word("success").line(CAPACITY_AND_TTLS),
    word("denial").line(CAPACITY_AND_TTLS),
    word("disable").since(1, 9, 4).line(&[OneOf(&["success", "denial"]), REST]),
    word("prefetch").line(&[COUNT, Optional(&[ANY_DURATION, Optional(&[Is(&forms::PERCENTAGE)])])]),
    word("serve_stale").since(1, 6, 6).line(&[Optional(&[
        NON_NEGATIVE_DURATION,
        since(1, 9, 2, &[Choice("refresh mode", REFRESH_MODES)]),
    ])]),
    word("servfail").since(1, 9, 4).line(&[Duration(0.0, 300.0)]),
    word("keepttl").since(1, 10, 1),
    word("serve_stale_policy").since(1, 14, 7).once().line(&[AnyCaseOf(&["prefer_positive"])]),
];

const SHOW_FIRST: Line = &[since(1, 14, 0, &[OneOf(&["show_first"])])];
const LOG_LEVELS: &[Keyword] = &[
    word("debug").line(SHOW_FIRST),
    word("info").line(SHOW_FIRST),
    word("warning").line(SHOW_FIRST),
    word("error").line(SHOW_FIRST),
    word("show_first").since(1, 14, 0),
];
const ERRORS: &[Keyword] = &[
    word("consolidate").line(&[ANY_DURATION, Regex(0), since(1, 8, 5, &[Choice("level", LOG_LEVELS)])]),
    word("stacktrace").since(1, 9, 3).words(&[]),
];

const HOSTS: &[Keyword] = &[
    FALLTHROUGH,
    word("no_reverse").words(&[]),
    word("reload").line(&[NON_NEGATIVE_DURATION]),
    word("ttl").line(&[Number(1, 65535), REST]),
    word("fallthrough_unsupported").since(1, 14, 7),
];

const RECORD: Syntax = GoTemplate(&[word("parseInt").since(1, 10, 0)]);
const RECORDS: Line = &[RECORD, many(&[RECORD])];
const TEMPLATE: &[Keyword] = &[
    word("match").line(&[Regex(0), many(&[Regex(0)])]),
    word("answer").line(RECORDS),
    word("additional").line(RECORDS),
    word("authority").line(RECORDS),
    word("rcode").words(&[OneOf(RCODES)]),
    FALLTHROUGH,
    UPSTREAM,
    word("ederror").since(1, 10, 1).line(&[Number(0, 65535), Optional(ONE)]),
];

const SECTIONS: &[&str] = &["type", "net"];
/// What follows a `*` in its section is not read.
const ALL: &[Keyword] = &[word("*").line(&[Until(SECTIONS, ONE)])];
const ACL_TYPE: Syntax = ChoiceOr(ALL, &[OneOf(TYPES)]);
const ACL_NET: Syntax = ChoiceOr(ALL, &[Either(&[IP, NETWORK])]);
const CONDITIONS: Line = &[many(&[Choice(
    "condition",
    &[
        word("type").any_case().line(&[ACL_TYPE, Until(SECTIONS, &[ACL_TYPE])]),
        word("net").any_case().line(&[ACL_NET, Until(SECTIONS, &[ACL_NET])]),
    ],
)])];
const ACL: &[Keyword] = &[
    word("allow").any_case().line(CONDITIONS),
    word("block").any_case().line(CONDITIONS),
    word("filter").since(1, 8, 2).any_case().line(CONDITIONS),
    word("drop").since(1, 10, 1).any_case().line(CONDITIONS),
];

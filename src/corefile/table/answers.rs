//! The other plugins that answer queries.

use super::values::*;
use crate::corefile::forms;
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::grammar::{ANY_NAME, Braces, Keyword, Plugin, Role, Rule, Uses, many, plugin, word};

pub const PLUGINS: &[Plugin] = &[
    plugin("file").line(SOME).options(FILE).role(Role::ZoneFile).zones_from(1),
    plugin("auto").line(&[REST]).options(AUTO).zones_from(0).answers_any_name(),
    SECONDARY.before(1, 12, 2),
    SECONDARY.since(1, 12, 2).rules(&[Rule::Requires("transfer")]),
    K8S_EXTERNAL.before(1, 11, 0),
    K8S_EXTERNAL.since(1, 11, 0).rules(&[Rule::BesideKubernetes]),
    GRPC.before(1, 9, 1).line(&[Any, SERVER, many(&[SERVER])]),
    GRPC.since(1, 9, 1).before(1, 11, 0).line(&[Is(&forms::ZONE), SERVER, many(&[SERVER])]),
    GRPC.since(1, 11, 0).line(&[Is(&forms::ZONE), SERVER_OR_SOCKET, many(&[SERVER_OR_SOCKET])]),
    plugin("etcd").uses(Uses::First).line(&[REST]).options(ETCD).zones_from(0),
    plugin("nomad").since(1, 13, 0).uses(Uses::First).line(&[REST]).options(NOMAD).zones_from(0),
    cloud("azure").since(1, 6, 2).line(&[many(&[Is(&forms::TWO_PARTS)])]).options(AZURE),
    cloud("clouddns").since(1, 6, 3).line(&[many(&[Is(&forms::THREE_PARTS)])]).options(&[
        word("credentials").words(&[File]),
        FALLTHROUGH,
        UPSTREAM,
    ]),
    cloud("route53").line(&[many(&[Is(&forms::TWO_PARTS)])]).options(ROUTE53),
    CHAOS.before(1, 14, 4),
    CHAOS.since(1, 14, 4).options(&[]),
    LOCAL.since(1, 8, 1).before(1, 14, 4).line(&[REST]).braces(Braces::Unread),
    LOCAL.since(1, 14, 4).before(1, 14, 5).braces(Braces::Refused),
    LOCAL.since(1, 14, 5),
    plugin("whoami").uses(Uses::First).braces(Braces::Refused).role(Role::Responds),
    plugin("erratic").line(&[REST]).options(ERRATIC).role(Role::Responds),
    plugin("federation")
        .before(1, 7, 0)
        .instead("Remove it: Kubernetes federation v1 is gone.")
        .line(&[REST])
        .options(&[UPSTREAM, word(ANY_NAME).line(ONE)])
        .rules(&[Rule::SomeOption])
        .role(Role::Responds),
    plugin("proxy")
        .before(1, 5, 0)
        .instead("Use `forward`, which takes the same zone and addresses.")
        .line(&[REST])
        .options(&[word(ANY_NAME).line(&[REST])])
        .role(Role::Responds)
        .answers_any_name(),
];

/// A `first_zone` past every argument, for a plugin whose arguments are not plain zones: the block's zones apply.
const BLOCK_ZONES_ONLY: usize = usize::MAX;

const fn cloud(name: &'static str) -> Plugin {
    plugin(name).rules(&[Rule::DistinctArguments]).zones_from(BLOCK_ZONES_ONLY)
}

const FILE: &[Keyword] = &[
    word("reload").line(&[ANY_DURATION, REST]),
    UPSTREAM,
    TRANSFER,
    FALLTHROUGH.since(1, 12, 2),
    word("reload_by_mtime").since(1, 14, 4).words(&[]),
];

const AUTO: &[Keyword] = &[
    word("directory").line(&[Any, Optional(&[Regex(1), Any])]),
    word("reload").before(1, 8, 7).line(&[ANY_DURATION, REST]),
    word("reload").since(1, 8, 7).line(&[NON_NEGATIVE_DURATION, REST]),
    UPSTREAM,
    TRANSFER,
];

const SECONDARY: Plugin = plugin("secondary").uses(Uses::Named).line(&[REST]).zones_from(0).options(&[
    word("transfer").line(&[Choice(
        "direction",
        &[
            word("from").line(&[IP_AND_PORT, many(&[IP_AND_PORT])]),
            word("to").before(1, 8, 0).instead("Use the `transfer` plugin instead.").line(&[many(&[PEER])]),
        ],
    )]),
    UPSTREAM.before(1, 8, 0).instead(DELETE_THE_LINE),
    FALLTHROUGH.since(1, 14, 4),
    word("catalog").since(1, 14, 5).before(1, 14, 7),
    word("catalog").since(1, 14, 7).line(&[many(&[Is(&forms::ZONE)])]),
]);

const K8S_EXTERNAL: Plugin = plugin("k8s_external").line(&[REST]).zones_from(0).options(&[
    word("apex").line(SOME),
    word("ttl").line(&[TTL, REST]),
    word("headless").since(1, 9, 4).words(&[]),
    FALLTHROUGH.since(1, 11, 0),
]);

const SERVER: Syntax = Either(&[File, Is(&forms::SERVER)]);
const SERVER_OR_SOCKET: Syntax = Either(&[Is(&forms::SOCKET), SERVER]);
const GRPC: Plugin = plugin("grpc").once().zones_from(BLOCK_ZONES_ONLY).options(&[
    word("except").line(SOME),
    word("policy").words(&[OneOf(&["random", "round_robin", "sequential"])]),
    word("tls").line(TLS_FILES),
    word("tls_servername").words(ONE),
    FALLTHROUGH.since(1, 12, 3),
]);

const LEASE: Syntax = Seconds(0.0, u32::MAX as f64);
const ETCD: &[Keyword] = &[
    word("path").words(ONE),
    word("endpoint").line(SOME),
    word("credentials").line(&[Any, Any]),
    word("tls").line(TLS_FILES),
    word("stubzones").words(&[]),
    word("debug").words(&[]),
    FALLTHROUGH,
    UPSTREAM,
    word("min-lease-ttl").since(1, 12, 4).words(&[LEASE]),
    word("max-lease-ttl").since(1, 12, 4).words(&[LEASE]),
];

const NOMAD: &[Keyword] = &[
    word("address").any_case().line(SOME),
    word("token").any_case().line(ONE),
    word("ttl").any_case().line(&[TTL]),
    word("filter").since(1, 13, 2).any_case().line(ONE),
];

const AZURE: &[Keyword] = &[
    word("subscription").words(ONE),
    word("tenant").words(ONE),
    word("client").words(ONE),
    word("secret").words(ONE),
    word("environment").words(ONE),
    FALLTHROUGH,
    word("access").since(1, 6, 8).words(&[OneOf(&["public", "private"])]),
];

const ROUTE53: &[Keyword] = &[
    word("aws_access_key").line(&[Any, Any, REST]),
    word("credentials").words(&[Any, Optional(ONE)]),
    FALLTHROUGH,
    UPSTREAM,
    word("refresh").since(1, 6, 2).words(&[Seconds(1e-9, f64::INFINITY)]),
    word("aws_endpoint").since(1, 8, 7).words(ONE),
];

const CHAOS: Plugin = plugin("chaos").uses(Uses::First).line(&[REST]).role(Role::Responds);

const LOCAL: Plugin =
    plugin("local")
        .uses(Uses::First)
        .role(Role::Responds)
        .options(&[word("localhost_prefix").since(1, 14, 5).line(&[AnyCaseOf(&["on", "off"])])]);

const AMOUNT: Syntax = Number(0, i32::MAX as i64);
const ERRATIC: &[Keyword] = &[
    word("drop").line(&[Optional(&[AMOUNT])]),
    word("truncate").line(&[Optional(&[AMOUNT])]),
    word("delay").line(&[Optional(&[AMOUNT, Optional(&[ANY_DURATION])])]),
    word("large").words(&[]),
];

//! The other plugins that watch or change queries and answers on their way.

use super::values::*;
use crate::corefile::forms;
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::grammar::{Braces, Keyword, Line, Plugin, Role, Rule, Uses, many, plugin, word};

pub const PLUGINS: &[Plugin] = &[
    plugin("autopath").line(&[AllButLast, Either(&[Is(&forms::PLUGIN_REFERENCE), File])]),
    plugin("any").before(1, 14, 4).uses(Uses::First).line(&[REST]),
    plugin("any").since(1, 14, 4).uses(Uses::First).braces(Braces::Refused),
    plugin("cancel").line(&[Optional(&[POSITIVE_DURATION])]),
    plugin("dns64")
        .since(1, 7, 0)
        .line(&[Optional(PREFIX)])
        .options(DNS64)
        .braces(Braces::OptionsOrArguments),
    plugin("dnssec").once().line(&[REST]).options(DNSSEC),
    DNSTAP.before(1, 11, 1).uses(Uses::First).line(SOME).braces(Braces::Unread),
    DNSTAP.since(1, 11, 1).before(1, 13, 0).line(SOME).braces(Braces::KnownOptions),
    DNSTAP.since(1, 13, 0).before(1, 14, 4).line(TAP).braces(Braces::KnownOptions),
    DNSTAP
        .since(1, 14, 4)
        .line(&[ChoiceOr(&[word("listen").line(TAP)], TAP)])
        .rules(&[Rule::OnlyAfter("tls", "listen")]),
    GEOIP.since(1, 8, 5).before(1, 9, 2).braces(Braces::Refused),
    GEOIP.since(1, 9, 2),
    plugin("header")
        .since(1, 8, 5)
        .uses(Uses::First)
        .line(&[REST])
        .options(HEADER)
        .rules(&[Rule::SomeOption]),
    plugin("metadata").once().line(&[REST]).options(&[]),
    plugin("minimal").since(1, 8, 4).uses(Uses::First).braces(Braces::Refused),
    plugin("nsid").once().line(&[REST]),
    plugin("sign").since(1, 6, 3).line(SOME).options(&[
        word("key").line(&[Choice("source of keys", &[word("file").line(KEYS)])]),
        word("directory").line(ONE),
    ]),
    TRACE.before(1, 14, 4).braces(Braces::KnownOptions),
    TRACE.since(1, 14, 4),
    plugin("transfer").since(1, 6, 5).line(&[REST]).rules(&[Rule::Requires("to")]).options(&[
        word("to").line(&[PEER, many(&[PEER])]),
        word("source").since(1, 14, 5).once().line(&[IP]),
    ]),
    plugin("tsig").since(1, 9, 4).once().line(&[REST]).options(TSIG),
    plugin("view")
        .since(1, 10, 0)
        .once()
        .line(ONE)
        .options(&[word("expr").line(&[Joined(&forms::EXPRESSION)])])
        .role(Role::View),
];

const PREFIX: Line = &[Is(&forms::NAT64_PREFIX)];
const DNS64: &[Keyword] = &[
    word("prefix").words(PREFIX),
    word("translate_all").words(&[]),
    word("allow_ipv4").since(1, 8, 7).words(&[]),
];

const KEYS: Line = &[KeyFiles, many(&[KeyFiles])];
const DNSSEC: &[Keyword] = &[
    word("key").line(&[ChoiceOr(&[word("file").line(KEYS), word("aws_secretsmanager").line(SOME)], ONE)]),
    word("cache_capacity").words(&[INTEGER]),
];

/// The endpoint, `full`, and the sizes of the write buffer and the queue.
const TAP: Line = &[Any, Optional(&[Any, Optional(&[Number(1, 1024), Optional(&[Number(1, 4096), REST])])])];
const DNSTAP: Plugin = plugin("dnstap").options(&[
    word("identity").since(1, 9, 4).words(ONE),
    word("version").since(1, 9, 4).words(ONE),
    word("skipverify").since(1, 11, 0).words(&[]),
    word("extra").since(1, 11, 1).words(ONE),
    word("tls").since(1, 14, 4).line(&[Any, Any, REST]),
]);

const GEOIP: Plugin =
    plugin("geoip").once().line(&[File]).options(&[word("edns-subnet").since(1, 9, 2).words(&[])]);

const FLAG: Syntax = AnyCaseOf(&["aa", "ra", "rd"]);
const FLAGS: Line = &[FLAG, many(&[FLAG])];
const ACTION: Line = &[AnyCaseOf(&["set", "clear"]), FLAG, many(&[FLAG])];
const NAME_A_DIRECTION: &str = "Put `query` or `response` before it.";
const HEADER: &[Keyword] = &[
    word("query").since(1, 9, 4).any_case().line(ACTION),
    word("response").since(1, 9, 4).any_case().line(ACTION),
    word("set").before(1, 12, 4).instead(NAME_A_DIRECTION).any_case().line(FLAGS),
    word("clear").before(1, 12, 4).instead(NAME_A_DIRECTION).any_case().line(FLAGS),
];

const TRACE: Plugin =
    plugin("trace").line(&[ByCount(&[&[], ONE, &[AnyCaseOf(&["zipkin", "datadog"]), Any]])]).options(&[
        word("every").line(&[COUNT]),
        word("service").line(ONE),
        word("client_server").line(&[Optional(&[OneOf(forms::BOOLEANS)])]),
        word("datadog_analytics_rate").since(1, 8, 0).line(&[Optional(&[Decimal(0.0, 1.0)])]),
        word("zipkin_max_backlog_size").since(1, 9, 4).line(&[INTEGER]),
        word("zipkin_max_batch_size").since(1, 9, 4).line(&[INTEGER]),
        word("zipkin_max_batch_interval").since(1, 9, 4).line(&[ANY_DURATION]),
    ]);

const ALL_OR_NONE: &[Keyword] = &[word("all").line(&[REST]), word("none").line(&[REST])];
const OPCODE: Syntax = OneOf(&["QUERY", "IQUERY", "STATUS", "NOTIFY", "UPDATE"]);
const TSIG: &[Keyword] = &[
    word("secret").line(&[Any, Any]),
    word("secrets").line(&[File]),
    word("require").line(&[ChoiceOr(ALL_OR_NONE, &[OneOf(TYPES), many(&[OneOf(TYPES)])])]),
    word("require_opcode").since(1, 14, 3).line(&[ChoiceOr(ALL_OR_NONE, &[OPCODE, many(&[OPCODE])])]),
];

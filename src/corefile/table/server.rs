//! The other plugins that set the server up.

use super::values::*;
use crate::corefile::forms;
use crate::corefile::grammar::Syntax::*;
use crate::corefile::grammar::{Braces, Keyword, Line, Plugin, Role, Rule, Uses, many, plugin, word};

pub const PLUGINS: &[Plugin] = &[
    plugin("root").words(ONE).role(Role::Root),
    plugin("on").line(&[AnyCaseOf(&["startup", "shutdown", "certrenew"]), Any, REST]),
    MULTISOCKET.since(1, 12, 0).before(1, 13, 2).line(&[Optional(&[POSITIVE])]),
    MULTISOCKET.since(1, 13, 2).line(&[Optional(&[Number(1, 1024)])]),
    plugin("timeouts").since(1, 10, 1).options(TIMEOUTS).rules(&[Rule::SomeOption]),
    plugin("tls").before(1, 14, 7).line(CERTIFICATE).options(TLS),
    plugin("tls")
        .since(1, 14, 7)
        .line(&[Optional(CERTIFICATE)])
        .options(TLS)
        .rules(&[Rule::RequiresWithoutArguments("acme"), Rule::NotWithArguments("acme")]),
    plugin("quic").since(1, 12, 2).uses(Uses::First).options(&[
        word("max_streams").once().line(&[POSITIVE]),
        word("worker_pool_size").once().line(&[POSITIVE]),
    ]),
    plugin("grpc_server").since(1, 14, 0).uses(Uses::First).options(&[MAX_STREAMS, MAX_CONNECTIONS]),
    plugin("https").since(1, 14, 0).uses(Uses::First).options(&[MAX_CONNECTIONS]),
    plugin("https3")
        .since(1, 14, 0)
        .uses(Uses::First)
        .options(&[MAX_STREAMS, MAX_CONNECTIONS.since(1, 14, 7)]),
    plugin("proxyproto").since(1, 14, 2).options(&[
        word("allow").line(&[many(&[NETWORK])]),
        word("default").line(&[AnyCaseOf(&["use", "ignore", "reject", "skip"])]),
        word("udp_session_tracking").since(1, 14, 3).line(&[ANY_DURATION, Optional(&[POSITIVE])]),
    ]),
    plugin("shed").since(1, 14, 7).once().options(&[]).rules(&[Rule::PlainDnsOnly]),
];

const MULTISOCKET: Plugin = plugin("multisocket").once().braces(Braces::Refused);
const MAX_STREAMS: Keyword = word("max_streams").once().line(&[COUNT]);
const MAX_CONNECTIONS: Keyword = word("max_connections").once().line(&[COUNT]);

const TIMEOUT: Line = &[Seconds(1.0, 86_400.0)];
const TIMEOUTS: &[Keyword] = &[
    word("read").line(TIMEOUT),
    word("write").line(TIMEOUT),
    word("idle").line(TIMEOUT),
    word("maxtcpqueries").since(1, 14, 7).line(&[Either(&[Number(-1, -1), POSITIVE])]),
];

const CERTIFICATE: Line = &[PemFile, PemFile, Optional(&[PemFile])];
const TLS: &[Keyword] = &[
    word("client_auth").line(&[OneOf(&[
        "nocert",
        "request",
        "require",
        "verify_if_given",
        "require_and_verify",
    ])]),
    word("keylog").since(1, 14, 3).line(ONE),
    acme("acme", &[Is(&forms::CERTIFIED_NAME), many(&[Is(&forms::CERTIFIED_NAME)])]),
    acme("email", ONE),
    acme("ca", &[Is(&forms::HTTP_URL)]),
    acme("storage", ONE),
    acme("ca_root", &[File]),
    acme("resolver", &[Is(&forms::HOST_AND_PORT)]),
];

const fn acme(name: &'static str, line: Line) -> Keyword {
    word(name).since(1, 14, 7).once().line(line)
}

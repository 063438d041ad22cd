//! What changed between releases outside any one line's grammar.

use crate::corefile::release::Releases;

pub const EMPTY_IMPORTS: Releases = Releases::since(1, 8, 0);
/// A snippet that imports itself is refused even if unused, and imports are counted.
pub const IMPORT_LIMITS: Releases = Releases::since(1, 13, 0);
pub const MAX_SNIPPET_IMPORTS: usize = 10_000;
pub const NESTED_BLOCKS: Releases = Releases::since(1, 11, 0);

pub const KEYS_WITH_LEADING_DOT: Releases = Releases::before(1, 9, 4);
/// These releases accept as a key an IPv6 network that starts with `:` or `0`.
pub const KEYS_WITH_ZERO_NETWORKS: Releases = Releases::before(1, 9, 0);
pub const KEYS_FOLD_CASE: Releases = Releases::since(1, 14, 7);
/// These releases accept addresses such as `010.0.0.1`, as Go did before 1.17.
pub const LEADING_ZEROS: Releases = Releases::before(1, 9, 0);

pub const BIND_INTERFACES: Releases = Releases::since(1, 8, 4);
pub const REWRITE_ANSWER_AUTO: Releases = Releases::since(1, 8, 4);
/// `rewrite edns0 ... revert` panics on an answer with no OPT record, and `kubernetes` gives no other.
pub const REWRITE_REVERT_PANICS: Releases =
    Releases { since: Releases::since(1, 11, 4).since, ..Releases::before(1, 14, 5) };

pub const FORWARD_MAX_SERVERS: usize = 15;
pub const FORWARD_NEEDS_A_SERVER: Releases = Releases::since(1, 6, 8);
pub const FORWARD_CHECKS_ITS_ZONE: Releases = Releases::since(1, 8, 4);
/// These releases accept a TLS server name after the address, as in `tls://192.0.2.1%dns.example.org`.
pub const FORWARD_SERVER_NAMES: Releases = Releases::since(1, 13, 2);
/// These releases accept an IPv6 address in brackets with no port.
pub const FORWARD_BARE_BRACKETS: Releases = Releases::since(1, 14, 2);
/// These releases accept host names, and count a file or a name as one server.
pub const FORWARD_HOST_NAMES: Releases = Releases::since(1, 14, 4);
pub const FORWARD_SCHEMES: &[(&str, Releases)] = &[
    ("dns", Releases::ALL),
    ("tls", Releases::ALL),
    ("grpc", Releases::before(1, 7, 0)),
    ("https", Releases::before(1, 7, 0)),
    ("https", Releases::since(1, 14, 5)),
];

//! Values that several plugins take.

use crate::corefile::forms;
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::grammar::{Keyword, Line, many, word};

/// The rest of a line, unchecked.
pub const REST: Syntax = many(&[Any]);
pub const ONE: Line = &[Any];
pub const SOME: Line = &[Any, REST];
pub const COUNT: Syntax = Number(0, i64::MAX);
pub const POSITIVE: Syntax = Number(1, i64::MAX);
pub const INTEGER: Syntax = Number(i64::MIN, i64::MAX);
pub const TTL: Syntax = Number(0, 3600);
pub const NON_NEGATIVE_DURATION: Syntax = Duration(0.0, f64::INFINITY);
pub const ANY_DURATION: Syntax = Duration(f64::NEG_INFINITY, f64::INFINITY);
pub const POSITIVE_DURATION: Syntax = Duration(1e-9, f64::INFINITY);
pub const IP: Syntax = Is(&forms::IP);
pub const IP_AND_PORT: Syntax = Is(&forms::IP_AND_PORT);
pub const NETWORK: Syntax = Is(&forms::NETWORK);
/// A certificate, its key and a CA, or fewer.
pub const TLS_FILES: Line = &[Optional(&[PemFile, Optional(&[PemFile, Optional(&[PemFile])])])];

pub const FALLTHROUGH: Keyword = word("fallthrough").line(&[REST]);
pub const UPSTREAM: Keyword = word("upstream").line(&[REST]);
pub const DELETE_THE_LINE: &str = "Delete the line: it had no effect any more.";

pub const PEER: Syntax = Either(&[OneOf(&["*"]), IP_AND_PORT]);
/// The `transfer` option, which the `transfer` plugin replaced.
pub const TRANSFER: Keyword = word("transfer")
    .before(1, 8, 0)
    .instead("Use the `transfer` plugin instead.")
    .line(&[ChoiceOr(&[word("to").line(&[many(&[PEER])])], SOME)]);

#[rustfmt::skip]
pub const RCODES: &[&str] = &[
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

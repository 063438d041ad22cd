//! The formats that a value may have, whatever the plugin or the release. A doubtful value is accepted.

mod expression;
pub mod numbers;
pub mod regex;
pub mod template;

use std::net::IpAddr;

use super::address::{is_domain_name, parse_ip, split_host_port, split_port, split_scheme};
use numbers::{seconds, unsigned};

pub struct Form {
    /// Describes the format in a fix, after the word "Give".
    pub name: &'static str,
    pub fits: fn(&str) -> bool,
}

const fn form(name: &'static str, fits: fn(&str) -> bool) -> Form {
    Form { name, fits }
}

/// The words that Go's `strconv.ParseBool` takes.
pub const BOOLEANS: &[&str] =
    &["true", "false", "True", "False", "TRUE", "FALSE", "t", "f", "T", "F", "1", "0"];

pub const IP: Form = form("an IP address", is_ip);
pub const IP_AND_PORT: Form = form("an IP address, with a port or without", is_ip_and_port);
pub const NETWORK: Form = form("a network, such as `192.0.2.0/24`", |text| network(text).is_some());
pub const NAT64_PREFIX: Form = form("an IPv6 prefix of 32 to 96 bits, in whole bytes", |text| {
    network(text).is_some_and(|(ip, bits)| ip.is_ipv6() && bits % 8 == 0 && (32..=96).contains(&bits))
});
pub const SERVER: Form = form("a server's IP address", |text| {
    let (_, address) = split_scheme(text);
    is_ip_and_port(address) || is_ip(address.trim_matches(['[', ']']))
});
pub const SOCKET: Form = form("a `unix://` socket", |text| text.starts_with("unix://"));
pub const HOST_AND_PORT: Form = form("a host and its port, such as `192.0.2.53:53`", |text| {
    split_host_port(text).is_ok_and(|(host, port)| !host.is_empty() && port.parse().is_ok_and(|n: u16| n > 0))
});
pub const HTTP_URL: Form = form("an `https://` URL", |text| {
    text.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme)) && !rest.is_empty()
    })
});

pub const DOMAIN: Form = form("a domain name", is_domain_name);
pub const ZONE: Form =
    form("a zone", |text| !text.ends_with(':') && is_domain_name(split_port(split_scheme(text).1).0));
pub const CERTIFIED_NAME: Form = form("a domain name, which may start with `*.`", |text| {
    let name = text.strip_prefix("*.").unwrap_or(text);
    is_domain_name(name) && !name.contains('*') && !is_ip(name)
});
pub const TWO_PARTS: Form = form("two parts joined by a colon", |text| has_parts(text, 2));
pub const THREE_PARTS: Form = form("three parts joined by colons", |text| has_parts(text, 3));
pub const PLUGIN_REFERENCE: Form = form("a plugin, as in `@kubernetes`", |text| text.starts_with('@'));

pub const NO_NUMBER: Form = form("a zone", |text| text.parse::<i64>().is_err());
pub const PERCENTAGE: Form = form("a percentage from `10%` to `90%`", |text| {
    text.strip_suffix('%').is_some_and(|number| matches!(number.parse(), Ok(10..=90_i64)))
});
pub const WHOLE_SECONDS: Form = form("a duration in whole seconds, such as `30s`", |text| {
    seconds(text).is_some_and(|seconds| seconds.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(&seconds))
});
pub const TTL_RANGE: Form = form("a number of seconds, or a range such as `30-300`", |text| {
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse::<u32>().ok() };
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let bounds = bound(least, 0).zip(bound(most, i32::MAX.unsigned_abs()));
    !["", "-"].contains(&text) && bounds.is_some_and(|(least, most)| least <= most)
});

pub const IPV4_BITS: Form = form("a prefix length up to 32", |text| unsigned(text).is_some_and(|n| n <= 32));
pub const IPV6_BITS: Form =
    form("a prefix length up to 128", |text| unsigned(text).is_some_and(|n| n <= 128));
pub const EDNS0_CODE: Form =
    form("a code up to `0xffff`", |text| unsigned(text).is_some_and(|n| n <= 0xffff));
pub const EDNS0_DATA: Form = form("text, bytes after `0x`, or a variable such as `{client_ip}`", |text| {
    let own = ["qname", "qtype", "client_ip", "client_port", "protocol", "server_ip", "server_port"];
    match (text.strip_prefix('{').and_then(|text| text.strip_suffix('}')), text.strip_prefix("0x")) {
        // Another plugin's metadata is `plugin/name`.
        (Some(variable), _) => own.contains(&variable) || variable.trim_matches('/').contains('/'),
        (_, Some(digits)) => digits.len() % 2 == 0 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()),
        _ => true,
    }
});

pub const EXPRESSION: Form = form(
    "an expression, with its strings in single quotes, such as `name() == 'a.test.'`",
    expression::is_sound,
);
pub const SELECTOR: Form =
    form("a label selector, such as `team=dns` or `team notin (test)`, without `!=`", is_selector);

fn is_ip(text: &str) -> bool {
    parse_ip(text, true).is_some()
}

fn is_ip_and_port(text: &str) -> bool {
    is_ip(split_host_port(text).map_or(text, |(host, _)| host))
}

fn network(text: &str) -> Option<(IpAddr, u8)> {
    let (address, bits) = text.split_once('/')?;
    let (ip, bits) = (parse_ip(address, true)?, bits.parse().ok()?);
    (bits <= if ip.is_ipv4() { 32 } else { 128 }).then_some((ip, bits))
}

fn has_parts(text: &str, count: usize) -> bool {
    text.splitn(count, ':').filter(|part| !part.is_empty()).count() == count
}

/// A rough check of a label selector: its characters, its parentheses, and an operator between each two names.
/// kubectl takes `!=`, but the parser that CoreDNS uses does not.
fn is_selector(text: &str) -> bool {
    let is_name = |character: char| character.is_alphanumeric() || "-_./".contains(character);
    let is_allowed = |character: char| is_name(character) || " \t\r\n\0=!,()".contains(character);
    let is_set = |word: &str| ["in", "notin"].contains(&word.split('(').next().unwrap_or(word));
    let lacks_operator = |(left, right): (&str, &str)| {
        left.ends_with(is_name)
            && (right.starts_with(is_name) && !is_set(right) || right.starts_with('(') && !is_set(left))
    };
    text.chars().all(is_allowed)
        && !text.contains("!=")
        && text.matches('(').count() == text.matches(')').count()
        && !text.split_whitespace().zip(text.split_whitespace().skip(1)).any(lacks_operator)
}

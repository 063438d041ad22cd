//! Zones, and the keys of server blocks: `[scheme://]zone[:port]`.

use std::borrow::Cow;
use std::fmt;

use ipnet::IpNet;

use super::Input;
use super::fault::{Draft, Faults, Quoted};
use super::lexer::{Span, Token};

/// Each scheme with its default port, but for plain DNS's, which a flag sets.
const SCHEMES: [(&str, Option<u16>); 6] = [
    ("dns", None),
    ("tls", Some(853)),
    ("grpc", Some(443)),
    ("https", Some(443)),
    ("quic", Some(853)),
    ("https3", Some(443)),
];

/// A domain name without its final dot, so the root is empty. Case is kept.
pub struct Zone<'a>(pub Cow<'a, str>);

impl<'a> Zone<'a> {
    pub const ROOT: Self = Self(Cow::Borrowed(""));

    /// A zone as a plugin takes it: any scheme and port are dropped.
    pub fn parse(text: &Cow<'a, str>) -> Option<Self> {
        let (name, _) = split_port(split_scheme(text).1);
        is_domain_name(name).then(|| match name.contains('/').then(|| name.parse().ok()).flatten() {
            Some(network) => Self(reverse(network).into()),
            None => Self(slice(text, |text| bare(split_port(split_scheme(text).1).0))),
        })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Neither the root nor a reverse zone.
    pub fn is_domain(&self) -> bool {
        !self.is_root() && self.reverse_tree().is_none()
    }

    /// In lower case, and the root as `.`.
    pub fn name(&self) -> String {
        if self.is_root() { ".".to_owned() } else { self.0.to_ascii_lowercase() }
    }

    /// Whether `name`, which has no final dot, is this zone or lies under it.
    pub fn covers(&self, name: &str) -> bool {
        let Some((head, tail)) = name.len().checked_sub(self.0.len()).map(|at| name.as_bytes().split_at(at))
        else {
            return false;
        };
        tail.eq_ignore_ascii_case(self.0.as_bytes())
            && (self.is_root() || head.last().is_none_or(|&dot| dot == b'.'))
    }

    /// The reverse tree that it lies in or is the top of.
    pub fn reverse_tree(&self) -> Option<&'static str> {
        ["in-addr.arpa", "ip6.arpa"].into_iter().find(|&tree| Zone(tree.into()).covers(&self.0))
    }
}

impl fmt::Display for Zone<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Quoted(if self.is_root() { "." } else { &self.0 }).fmt(f)
    }
}

pub struct Key<'a> {
    pub scheme: &'static str,
    pub zone: Zone<'a>,
    pub port: u16,
    pub span: Span,
}

impl<'a> Key<'a> {
    /// `None` for a key that is at fault or cannot be known.
    pub fn parse(token: &Token<'a>, input: &Input, faults: &mut Faults) -> Option<Self> {
        let ((scheme, default_port), rest) = split_scheme(&token.text);
        let (name, port) = split_port(rest);
        let (problem, fix) = match (Zone::parse(&token.text), port.map(u16::try_from)) {
            _ if token.unknown => return None,
            _ if rest.ends_with(':') => ("ends with a colon and no port", "Add the port, as in `.:53`."),
            (_, Some(Err(_))) => ("has a port out of range", "Use a port from 1 to 65535."),
            (None, _) => ("is not a zone", "Give a domain name, with no empty label and none over 63 bytes."),
            _ if name.len() > 1 && name.starts_with('.') && input.build.is_at_least(1, 11, 0) => {
                ("starts with a dot", "Remove the dot: a zone covers every name under it.")
            }
            _ if is_unusable_network(name) && input.build.is_at_least(1, 9, 0) => {
                ("is an IPv6 network that starts with `:` or `0`", "Name its `ip6.arpa` zone instead.")
            }
            (Some(zone), port) => {
                let port = port.and_then(Result::ok).or(default_port).or(input.default_port)?;
                return Some(Self { scheme, zone, port, span: token.span });
            }
        };
        let key = token.quoted();
        faults.on(token, Draft::new(format_args!("key {key}"), format_args!("{key} {problem}"), fix));
        faults.cut_short();
        None
    }
}

/// What names a block in the identity of its faults: the zone of its first key, so that the port may change.
pub fn scope<'a>(key: &Token<'a>) -> Cow<'a, str> {
    slice(&key.text, |key| bare(split_port(split_scheme(key).1).0))
}

/// A part of a word, borrowed for as long as the word is.
pub fn slice<'a>(text: &Cow<'a, str>, part: impl Fn(&str) -> &str) -> Cow<'a, str> {
    match text {
        Cow::Borrowed(text) => part(text).into(),
        Cow::Owned(text) => part(text).to_owned().into(),
    }
}

/// The scheme and its default port, and the rest.
pub fn split_scheme(text: &str) -> ((&'static str, Option<u16>), &str) {
    let named =
        |scheme: &(&'static str, _)| Some((*scheme, text.strip_prefix(scheme.0)?.strip_prefix("://")?));
    SCHEMES.iter().find_map(named).unwrap_or((SCHEMES[0], text))
}

/// What follows the last colon is the port only if it is a number.
fn split_port(text: &str) -> (&str, Option<i64>) {
    let split = text.bytes().rposition(|byte| byte == b':');
    split
        .and_then(|colon| Some((&text[..colon], Some(text[colon + 1..].parse().ok()?))))
        .unwrap_or((text, None))
}

pub fn bare(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

/// Only the lengths of labels count, not their characters. A name with escapes is given the benefit of the doubt.
fn is_domain_name(name: &str) -> bool {
    let fits = |label: &[u8]| (1..64).contains(&label.len());
    // Older releases take a leading dot.
    let labels = bare(name).strip_prefix('.').unwrap_or(bare(name)).as_bytes();
    name == "." || name.len() <= 255 && (labels.split(|&byte| byte == b'.').all(fits) || name.contains('\\'))
}

fn is_unusable_network(name: &str) -> bool {
    name.starts_with([':', '0']) && matches!(name.parse(), Ok(IpNet::V6(_)))
}

/// A network's reverse zone. One that CoreDNS expands to several stays a single label, which matches only itself.
fn reverse(network: IpNet) -> String {
    let bits = usize::from(network.prefix_len());
    let (digits, width, tree): (Vec<String>, _, _) = match network.trunc() {
        IpNet::V4(network) => {
            (network.addr().octets().iter().map(u8::to_string).collect(), 8, "in-addr.arpa")
        }
        IpNet::V6(network) => {
            (format!("{:032x}", network.addr().to_bits()).chars().map(String::from).collect(), 4, "ip6.arpa")
        }
    };
    let labels = match bits % width {
        0 if bits > 0 => digits.into_iter().take(bits / width).rev().collect::<Vec<_>>().join("."),
        _ => network.trunc().to_string().replace('.', "-"),
    };
    format!("{labels}.{tree}")
}

//! Zones, and the keys of server blocks: `[scheme://]zone[:port]`.

use std::borrow::Cow;
use std::fmt;

use ipnet::IpNet;

use super::address::{is_domain_name, split_port, split_scheme, without_final_dot};
use super::fault::{Draft, Faults};
use super::input::Input;
use super::lexer::{Span, Token};
use super::quoted::Quoted;
use super::table::changes::{KEYS_WITH_LEADING_DOT, KEYS_WITH_ZERO_NETWORKS};

/// Only this many of a block's keys, or of a plugin's zones, are compared with others, which keeps the time linear.
pub const MAX_COMPARED: usize = 256;

/// A domain name without its final dot, so the root is empty. Case is kept.
pub struct Zone<'a>(pub Cow<'a, str>);

impl<'a> Zone<'a> {
    /// A zone as a plugin takes it: any scheme and port are dropped.
    pub fn parse(text: &Cow<'a, str>) -> Option<Self> {
        let (name, _) = split_port(split_scheme(text).1);
        is_domain_name(name).then(|| match name.contains('/').then(|| name.parse().ok()).flatten() {
            Some(network) => Self(reverse(network).into()),
            None => Self(slice(text, |text| without_final_dot(split_port(split_scheme(text).1).0))),
        })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is(&self, other: &Zone) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }

    pub fn heap_size(&self) -> usize {
        if let Cow::Owned(name) = &self.0 { name.capacity() } else { 0 }
    }

    /// Whether the zone is neither the root nor a reverse zone.
    pub fn is_domain(&self) -> bool {
        !self.is_root() && self.reverse_tree().is_none()
    }

    /// The zone's name in lower case, with the root as `.`.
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

    /// `in-addr.arpa` or `ip6.arpa`, if the zone is that tree or lies under it.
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
    /// Returns `None` for a key that is invalid or cannot be known.
    pub fn parse(token: &Token<'a>, input: &Input, faults: &mut Faults) -> Option<Self> {
        let ((scheme, default_port), rest) = split_scheme(&token.text);
        let (name, port) = split_port(rest);
        let (problem, fix) = match (Zone::parse(&token.text), port.map(u16::try_from)) {
            _ if token.unknown => return None,
            _ if rest.ends_with(':') => ("ends with a colon and no port", "Add the port, as in `.:53`."),
            (_, Some(Err(_))) => ("has a port out of range", "Use a port from 1 to 65535."),
            (None, _) => ("is not a zone", "Give a domain name, with no empty label and none over 63 bytes."),
            _ if name.len() > 1 && name.starts_with('.') && !input.build.is_in(KEYS_WITH_LEADING_DOT) => {
                ("starts with a dot", "Remove the dot: a zone covers every name under it.")
            }
            _ if is_unusable_network(name) && !input.build.is_in(KEYS_WITH_ZERO_NETWORKS) => {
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

/// The name of a block in its faults' causes: the zone of its first key, so that a change of port keeps the cause.
pub fn scope<'a>(key: &Token<'a>) -> Cow<'a, str> {
    slice(&key.text, |key| without_final_dot(split_port(split_scheme(key).1).0))
}

/// A part of a word, borrowed for as long as the word is.
pub fn slice<'a>(text: &Cow<'a, str>, part: impl Fn(&str) -> &str) -> Cow<'a, str> {
    match text {
        Cow::Borrowed(text) => part(text).into(),
        Cow::Owned(text) => part(text).to_owned().into(),
    }
}

fn is_unusable_network(name: &str) -> bool {
    name.starts_with([':', '0']) && matches!(name.parse(), Ok(IpNet::V6(_)))
}

/// A network's reverse zone. One that CoreDNS expands to several stays a single label, which matches only itself.
fn reverse(network: IpNet) -> String {
    let (network, bits) = (network.trunc(), usize::from(network.prefix_len()));
    match network {
        IpNet::V4(network) if bits > 0 && bits % 8 == 0 => {
            let octets = network.addr().octets().into_iter().take(bits / 8).rev();
            octets.map(|octet| format!("{octet}.")).chain(["in-addr.arpa".to_owned()]).collect()
        }
        IpNet::V6(network) if bits > 0 && bits % 4 == 0 => {
            let digits = format!("{:032x}", network.addr().to_bits());
            digits[..bits / 4]
                .chars()
                .rev()
                .flat_map(|digit| [digit, '.'])
                .chain("ip6.arpa".chars())
                .collect()
        }
        IpNet::V4(_) => format!("{}.in-addr.arpa", network.to_string().replace('.', "-")),
        IpNet::V6(_) => format!("{}.ip6.arpa", network.to_string().replace('.', "-")),
    }
}

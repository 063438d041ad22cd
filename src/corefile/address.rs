//! Schemes, names, hosts and ports, as CoreDNS reads them.

use std::net::IpAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("has no port")]
    NoPort,
    #[error("has too many colons: an IPv6 address needs brackets before its port")]
    TooManyColons,
    #[error("has brackets that do not enclose a host with a port after it")]
    Brackets,
}

/// Works like Go's `net.SplitHostPort`, which validates neither the host nor the port.
pub fn split_host_port(address: &str) -> Result<(&str, &str), AddressError> {
    let bracketed = |text: &str| text.bytes().any(|byte| byte == b'[' || byte == b']');
    let Some((host, port)) = address.rsplit_once(':') else { return Err(AddressError::NoPort) };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(host) if !bracketed(host) && !bracketed(port) => Ok((host, port)),
        _ if bracketed(address) => Err(AddressError::Brackets),
        _ if host.contains(':') => Err(AddressError::TooManyColons),
        _ => Ok((host, port)),
    }
}

/// An IP address with an optional `%zone`. With `leading_zeros`, `010.0.0.1` is one too, as it was before Go 1.17.
pub fn parse_ip(text: &str, leading_zeros: bool) -> Option<IpAddr> {
    let text = text.rsplit_once('%').map_or(text, |(address, _)| address);
    let padded = || {
        let octets: Option<Vec<u8>> = text.split('.').map(|octet| octet.parse().ok()).collect();
        <[u8; 4]>::try_from(octets?).ok().map(IpAddr::from)
    };
    text.parse().ok().or_else(|| leading_zeros.then(padded)?)
}

/// Whether the text has only digits and dots, and so is neither a host name nor an interface name.
pub fn resembles_ipv4(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

/// Each scheme with its default port. Plain DNS has none here, because the `-dns.port` flag sets it.
const SCHEMES: [(&str, Option<u16>); 6] = [
    ("dns", None),
    ("tls", Some(853)),
    ("grpc", Some(443)),
    ("https", Some(443)),
    ("quic", Some(853)),
    ("https3", Some(443)),
];

/// Splits off the scheme, which defaults to `dns`. Returns it with its default port, and the rest of the text.
pub fn split_scheme(text: &str) -> ((&'static str, Option<u16>), &str) {
    let named =
        |scheme: &(&'static str, _)| Some((*scheme, text.strip_prefix(scheme.0)?.strip_prefix("://")?));
    SCHEMES.iter().find_map(named).unwrap_or((SCHEMES[0], text))
}

/// What follows the last colon is the port only if it is a number.
pub fn split_port(text: &str) -> (&str, Option<i64>) {
    let split = text.bytes().rposition(|byte| byte == b':');
    split
        .and_then(|colon| Some((&text[..colon], Some(text[colon + 1..].parse().ok()?))))
        .unwrap_or((text, None))
}

pub fn without_final_dot(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

/// Only the lengths of labels count, not their characters. A name with escapes is given the benefit of the doubt.
pub fn is_domain_name(name: &str) -> bool {
    let fits = |label: &[u8]| (1..64).contains(&label.len());
    // Older CoreDNS releases accept a leading dot.
    let labels = without_final_dot(name).strip_prefix('.').unwrap_or(without_final_dot(name)).as_bytes();
    name == "." || name.len() <= 255 && (labels.split(|&byte| byte == b'.').all(fits) || name.contains('\\'))
}

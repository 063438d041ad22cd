//! Hosts and ports, as Go reads them.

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

/// Go's `net.SplitHostPort`, which checks neither half.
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

/// Made of digits and dots alone, so neither a host's name nor an interface's.
pub fn resembles_ipv4(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

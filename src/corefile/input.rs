//! What the checker is given.

use super::build::Build;
use super::container::Container;

/// A Corefile and the CoreDNS that reads it.
pub struct Input<'a> {
    /// The Corefile's absolute path. Relative imports start from its directory.
    pub path: &'a str,
    pub text: &'a str,
    pub build: Build<'a>,
    /// The port of keys that name none, which `-dns.port` sets. `None` when it cannot be known.
    pub default_port: Option<u16>,
    pub container: &'a dyn Container,
}

//! CoreDNS's version numbers.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(u16, u16, u16);

#[derive(Debug, thiserror::Error)]
#[error("expected a CoreDNS release such as 1.12.1")]
pub struct NotARelease;

impl Release {
    pub(super) const MAX: Self = Self(u16::MAX, u16::MAX, u16::MAX);

    pub const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self(major, minor, patch)
    }

    /// The release that an image's tag starts with, as `v1.13.2-eksbuild.19` does.
    pub fn from_tag(tag: &str) -> Option<Self> {
        Self::split(tag).map(|(release, _)| release)
    }

    fn split(text: &str) -> Option<(Self, &str)> {
        let mut parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.');
        let (major, minor, rest) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?);
        let (patch, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        Some((Self(major, minor, patch.parse().ok()?), rest))
    }
}

impl FromStr for Release {
    type Err = NotARelease;

    fn from_str(text: &str) -> Result<Self, NotARelease> {
        match Self::split(text) {
            Some((release, "")) => Ok(release),
            _ => Err(NotARelease),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// The releases that have a plugin, an option or a way of reading.
#[derive(Clone, Copy)]
pub(super) struct Releases {
    pub since: Release,
    pub before: Release,
    /// The fix to suggest in releases that no longer have the feature.
    pub instead: &'static str,
}

impl Releases {
    pub const ALL: Self = Self { since: Release(0, 0, 0), before: Release::MAX, instead: "" };

    pub const fn since(major: u16, minor: u16, patch: u16) -> Self {
        Self { since: Release(major, minor, patch), ..Self::ALL }
    }

    pub const fn before(major: u16, minor: u16, patch: u16) -> Self {
        Self { before: Release(major, minor, patch), ..Self::ALL }
    }

    pub fn contains(&self, release: Release) -> bool {
        (self.since..self.before).contains(&release)
    }
}

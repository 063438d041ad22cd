//! Which CoreDNS reads the file, and how much of it the table knows.

use std::fmt;
use std::str::FromStr;

use super::fault::Certainty;
use super::node_cache;
use super::table::{NEWEST, OLDEST};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u16, u16, u16);

#[derive(Debug, thiserror::Error)]
#[error("expected a CoreDNS release such as 1.12.1")]
pub struct NotARelease;

impl Release {
    pub const fn new(major: u16, minor: u16, patch: u16) -> Self {
        Self(major, minor, patch)
    }

    /// The release that an image's tag starts with, as `v1.13.2-eksbuild.19` does.
    pub fn starting(tag: &str) -> Option<Self> {
        Self::split(tag).map(|(release, _)| release)
    }

    /// Whether the table knows exactly what it has.
    pub fn is_in_table(self) -> bool {
        (OLDEST..=NEWEST).contains(&self)
    }

    fn split(text: &str) -> Option<(Self, &str)> {
        let mut parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.');
        let (major, minor, rest) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?);
        let (patch, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        Some((Self(major, minor, patch.parse().ok()?), rest))
    }
}

impl From<(u16, u16, u16)> for Release {
    fn from((major, minor, patch): (u16, u16, u16)) -> Self {
        Self(major, minor, patch)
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

/// A CoreDNS binary. One whose release is unknown is read as the newest, and doubted.
#[derive(Clone, Copy, Debug)]
pub struct Build<'a> {
    release: Option<Release>,
    extra_plugins: &'a [String],
    /// The version of NodeLocal DNSCache's image, which has few of the plugins.
    node_cache: Option<Release>,
}

impl<'a> Build<'a> {
    pub fn new(release: Option<Release>, extra_plugins: &'a [String]) -> Self {
        Self { release, extra_plugins, node_cache: None }
    }

    /// The CoreDNS in NodeLocal DNSCache's image of this tag. An unknown tag is read as the newest, and doubted.
    #[allow(dead_code)]
    pub fn node_cache(tag: &str) -> Self {
        let known =
            Release::starting(tag).filter(|&image| image >= node_cache::OLDEST.into()).and_then(|image| {
                let &(_, release) = node_cache::RELEASES.iter().find(|&&(last, _)| image <= last.into())?;
                Some((image, release.into()))
            });
        let (image, release) = known.unzip();
        Self { release, extra_plugins: &[], node_cache: image.or(Some(Release(u16::MAX, 0, 0))) }
    }

    /// Whether a plugin of its release was left out of the binary.
    pub(super) fn leaves_out(self, plugin: &str) -> bool {
        self.node_cache.is_some_and(|image| {
            !node_cache::PLUGINS.iter().any(|&(name, since)| name == plugin && image >= since.into())
        })
    }

    pub(super) fn release(self) -> Release {
        self.release.unwrap_or(NEWEST)
    }

    pub(super) fn is_custom(self) -> bool {
        self.release.is_none()
    }

    pub(super) fn is_at_least(self, major: u16, minor: u16, patch: u16) -> bool {
        self.release() >= Release(major, minor, patch)
    }

    pub(super) fn has_extra(self, plugin: &str) -> bool {
        self.extra_plugins.iter().any(|extra| extra == plugin)
    }

    /// How sure a fault is that another release might not have.
    pub(super) fn certainty(self) -> Certainty {
        match self.release {
            Some(release) if release.is_in_table() => Certainty::Certain,
            _ => Certainty::DependsOnBuild,
        }
    }
}

/// The release that a message may speak for.
impl fmt::Display for Build<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.release, self.node_cache) {
            (Some(_), Some(image)) => write!(f, "NodeLocal DNSCache {image}"),
            (None, Some(_)) => f.write_str("stock NodeLocal DNSCache"),
            (Some(release), _) if release <= NEWEST => write!(f, "CoreDNS {release}"),
            _ => write!(f, "stock CoreDNS (as of {NEWEST})"),
        }
    }
}

/// The releases that have a plugin or an option.
#[derive(Clone, Copy)]
pub(super) struct Life {
    pub since: Release,
    pub removed: Option<(Release, &'static str)>,
}

impl Life {
    pub const ALWAYS: Self = Self { since: Release(0, 0, 0), removed: None };

    pub fn includes(self, build: Build) -> bool {
        self.since <= build.release() && self.removed.is_none_or(|(removed, _)| build.release() < removed)
    }

    /// Why `build` lacks it, and what to do: the certainty, the end of a summary, and a fix.
    pub fn explain_absence(self, build: Build) -> (Certainty, String, String) {
        match self.removed {
            Some((removed, fix)) if removed <= build.release() => {
                (build.certainty(), format!("was removed in CoreDNS {removed}"), fix.to_owned())
            }
            _ => (
                Certainty::NewerName,
                format!("came with CoreDNS {}, and this is {build}", self.since),
                format!("Run CoreDNS {} or later, or take it out.", self.since),
            ),
        }
    }
}

//! What is known of the CoreDNS binary that will read a Corefile.

use std::fmt;

use super::fault::Certainty;
use super::release::{Release, Releases};
use super::table::{NEWEST, OLDEST, node_cache};

/// A CoreDNS binary. An unknown release is treated as the newest, and faults that depend on the release are uncertain.
#[derive(Clone, Copy, Debug)]
pub struct Build<'a> {
    release: Option<Release>,
    extra_plugins: &'a [String],
    /// The version of NodeLocal DNSCache's image, which has few of the plugins.
    node_cache: Option<Release>,
}

impl Release {
    /// Whether the plugin table describes this release exactly.
    pub fn is_in_table(self) -> bool {
        (OLDEST..=NEWEST).contains(&self)
    }
}

impl<'a> Build<'a> {
    pub fn new(release: Option<Release>, extra_plugins: &'a [String]) -> Self {
        Self { release, extra_plugins, node_cache: None }
    }

    /// The CoreDNS inside the NodeLocal DNSCache image with this tag. An unknown tag counts as an unknown release.
    pub fn node_cache(tag: &str) -> Self {
        let known = Release::from_tag(tag).filter(|&image| image >= node_cache::OLDEST).and_then(|image| {
            let &(_, release) = node_cache::RELEASES.iter().find(|&&(last, _)| image <= last)?;
            Some((image, release))
        });
        let (image, release) = known.unzip();
        Self { release, extra_plugins: &[], node_cache: image.or(Some(Release::MAX)) }
    }

    pub(super) fn release(self) -> Release {
        self.release.unwrap_or(NEWEST).min(NEWEST)
    }

    pub(super) fn is_in(self, releases: Releases) -> bool {
        releases.contains(self.release())
    }

    pub(super) fn is_custom(self) -> bool {
        self.release.is_none()
    }

    pub(super) fn has_extra(self, plugin: &str) -> bool {
        self.extra_plugins.iter().any(|extra| extra == plugin)
    }

    /// Whether the binary omits a plugin that stock CoreDNS has, as NodeLocal DNSCache does.
    pub(super) fn leaves_out(self, plugin: &str) -> bool {
        self.node_cache.is_some_and(|image| {
            !node_cache::PLUGINS.iter().any(|&(name, since)| name == plugin && image >= since)
        })
    }

    /// The certainty of a fault that depends on the release.
    pub(super) fn certainty(self) -> Certainty {
        match self.release {
            Some(release) if release.is_in_table() => Certainty::Certain,
            _ => Certainty::DependsOnBuild,
        }
    }

    /// The certainty of a malformed value, which every release in the table refuses but a newer one might accept.
    pub(super) fn certainty_of_form(self) -> Certainty {
        if self.release > Some(NEWEST) { Certainty::DependsOnBuild } else { Certainty::Certain }
    }

    /// Explains why this build lacks a feature of `releases`. Returns the certainty, the end of a summary, and a fix.
    pub(super) fn explain_absence(self, releases: Releases) -> (Certainty, String, String) {
        let Releases { since, before, instead } = releases;
        if before <= self.release() {
            return (self.certainty(), format!("was removed in CoreDNS {before}"), instead.to_owned());
        }
        let absence = format!("came with CoreDNS {since}, and this is {self}");
        (Certainty::NewerName, absence, format!("Run CoreDNS {since} or later, or take it out."))
    }

    /// Picks this build's row among the table rows for one name. The error holds the row that best explains its absence.
    pub(super) fn pick<T: Copy>(
        self,
        rows: impl Iterator<Item = T>,
        releases: impl Fn(T) -> Releases,
    ) -> Result<T, Option<T>> {
        let mut nearest = None;
        for row in rows {
            if self.is_in(releases(row)) {
                return Ok(row);
            } else if nearest.is_none() || releases(row).before <= self.release() {
                nearest = Some(row);
            }
        }
        Err(nearest)
    }
}

/// Names the build in messages, claiming no more than the table knows.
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

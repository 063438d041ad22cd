//! What an image's name tells of the program in it.

use crate::corefile::Release;
use crate::objects::pod_spec::Container;

/// The last part of the path under which registries and distributions ship CoreDNS as released.
const STOCK_NAMES: &[&str] = &[
    "coredns",
    "coredns-coredns",
    "mirrored-coredns-coredns",
    "hardened-coredns",
    "coredns-amd64",
    "coredns-arm64",
];

/// The repositories that the CoreDNS and Kubernetes projects publish, or that copy them bit for bit, each with what
/// its tags have before the release's number.
const OFFICIAL: &[(&str, &str)] = &[
    ("registry.k8s.io/coredns/coredns", "v"),
    ("k8s.gcr.io/coredns/coredns", "v"),
    ("coredns/coredns", ""),
    ("rancher/mirrored-coredns-coredns", ""),
    ("registry.k8s.io/dns/k8s-dns-node-cache", ""),
];

/// The user and group of the official image, where that is not root.
pub const NON_ROOT_ID: u32 = 65532;

/// Whom the official image runs as.
#[derive(Clone, Copy, PartialEq)]
pub enum User {
    Root,
    /// The user is given by name, as `nonroot`.
    Named,
    Numbered,
}

impl User {
    pub fn id(self) -> u32 {
        if self == Self::Root { 0 } else { NON_ROOT_ID }
    }
}

pub fn user(release: Release) -> User {
    let changes = [(Release::new(1, 14, 7), User::Numbered), (Release::new(1, 11, 0), User::Named)];
    changes.into_iter().find(|(since, _)| release >= *since).map_or(User::Root, |(_, user)| user)
}

fn repository(container: &Container) -> &str {
    let repository = container.image.repository();
    repository.strip_prefix("docker.io/").unwrap_or(repository)
}

pub fn is_official(container: &Container) -> bool {
    OFFICIAL.iter().any(|(official, _)| *official == repository(container))
}

pub fn is_malformed(container: &Container) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
    !container.image.chars().all(is_allowed)
        || container.image.name().contains(char::is_uppercase)
        || container.image.tag().contains(':')
        || container.image.ends_with([':', '/'])
}

/// How to write the image instead, if it is nearly an official one.
pub fn misspelling(container: &Container) -> Option<String> {
    let (written, tag) = (repository(container), container.image.tag());
    let is_near = |official: &str| {
        written == official
            || (written.len().abs_diff(official.len()) <= 1 && strsim::osa_distance(official, written) <= 1)
    };
    let (official, prefix) = OFFICIAL.iter().find(|(official, _)| is_near(official))?;
    let release = Release::from_tag(tag).map_or_else(|| "X.Y.Z".to_owned(), |release| release.to_string());
    // A digest is pulled whatever the tag is, and only Docker Hub has `latest`.
    let has_tag = container.image.contains('@')
        || tag.strip_prefix(prefix) == Some(&release)
        || (*official == "coredns/coredns" && matches!(tag, "" | "latest"));
    (written != *official || !has_tag)
        .then(|| format!("Its images are named like `{official}:{prefix}{release}`."))
}

pub fn has_stock_name(container: &Container) -> bool {
    STOCK_NAMES.contains(&container.image.name())
}

pub fn stock_release(container: &Container) -> Option<Release> {
    has_stock_name(container).then(|| Release::from_tag(container.image.tag()))?
}

/// The release, if this is the CoreDNS project's own image or a copy of it. A vendor that builds its own, with
/// another user or base, adds to the tag.
pub fn upstream_release(container: &Container) -> Option<Release> {
    has_stock_name(container).then(|| container.image.tag().parse().ok())?
}

/// The tag, if this is NodeLocal DNSCache's image or a vendor's build of it, run as the image runs it.
pub fn node_cache_tag(container: &Container) -> Option<&str> {
    let (name, tag) = (container.image.name(), container.image.tag());
    let is_own_program = super::flags::program(container).is_none_or(|program| program == "node-cache");
    (name.contains("dns-node-cache") && is_own_program).then_some(tag)
}

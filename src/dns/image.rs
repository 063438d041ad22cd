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

pub fn has_stock_name(container: &Container) -> bool {
    STOCK_NAMES.contains(&container.image_name_and_tag().0)
}

pub fn stock_release(container: &Container) -> Option<Release> {
    has_stock_name(container).then(|| Release::starting(container.image_name_and_tag().1))?
}

/// The release, if this is the CoreDNS project's own image or a copy of it. A vendor that builds its own, with
/// another user or base, adds to the tag.
pub fn upstream_release(container: &Container) -> Option<Release> {
    has_stock_name(container).then(|| container.image_name_and_tag().1.parse().ok())?
}

/// The tag, if this is NodeLocal DNSCache's image or a vendor's build of it, run as the image runs it.
pub fn node_cache_tag(container: &Container) -> Option<&str> {
    let (name, tag) = container.image_name_and_tag();
    let is_own_program = super::flags::program(container).is_none_or(|program| program == "node-cache");
    (name.contains("dns-node-cache") && is_own_program).then_some(tag)
}

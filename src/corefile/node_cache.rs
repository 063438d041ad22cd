//! What is compiled into NodeLocal DNSCache's image, by the image's own version.

/// A version of the image, or a release of CoreDNS.
pub type Version = (u16, u16, u16);

/// The oldest image that is known.
pub const OLDEST: Version = (1, 15, 13);

/// The last image of each range, and the newest CoreDNS that one of the range may have. The newest takes the most,
/// so an image between two that are known is given the later one's.
pub const RELEASES: &[(Version, Version)] = &[
    ((1, 15, 13), (1, 6, 7)),
    ((1, 19, 0), (1, 7, 0)),
    ((1, 21, 0), (1, 8, 3)),
    ((1, 21, 1), (1, 7, 0)),
    ((1, 25, 0), (1, 11, 3)),
    ((1, 26, 5), (1, 12, 2)),
    ((1, 26, 8), (1, 14, 7)),
];

/// Each plugin, and the first image that may have it.
#[rustfmt::skip]
pub const PLUGINS: &[(&str, Version)] = &[
    ("bind", OLDEST), ("cache", OLDEST), ("debug", OLDEST), ("errors", OLDEST), ("forward", OLDEST),
    ("health", OLDEST), ("loadbalance", OLDEST), ("log", OLDEST), ("loop", OLDEST), ("pprof", OLDEST),
    ("prometheus", OLDEST), ("reload", OLDEST), ("template", OLDEST), ("whoami", OLDEST),
    ("hosts", (1, 15, 14)), ("rewrite", (1, 15, 14)), ("trace", (1, 15, 14)), ("bufsize", (1, 16, 0)),
    ("dns64", (1, 21, 3)), ("timeouts", (1, 24, 0)),
    // Other plugins import these, which registers them.
    ("dnstap", (1, 16, 0)), ("metadata", OLDEST),
];

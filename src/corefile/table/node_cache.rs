//! What is compiled into NodeLocal DNSCache's image, by the image's own version.

use crate::corefile::release::Release;

/// A version of the image, or a release of CoreDNS.
const fn v(major: u16, minor: u16, patch: u16) -> Release {
    Release::new(major, minor, patch)
}

/// The oldest image that is known.
pub const OLDEST: Release = v(1, 15, 13);

/// The last image of each range, and its CoreDNS, from `go.mod` at each tag of kubernetes/dns.
pub const RELEASES: &[(Release, Release)] = &[
    (v(1, 15, 13), v(1, 6, 7)),
    (v(1, 19, 1), v(1, 7, 0)),
    (v(1, 20, 0), v(1, 8, 3)),
    (v(1, 22, 13), v(1, 7, 0)),
    (v(1, 23, 1), v(1, 10, 0)),
    (v(1, 26, 4), v(1, 11, 3)),
    (v(1, 26, 5), v(1, 12, 2)),
    (v(1, 26, 7), v(1, 13, 1)),
];

/// Each plugin, and the first image that may have it.
#[rustfmt::skip]
pub const PLUGINS: &[(&str, Release)] = &[
    ("bind", OLDEST), ("cache", OLDEST), ("debug", OLDEST), ("errors", OLDEST), ("forward", OLDEST),
    ("health", OLDEST), ("loadbalance", OLDEST), ("log", OLDEST), ("loop", OLDEST), ("pprof", OLDEST),
    ("prometheus", OLDEST), ("reload", OLDEST), ("template", OLDEST), ("whoami", OLDEST),
    ("hosts", v(1, 17, 0)), ("rewrite", v(1, 17, 0)), ("trace", v(1, 17, 0)), ("bufsize", v(1, 22, 7)),
    ("dns64", v(1, 21, 3)), ("timeouts", v(1, 26, 8)),
    // Other plugins import these, which registers them.
    ("dnstap", v(1, 16, 0)), ("metadata", OLDEST),
];

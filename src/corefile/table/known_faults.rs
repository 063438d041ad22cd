//! Releases with a fault that is known to hit clusters.

use crate::corefile::release::Release;

pub struct KnownFault {
    pub release: Release,
    /// Follows the release's name in a sentence.
    pub problem: &'static str,
    pub fixed_in: Release,
    pub source: &'static str,
}

const KNOWN_FAULTS: &[KnownFault] = &[
    KnownFault {
        release: Release::new(1, 11, 0),
        problem: "is very slow to forward over TLS",
        fixed_in: Release::new(1, 11, 1),
        source: "https://github.com/coredns/coredns/pull/6270",
    },
    KnownFault {
        release: Release::new(1, 12, 0),
        problem: "lacks records for the pods behind a Service that have no host name",
        fixed_in: Release::new(1, 12, 1),
        source: "https://github.com/coredns/coredns/pull/7194",
    },
];

impl Release {
    pub fn known_fault(self) -> Option<&'static KnownFault> {
        KNOWN_FAULTS.iter().find(|fault| fault.release == self)
    }
}

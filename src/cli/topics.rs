//! Whatever a finding can be named for: the rules, and the checks that only `audit` or `check` makes.

use crate::rules::RULES;
use crate::rules::example::Example;

#[derive(Clone, Copy)]
pub struct Topic {
    pub id: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    pub example: Option<&'static Example>,
}

pub fn topics() -> impl Iterator<Item = Topic> {
    let rules = RULES.iter().map(|rule| Topic {
        id: rule.id,
        summary: rule.summary,
        explanation: rule.explanation,
        example: Some(&rule.example),
    });
    rules.chain([UNREACHABLE, LEFTOVER, ORDER, NOT_APPROVED])
}

pub const UNREACHABLE: Topic = Topic {
    id: "guard-unreachable",
    summary: "dnsguard is installed, and the API server does not reach it (`audit` only)",
    explanation: "\
All of dnsguard's webhooks except one fail open, so a webhook that is never called looks the same as one that allows everything.
`audit` sends dry runs that dnsguard always responds to, and reports this fault if there is no response. The policy cannot turn it
off. With `--require-guard`, `audit` also reports it if dnsguard is not installed.

Search the API server's log for `failed calling webhook` to find the reason. The usual causes are:

- no replica is Ready
- a firewall blocks the webhook port from the control plane
- `caBundle` does not match the certificate
- the platform excludes kube-system from webhooks

`audit` also reports this fault when dnsguard is reached but works only in part: it cannot tell the API server from other
callers, or it may not read a guarded namespace.",
    example: None,
};

pub const LEFTOVER: Topic = Topic {
    id: "leftover-annotation",
    summary: "An override was left on an object, or in a manifest (`audit` and `check` only)",
    explanation: "\
The annotation `dnsguard.dev/allow` lifts the rules that it names for every write to its object, until the time in
`dnsguard.dev/allow-until` if there is one. Take it off once the write that it was meant for is done. The warning also says when
an override has ended, has an end that cannot be read, or names an unknown rule. This is always a warning.",
    example: None,
};

pub const ORDER: Topic = Topic {
    id: "write-order",
    summary: "The webhook admits a change only in some orders (`check` only)",
    explanation: "\
The result of the change works, but the webhook sees one write at a time and would deny one that comes too early. The finding
lists an order that passes. Apply the objects in that order, split the change into several, or use a tool that retries. This is
always a warning.",
    example: None,
};

pub const NOT_APPROVED: Topic = Topic {
    id: "not-approved",
    summary: "You may not approve this change (`approve` only)",
    explanation: "\
An approval is an annotation, written with your own rights. `approve` reports this fault if the API server refuses you one of the
change's writes, or if the policy has `allowAnnotation: false`.",
    example: None,
};

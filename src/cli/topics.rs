//! Whatever a finding can be named for: the rules, and the checks that only an audit makes.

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
    rules.chain([UNREACHABLE, LEFTOVER])
}

pub const UNREACHABLE: Topic = Topic {
    id: "guard-unreachable",
    summary: "dnsguard is installed, and the API server does not reach it (`audit` only)",
    explanation: "\
All of dnsguard's webhooks but one fail open, so a guard that is never called looks like a guard that has no objection. `audit`
sends dry runs that a working guard always answers, and reports this fault when no answer comes. No policy lifts it. With
`--require-guard`, a cluster where dnsguard is not installed has this fault too.

The usual causes are replicas that are not Ready, a firewall between the control plane and the pods' port, a `caBundle` that does
not match the certificate, and a platform that hides kube-system from webhooks. The API server's log has the reason, after
`failed calling webhook`.",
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

//! The answer to a review, once the policy has had its say.

use jiff::Timestamp;
use json_patch::PatchOperation;

use super::{Judgement, Review, message};
use crate::objects::{Kind, Text, View};
use crate::placement;
use crate::policy::{Lift, Policy, Ruling};
use crate::rules::Finding;

/// `dnsguard audit` creates a ConfigMap of this name in a dry run, to learn whether the API server
/// reaches the guard.
const PROBE: &str = "dnsguard-probe";

#[derive(Default)]
pub struct Verdict {
    pub rulings: Vec<(Finding, Ruling)>,
    /// The message, if the write is denied.
    pub denial: Option<String>,
    pub patch: Vec<PatchOperation>,
    /// Warnings that are about the review itself, and belong to no rule.
    pub notices: Vec<String>,
    /// Of the object that is written, for Events.
    pub object_uid: Text,
}

/// What became of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Denied,
    Patched,
    Audited,
    Annotated,
    Exempted,
    Warned,
}

impl Outcome {
    pub const ALL: [Self; 6] =
        [Self::Denied, Self::Patched, Self::Audited, Self::Annotated, Self::Exempted, Self::Warned];

    pub fn name(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Patched => "patched",
            Self::Audited => "audited",
            Self::Annotated => "annotated",
            Self::Exempted => "exempted",
            Self::Warned => "warned",
        }
    }
}

impl Verdict {
    pub fn validate(review: &Review, judgement: Judgement, policy: &Policy, now: Timestamp) -> Self {
        let mut verdict = Self::on(review);
        if review.dry_run
            && review.created().is_some_and(|it| it.key.kind == Kind::ConfigMap && it.key.name == PROBE)
        {
            verdict.notices.push("dnsguard is reachable".to_owned());
        }
        let Some(write) = judgement.write.filter(|_| !judgement.is_duplicate) else { return verdict };
        let rule_on = |finding| {
            let ruling = policy.rule_on(&finding, write.object(), &review.user, now);
            (finding, ruling)
        };
        verdict.rulings = judgement.findings.into_iter().map(rule_on).collect();
        let denied: Vec<_> =
            verdict.rulings.iter().filter(|(_, it)| *it == Ruling::Enforced).map(|(it, _)| it).collect();
        verdict.denial = (!denied.is_empty()).then(|| message::denial(&denied, review, &write, policy));
        verdict.object_uid = write.object().map(|object| object.uid.clone()).unwrap_or_default();
        verdict
    }

    pub fn mutate(review: &Review, view: View<'_>, policy: &Policy, now: Timestamp) -> Self {
        let mut verdict = Self::on(review);
        if let Some(placement::Move { finding, patch }) =
            review.created().and_then(|pod| placement::place(view, policy, pod))
        {
            let ruling = policy.rule_on(&finding, review.created(), &review.user, now);
            if ruling == Ruling::Enforced {
                verdict.patch = patch;
            }
            verdict.rulings.push((finding, ruling));
        }
        verdict
    }

    fn on(review: &Review) -> Self {
        let notice = review
            .flaw
            .as_ref()
            .map(|flaw| format!("dnsguard could not decode the object to check it: {flaw}"));
        Self { notices: notice.into_iter().collect(), ..Self::default() }
    }

    pub fn is_plain_allow(&self) -> bool {
        self.rulings.is_empty() && self.notices.is_empty()
    }

    /// `denied`, `patched`, `warned` or `allowed`.
    pub fn name(&self) -> &'static str {
        match self {
            Self { denial: Some(_), .. } => "denied",
            Self { patch, .. } if !patch.is_empty() => "patched",
            _ if self.is_plain_allow() => "allowed",
            _ => "warned",
        }
    }

    /// Each rule that found something, once for each outcome.
    pub fn outcomes(&self) -> Vec<(&Finding, &Ruling, Outcome)> {
        let mut outcomes: Vec<(&Finding, &Ruling, Outcome)> = Vec::new();
        for (finding, ruling) in &self.rulings {
            let outcome = match ruling {
                Ruling::Enforced if self.denial.is_some() => Outcome::Denied,
                Ruling::Enforced => Outcome::Patched,
                Ruling::Lifted(Lift::AuditMode) => Outcome::Audited,
                Ruling::Lifted(Lift::Annotation) => Outcome::Annotated,
                Ruling::Lifted(Lift::Exemption { .. }) => Outcome::Exempted,
                Ruling::Warning => Outcome::Warned,
            };
            if !outcomes.iter().any(|(other, _, its)| other.rule == finding.rule && *its == outcome) {
                outcomes.push((finding, ruling, outcome));
            }
        }
        outcomes
    }

    pub fn warnings(&self) -> Vec<String> {
        message::warnings(&self.rulings, &self.notices)
    }
}

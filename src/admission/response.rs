//! The wire form of a response.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::Serialize;

use super::message;
use super::review::{API_VERSION, Review};
use crate::engine::Verdict;
use crate::policy::Policy;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    /// Rule id to outcome. The API server puts the webhook's name before each key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, &'static str>,
}

#[derive(Serialize)]
struct Status<'a> {
    code: u16,
    reason: &'static str,
    message: &'a str,
}

impl Review {
    /// The body of the response to this review.
    pub fn answer(&self, verdict: &Verdict, policy: &Policy, now: Timestamp) -> serde_json::Result<Vec<u8>> {
        let denial = message::denial(verdict, &self.user, policy, now);
        // `kubectl drain` retries an eviction that is answered 429, and gives up on any other refusal.
        let (code, reason) = if verdict.is_hold() { (429, "TooManyRequests") } else { (403, "Forbidden") };
        let patch = (!verdict.patch.is_empty()).then(|| serde_json::to_vec(&verdict.patch)).transpose()?;
        // In reverse, so that of a rule's outcomes the gravest is kept.
        let outcomes = verdict.outcomes().into_iter().rev();
        let response = Response {
            uid: &self.uid,
            allowed: denial.is_none(),
            status: denial.as_deref().map(|message| Status { code, reason, message }),
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch: patch.map(|patch| BASE64_STANDARD.encode(patch)),
            warnings: message::warnings(verdict),
            audit_annotations: outcomes.fold(BTreeMap::new(), |mut all, (finding, outcome)| {
                all.insert(finding.rule, outcome.name());
                all
            }),
        };
        serde_json::to_vec(&Envelope { api_version: API_VERSION, kind: "AdmissionReview", response })
    }
}

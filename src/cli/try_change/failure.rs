//! Tells a change that fails from one that could not be tried.

use anyhow::anyhow;

use crate::cli::options::reason;

/// The change is at fault. Any other error means that it could not be tried.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failed(pub String);

/// A refusal by admission is the change's fault. One that is about the caller, or about one pod more, is not.
pub fn refusal(what: &str, error: kube::Error) -> anyhow::Error {
    let is_fault = matches!(&error, kube::Error::Api(status) if {
        let says = |words: &[&str]| words.iter().any(|it| status.message.contains(it));
        let is_from_admission = matches!(status.code, 400 | 403 | 422) || says(&["admission webhook", "failed calling webhook"]);
        is_from_admission && !says(&["\" cannot ", "exceeded quota"])
    });
    let message = format!("{what}: {}", reason(error));
    if is_fault { Failed(message).into() } else { anyhow!(message) }
}

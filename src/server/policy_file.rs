//! The policy, as a file on disk.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use tokio::sync::watch;

use super::metrics::Metrics;
use super::reload;
use crate::manifests::decode_text;
use crate::policy::{MAX_BYTES, Policy};

pub fn read(path: &Path) -> Result<Policy> {
    parse(path, &text(path)?)
}

/// Watches the policy file. The receiver holds the last valid policy that the file contained.
pub(super) fn follow(path: Option<&Path>, metrics: Arc<Metrics>) -> Result<watch::Receiver<Arc<Policy>>> {
    let Some(path) = path else { return Ok(watch::channel(Arc::default()).1) };
    let first = text(path)?;
    let (in_force, policy) = watch::channel(Arc::new(parse(path, &first)?));
    // A pipe reads as empty the second time.
    if !path.is_file() {
        return Ok(policy);
    }
    let (source, file) = (path.to_owned(), path.to_owned());
    let changed = move |text: Result<String>| match text.and_then(|text| parse_reloaded(&file, &text)) {
        Ok(policy) => {
            in_force.send_replace(Arc::new(policy));
            metrics.policy_reloaded(true);
            tracing::info!(file = %file.display(), "policy reloaded");
        }
        Err(error) => {
            metrics.policy_reloaded(false);
            tracing::error!(error = format!("{error:#}"), "the last good policy stays in force");
        }
    };
    reload::follow(first, move || text(&source), changed)?;
    Ok(policy)
}

fn text(path: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_BYTES, "it is larger than {MAX_BYTES} bytes");
        Ok(decode_text(&bytes))
    };
    read().with_context(|| format!("cannot read the policy {}", path.display()))
}

fn parse(path: &Path, text: &str) -> Result<Policy> {
    crate::engine::parse_policy(text).with_context(|| path.display().to_string())
}

/// Like `parse`, but refuses an empty file: on a reload that means a failed write, and the defaults enforce every rule.
fn parse_reloaded(path: &Path, text: &str) -> Result<Policy> {
    let policy = parse(path, text)?;
    let documents: Vec<Option<IgnoredAny>> = serde_saphyr::from_multiple(text)?;
    ensure!(
        documents.iter().any(Option::is_some),
        "{} has become empty: for the defaults, write {{}}",
        path.display()
    );
    Ok(policy)
}

//! `--tls-dir`: a certificate that someone else makes and renews.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Presented;
use crate::pki::{CERTIFICATE, KEY, Pair};
use crate::server::reload;

type Files = (Vec<u8>, Vec<u8>);

/// Presents the folder's pair, and each good pair that takes its place.
pub fn follow(folder: &Path, presented: Arc<Presented>) -> Result<()> {
    let advice = || format!("--tls-dir {} must hold a certificate and its key", folder.display());
    let first = read(folder).with_context(advice)?;
    presented.set(&Pair::from_pem(&first.0, &first.1).with_context(advice)?);

    let changed = move |files: Result<Files>| match files.and_then(|files| unexpired(&files)) {
        Ok(pair) => {
            presented.set(&pair);
            tracing::info!(expires = %pair.expires, "certificate reloaded");
        }
        Err(error) => tracing::error!(error = format!("{error:#}"), "the last good certificate stays in use"),
    };
    let folder = folder.to_owned();
    reload::follow(first, move || read(&folder), changed)
}

fn unexpired((chain, key): &Files) -> Result<Pair> {
    let pair = Pair::from_pem(chain, key)?;
    anyhow::ensure!(pair.expires > Timestamp::now(), "{CERTIFICATE} expired at {}", pair.expires);
    Ok(pair)
}

fn read(folder: &Path) -> Result<Files> {
    let read = |name| std::fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"));
    Ok((read(CERTIFICATE)?, read(KEY)?))
}

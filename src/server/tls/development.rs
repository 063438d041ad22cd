//! `--state` without `--tls-dir`: a certificate kept in `certs/`, where curl can find its CA.

use std::fs;
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::Presented;
use crate::pki::{AUTHORITY, CERTIFICATE, KEY, Pems};

const FOLDER: &str = "certs";

/// Presents the certificate of an earlier run, or else a new one. Returns the path of its CA.
pub fn present(ip: IpAddr, lifetime: Duration, presented: &Presented) -> Result<PathBuf> {
    let (folder, now) = (Path::new(FOLDER), Timestamp::now());
    let hosts = [&ip.to_string(), "localhost"];
    let stored = Pems::load(|name| fs::read(folder.join(name)).ok()).ok();
    let earlier = stored.as_ref().and_then(|pems| pems.open(hosts[0], now).ok());
    let identity = match earlier.filter(|identity| !identity.due_in(now, lifetime).is_zero()) {
        Some(identity) => identity,
        None => {
            let is_vacant = [AUTHORITY, CERTIFICATE, KEY].iter().all(|name| !folder.join(name).exists());
            ensure!(
                is_vacant || stored.is_some_and(|pems| pems.were_issued_here()),
                "{FOLDER}/ holds a certificate or key that dnsguard did not make: \
                 use it with --tls-dir {FOLDER}, or move it away"
            );
            let pems = Pems::issue(&hosts, now, lifetime)?;
            write(folder, &pems).with_context(|| {
                format!("cannot write to {FOLDER}/: run in a folder that you can write to, or pass --tls-dir")
            })?;
            pems.open(hosts[0], now)?
        }
    };
    presented.set(&identity.pair);
    Ok(std::path::absolute(folder.join(AUTHORITY))?)
}

fn write(folder: &Path, pems: &Pems) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    for (name, pem) in pems.entries() {
        let mode = if name == KEY { 0o600 } else { 0o644 };
        let mut options = fs::OpenOptions::new();
        options.write(true).create(true).truncate(true).mode(mode).open(folder.join(name))?.write_all(pem)?;
    }
    Ok(())
}

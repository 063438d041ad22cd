//! `dnsguard serve`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracing::level_filters::LevelFilter;

use super::options::duration;
use crate::manifests;
use crate::server::{self, Address, LogFormat, Settings, Source};

/// Certificates count in whole seconds, and the shortest step of a renewal is a twelfth of their life.
const MIN_LIFETIME: Duration = Duration::from_secs(12);
const MAX_LIFETIME: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(clap::Args)]
pub struct Args {
    /// The policy file, reloaded when it changes [default: the built-in policy]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Where to serve HTTPS /validate and /mutate [default: :10250, on loopback with --state]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,

    /// Where to serve plain /healthz, /readyz and /metrics [default: :8080, on loopback with --state]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<Address>,

    /// A folder with tls.crt and tls.key, reloaded when they change [default: make a certificate]
    #[arg(long, value_name = "DIR")]
    tls_dir: Option<PathBuf>,

    /// Require of the webhook's callers a certificate of a CA in this PEM file, reloaded when it changes
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,

    /// Take the cluster's state from this file or folder of manifests, and need no cluster
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,

    /// The kubeconfig file [default: as kubectl finds it, or the pod's ServiceAccount]
    #[arg(long, value_name = "FILE", conflicts_with = "state")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context; its namespace is taken to be dnsguard's own
    #[arg(long, value_name = "NAME", conflicts_with = "state")]
    context: Option<String>,

    /// The name of dnsguard's Service, Secret, Lease and webhook configurations
    #[arg(long, default_value = "dnsguard", value_parser = service_name)]
    name: String,

    /// How long to go on serving after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    drain: Duration,

    /// How long the certificates that dnsguard makes are valid; it renews them when a third is left
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = lifetime)]
    certificate_lifetime: Duration,

    /// The form of the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    log_format: LogFormat,

    /// The least that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let _log = server::log_to_stderr(args.log_format, args.log_level);
    let default_address = if args.state.is_some() { Address::loopback } else { Address::Everywhere };
    let source = match args.state {
        Some(path) => Source::Manifests(Box::new(manifests::load(&[path])?.into_iter().collect())),
        None => Source::Cluster { kubeconfig: args.kubeconfig, context: args.context },
    };
    server::run(Settings {
        source,
        name: args.name,
        policy: args.policy,
        listen: args.listen.unwrap_or_else(|| default_address(10250)),
        admin_listen: args.admin_listen.unwrap_or_else(|| default_address(8080)),
        tls_dir: args.tls_dir,
        client_ca: args.client_ca,
        certificate_lifetime: args.certificate_lifetime,
        drain: args.drain,
    })
}

fn lifetime(text: &str) -> Result<Duration> {
    let lifetime = duration(text)?;
    ensure!((MIN_LIFETIME..=MAX_LIFETIME).contains(&lifetime), "it must be from 12s to 876000h");
    Ok(lifetime)
}

fn service_name(text: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    ensure!(
        (1..=63).contains(&text.len()) && text.bytes().all(is_allowed) && text.trim_matches('-') == text,
        "a Service's name has up to 63 lower-case letters, digits and inner hyphens"
    );
    Ok(text.to_owned())
}

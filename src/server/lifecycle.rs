//! The server's life: start, serve, drain, exit.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::callers::Caller;
use super::guard::Guard;
use super::http::{Address, Limits, Listener, Serving};
use super::metrics::Metrics;
use super::readiness::Readiness;
use super::tls::{self, Acceptor, Presented};
use super::{example, policy_file, routes};
use crate::cluster::certificates::Reconciler;
use crate::cluster::connect::{Retries, connect};
use crate::objects::Store;
use crate::tasks;

pub struct Settings {
    pub source: Source,
    pub name: String,
    pub policy: Option<PathBuf>,
    pub listen: Address,
    pub admin_listen: Address,
    pub tls_dir: Option<PathBuf>,
    pub client_ca: Option<PathBuf>,
    pub certificate_lifetime: Duration,
    pub drain: Duration,
}

/// Where the cluster's state comes from.
pub enum Source {
    Cluster { kubeconfig: Option<PathBuf>, context: Option<String> },
    Manifests(Box<Store>),
}

/// Serves until a signal says to stop, or a background task dies.
///
/// Probes and signals have the main thread to themselves, so they are answered however busy the workers are.
pub fn run(settings: Settings) -> Result<ExitCode> {
    // One thread judges far more than an API server can send, and only one large review is decoded at a time.
    let workers = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let control = Builder::new_current_thread().enable_all().build()?;
    let outcome = control.block_on(async {
        tokio::select! {
            outcome = live(settings, workers.handle()) => outcome,
            died = tasks::first_death() => Err(died.into()),
        }
    });
    // They end with the process. To stop them first would cut the watches' connections, which the log would report.
    std::mem::forget(workers);
    outcome
}

async fn live(settings: Settings, workers: &Handle) -> Result<ExitCode> {
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let drain = settings.drain;
    let (webhook, readiness) = tokio::select! {
        started = workers.spawn(start(settings, Handle::current())) => started??,
        _ = signals.next() => return Ok(ExitCode::SUCCESS),
    };

    signals.next().await;
    readiness.drain();
    let drained = webhook.drain(drain);
    tracing::info!(seconds = drain.as_secs_f64(), "draining; a second signal stops at once");
    let status = tokio::select! {
        () = drained => ExitCode::SUCCESS,
        killed = signals.next() => killed,
    };
    tracing::info!("stopped");
    Ok(status)
}

async fn start(settings: Settings, control: Handle) -> Result<(Serving, Arc<Readiness>)> {
    let metrics = Arc::new(Metrics::new());
    let policy = policy_file::follow(settings.policy.as_deref(), metrics.clone())?;
    let certificate = Arc::new(Presented::new(metrics.clone()));
    if let Some(folder) = &settings.tls_dir {
        tls::folder::follow(folder, certificate.clone())?;
    }
    let acceptor = Acceptor::new(certificate.clone(), settings.client_ca.as_deref())?;
    let readiness = Arc::new(Readiness::new(certificate.clone()));

    // The probes answer while the cluster is being asked, however long that takes.
    let bind = || {
        let webhook = Listener::bind(&settings.listen, "--listen")?;
        let _on_main_thread = control.enter();
        let admin = Listener::bind(&settings.admin_listen, "--admin-listen")?;
        let admin_address = admin.address();
        let router = routes::admin(readiness.clone(), metrics.clone());
        admin.serve(router, None, Limits::ADMIN, |_| false, metrics.clone());
        anyhow::Ok((webhook, admin_address))
    };
    let makes_certificate = settings.tls_dir.is_none();
    let (guard, (webhook, admin_address), invitation) = match settings.source {
        Source::Cluster { kubeconfig, context } => {
            let client = connect(kubeconfig.as_deref(), context.as_deref(), Retries::On).await?;
            let watch_client = connect(kubeconfig.as_deref(), context.as_deref(), Retries::Off).await?;
            let listeners = bind()?;
            let guard = Guard::watching(
                client.clone(),
                watch_client,
                &settings.name,
                settings.client_ca.is_some(),
                policy,
                metrics.clone(),
            )
            .await?;
            if makes_certificate {
                let (lifetime, presented) = (settings.certificate_lifetime, certificate.clone());
                Reconciler::new(client, &settings.name, lifetime, move |pair| presented.set(pair))
                    .start()
                    .await?;
            }
            (guard, listeners, None)
        }
        Source::Manifests(store) => {
            let listeners = bind()?;
            let address = listeners.0.reachable_address();
            let authority = makes_certificate
                .then(|| tls::development::present(address.ip(), settings.certificate_lifetime, &certificate))
                .transpose()?;
            let invitation = example::invitation(&store, &policy.borrow(), address, authority.as_deref());
            (Guard::offline(policy, *store, metrics.clone()), listeners, Some(invitation))
        }
    };

    let (address, router) = (webhook.address(), routes::webhook(guard.clone(), metrics.clone()));
    let asked = Arc::clone(&guard);
    let is_strangers = move |path: &str| asked.callers.identify(path).1 == Caller::Stranger;
    let serving = webhook.serve(router, Some(acceptor), Limits::WEBHOOK, is_strangers, metrics);
    readiness.started(guard);
    tracing::info!(webhook = %address, admin = %admin_address, version = env!("CARGO_PKG_VERSION"), "listening");
    if let Some(invitation) = invitation {
        // A closed standard output is no reason to stop serving.
        writeln!(std::io::stdout(), "{invitation}").ok();
    }
    Ok((serving, readiness))
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Waits for a signal, and returns the status that a shell gives a process killed by it.
    async fn next(&mut self) -> ExitCode {
        tokio::select! {
            _ = self.terminate.recv() => ExitCode::from(143),
            _ = self.interrupt.recv() => ExitCode::from(130),
        }
    }
}

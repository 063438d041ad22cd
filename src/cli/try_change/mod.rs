//! `dnsguard try`: starts one pod as a change would make it, and compares its answers with a live pod's.
//!
//! ```text
//! files ─> Overlay ─> Plan ─> pod ─> startup ─> answers ─> Outcome
//! ```

mod answers;
mod coverage;
mod failure;
mod outcome;
mod overlay;
mod plan;
mod pod;
mod startup;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use hickory_proto::rr::Name;
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use self::failure::Failed;
use self::outcome::{Outcome, progress};
use self::overlay::Overlay;
use self::plan::Plan;
use super::audit::Installed;
use super::options::{block_on, duration, reach, reason};
use super::print::Format;
use crate::cluster::connect::Retries;
use crate::cluster::trial::Trial;
use crate::manifests::{Definitions, Reading};
use crate::policy::Policy;
use crate::server::policy_file;

/// How long reading the cluster may take.
const READING_TIME: Duration = Duration::from_secs(120);
/// How long a trial may last beyond `--timeout`, which is the time to ask the pod in.
const ASKING_TIME: Duration = Duration::from_secs(30);
const REMOVAL_TIME: Duration = Duration::from_secs(20);
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 the pod answers as well as a live one, 1 it does not, 2 it could not be tried."
)]
pub struct Args {
    /// Manifests or a Corefile, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Another name to look up in both pods; may be repeated
    #[arg(long = "name", value_name = "NAME", value_parser = answers::name)]
    names: Vec<Name>,
    /// How long to wait for the pod to become Ready, such as 90s or 5m
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = patience)]
    timeout: Duration,
    /// The namespace of objects that name none [default: the kubeconfig's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The policy file, or a values file of the Helm chart [default: the installed guard's]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The report's format
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    /// The kubeconfig file, as in kubectl
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, as in kubectl
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let policy = args.policy.as_deref().map(policy_file::read).transpose()?;
    let definitions =
        Definitions::read(&args.paths, Reading { policy: policy.as_ref(), skips_unrelated: false })?;
    let mut outcome = Outcome::default();
    let verdict = block_on(async {
        let planning = timeout(READING_TIME, plan(&args, policy.as_ref(), definitions, &mut outcome));
        let (client, plan) = planning.await.context("the cluster did not answer in time")??;
        try_and_remove(&client, &plan, args.timeout, &mut outcome).await
    })?;
    outcome.print(verdict, args.output)
}

async fn plan(
    args: &Args,
    given: Option<&Policy>,
    definitions: Definitions<'_>,
    outcome: &mut Outcome,
) -> Result<(Client, Plan)> {
    let client = reach(args.kubeconfig.as_deref(), args.context.as_deref(), Retries::On).await?;
    let policy = Installed::policy_unless(&client, given).await;
    let input = definitions.in_namespace(args.namespace.as_deref().unwrap_or(client.default_namespace()));
    let overlay = Overlay::read(&client, &policy, &input).await?;
    let plan = Plan::make(&client, &policy, &overlay, &args.names, &mut outcome.notes).await?;
    (outcome.provider, outcome.live_pod) =
        (Some(plan.provider.clone()), plan.live.as_ref().map(|it| it.0.name.to_string()));
    Ok((client, plan))
}

async fn try_and_remove(
    client: &Client,
    plan: &Plan,
    patience: Duration,
    outcome: &mut Outcome,
) -> Result<()> {
    let trial = Trial::new(client, &plan.provider.namespace);
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut interrupted = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    let lifetime = patience + ASKING_TIME;
    let verdict = tokio::select! {
        tried = timeout(lifetime, try_pod(client, &trial, plan, patience, outcome)) => {
            tried.unwrap_or_else(|_| Err(anyhow!("the cluster did not answer in time")))
        }
        () = interrupted() => Err(anyhow!("the trial was interrupted")),
    };
    if outcome.trial_pod.is_some() {
        progress("Removing the trial pod");
        let copies = pod::copy_names(plan, &trial.name).map(|(_, copy)| copy);
        let problem = tokio::select! {
            removed = timeout(REMOVAL_TIME, trial.remove(copies)) => {
                removed.map_or_else(|_| Some("it takes long".to_owned()), |it| it.err().map(reason))
            }
            () = interrupted() => Some("the removal was interrupted".to_owned()),
        };
        outcome.notes.extend(problem.map(|why| {
            format!("what is left of {} ({why}) goes by itself within {} s", trial.name, lifetime.as_secs())
        }));
    }
    verdict
}

async fn try_pod(
    client: &Client,
    trial: &Trial,
    plan: &Plan,
    patience: Duration,
    outcome: &mut Outcome,
) -> Result<()> {
    // Admission sees the pod with all its labels first, since policies and injectors choose pods by them.
    let next = pod::as_its_controller_sends(plan);
    let admitted = match trial.admit(&next).await {
        Ok(admitted) => admitted,
        // The guard's own rules are for `check --live` to report.
        Err(kube::Error::Api(status)) if status.message.contains(".dnsguard.dev\"") => next,
        Err(error) => return Err(failure::refusal("the API server refuses the pod", error)),
    };
    let pod = pod::for_trial(plan, admitted, &trial.name, &mut outcome.notes)?;
    progress(&format!(
        "Starting pod {}/{} as the change would make {}",
        trial.namespace, trial.name, plan.provider
    ));
    outcome.trial_pod = Some(trial.name.clone());
    let started = trial.start(pod, pod::copies(plan, &trial.name), patience + ASKING_TIME).await;
    started.map_err(|error| anyhow!("cannot create the trial's objects: {}", reason(error)))?;
    startup::wait(trial, plan, patience, &mut outcome.log).await?;

    progress("Looking names up");
    outcome.answers =
        answers::gather(client, (trial, plan.port), plan.live.as_ref(), &plan.questions).await?;
    // Some faults, such as a forwarding loop, stop CoreDNS only once it is asked.
    startup::confirm(trial, plan, &mut outcome.log).await?;
    let verdict = answers::judge(&outcome.answers, &mut outcome.notes);
    if verdict.as_ref().is_err_and(|error| error.is::<Failed>()) {
        outcome.log = startup::log(trial, plan, &plan.container).await;
    }
    verdict
}

fn patience(text: &str) -> Result<Duration> {
    let duration = duration(text)?;
    if duration.is_zero() || duration > MAX_TIMEOUT {
        bail!("it must be above 0 and at most 1h");
    }
    Ok(duration)
}

//! `dnsguard approve`: lets the writes of one correct change through, in any order, with the caller's own rights.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use kube::Client;
use serde_json::Value;

use super::audit::Installed;
use super::check::is_intercepted;
use super::options::{Connection, Judging, duration, read_cluster, read_value, reason};
use super::report::{Diagnostic, Level, Report};
use crate::cluster::{raw_objects, rehearse};
use crate::engine::{self, Change, Rehearsal, Request};
use crate::manifests::{Definitions, Input, Manifest, Reading};
use crate::objects::{Key, Object, Store, approval};
use crate::policy::{Policy, User};

const MAX_LIFETIME: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 approved or nothing to approve, 1 refused, 2 could not run.")]
pub struct Args {
    /// The manifests after the change: files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The manifests before the change. What only they hold may be deleted
    #[arg(long, required = true, value_name = "PATH")]
    base: Vec<PathBuf>,
    /// How long the approval lasts, such as 90s, 15m or 2h
    #[arg(long = "for", value_name = "DURATION", default_value = "15m", value_parser = duration)]
    lifetime: Duration,
    /// Judge the change and show its gaps, but approve nothing
    #[arg(long)]
    dry_run: bool,
    /// The namespace of objects that name none [default: the kubeconfig's]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    connection: Connection,
}

/// One write of the change, as admission will see it.
struct Planned {
    change: Change,
    /// For each request that it takes, the request's digest and whether it creates the object.
    requests: Vec<(String, bool)>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        !args.lifetime.is_zero() && args.lifetime <= MAX_LIFETIME,
        "--for must be above 0 and at most 24h"
    );
    let given = args.judging.policy()?;
    let reading = Reading { policy: given.as_ref(), skips_unrelated: false };
    let (base, new) = (Definitions::read(&args.base, reading)?, Definitions::read(&args.paths, reading)?);
    let report = args.connection.run(async |client| {
        let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace());
        let policy = Installed::policy_unless(client, given.as_ref()).await;
        approve(client, &policy, (&base.in_namespace(namespace), &new.in_namespace(namespace)), &args).await
    })?;
    args.judging.output.print(report)
}

async fn approve(client: &Client, policy: &Policy, inputs: (&Input, &Input), args: &Args) -> Result<Report> {
    let (store, mut report) = read_cluster(client, policy).await;
    if !policy.allow_annotation {
        let summary = "Nothing was approved: the policy has `allowAnnotation: false`.";
        report.diagnostics.push(refusal(summary, "Ask whoever owns the policy for an exemption."));
        return Ok(report);
    }
    if !report.unchecked.is_empty() {
        report.notes.push("nothing was approved, because the cluster could not be read in full".to_owned());
        return Ok(report);
    }
    let plan = match plan(client, &store, policy, inputs).await {
        Ok(plan) => plan,
        Err(error) => return refused(report, error),
    };
    let (user, now) = (User::default(), Timestamp::now());
    let changes: Vec<_> = plan.values().map(|it| it.change.clone()).collect();
    let whole = engine::evaluate(&store, policy, &Request::new(&changes, &user, now));
    let rehearsal = Rehearsal::of(&store, policy, &whole.writes, &user, now);
    report.diagnostics.extend(
        rehearsal
            .lasting_errors(&whole.findings)
            .iter()
            .map(|finding| Diagnostic { level: Level::Error, ..Diagnostic::ruled(finding) }),
    );
    if !report.diagnostics.is_empty() {
        report.notes.push("nothing was approved, because the result of the change has an error".to_owned());
        return Ok(report);
    }
    report.diagnostics.extend(rehearsal.gaps().map(|(key, finding)| {
        let summary = format!(
            "If the write to {key} comes first, then until the rest has rolled out: {}",
            finding.summary
        );
        let fix = "Apply the whole change at once, at a time when a short gap is acceptable.";
        Diagnostic {
            subject: Some(key.clone()),
            ..Diagnostic::new(finding.rule, Level::Warning, summary, fix)
        }
    }));

    let service = engine::holder_of_creations(&store, policy).map(|service| &service.key);
    let mut by_holder = BTreeMap::<&Key, Vec<&str>>::new();
    let approved: Vec<_> = rehearsal.bearing_on_dns().filter_map(|key| plan.get_key_value(key)).collect();
    for (key, planned) in &approved {
        for (digest, creates) in &planned.requests {
            let holder = if *creates { service } else { Some(*key) };
            holder.into_iter().for_each(|holder| by_holder.entry(holder).or_default().push(digest));
        }
    }
    let until = now.checked_add(args.lifetime)?;
    // Half of an approval would let half of the change through, so every annotation is tried before one is stored.
    for is_dry_run in [true, false].into_iter().filter(|is_dry_run| *is_dry_run || !args.dry_run) {
        for (holder, digests) in &by_holder {
            let patch = approval::patch(until, digests.iter().copied());
            if let Err(error) =
                raw_objects::merge(client, holder, &patch, (approval::MANAGER, is_dry_run)).await
            {
                return refused(report, error.into());
            }
        }
    }
    let verb = if args.dry_run { "would be approved" } else { "is approved" };
    report
        .notes
        .extend(approved.iter().map(|(key, _)| format!("the write to {key} {verb} until {until:.0}")));
    report
        .notes
        .extend(approved.is_empty().then(|| "no write bears on DNS, so none needs an approval".to_owned()));
    Ok(report)
}

async fn plan(
    client: &Client,
    store: &Store,
    policy: &Policy,
    (base, new): (&Input, &Input),
) -> Result<BTreeMap<Key, Planned>> {
    let stored = |key| store.get(key).cloned().map(Arc::new);
    let deletion = |key| (approval::digest(key, None), false);
    let mut plan = BTreeMap::new();
    for (key, manifest) in new.manifests.iter().filter(|(key, _)| is_intercepted(key, policy)) {
        let (old, mut former, json) =
            (stored(key), base.manifests.get(key).map(Manifest::json), manifest.json());
        // An installer also writes what the cluster lacks of an unchanged manifest, as after a release that was denied.
        if old.is_some()
            && former.take_if(|former| *former == json).is_some()
            && read_value(client, key).await?.is_some_and(|live| is_within(&json, &live))
        {
            continue;
        }
        let outcome = rehearse::apply(client, key, former.as_ref(), json, &crate::rules::ids()).await?;
        let mut object = match &outcome.json {
            Some(json) => Object::from_json(key.kind, json).with_context(|| format!("cannot read {key}"))?,
            None => manifest.object.clone(),
        };
        (object.key, object.allow, object.allow_until) = (key.clone(), Default::default(), None);
        let creates = old.is_none() || outcome.is_replacement;
        let write = outcome.json.map(|json| (approval::digest(key, Some((&object, &json))), creates));
        let requests = write.into_iter().chain(outcome.is_replacement.then(|| deletion(key))).collect();
        plan.insert(
            key.clone(),
            Planned { change: Change::Write { old, new: Some(object.into()) }, requests },
        );
    }
    for key in
        base.manifests.keys().filter(|key| !new.manifests.contains_key(*key) && is_intercepted(key, policy))
    {
        plan.insert(
            key.clone(),
            Planned { change: Change::Write { old: stored(key), new: None }, requests: vec![deletion(key)] },
        );
    }
    Ok(plan)
}

/// Whether `whole` has every value that `part` sets. The API server adds defaults, and drops what is empty.
fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, value)| is_within(value, &whole[name])),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| is_within(item, &whole[at])),
        Value::Null => true,
        _ => part == whole || whole.is_null() && (*part == "" || *part == false || *part == 0),
    }
}

/// An answer of the API server is a refusal. Any other error means that the command could not run.
fn refused(mut report: Report, error: anyhow::Error) -> Result<Report> {
    match error.downcast::<kube::Error>()? {
        kube::Error::Api(status) if status.code < 500 => {
            let summary = format!("Nothing was approved: {}", status.message);
            report
                .diagnostics
                .push(refusal(&summary, "Only someone who may make these writes can approve them."));
            Ok(report)
        }
        other => Err(anyhow!(reason(other))),
    }
}

fn refusal(summary: &str, fix: &str) -> Diagnostic {
    Diagnostic::new(super::topics::NOT_APPROVED.id, Level::Error, summary, fix)
}

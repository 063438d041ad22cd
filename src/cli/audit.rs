//! `dnsguard audit`: the faults that stand in a live cluster.

use std::process::ExitCode;

use anyhow::Result;
use kube::Client;

use super::explain::Topic;
use super::options::{Connection, Judging, read_cluster};
use super::overview::Overview;
use super::report::{Diagnostic, Level, Report};
use super::{judge, reach};
use crate::objects::{ALLOW_ANNOTATION, Kind, View};
use crate::policy::Policy;
use crate::rules::{Scene, Source};

pub const LEFTOVER: Topic = Topic {
    id: "leftover-annotation",
    summary: "An override was left on an object (`audit` only)",
    explanation: "\
The annotation `dnsguard.dev/allow` lifts the rules that it names for every later write to its object, and not only for the one
that it was meant for. Take it off once that write is done. This is always a warning.",
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let policy = args.judging.policy()?;
    args.connection.run(async |client| Ok(audit(client, &policy).await))?.print(args.judging.output)
}

async fn audit(client: &Client, policy: &Policy) -> Report {
    let (store, mut report) = read_cluster(client, policy).await;
    let view = store.view();
    report.diagnostics.extend(judge::standing(view, policy, Source::Cluster).map(|(finding, diagnostic)| {
        Diagnostic { excerpt: judge::excerpt(view, &finding.place), ..diagnostic }
    }));
    report.diagnostics.extend(leftovers(view));

    let scene = Scene::new(view, policy, Source::Cluster, &[]);
    let guard = reach::examine(client, &scene, &mut report).await;
    report.overview = Some(Overview::of(&scene, guard));
    report
}

fn leftovers(view: View<'_>) -> impl Iterator<Item = Diagnostic> {
    // A Deployment copies its annotations to its ReplicaSets, where they lift nothing.
    let objects =
        Kind::ALL.into_iter().flat_map(move |kind| view.all(kind)).filter(|object| !object.is_controlled());
    objects.filter(|object| !object.allow.is_empty()).map(|object| {
        let (key, allow) = (&object.key, &object.allow);
        let summary = format!("{key} still has the annotation {ALLOW_ANNOTATION}: {allow}, which lets later mistakes through too.");
        let fix = format!("{} {ALLOW_ANNOTATION}-", key.kubectl("annotate"));
        Diagnostic { subject: Some(key.clone()), ..Diagnostic::new(LEFTOVER.id, Level::Warning, summary, fix) }
    })
}

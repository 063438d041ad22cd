//! `dnsguard audit`: the faults that stand in a live cluster.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use kube::Client;

use super::options::{Connection, Judging, read_cluster};
use super::overview::Overview;
use super::reach;
use super::report::{Diagnostic, Level, Report, excerpt};
use super::topics::LEFTOVER;
use crate::dns::DnsPath;
use crate::engine;
use crate::objects::{ALLOW_ANNOTATION, Kind, Store};
use crate::policy::Policy;
use crate::rules::Source;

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
    let faults = engine::standing(&store, policy, Source::Cluster, Timestamp::now());
    report.diagnostics.extend(faults.into_iter().map(|(finding, ruling)| Diagnostic {
        excerpt: excerpt(&store, &finding.reference),
        ..Diagnostic::ruled(&finding, ruling)
    }));
    report.diagnostics.extend(leftovers(&store));

    let path = DnsPath::new(&store, policy);
    let guard = reach::examine(client, &path, &mut report).await;
    report.overview = Some(Overview::of(&path, guard));
    report
}

fn leftovers(store: &Store) -> impl Iterator<Item = Diagnostic> {
    // A Deployment copies its annotations to its ReplicaSets, where they lift nothing.
    let objects =
        Kind::ALL.into_iter().flat_map(move |kind| store.all(kind)).filter(|object| !object.is_owned());
    objects.filter(|object| !object.allow.is_empty()).map(|object| {
        let (key, allow) = (&object.key, &object.allow);
        let summary = format!("{key} still has the annotation {ALLOW_ANNOTATION}: {allow}, which lets later mistakes through too.");
        let fix = format!("{} {ALLOW_ANNOTATION}-", key.kubectl("annotate"));
        Diagnostic { subject: Some(key.clone()), ..Diagnostic::new(LEFTOVER.id, Level::Warning, summary, fix) }
    })
}

//! `dnsguard audit`: the faults that stand in a live cluster.

mod causes;
mod fleet;
mod installed;
mod next_pod;
mod unread;

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use kube::Client;

pub use self::installed::Installed;
use super::options::{Connection, Judging, read_cluster, reason};
use super::overrides;
use super::overview::Overview;
use super::reach::{self, Demands};
use super::report::{Diagnostic, Report, excerpt, openreports};
use crate::admission::GuardNews;
use crate::cluster::{probe, reports};
use crate::dns::DnsPath;
use crate::engine;
use crate::objects::{Key, Kind, Store};
use crate::policy::Policy;
use crate::rules::Source;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    connection: Connection,
    /// Audit every context of the kubeconfig, a few at a time
    #[arg(long, conflicts_with = "context")]
    all_contexts: bool,
    /// Fail if dnsguard is not installed in the cluster
    #[arg(long)]
    require_guard: bool,
    /// Only read: skip the checks that send a dry run, which needs the right to write
    #[arg(long)]
    no_dry_runs: bool,
    /// Also save the report in the cluster, as the ClusterReport of this name; then only --fail-on makes a finding fail
    #[arg(long, value_name = "NAME")]
    store: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (policy, output) = (args.judging.policy()?, &args.judging.output);
    let audit = async |client: &Client| {
        let mut report = audit(client, policy.as_ref(), &args).await;
        if let Some(name) = &args.store {
            store(client, name, &mut report).await;
        }
        Ok(report)
    };
    if args.all_contexts {
        return output.print_fleet(fleet::audit(&args.connection, audit)?);
    }
    let context = args.connection.context()?;
    output.print(Report { context, ..args.connection.run(audit)? })
}

async fn audit(client: &Client, given: Option<&Policy>, args: &Args) -> Report {
    let now = Timestamp::now();
    let installed = Installed::find(client).await;
    let (policy, note) = given.map_or_else(|| installed.policy_for_audit(), |it| (it.clone(), None));
    let (mut store, mut report) = read_cluster(client, &policy).await;
    let is_asked = !args.no_dry_runs && installed.is_registered() != Ok(false);
    let news = if is_asked { ask_the_guard(client, &policy, &store).await } else { installed.evident_news() };
    for item in news {
        match item {
            GuardNews::FirstAddress { namespace, service, address } => {
                store.set_first_address(Key::new(Kind::Service, &namespace, &service), address);
            }
            GuardNews::UnreadableNamespace(namespace) => {
                report.diagnostics.push(reach::unreadable(&namespace))
            }
            GuardNews::UnverifiedCaller {} => report.diagnostics.push(reach::unverified()),
        }
    }
    report.notes.extend(note);
    (report.time, report.guard) = (Some(now), installed.facts());

    let faults = engine::standing(&store, &policy, Source::Cluster, now);
    report.diagnostics.extend(faults.into_iter().map(|finding| Diagnostic {
        excerpt: excerpt(&store, &finding.reference),
        ..Diagnostic::ruled(&finding)
    }));
    report.diagnostics.extend(overrides::in_cluster(&store, &policy, now));

    let path = DnsPath::new(&store, &policy);
    report.notes.extend(path.crowding());
    unread::examine(client, &path, now, &mut report).await;
    // Every check that sends a dry run depends on this.
    let sends_dry_runs = !args.no_dry_runs;
    if sends_dry_runs {
        next_pod::examine(client, &path, now, &mut report).await;
    } else {
        report.notes.push("the checks that send a dry run were skipped, as --no-dry-runs asks".to_owned());
    }
    let demands = Demands {
        is_required: args.require_guard,
        sends_dry_runs,
        policy: given.or(installed.policy()).unwrap_or(&policy),
    };
    let guard = reach::examine(client, &path, installed.is_registered(), demands, &mut report).await;
    report.overview = Some(Overview::of(&path, guard, causes::find(client, &path).await));
    report
}

async fn ask_the_guard(client: &Client, policy: &Policy, store: &Store) -> Vec<GuardNews> {
    let service = DnsPath::without_providers(store, policy, &[]).services.first().map(|it| it.key.clone());
    let Some(service) = service else { return Vec::new() };
    probe::news(client, &service.namespace).await
}

async fn store(client: &Client, name: &str, report: &mut Report) {
    match reports::store(client, name, &openreports::object(name, report)).await {
        Ok(()) => report.is_stored = true,
        Err(error) => report.unchecked.push(format!(
            "the report was not stored ({}): that needs OpenReports' CRDs, and the rights to create and patch that ClusterReport",
            reason(error).trim()
        )),
    }
}

//! `dnsguard check`: the faults in manifests, or those that applying them would introduce.

mod alone;
mod base;
mod change;
mod immutable;
mod live;
mod locate;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use self::change::Proposal;
pub use self::change::is_intercepted;
use super::options::{Connection, Judging};
use super::report::{Diagnostic, Level, Report, Step};
use super::topics::ORDER;
use crate::corefile::Release;
use crate::dns::DnsPath;
use crate::engine;
use crate::manifests::{DEFAULT_NAMESPACE, Definitions, Input, Reading};
use crate::objects::{FieldPath, Key, Store};
use crate::policy::{Policy, User};
use crate::rules::Source;

const NOTHING: &str = "the input has nothing about cluster DNS in it";

#[derive(clap::Args)]
#[command(mut_arg("kubeconfig", |arg| arg.requires("live")), mut_arg("context", |arg| arg.requires("live")))]
pub struct Args {
    /// Manifests or Corefiles, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The manifests before the change: check the difference as the webhook would, deletions included
    #[arg(long, value_name = "PATH")]
    base: Vec<PathBuf>,
    /// Skip a file that cannot be parsed, unless it looks like a manifest of cluster DNS
    #[arg(long)]
    skip_unrelated: bool,
    #[command(flatten)]
    judging: Judging,
    /// The CoreDNS release, where no image's tag tells it
    #[arg(long, value_name = "VERSION")]
    coredns_version: Option<Release>,
    /// The namespace of objects that name none [default: default, or with --live the kubeconfig's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Check the input as a change to the cluster, as the webhook would
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut policy = args.judging.policy()?.unwrap_or_default();
    policy.coredns.version = args.coredns_version.or(policy.coredns.version);
    // Read before connecting: a slow pipe should not use up the cluster's time.
    let reading = Reading { policy: Some(&policy), skips_unrelated: args.skip_unrelated };
    let base = (!args.base.is_empty()).then(|| Definitions::read(&args.base, reading)).transpose()?;
    let definitions = Definitions::read(&args.paths, reading)?;
    let place = |usual: &str| {
        let namespace = args.namespace.as_deref().unwrap_or(usual);
        (definitions.in_namespace(namespace), base.map(|base| base.in_namespace(namespace)))
    };
    let (mut report, input, base) = if args.live {
        args.connection.run(async |client| {
            let (mut input, base) = place(client.default_namespace());
            let report = live::check(client, &mut input, base.as_ref(), &policy).await?;
            Ok((Report { context: args.connection.context()?, ..report }, input, base))
        })?
    } else {
        let (input, base) = place(DEFAULT_NAMESPACE);
        let report = match &base {
            Some(base) => against(base, &input, &policy),
            None => by_itself(&input, &policy),
        };
        (report, input, base)
    };
    for file in &input.corefiles {
        alone::file(file, base.as_ref(), &policy, &mut report);
    }
    report.diagnostics.extend(needed_order(&report.order, &input));
    report.diagnostics.extend(super::overrides::in_manifests(&input, &policy, Timestamp::now()));
    if args.namespace.is_none() {
        report.notes.extend([&input].into_iter().chain(&base).find_map(|it| unplaced(it, &policy)));
    }
    report.notes.extend(input.plugin_policies.iter().map(|policy| policy.note("the input has")));
    report.notes.extend(input.unrendered.iter().map(|release| {
        format!("{release} was not checked, since it holds only a chart's values: check what `helm template` makes of them")
    }));
    report.notes.extend(input.skipped.iter().map(|why| format!("skipped as unrelated: {why}")));
    let too_large = input.manifests.values().map(|it| &it.object).filter(|it| it.is_too_large());
    report.unchecked.extend(too_large.map(|it| it.key.left_out()));
    report.notes.retain(|note| !report.unchecked.contains(note));
    args.judging.output.print(report)
}

fn against(base: &Input, input: &Input, policy: &Policy) -> Report {
    let mut report = Report::under(policy);
    let store = base::state_of(base, input, policy, &mut report.notes);
    Proposal { store: &store, policy, input, base: Some(base) }.judge(&User::default(), &mut report);

    let after = objects_of(input);
    let unmounted = alone::unmounted(input, &DnsPath::new(&after, policy));
    let mut formers = alone::unmounted(base, &DnsPath::new(&store, policy));
    report.notes.extend(alone::removed(&formers, input));
    // A ConfigMap that a provider has begun to mount was judged with that provider.
    let is_unmounted = |key: &Key| unmounted.iter().any(|it| it.object.key == *key);
    formers.retain(|it| after.get(&it.object.key).is_none() || is_unmounted(&it.object.key));
    alone::config_maps(&unmounted, &formers, policy, &mut report);
    report
}

/// A pull request shows findings alone, so the order is one too. It points at the first object that the input holds.
fn needed_order(steps: &[Step], input: &Input) -> Option<Diagnostic> {
    let manifest = steps.iter().find_map(|step| input.manifests.get(&step.object));
    let subject = manifest.map_or(&steps.first()?.object, |it| &it.object.key).clone();
    let numbered: Vec<_> = steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")).collect();
    let summary = "The webhook sees one write at a time, and denies this change in some orders.";
    let fix = format!("Apply it in this order: {}.", numbered.join("; "));
    let location = manifest.map(|it| it.locate(&FieldPath::Whole));
    Some(Diagnostic {
        subject: Some(subject),
        location,
        ..Diagnostic::new(ORDER.id, Level::Warning, summary, fix)
    })
}

fn objects_of(input: &Input) -> Store {
    let mut store = input.manifests.values().map(|manifest| manifest.object.clone()).collect();
    base::add_built_ins(&mut store);
    store
}

fn by_itself(input: &Input, policy: &Policy) -> Report {
    let store = objects_of(input);
    let faults = engine::standing(&store, policy, Source::Manifests, Timestamp::now()).into_iter();
    let diagnostics = faults
        .map(|finding| locate::in_input(input, policy, &finding, Diagnostic::ruled(&finding)))
        .collect();
    let mut report = Report { diagnostics, ..Report::under(policy) };

    let path = DnsPath::new(&store, policy);
    report.notes.extend(path.crowding());
    let unmounted = alone::unmounted(input, &path);
    alone::config_maps(&unmounted, &[], policy, &mut report);
    let serves = path.fronts().any(|service| service.spec.is_some() || !service.providers.is_empty());
    if !serves && unmounted.is_empty() && input.corefiles.is_empty() && report.diagnostics.is_empty() {
        report.notes.push(format!("{NOTHING}: no DNS Service, nor a provider or Corefile for one"));
    }
    report
}

/// Charts and kustomize bases often leave the namespace out, and would then pass unjudged in silence.
fn unplaced(input: &Input, policy: &Policy) -> Option<String> {
    let keys = input.manifests.iter().filter(|(_, manifest)| !manifest.names_namespace()).map(|(key, _)| key);
    let outside = keys.filter(|key| key.kind.is_namespaced()).find(|key| !policy.guards(&key.namespace))?;
    Some(format!(
        "objects that name no namespace were taken to be in {}, which is not guarded: set another with --namespace",
        outside.namespace
    ))
}

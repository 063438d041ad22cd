//! `dnsguard check`: the faults in manifests, or those that applying them would bring in.

mod alone;
mod live;
mod locate;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use super::options::{Connection, Judging};
use super::report::{Diagnostic, Report};
use crate::corefile::Release;
use crate::dns::DnsPath;
use crate::engine;
use crate::manifests::{DEFAULT_NAMESPACE, Definitions, Input};
use crate::objects::Store;
use crate::policy::Policy;
use crate::rules::Source;

const NOTHING: &str = "the input has nothing about cluster DNS in it";

#[derive(clap::Args)]
#[command(mut_arg("kubeconfig", |arg| arg.requires("live")), mut_arg("context", |arg| arg.requires("live")))]
pub struct Args {
    /// Manifests or Corefiles, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    /// The CoreDNS release, where no image's tag tells it
    #[arg(long, value_name = "VERSION")]
    coredns_version: Option<Release>,
    /// The namespace of objects that name none [default: default, or with --live the kubeconfig's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Judge the input as one write to the cluster, as the webhook would
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut policy = args.judging.policy()?;
    policy.coredns.version = args.coredns_version.or(policy.coredns.version);
    // Read before connecting: a slow pipe should not use up the cluster's time.
    let (definitions, namespace) =
        (Definitions::read(&args.paths, Some(&policy))?, args.namespace.as_deref());
    let (mut report, input) = if args.live {
        args.connection.run(async |client| {
            let input = definitions.in_namespace(namespace.unwrap_or(client.default_namespace()));
            Ok((live::check(client, &input, &policy).await?, input))
        })?
    } else {
        let input = definitions.in_namespace(namespace.unwrap_or(DEFAULT_NAMESPACE));
        (by_itself(&input, &policy), input)
    };
    for file in &input.corefiles {
        alone::file(file, &policy, &mut report);
    }
    if namespace.is_none() {
        report.notes.extend(unplaced(&input, &policy));
    }
    report.print(args.judging.output)
}

fn by_itself(input: &Input, policy: &Policy) -> Report {
    let store: Store = input.manifests.values().map(|manifest| manifest.object.clone()).collect();
    let faults = engine::standing(&store, policy, Source::Manifests, Timestamp::now()).into_iter();
    let diagnostics = faults
        .map(|(finding, ruling)| {
            locate::in_input(input, policy, &finding, Diagnostic::ruled(&finding, ruling))
        })
        .collect();
    let mut report = Report { diagnostics, ..Report::default() };

    let path = DnsPath::new(&store, policy);
    let unmounted = alone::unmounted(input, &path);
    for manifest in &unmounted {
        alone::config_map(manifest, policy, &mut report);
    }
    let serves = path.services.iter().any(|service| service.spec.is_some() || !service.providers.is_empty());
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

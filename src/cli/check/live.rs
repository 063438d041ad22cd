//! `check --live`: the input as a change to the cluster.

use anyhow::{Context, Result};
use kube::Client;

use super::NOTHING;
use super::change::Proposal;
use crate::cli::options;
use crate::cli::report::{Level, Report};
use crate::cluster::probe;
use crate::manifests::Input;
use crate::policy::{Policy, User};

pub async fn check(client: &Client, input: &Input, base: Option<&Input>, policy: &Policy) -> Result<Report> {
    let (store, mut report) = options::read_cluster(client, policy).await;
    let proposal = Proposal { store: &store, policy, input, base };
    if proposal.intercepted().next().is_none() && input.corefiles.is_empty() && base.is_none() {
        report.notes.push(format!("{NOTHING}: none of its objects would come before the webhook"));
    }
    proposal.judge(&User::default(), &mut report);
    // Who is asking matters only to an exemption, and that only to a denial.
    if report.diagnostics.iter().any(|diagnostic| diagnostic.level == Level::Error) {
        let user = probe::user(client).await.context("cannot ask the API server who you are")?;
        proposal.judge(&user, &mut report);
    }
    Ok(report)
}

//! `check --live`: the input as a change to the cluster.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::Client;
use serde_json::json;

use super::NOTHING;
use super::change::Proposal;
use crate::cli::options;
use crate::cli::report::{Diagnostic, Level, Report};
use crate::cluster::probe;
use crate::dns::DnsPath;
use crate::engine::{self, Change, Finding, Request};
use crate::manifests::{File, Input, Location};
use crate::objects::{FieldPath, Key, Object, Store};
use crate::policy::{Policy, User};

/// Takes a Corefile out of `input` if it judges that too.
pub async fn check(
    client: &Client,
    input: &mut Input,
    base: Option<&Input>,
    policy: &Policy,
) -> Result<Report> {
    let (store, mut report) = options::read_cluster(client, policy).await;
    if input.manifests.is_empty()
        && input.corefiles.len() == 1
        && let Some(origin) = DnsPath::new(&store, policy).corefile()
        && let Some(file) = input.corefiles.pop()
    {
        report.diagnostics = in_place_of(client, origin, &file, &store, policy).await?;
        return Ok(report);
    }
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

/// A Corefile by itself takes the place of the one that the DNS pods read, as it does in `try`.
async fn in_place_of(
    client: &Client,
    (key, name): (Key, String),
    file: &Rc<File>,
    store: &Store,
    policy: &Policy,
) -> Result<Vec<Diagnostic>> {
    let mut json = options::read_value(client, &key).await?.with_context(|| format!("{key} is not there"))?;
    json_patch::merge(&mut json, &json!({"data": {&name: file.text}}));
    let new = Object::from_json(key.kind, &json.to_string()).with_context(|| format!("cannot read {key}"))?;
    let write = [Change::Write { old: store.get(&key).cloned().map(Arc::new), new: Some(new.into()) }];
    let user = probe::user(client).await.context("cannot ask the API server who you are")?;
    let findings = engine::evaluate(store, policy, &Request::new(&write, &user, Timestamp::now())).findings;
    let located = |finding: &Finding| {
        let (line, column, length) = match &finding.reference.field_path {
            FieldPath::Text { key: part, line, column, length }
                if finding.reference.object == key && *part == *name =>
            {
                (*line, *column, *length)
            }
            _ => (1, 1, 1),
        };
        Diagnostic {
            location: Some(Location::in_text(file, line, column, length)),
            ..Diagnostic::ruled(finding)
        }
    };
    Ok(findings.iter().map(located).collect())
}

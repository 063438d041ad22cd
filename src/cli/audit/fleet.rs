//! `audit --all-contexts`.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use kube::Client;

use crate::cli::options::{Connection, block_on};
use crate::cli::report::Report;
use crate::cluster::connect::Retries;
use crate::text::printable;

/// Each audit holds a connection for every kind that it lists, and may start a credential plugin.
const AT_ONCE: usize = 4;

/// Returns one report for each context, in order of name. If a cluster cannot be audited, its report says why.
pub fn audit(connection: &Connection, audit: impl AsyncFn(&Client) -> Result<Report>) -> Result<Vec<Report>> {
    let contexts = connection.all_contexts()?;
    let audit_one = async |context: &String| {
        let report =
            connection.run_in(Some(context), Retries::On, &audit).await.unwrap_or_else(|error| Report {
                time: Some(Timestamp::now()),
                unchecked: vec![format!("{error:#}")],
                ..Report::default()
            });
        Report { context: Some(context.clone()), ..report }
    };
    let show_progress = |(index, report): (usize, Report)| {
        let context = printable(report.context.as_deref().unwrap_or_default());
        eprintln!("[{}/{}] {context}: {}", index + 1, contexts.len(), report.tally());
        report
    };
    let audits = stream::iter(&contexts).map(audit_one).buffer_unordered(AT_ONCE);
    let mut reports: Vec<_> = block_on(audits.enumerate().map(show_progress).collect())?;
    reports.sort_by(|a, b| a.context.cmp(&b.context));
    Ok(reports)
}

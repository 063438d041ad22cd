//! What `audit` and `check` have in common: the policy, the format and the way to a cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;

use super::report::{Format, Report};
use crate::cluster::connect::connect;
use crate::cluster::{Unread, is_unavailable, read_store};
use crate::objects::Store;
use crate::policy::Policy;
use crate::server::policy_file;

#[derive(clap::Args)]
pub struct Judging {
    /// The policy file; without one, the defaults
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The report's format
    #[arg(long, short, value_enum, default_value = "text")]
    pub output: Format,
}

impl Judging {
    pub fn policy(&self) -> Result<Policy> {
        self.policy.as_deref().map_or_else(|| Ok(Policy::default()), policy_file::read)
    }
}

#[derive(clap::Args)]
pub struct Connection {
    /// The kubeconfig file, as in kubectl
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, as in kubectl
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How long to wait for the cluster, in all
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
}

impl Connection {
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let connected = async {
            let client = connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
            // One line for a cluster that is not there, and not one for each kind that is read.
            client.apiserver_version().await.map_err(|error| {
                anyhow::anyhow!(
                    "cannot use the cluster ({}): see whether `kubectl version` can",
                    reason(error)
                )
            })?;
            work(&client).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime
            .block_on(async { tokio::time::timeout(Duration::from_secs(self.timeout), connected).await });
        outcome.ok().with_context(|| {
            format!("the cluster did not answer within {} s: raise --timeout", self.timeout)
        })?
    }
}

/// The cluster, and a report that names whatever of it could not be read.
pub async fn read_cluster(client: &Client, policy: &Policy) -> (Store, Report) {
    let (store, unread) = read_store(client, policy).await;
    let mut report = Report::default();
    for Unread { kind, namespace, error } in unread {
        let scope = namespace.map(|name| format!(" in {name}")).unwrap_or_default();
        if is_unavailable(kind, &error) {
            report.notes.push(format!("{}{scope} were not checked: {}", kind.plural(), reason(error)));
        } else {
            report.unchecked.push(format!("{}{scope}: {}", kind.plural(), reason(error)));
        }
    }
    (store, report)
}

/// The API server's own words, or the first cause of a failure to reach it.
pub fn reason(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => anyhow::Error::from(other).root_cause().to_string(),
    }
}

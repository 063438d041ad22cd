//! What the commands have in common: the policy, the format and the way to a cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::SignedDuration;
use kube::Client;
use serde_json::Value;

use super::report::{Output, Report};
use crate::cluster::connect::{self, Retries, connect};
use crate::cluster::plugin_policies::{self, Presence};
use crate::cluster::{Unread, is_unavailable, raw_objects, read_store};
use crate::objects::{Key, Store};
use crate::policy::Policy;
use crate::server::policy_file;

#[derive(clap::Args)]
pub struct Judging {
    /// The policy file, or a values file of the Helm chart
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

impl Judging {
    pub fn policy(&self) -> Result<Option<Policy>> {
        self.policy.as_deref().map(policy_file::read).transpose()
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
    /// How long to wait for a cluster, in all
    #[arg(long, value_name = "DURATION", default_value = "120s", value_parser = duration)]
    timeout: Duration,
}

/// A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    let parsed = text.parse().ok().map(|seconds: u32| Duration::from_secs(seconds.into())).or_else(with_unit);
    parsed.context("write it in hours, minutes or seconds, such as 2h or 1m30s")
}

impl Connection {
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        block_on(self.run_in(self.context.as_deref(), Retries::On, work))?
    }

    /// For a write that must not be sent twice, because an answer of 504 can come after it is stored.
    pub fn run_without_retries<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        block_on(self.run_in(self.context.as_deref(), Retries::Off, work))?
    }

    pub async fn run_in<T>(
        &self,
        context: Option<&str>,
        retries: Retries,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let connected = async { work(&reach(self.kubeconfig.as_deref(), context, retries).await?).await };
        let outcome = tokio::time::timeout(self.timeout, connected).await;
        outcome.ok().with_context(|| {
            format!("the cluster did not answer within {} s: raise --timeout", self.timeout.as_secs_f64())
        })?
    }

    /// The name of the context that [`Self::run`] uses. There is none in a pod.
    pub fn context(&self) -> Result<Option<String>> {
        match &self.context {
            Some(name) => Ok(Some(name.clone())),
            None => connect::current_context(self.kubeconfig.as_deref()),
        }
    }

    pub fn all_contexts(&self) -> Result<Vec<String>> {
        connect::contexts(self.kubeconfig.as_deref())
    }
}

/// Gives one line for a cluster that is not there, and not one for each kind that is read.
pub async fn reach(kubeconfig: Option<&Path>, context: Option<&str>, retries: Retries) -> Result<Client> {
    let client = connect(kubeconfig, context, retries).await?;
    let unusable =
        |error| anyhow!("cannot use the cluster ({}): see whether `kubectl version` can", reason(error));
    client.apiserver_version().await.map_err(unusable)?;
    Ok(client)
}

/// An object's JSON, or `None` if it does not exist.
pub async fn read_object(client: &Client, key: &Key) -> Result<Option<String>> {
    raw_objects::get(client, key).await.map_err(|error| anyhow!("cannot read {key}: {}", reason(error)))
}

/// The same, parsed.
pub async fn read_value(client: &Client, key: &Key) -> Result<Option<Value>> {
    Ok(read_object(client, key).await?.as_deref().map(serde_json::from_str).transpose()?)
}

pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // Dropping it would wait for a credential plugin or a name look-up that has timed out.
    runtime.shutdown_background();
    Ok(outcome)
}

/// The cluster, and a report that names whatever of it could not be read.
pub async fn read_cluster(client: &Client, policy: &Policy) -> (Store, Report) {
    let (store, unread) = read_store(client, policy, crate::dns::needs).await;
    let (mut report, agent) = (Report::under(policy), crate::network::Agent::find(&store));
    for Unread { kind, namespace, error } in unread {
        let scope = namespace.map(|name| format!(" in {name}")).unwrap_or_default();
        // Someone who may not read a kind cannot tell whether the cluster has it, so only its agent shows that.
        if kind.is_add_on() && !(agent.is_known() && agent.reads(kind)) {
            continue;
        } else if is_unavailable(kind, &error) {
            report.notes.push(format!("{}{scope} were not checked: {}", kind.plural(), reason(error)));
        } else {
            report.unchecked.push(format!("{}{scope}: {}", kind.plural(), reason(error)));
        }
    }
    report.unchecked.extend(store.missed().map(Key::left_out));
    match plugin_policies::find(client).await {
        Ok(found) => report.notes.extend(found.into_iter().map(|(policy, presence)| match presence {
            Presence::Present => policy.note("the cluster has"),
            Presence::Unread => policy.note("the cluster may have"),
        })),
        Err(error) => {
            report.notes.push(format!("network plugins' policies were not looked for: {}", reason(error)))
        }
    }
    (crate::dns::evidence::attach(&store, policy), report)
}

/// The API server's own words, or the first cause of a failure to reach it.
pub fn reason(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => anyhow::Error::from(other).root_cause().to_string(),
    }
}

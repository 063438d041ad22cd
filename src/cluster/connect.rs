//! Finding the cluster.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

/// A client for the cluster that kubectl would use: `kubeconfig`, `$KUBECONFIG`, `~/.kube/config`, or
/// else the pod's ServiceAccount. Nothing is sent yet.
pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Client> {
    let config = match kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
        Ok(file) => {
            let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
            Config::from_custom_kubeconfig(file, &options).await.map_err(|error| unusable(&error))?
        }
        // A kubeconfig that is there but broken must not send us to a different cluster.
        Err(error) if kubeconfig.is_none() && context.is_none() && is_absent(&error) => Config::incluster()
            .map_err(|_| {
            anyhow!("no kubeconfig was found, and this is not a pod: set KUBECONFIG or pass --kubeconfig")
        })?,
        Err(error) => return Err(unusable(&error)),
    };
    Client::try_from(config).map_err(|error| unusable(&error))
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::FindPath => true,
        KubeconfigError::ReadConfig(cause, _) => cause.kind() == ErrorKind::NotFound,
        _ => false,
    }
}

/// Keeps the first line alone: a YAML error goes on to quote the file, which holds credentials.
fn unusable(error: &dyn std::error::Error) -> anyhow::Error {
    let error = error.to_string();
    let cause = error.lines().next().unwrap_or_default();
    anyhow!("cannot use the kubeconfig ({cause}): mend it, or choose another with --kubeconfig or --context")
}

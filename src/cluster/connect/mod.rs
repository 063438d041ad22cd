//! Finds the cluster, as kubectl does.

mod proxy;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use hyper::Uri;
use kube::config::{ExecAuthCluster, Kubeconfig};
use kube::{Client, Config};

use crate::pki;

const NO_KUBECONFIG: &str = "no kubeconfig was found";
const NAME_ONE: &str = "set KUBECONFIG or pass --kubeconfig";

/// Whether a request is sent again after 429, 503 or 504. Otherwise the caller hears of that answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Retries {
    On,
    Off,
}

/// A client for the cluster that kubectl would use: `kubeconfig`, `$KUBECONFIG`, `~/.kube/config`, or
/// else the pod's ServiceAccount. Nothing is sent yet.
pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>, retries: Retries) -> Result<Client> {
    let mut config = match read(kubeconfig)? {
        Some(file) => config(&file, context).map_err(unusable)?,
        None if context.is_some() => bail!("{NO_KUBECONFIG}: {NAME_ONE}"),
        None => {
            Config::incluster().map_err(|_| anyhow!("{NO_KUBECONFIG}, and this is not a pod: {NAME_ONE}"))?
        }
    };
    config.default_retry = retries == Retries::On;
    // kube takes the process's default, which only the first call can set.
    Arc::unwrap_or_clone(pki::cryptography()).install_default().ok();
    // This runs the kubeconfig's credential plugin, which may never return.
    tokio::task::spawn_blocking(|| Client::try_from(config).map_err(unusable)).await?
}

/// The names of the kubeconfig's contexts, sorted.
pub fn contexts(kubeconfig: Option<&Path>) -> Result<Vec<String>> {
    let file = read(kubeconfig)?.with_context(|| format!("{NO_KUBECONFIG}: {NAME_ONE}"))?;
    let mut names: Vec<_> = file.contexts.into_iter().map(|context| context.name).collect();
    names.sort();
    names.dedup();
    if names.is_empty() { Err(unusable("it has no context")) } else { Ok(names) }
}

/// `None` in a pod, which has no kubeconfig.
pub fn current_context(kubeconfig: Option<&Path>) -> Result<Option<String>> {
    Ok(read(kubeconfig)?.and_then(|file| file.current_context))
}

/// `None` if no file exists. One that exists and is broken is an error, and must not send us to another cluster.
fn read(named: Option<&Path>) -> Result<Option<Kubeconfig>> {
    let files = named.map_or_else(usual_files, |path| vec![path.to_owned()]);
    let merged = files.iter().try_fold(Kubeconfig::default(), |all, path| {
        let mut file = Kubeconfig::read_from(path)?;
        // kubectl writes "" for none, and then goes by the next file's.
        file.current_context.take_if(|name| name.is_empty());
        all.merge(file)
    });
    Ok(Some(merged.map_err(unusable)?).filter(|_| !files.is_empty()))
}

fn usual_files() -> Vec<PathBuf> {
    let mut files: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    files.retain(|file| !matches!(file.try_exists(), Ok(false)));
    files
}

/// kube's own loader refuses proxy settings that kubectl accepts, such as a `NO_PROXY` that ends with a comma.
fn config(file: &Kubeconfig, context: Option<&str>) -> Result<Config> {
    let name = context.or(file.current_context.as_deref()).context("it has no current context")?;
    let context = file.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
    let context = context.with_context(|| format!("it has no context \"{name}\""))?;
    let cluster =
        file.clusters.iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_ref());
    let cluster = cluster.with_context(|| format!("it has no cluster \"{}\"", context.cluster))?;
    let user = file.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());

    let mut config = Config::new(server(cluster.server.as_deref().unwrap_or_default())?);
    let loaded = ExecAuthCluster::try_from(cluster)?;
    if let Some(bundle) = &loaded.certificate_authority_data {
        let blocks = pem::parse_many(bundle)?.into_iter().filter(|block| block.tag() == "CERTIFICATE");
        config.root_cert = Some(blocks.map(pem::Pem::into_contents).collect());
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.proxy_url =
        proxy::to(&config.cluster_url, cluster.proxy_url.as_deref(), |it| std::env::var(it).ok())?;
    if let Some(namespace) = context.namespace.as_ref().filter(|name| !name.is_empty()) {
        config.default_namespace.clone_from(namespace);
    }
    config.auth_info = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    Ok(config)
}

fn server(address: &str) -> Result<Uri> {
    let url = address.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("https" | "http")));
    url.with_context(|| format!("the server \"{address}\" is not a URL that starts with https://"))
}

/// Keeps the first line alone: a YAML error goes on to quote the file, which holds credentials.
fn unusable(error: impl ToString) -> anyhow::Error {
    let error = error.to_string();
    let cause = error.lines().next().unwrap_or_default();
    anyhow!("cannot use the kubeconfig ({cause}): fix it, or choose another with --kubeconfig or --context")
}

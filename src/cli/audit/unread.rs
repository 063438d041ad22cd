//! Whether the Secrets and claims that the DNS pods need are there. The guard may not read them, but the caller may.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::{Api, Client, Resource};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cli::options::reason;
use crate::cli::report::{Diagnostic, Report};
use crate::dns::DnsPath;
use crate::engine;
use crate::policy::{Mode, User};
use crate::rules::{Basis, Fault, missing_dependency};

/// Each one costs a request, and a real pod has a few.
const MAX_ASKED: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Need<'a> {
    Secret(&'a str),
    Claim(&'a str),
}

pub async fn examine(client: &Client, path: &DnsPath<'_>, now: Timestamp, report: &mut Report) {
    let rule = missing_dependency::RULE.id;
    if path.policy.mode(rule) == Mode::Disabled {
        return;
    }
    // The template comes before a provider's earlier revisions, and speaks for them.
    let mut wanted = BTreeMap::new();
    for server in path.servers() {
        let spec = server.revision.spec;
        for need in spec.required_secrets().map(Need::Secret).chain(spec.claims().map(Need::Claim)) {
            wanted.entry((&server.provider.object.key, need)).or_insert(server);
        }
    }
    if wanted.len() > MAX_ASKED {
        report
            .notes
            .push(format!("only {MAX_ASKED} of the Secrets and claims that the DNS pods need were checked"));
    }
    for ((key, need), server) in wanted.into_iter().take(MAX_ASKED) {
        let namespace = &key.namespace;
        let (what, cause, is_there) = match need {
            Need::Secret(name) => (
                format!("Secret {namespace}/{name}"),
                "missing-secret",
                has_secret(client, namespace, name).await,
            ),
            Need::Claim(name) => (
                format!("PersistentVolumeClaim {namespace}/{name}"),
                "missing-claim",
                has_claim(client, namespace, name).await,
            ),
        };
        match is_there {
            Ok(true) => {}
            Ok(false) => {
                let outcome =
                    if server.is_next { "new DNS pods cannot start" } else { "those pods cannot restart" };
                let fault =
                    Fault::at_start(rule, server, cause).detail(&*what).basis(Basis::Dependency).says(
                        format!(
                            "{server} needs {what}, which is gone or being deleted: without it, {outcome}."
                        ),
                        "Create it again before a DNS pod restarts, or take it out of the pod template.",
                    );
                let finding =
                    engine::finding_for(path.policy, fault, server.provider.object, &User::default(), now);
                report.diagnostics.push(Diagnostic::ruled(&finding));
            }
            Err(error) => {
                report.notes.push(format!("{what}, which {server} needs, was not checked: {}", reason(error)))
            }
        }
    }
}

/// Asks for a table row with no object in it. Even a Secret's metadata can hold its data, in kubectl's annotation.
async fn has_secret(client: &Client, namespace: &str, name: &str) -> kube::Result<bool> {
    let url = format!("{}/{}?includeObject=None", Secret::url_path(&(), Some(namespace)), escaped(name));
    let request = hyper::Request::get(url).header("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
    match client.request_text(request.body(Vec::new()).map_err(kube::Error::HttpError)?).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
        answer => answer.map(|_| true),
    }
}

/// A deleted claim lingers while a pod uses it, but no new pod is scheduled with it.
async fn has_claim(client: &Client, namespace: &str, name: &str) -> kube::Result<bool> {
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    Ok(claims
        .get_metadata_opt(&escaped(name))
        .await?
        .is_some_and(|it| it.metadata.deletion_timestamp.is_none()))
}

/// The API server does not validate the names in a volume.
fn escaped(name: &str) -> String {
    utf8_percent_encode(name, const { &NON_ALPHANUMERIC.remove(b'-').remove(b'.') }).to_string()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use crate::objects::pod_spec::PodSpec;

    #[test]
    fn a_pod_needs_its_claims_and_the_secrets_that_are_not_optional() {
        let spec: PodSpec = serde_json::from_value(json!({
            "initContainers": [{"envFrom": [{"secretRef": {"name": "a"}}, {"secretRef": {"name": "x", "optional": true}}]}],
            "containers": [{
                "env": [{"name": "B", "valueFrom": {"secretKeyRef": {"name": "b", "key": "k"}}}],
                "volumeMounts": [{"name": "plain"}, {"name": "projected"}],
            }],
            "volumes": [
                {"name": "plain", "secret": {"secretName": "c"}},
                {"name": "projected", "projected": {"sources": [{"secret": {"name": "d"}}]}},
                {"name": "unmounted", "secret": {"secretName": "y"}},
                {"name": "claim", "persistentVolumeClaim": {"claimName": "e"}},
            ],
        }))
        .unwrap();
        assert_eq!(spec.required_secrets().collect::<BTreeSet<_>>(), ["a", "b", "c", "d"].into());
        assert_eq!(spec.claims().collect::<Vec<_>>(), ["e"]);
    }
}

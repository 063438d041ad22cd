//! `check --live`: the input as one write to the cluster.

use anyhow::{Context, Result};
use kube::Client;

use super::{NOTHING, in_input};
use crate::cli::report::{Diagnostic, Level, Report};
use crate::cli::{judge, options};
use crate::cluster::probe;
use crate::manifests::{Input, Manifest};
use crate::objects::{Body, Kind, Object};
use crate::policy::{Policy, User};
use crate::rules::{FieldPath, Write};

pub async fn check(client: &Client, input: &Input, policy: &Policy) -> Result<Report> {
    let (store, mut report) = options::read_cluster(client, policy).await;
    let view = store.view();
    let write = |manifest: &Manifest| {
        let stored = view.get(&manifest.object.key);
        Write::new(view, stored.cloned(), Some(applied(manifest, stored)))
    };
    let writes: Vec<_> =
        input.manifests.values().filter(|it| is_watched(&it.object, policy)).filter_map(write).collect();
    if writes.is_empty() && input.corefiles.is_empty() {
        report.notes.push(format!("{NOTHING}: none of its objects would come before the webhook"));
    }

    let mut judged = judge::brought_in(view, &writes, policy, &User::default());
    // Who is asking matters only to an exemption, and that only to a denial.
    if judged.iter().any(|(_, diagnostic)| diagnostic.level == Level::Error) {
        let user = probe::user(client).await.context("cannot ask the API server who you are")?;
        judged = judge::brought_in(view, &writes, policy, &user);
    }
    let only = writes.first().filter(|_| writes.len() == 1).and_then(|write| input.manifests.get(&write.key));
    for (finding, diagnostic) in judged {
        let mut diagnostic = in_input(input, policy, &finding, diagnostic);
        // The fault lies in a live object. Where one manifest is all there is, that is its cause.
        if let (None, Some(manifest)) = (&diagnostic.location, only) {
            diagnostic = super::at(manifest, &FieldPath::Whole, policy, diagnostic);
        }
        let is_live = !input.manifests.contains_key(&finding.place.object);
        report.diagnostics.push(Diagnostic {
            excerpt: judge::excerpt(view, &finding.place).filter(|_| is_live),
            ..diagnostic
        });
    }
    Ok(report)
}

/// Whether a write to this object can matter to the webhook.
fn is_watched(object: &Object, policy: &Policy) -> bool {
    match object.key.kind {
        Kind::Node | Kind::Namespace => false,
        Kind::NetworkPolicy | Kind::ClusterRole | Kind::ClusterRoleBinding => true,
        _ => policy.guards(&object.key.namespace),
    }
}

/// The object as `kubectl apply` would leave it: the manifest, and what others have set on the stored one.
fn applied(manifest: &Manifest, stored: Option<&Object>) -> Object {
    let mut object = manifest.object.clone();
    let Some(stored) = stored else { return object };
    object.uid.clone_from(&stored.uid);
    object.terminating = stored.terminating;
    object.controller = object.controller.or_else(|| stored.controller.clone());
    if object.allow.is_empty() {
        object.allow.clone_from(&stored.allow);
    }
    match (&mut object.body, &stored.body) {
        (Body::Workload(new), Body::Workload(old)) if !manifest.sets("spec.replicas") => {
            new.replicas = old.replicas
        }
        (Body::Service(new), Body::Service(old)) if new.cluster_ip.is_empty() && new.has_cluster_ip() => {
            new.cluster_ip.clone_from(&old.cluster_ip);
        }
        (Body::Role(new), Body::Role(old)) if manifest.sets("aggregationRule") && !manifest.sets("rules") => {
            new.rights.clone_from(&old.rights);
        }
        _ => {}
    }
    object
}

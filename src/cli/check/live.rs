//! `check --live`: the input as one write to the cluster.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::Client;

use super::{NOTHING, locate};
use crate::cli::options;
use crate::cli::report::{Diagnostic, Report, excerpt};
use crate::cluster::probe;
use crate::engine::{self, Change, Request};
use crate::manifests::{Input, Manifest};
use crate::objects::rbac::Role;
use crate::objects::service::Service;
use crate::objects::workload::Workload;
use crate::objects::{FieldPath, Kind, Object, Scope};
use crate::policy::{Policy, User};

pub async fn check(client: &Client, input: &Input, policy: &Policy) -> Result<Report> {
    let (store, mut report) = options::read_cluster(client, policy).await;
    let manifests: Vec<_> =
        input.manifests.values().filter(|it| is_intercepted(&it.object, policy)).collect();
    let change = |manifest: &&Manifest| {
        let stored = store.get(&manifest.object.key);
        Change::Write { old: stored.cloned().map(Arc::new), new: Some(applied(manifest, stored).into()) }
    };
    let changes: Vec<_> = manifests.iter().map(change).collect();
    if changes.is_empty() && input.corefiles.is_empty() {
        report.notes.push(format!("{NOTHING}: none of its objects would come before the webhook"));
    }

    let evaluate =
        |user: &User| engine::evaluate(&store, policy, &Request::new(&changes, user, Timestamp::now()));
    let mut verdict = evaluate(&User::default());
    // Who is asking matters only to an exemption, and that only to a denial.
    if verdict.is_denied() {
        verdict = evaluate(&probe::user(client).await.context("cannot ask the API server who you are")?);
    }
    for (finding, ruling) in verdict.rulings {
        let mut diagnostic = locate::in_input(input, policy, &finding, Diagnostic::ruled(&finding, ruling));
        // The fault lies in a live object. Where one manifest is all there is, that is its cause.
        if let (None, [only]) = (&diagnostic.location, &manifests[..]) {
            diagnostic = locate::at(only, &FieldPath::Whole, policy, diagnostic);
        }
        let is_live = !input.manifests.contains_key(&finding.reference.object);
        report.diagnostics.push(Diagnostic {
            excerpt: excerpt(&store, &finding.reference).filter(|_| is_live),
            ..diagnostic
        });
    }
    Ok(report)
}

/// Whether applying this object can come before the webhook.
fn is_intercepted(object: &Object, policy: &Policy) -> bool {
    match object.key.kind {
        // A manifest leaves out the labels and status that a Node's own kubelet sets.
        Kind::Node => false,
        Kind::Namespace => policy.guards(&object.key.name),
        kind => kind.scope() != Scope::GuardedNamespaces || policy.guards(&object.key.namespace),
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
        (object.allow, object.allow_until) = (stored.allow.clone(), stored.allow_until.clone());
    }
    if let Some(old) = stored.workload().filter(|_| !manifest.sets("spec.replicas")) {
        object.edited(|new: &mut Workload| new.replicas = old.replicas)
    } else if let Some(old) = stored.service().filter(|_| !manifest.sets("spec.clusterIP")) {
        object.edited(|new: &mut Service| new.cluster_ip.clone_from(&old.cluster_ip))
    } else if let Some(old) =
        stored.facts::<Role>().filter(|_| manifest.sets("aggregationRule") && !manifest.sets("rules"))
    {
        object.edited(|new: &mut Role| new.rights = old.rights)
    } else {
        object
    }
}

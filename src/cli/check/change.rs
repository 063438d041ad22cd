//! The input as a change to a state: a live cluster's, or the one that `--base` describes.

use std::sync::Arc;

use jiff::Timestamp;

use super::{immutable, locate};
use crate::cli::report::{Diagnostic, Report, excerpt};
use crate::engine::{self, Change, Finding, Rehearsal, Request, is_blocking, running};
use crate::manifests::{Input, Manifest};
use crate::objects::rbac::Role;
use crate::objects::service::Service;
use crate::objects::workload::Workload;
use crate::objects::{FieldPath, Key, Kind, Object, Scope, Store};
use crate::policy::{Policy, User};

#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub input: &'a Input,
    /// The manifests before the change. What only they hold is deleted.
    pub base: Option<&'a Input>,
}

impl Proposal<'_> {
    /// Sets the report's findings and order to what the webhook would make of it.
    pub fn judge(&self, user: &User, report: &mut Report) {
        let (changes, now) = (self.changes(), Timestamp::now());
        let whole = engine::evaluate(self.store, self.policy, &Request::new(&changes, user, now));
        report.notes.retain(|note| !whole.notices.contains(note));
        report.notes.extend(whole.notices);
        let rehearsal = Rehearsal::of(self.store, self.policy, &whole.writes, user, now);
        let findings = if self.base.is_some() { rehearsal.review(whole.findings) } else { whole.findings };
        let replacements: Vec<_> =
            self.intercepted().flat_map(|it| self.replacement(it, user, now, &mut report.notes)).collect();
        let is_blocked = findings.iter().chain(&replacements).any(is_blocking);
        report.order = if is_blocked { Vec::new() } else { rehearsal.order() };
        let diagnostic = |finding| self.diagnostic(&finding, rehearsal.culprit(&finding));
        report.diagnostics = findings.into_iter().map(diagnostic).collect();
        report.diagnostics.extend(replacements.iter().map(|finding| {
            let diagnostic = self.diagnostic(finding, None);
            let way_out =
                diagnostic.way_out.map(|way| format!("{way} in one change, and edit the field in the next"));
            Diagnostic { way_out, ..diagnostic }
        }));
    }

    /// Those of the input's objects whose writes come before the webhook.
    pub fn intercepted(&self) -> impl Iterator<Item = &Manifest> {
        self.input.manifests.values().filter(|it| is_intercepted(&it.object.key, self.policy))
    }

    fn changes(&self) -> Vec<Change> {
        let stored = |key| self.store.get(key).cloned().map(Arc::new);
        let written = self.intercepted().map(|manifest| {
            let key = &manifest.object.key;
            let new = applied(manifest, self.former(key), self.store.get(key));
            Change::Write { old: stored(key), new: Some(new.into()) }
        });
        let formers = self.base.into_iter().flat_map(|base| base.manifests.keys());
        let pruned = formers.filter(|key| self.pruned(key).is_some() && is_intercepted(key, self.policy));
        // Of a namespace that is not guarded, only the labels come before the webhook.
        let pruned = pruned.filter(|key| key.kind != Kind::Namespace || self.policy.guards(&key.name));
        written.chain(pruned.map(|key| Change::Write { old: stored(key), new: None })).collect()
    }

    /// The findings on the deletion that a change to an immutable field takes. The creation is judged with the rest.
    fn replacement(
        &self,
        manifest: &Manifest,
        user: &User,
        now: Timestamp,
        notes: &mut Vec<String>,
    ) -> Vec<Finding> {
        let key = &manifest.object.key;
        let changed = |stored| Some((stored, immutable::changed_field(stored, self.former(key), manifest)?));
        let Some((stored, field)) = self.store.get(key).and_then(changed) else { return Vec::new() };
        // What the change adds can be created first, and may take over in the meantime.
        let mut state = self.store.clone();
        let added = self.intercepted().map(|it| &it.object).filter(|it| self.store.get(&it.key).is_none());
        added.for_each(|object| state.insert(running(object)));
        let deletion = [Change::Write { old: Some(Arc::new(stored.clone())), new: None }];
        let verdict = engine::evaluate(&state, self.policy, &Request::new(&deletion, user, now));

        let why = format!("`{field}` of {key} is immutable, so changing it takes a deletion and a creation");
        if verdict.changes_path && verdict.findings.is_empty() && !notes.contains(&why) {
            notes.push(why.clone());
        }
        let fix = match key.kind {
            Kind::Service => "Keep the address: the kubelets and the running pods go on using it.".to_owned(),
            _ => format!(
                "Keep `{field}`, or make the change in an object with a new name, and delete this one once that has taken over."
            ),
        };
        let explain = |mut finding: Finding| {
            let summary = format!("{why}. At the deletion: {}", finding.summary);
            finding.fault = finding.fault.says(summary, &fix).at(key, FieldPath::Field(field.into()));
            finding
        };
        verdict.findings.into_iter().map(explain).collect()
    }

    fn former(&self, key: &Key) -> Option<&Manifest> {
        self.base?.manifests.get(key)
    }

    fn pruned(&self, key: &Key) -> Option<&Manifest> {
        self.former(key).filter(|_| !self.input.manifests.contains_key(key))
    }

    /// `culprit` is the object whose write draws the finding.
    fn diagnostic(&self, finding: &Finding, culprit: Option<&Key>) -> Diagnostic {
        let Self { store, policy, input, .. } = *self;
        let mut diagnostic = Diagnostic::ruled(finding);
        if let Some(pruned) = culprit.and_then(|key| self.pruned(key)) {
            return locate::at_deletion(pruned, policy, diagnostic);
        }
        diagnostic = locate::in_input(input, policy, finding, diagnostic);
        if let Some(written) = culprit.and_then(|key| input.manifests.get(key)) {
            diagnostic.way_out = locate::way_out(written, policy, &diagnostic);
            diagnostic.location.get_or_insert_with(|| written.locate(&FieldPath::Whole));
        }
        let is_elsewhere = !input.manifests.contains_key(&finding.reference.object);
        Diagnostic { excerpt: excerpt(store, &finding.reference).filter(|_| is_elsewhere), ..diagnostic }
    }
}

pub fn is_intercepted(key: &Key, policy: &Policy) -> bool {
    match key.kind {
        // A manifest leaves out the labels and status that a Node's own kubelet sets.
        Kind::Node | Kind::EndpointSlice => false,
        kind => kind.scope() != Scope::GuardedNamespaces || policy.guards(&key.namespace),
    }
}

/// The object as `kubectl apply` would leave it: the manifest, and what others have set on the stored one. What
/// the `former` manifest set was not set by others.
fn applied(manifest: &Manifest, former: Option<&Manifest>, stored: Option<&Object>) -> Object {
    let mut object = manifest.object.clone();
    let Some(stored) = stored else { return object };
    let is_kept = |field| !manifest.sets(field) && !former.is_some_and(|it| it.sets(field));
    object.uid.clone_from(&stored.uid);
    object.terminating = stored.terminating;
    object.controller = object.controller.or_else(|| stored.controller.clone());
    if object.allow.is_empty() && former.is_none_or(|it| it.object.allow.is_empty()) {
        (object.allow, object.allow_until) = (stored.allow.clone(), stored.allow_until.clone());
    }
    if let Some(old) = stored.workload() {
        object.edited(|new: &mut Workload| {
            // A manifest is not written as the API server writes it, so only another manifest's digest compares.
            let former = former.and_then(|it| it.object.workload());
            if former.map_or(old.spec == new.spec, |former| former.template_digest == new.template_digest) {
                new.template_digest = old.template_digest;
            }
            if is_kept("spec.replicas") {
                new.replicas = old.replicas;
            }
        })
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

//! The workloads behind a Service, and the pods that serve for each.

use std::collections::BTreeMap;
use std::fmt;

use super::coredns::Surroundings;
use super::crowd::{Examined, MAX_EXAMINED};
use super::revision::Revision;
use crate::objects::node::Taint;
use crate::objects::pod::Pod;
use crate::objects::workload::{Rollout, Workload};
use crate::objects::{Key, Kind, Labels, Object, Store, Template};
use crate::policy::Policy;

pub struct Provider<'a> {
    /// What stays the same while it is the same provider: its own key, that of the workload that would adopt it,
    /// or a made-up one for another project's controller.
    pub identity: Key,
    /// The topmost of its objects that dnsguard can read.
    pub object: &'a Object,
    pub replicas: u32,
    /// Whether the Service selects its template. If not, it is a provider only while its present pods last.
    pub is_selected: bool,
    pub next: Revision<'a>,
    /// The other specs that its endpoints run.
    pub earlier: Vec<Revision<'a>>,
    pub(super) examined: Examined,
}

impl<'a> Provider<'a> {
    fn new(around: Surroundings<'a>, object: &'a Object, template: Template<'a>, is_selected: bool) -> Self {
        let next = Revision::new(around, template.spec, template.labels, true);
        let identity = identity(around.store, object);
        let (earlier, examined) = (Vec::new(), Examined::EveryRevision);
        Self { identity, object, replicas: template.replicas, is_selected, next, earlier, examined }
    }

    /// For a workload that is not found through a Service.
    pub(super) fn with_pods(
        around: Surroundings<'a>,
        object: &'a Object,
        template: Template<'a>,
        pods: &[&'a Object],
    ) -> Self {
        let mut provider = Self::new(around, object, template, true);
        for (object, pod) in pods.iter().filter_map(|it| Some((*it, it.live_pod().filter(|pod| pod.ready)?)))
        {
            provider.add_endpoint(around, object, pod);
        }
        if pods.is_empty() {
            provider.next.ready = object.workload().map_or(0, |workload| workload.status.ready);
        }
        provider
    }

    fn add_endpoint(&mut self, around: Surroundings<'a>, object: &'a Object, pod: &'a Pod) {
        // The pods of one revision share their spec, so only the first is compared in full.
        let is_same =
            |it: &&mut Revision<'_>| std::ptr::eq(it.last_seen, &*pod.spec) || it.serves_like(&pod.spec);
        let next = Some(&mut self.next).filter(|_| self.is_selected);
        match self.earlier.iter_mut().rev().take(MAX_EXAMINED).chain(next).find(is_same) {
            Some(revision) => (revision.ready, revision.last_seen) = (revision.ready + 1, &pod.spec),
            None => self.earlier.push_mut(Revision::new(around, &pod.spec, &object.labels, false)).ready = 1,
        }
    }

    /// Whether it will go on making pods for the Service.
    pub fn is_running(&self) -> bool {
        self.is_selected && self.replicas > 0
    }

    pub fn revisions(&self) -> impl Iterator<Item = &Revision<'a>> {
        Some(&self.next).filter(|_| self.is_selected).into_iter().chain(&self.earlier)
    }

    pub fn is_examined(&self) -> bool {
        self.examined > Examined::Nothing
    }

    pub fn examined_revisions(&self) -> impl Iterator<Item = &Revision<'a>> {
        let needed =
            |it: &Revision<'_>| if it.is_next { Examined::Template } else { Examined::EveryRevision };
        self.revisions().take_while(move |it| self.examined >= needed(it))
    }

    /// How many of the Service's endpoints are its pods.
    pub fn ready(&self) -> u32 {
        self.revisions().map(|revision| revision.ready).sum()
    }

    /// How many pods it is meant to have.
    pub fn wanted(&self) -> u32 {
        self.object.workload().map_or(0, |workload| workload.status.desired).max(self.replicas)
    }

    pub fn rollout(&self) -> Rollout {
        self.object.workload().map_or(Rollout::Manual, |workload| workload.rollout)
    }

    /// Whether a rollout may stop every pod before any new one is Ready.
    pub fn stops_old_pods_first(&self) -> bool {
        let (wanted, kind) = (self.wanted(), self.object.key.kind);
        match self.rollout() {
            Rollout::Manual => false,
            Rollout::Recreate => true,
            Rollout::Rolling { max_unavailable, max_surge } => {
                // A Deployment rounds down, and takes one pod if it could otherwise make no progress.
                let unavailable = max_unavailable.of(wanted, kind != Kind::Deployment);
                unavailable.max(u32::from(max_surge.of(wanted, true) == 0)) >= wanted
            }
        }
    }

    /// Whether its pods will tolerate the taint, with what their controller and the policy's `placement` add.
    pub fn tolerates(&self, policy: &Policy, taint: &Taint) -> bool {
        let is_added = match self.object.key.kind {
            Kind::DaemonSet => taint.key.starts_with("node.kubernetes.io/"),
            // On Fargate, a node with this taint is made for each pod.
            _ => {
                taint.key == "eks.amazonaws.com/compute-type"
                    || (policy.adds_tolerations() && taint.is_control_plane())
            }
        };
        is_added || self.next.admitted().tolerates(taint)
    }

    /// Whether its next pod may take this pod's place. It goes by labels, which is quicker than [`Self::owns`].
    pub fn replaces(&self, pod: &Object) -> bool {
        pod.key.namespace == self.object.key.namespace
            && match self.object.workload().filter(|workload| !workload.selector.is_empty()) {
                Some(workload) => workload.selector.matches(&pod.labels),
                None => pod.labels.includes(self.next.labels),
            }
    }

    /// The name by which a policy lists it.
    pub fn name(&self) -> &str {
        self.object.foreign_controller().map_or(&self.identity.name, |controller| &controller.name)
    }

    /// The path of a field of its pod spec.
    pub fn pod_field(&self, field: &str) -> String {
        let spec = match self.object.key.kind {
            Kind::Pod => "spec.",
            Kind::CronJob => "spec.jobTemplate.spec.template.spec.",
            _ => "spec.template.spec.",
        };
        [spec, field].concat()
    }

    /// Whether `object` is this provider, or one of its ReplicaSets or pods.
    pub fn owns(&self, store: &Store, object: &Object) -> bool {
        top_owner(store, object).is_ok_and(|top| identity(store, top) == self.identity)
    }
}

impl fmt::Display for Provider<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.object.foreign_controller() {
            Some(controller) => {
                write!(f, "{} {}/{}", controller.kind, self.identity.namespace, controller.name)
            }
            None => self.identity.fmt(f),
        }
    }
}

/// The providers behind a selector, in order of identity.
pub(super) fn find<'a>(around: Surroundings<'a>, selector: &Labels) -> Vec<Provider<'a>> {
    let (store, namespace) = (around.store, around.namespace);
    // The pods of one revision of another project's controller are one provider, not thousands.
    let slot = |object: &'a Object, template: Template<'a>| match object.foreign_controller() {
        Some(_) if object.key.kind == Kind::Pod => (None, std::sync::Arc::as_ptr(template.spec)),
        _ => (Some(&object.key), std::ptr::null()),
    };
    let mut providers = BTreeMap::new();
    for object in store.providers(namespace, selector) {
        let Some(template) = object.as_provider() else { continue };
        providers
            .entry(slot(object, template))
            .or_insert_with(|| Provider::new(around, object, template, true));
    }
    // Pods come sorted by name, so most have the owner of the one before.
    let mut last: Option<(&Object, Option<&Object>)> = None;
    for object in store.pods(namespace, selector) {
        let Some(pod) = object.live_pod().filter(|pod| pod.ready) else { continue };
        let known = last.filter(|(sibling, _)| object.is_owned() && sibling.controller == object.controller);
        let top = known.map_or_else(|| top_owner(store, object).ok(), |(_, top)| top);
        last = Some((object, top));
        // Without an owner that wants it, a pod is about to go.
        let Some((top, template)) =
            top.and_then(|top| Some((top, top.as_provider().filter(|it| it.replicas > 0)?)))
        else {
            continue;
        };
        let provider = providers
            .entry(slot(top, template))
            .or_insert_with(|| Provider::new(around, top, template, false));
        provider.add_endpoint(around, object, pod);
    }
    let mut providers: Vec<_> = providers.into_values().collect();
    for provider in providers.iter_mut().filter(|provider| provider.is_running() && provider.ready() == 0) {
        provider.next.ready =
            provider.object.workload().map_or(0, |it| ready_by_status(store, namespace, it));
    }
    // A foreign controller keeps its old ReplicaSets at zero, as a Deployment does.
    providers.sort_by(|a, b| (&a.identity, b.replicas).cmp(&(&b.identity, a.replicas)));
    providers.dedup_by(|later, first| later.identity == first.identity && later.replicas == 0);
    providers
}

/// A state that is made of manifests has no pods, and the workload's status is all there is.
fn ready_by_status(store: &Store, namespace: &str, workload: &Workload) -> u32 {
    let pods = || store.selected(Kind::Pod, namespace, &workload.selector);
    let has_pods = workload.status.ready == 0 || pods().iter().any(|pod| pod.controller.is_some());
    if has_pods { 0 } else { workload.status.ready }
}

/// The topmost workload that `object` is a part of, or else the key of an owner that is not there.
pub(super) fn top_owner<'a>(store: &'a Store, mut object: &'a Object) -> Result<&'a Object, Key> {
    while let Some(owner) = object.owner() {
        object = store.get(&owner).filter(|owner| !owner.terminating).ok_or(owner)?;
    }
    Ok(object)
}

fn identity(store: &Store, object: &Object) -> Key {
    let Key { kind, namespace, .. } = &object.key;
    if let Some(controller) = object.foreign_controller() {
        // Static pods are one provider, though each node controls its own.
        let name = if controller.kind == "Node" { "" } else { &controller.name };
        return Key::new(*kind, namespace, &[&controller.kind, "/", name].concat());
    }
    let adopter = kind
        .owners()
        .iter()
        .find_map(|kind| store.adopters(*kind, object).find(|it| would_adopt(it, object)));
    adopter.map_or_else(
        || object.key.clone(),
        |adopter| adopter.owner().unwrap_or_else(|| identity(store, adopter)),
    )
}

fn would_adopt(adopter: &Object, orphan: &Object) -> bool {
    let is_member = || {
        let ordinal =
            orphan.key.name.strip_prefix(adopter.key.name.as_str()).and_then(|rest| rest.strip_prefix('-'));
        ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
    };
    !adopter.terminating
        && adopter.workload().is_some_and(|it| !it.selector.is_empty() && it.selector.matches(&orphan.labels))
        && (adopter.key.kind != Kind::StatefulSet || is_member())
}

//! The workloads behind a Service, and the pods that serve for each.

use std::collections::BTreeMap;
use std::fmt;

use super::coredns::ServerContext;
use super::revision::Revision;
use crate::objects::node::Taint;
use crate::objects::pod::Pod;
use crate::objects::workload::{Progress, Rollout, Workload};
use crate::objects::{Key, Kind, Labels, Object, Store, Template, Write};
use crate::policy::Policy;

/// A real path has one or two Services, providers, revisions, node caches and autoscalers. Rules compare each with
/// much of the cluster, so they examine only this many of each sort.
pub(super) const MAX_EXAMINED: usize = 16;

pub struct Provider<'a> {
    /// What stays the same while it is the same provider: its own key, that of the workload that would adopt it,
    /// or a made-up one for another project's controller.
    pub identity: Key,
    /// The provider's topmost object that dnsguard can read.
    pub object: &'a Object,
    pub replicas: u32,
    /// Whether the Service selects the template. If not, this is a provider only while its present pods last.
    pub is_selected: bool,
    pub next: Revision<'a>,
    /// The other specs that its endpoints run.
    pub earlier: Vec<Revision<'a>>,
    /// Whether the Ready pods were counted from the workload's status, because none of its pods is in the store.
    is_ready_by_status: bool,
}

impl<'a> Provider<'a> {
    fn new(
        context: ServerContext<'a>,
        object: &'a Object,
        template: Template<'a>,
        is_selected: bool,
    ) -> Self {
        let next = Revision::new(context, template.spec, template.labels, true);
        let identity = identity(context.store, object);
        Self {
            identity,
            object,
            replicas: template.replicas,
            is_selected,
            next,
            earlier: Vec::new(),
            is_ready_by_status: false,
        }
    }

    /// Builds the provider for a workload that is not found through a Service.
    pub(super) fn with_pods(
        context: ServerContext<'a>,
        object: &'a Object,
        template: Template<'a>,
        pods: &[&'a Object],
    ) -> Self {
        let mut provider = Self::new(context, object, template, true);
        for (object, pod) in pods.iter().filter_map(|it| Some((*it, it.live_pod().filter(|pod| pod.ready)?)))
        {
            provider.add_endpoint(context, object, pod);
        }
        if pods.is_empty() {
            provider.is_ready_by_status = true;
            provider.next.ready = object.workload().map_or(0, |workload| workload.status.ready);
        }
        provider
    }

    fn add_endpoint(&mut self, context: ServerContext<'a>, object: &'a Object, pod: &'a Pod) {
        let replica_set = object.owner().filter(|_| self.object.key.kind == Kind::Deployment);
        let replica_set = replica_set.and_then(|key| context.store.get(&key)?.workload());
        let is_outdated =
            self.object.workload().and_then(|workload| match (&workload.status.progress, replica_set) {
                (Progress::Complete, _) => Some(false),
                (_, Some(set)) => Some(!set.has_same_template(workload)),
                (Progress::NotStarted, _) => Some(true),
                (Progress::Labelled(label), _) => Some(!object.labels.includes(label)),
                (Progress::Unknown, _) => None,
            });
        // An old ReplicaSet makes its pods from its own template.
        let old_template =
            replica_set.filter(|set| is_outdated == Some(true) && set.replicas > 0).map(|set| &set.spec);
        let spec = &**old_template.unwrap_or(&pod.spec);
        let is_same = |revision: &&mut Revision<'_>| {
            is_outdated.is_none_or(|is_outdated| is_outdated == revision.is_outdated)
                && (std::ptr::eq(revision.spec, spec) || old_template.is_none() && revision.serves_like(spec))
        };
        let (is_full, next) =
            (self.earlier.len() == MAX_EXAMINED, Some(&mut self.next).filter(|_| self.is_selected));
        if let Some(revision) = self.earlier.iter_mut().chain(next).find(is_same) {
            revision.add_ready_pod(object);
        } else if object.is_trimmed && self.is_selected {
            self.next.ready += 1;
        } else if let Some(last) = self.earlier.last_mut().filter(|_| is_full) {
            last.ready += 1;
        } else {
            let is_partitioned = matches!(self.rollout(), Rollout::Rolling { partition: 1.., .. });
            let revision = self.earlier.push_mut(Revision::new(context, spec, &object.labels, false));
            revision.add_ready_pod(object);
            revision.is_outdated = is_outdated.unwrap_or(true);
            revision.outlasts_template = old_template.is_some() || (is_partitioned && revision.is_outdated);
        }
    }

    /// Whether the provider will go on making pods for the Service.
    pub fn is_running(&self) -> bool {
        self.is_selected && self.replicas > 0
    }

    pub fn revisions(&self) -> impl Iterator<Item = &Revision<'a>> {
        Some(&self.next).filter(|_| self.is_selected).into_iter().chain(&self.earlier)
    }

    /// How many of the Service's endpoints are its pods.
    pub fn ready(&self) -> u32 {
        self.revisions().map(|revision| revision.ready).sum()
    }

    /// How many of its Ready pods a rollout would leave alone, since they have the present template.
    pub fn up_to_date(&self) -> u32 {
        // In a state made of manifests, the workload's status stands in for its pods.
        let is_changed = self.object.workload().is_some_and(|it| it.status.progress == Progress::NotStarted);
        let is_assumed = is_changed && self.is_ready_by_status;
        self.revisions()
            .filter(|revision| !revision.is_outdated && !is_assumed)
            .map(|revision| revision.ready)
            .sum()
    }

    /// How many pods the provider is meant to have.
    pub fn wanted(&self) -> u32 {
        self.object.workload().map_or(0, |workload| workload.status.desired).max(self.replicas)
    }

    pub fn rollout(&self) -> Rollout {
        self.object.workload().map_or(Rollout::Manual, |workload| workload.rollout)
    }

    /// Whether its controller leaves outdated pods as they are: it is paused, `OnDelete`, or held by its partition.
    pub fn is_held(&self) -> bool {
        match self.rollout() {
            Rollout::Rolling { partition, .. } => partition >= self.replicas,
            rollout => rollout == Rollout::Manual,
        }
    }

    /// Out of `wanted` pods, how many a rollout keeps running for as long as no new pod is Ready.
    pub fn min_available(&self, wanted: u32) -> u32 {
        match self.rollout() {
            Rollout::Manual => wanted,
            Rollout::Recreate => 0,
            Rollout::Rolling { max_unavailable, max_surge, partition } => {
                // A Deployment rounds down, and takes one pod if it could otherwise make no progress.
                let unavailable = max_unavailable.of(wanted, self.object.key.kind != Kind::Deployment);
                let unavailable = unavailable.max(u32::from(max_surge.of(wanted, true) == 0));
                wanted.saturating_sub(unavailable).max(partition.min(wanted))
            }
        }
    }

    /// Whether a rollout may stop every pod before any new one is Ready.
    pub fn stops_old_pods_first(&self) -> bool {
        self.rollout() != Rollout::Manual && self.min_available(self.wanted()) == 0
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

    /// Whether the provider's next pod may replace this pod. This compares labels, which is quicker than [`Self::owns`].
    pub fn replaces(&self, pod: &Object) -> bool {
        pod.key.namespace == self.object.key.namespace
            && match self.object.workload().filter(|workload| !workload.selector.is_empty()) {
                Some(workload) => workload.selector.matches(&pod.labels),
                None => pod.labels.includes(self.next.labels),
            }
    }

    /// The name by which a policy lists the provider.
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
        format!("{spec}{field}")
    }

    /// The write that deletes one of its pods or ReplicaSets, which its controller will replace.
    pub fn removed_part<'w>(&self, store: &Store, writes: &'w [Write]) -> Option<&'w Write> {
        let mut deletions =
            writes.iter().filter(|write| write.new.is_none() && !write.key.kind.owners().is_empty());
        deletions.find(|write| {
            write.old.as_ref().is_some_and(|old| old.controller.is_some() && self.owns(store, old))
        })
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

/// The providers behind a selector, in order of identity, but with those that have Ready pods first.
pub(super) fn find<'a>(context: ServerContext<'a>, selector: &Labels) -> Vec<Provider<'a>> {
    let (store, namespace) = (context.store, context.namespace);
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
            .or_insert_with(|| Provider::new(context, object, template, true));
    }
    for object in store.pods(namespace, selector) {
        let Some(pod) = object.live_pod().filter(|pod| pod.ready) else { continue };
        let top = top_owner(store, object).ok();
        // A pod that no owner wants is about to be deleted.
        let Some((top, template)) =
            top.and_then(|top| Some((top, top.as_provider().filter(|it| it.replicas > 0)?)))
        else {
            continue;
        };
        let provider = providers
            .entry(slot(top, template))
            .or_insert_with(|| Provider::new(context, top, template, false));
        provider.add_endpoint(context, object, pod);
    }
    let mut providers: Vec<_> = providers.into_values().collect();
    for provider in providers.iter_mut().filter(|provider| provider.is_running() && provider.ready() == 0) {
        provider.is_ready_by_status = true;
        provider.next.ready =
            provider.object.workload().map_or(0, |it| ready_by_status(store, namespace, it));
    }
    // A foreign controller keeps its old ReplicaSets at zero, as a Deployment does.
    providers.sort_by(|a, b| (&a.identity, b.replicas).cmp(&(&b.identity, a.replicas)));
    providers.dedup_by(|later, first| later.identity == first.identity && later.replicas == 0);
    providers.sort_by_key(|provider| provider.ready() == 0);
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
        return Key::new(*kind, namespace, &format!("{}/{name}", controller.kind));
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

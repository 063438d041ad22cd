//! The first step of a verdict: which Ready pods do the writes stop, and which template makes the next ones?
//!
//! This file knows what Kubernetes' controllers do. It assumes that no new pod becomes Ready, since that is the case
//! in which stopping the old ones matters.

use super::path::DnsPath;
use super::provider::Provider;
use super::scheduling::Demands;
use super::service::DnsService;
use crate::objects::node::{Node, Taint};
use crate::objects::{Key, Kind, Object, Write};

/// The default one, for a state that nobody writes to, stops nothing.
#[derive(Default)]
pub struct Transition {
    pub stops: Vec<Stop>,
}

/// The writes make one provider lose Ready pods, or replace them.
#[derive(Clone, Debug)]
pub struct Stop {
    /// The provider's identity.
    pub provider: Key,
    /// The provider's own object, and the provider as messages name it.
    pub object: Key,
    pub name: String,
    pub trigger: Trigger,
    /// How many Ready pods the provider's Service keeps until a new one is Ready.
    pub survivors: u32,
    /// Whether the template makes the replacement pods. Otherwise an old ReplicaSet or revision makes them.
    pub is_replaced_from_template: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// The template changes, or a rollout that was held goes on.
    Rollout,
    /// A rollout is under way, and fewer replicas or another strategy let it stop more of the old pods.
    LooserRollout,
    /// A DaemonSet no longer wants any of the nodes that its Ready pods run on.
    LeavesNodes,
    /// A pod or a ReplicaSet is deleted.
    Deletion,
    Eviction,
}

impl Transition {
    pub fn between(before: &DnsPath<'_>, after: &DnsPath<'_>, writes: &[Write]) -> Self {
        let stops = after.fronts().flat_map(|service| {
            let former_service = before.fronts().find(|former| former.key == service.key);
            service.examined().filter_map(move |provider| {
                let former = former_service?.providers.iter().find(|it| it.identity == provider.identity)?;
                let side = |path, service, provider| Side { path, service, provider };
                stop(side(before, former_service?, former), side(after, service, provider), writes)
            })
        });
        Self { stops: stops.collect() }
    }

    /// If the provider is behind several Services, this returns the stop that leaves the fewest pods.
    pub fn stop_of(&self, provider: &Key) -> Option<&Stop> {
        self.stops.iter().filter(|stop| stop.provider == *provider).min_by_key(|stop| stop.survivors)
    }
}

impl Stop {
    pub fn is_removal(&self) -> bool {
        matches!(self.trigger, Trigger::Deletion | Trigger::Eviction)
    }
}

/// One provider, before the writes or after them.
#[derive(Clone, Copy)]
struct Side<'a> {
    path: &'a DnsPath<'a>,
    service: &'a DnsService<'a>,
    provider: &'a Provider<'a>,
}

fn stop(before: Side<'_>, after: Side<'_>, writes: &[Write]) -> Option<Stop> {
    let (former, provider) = (before.provider, after.provider);
    let stop = |trigger, kept: u32, is_replaced_from_template| Stop {
        provider: provider.identity.clone(),
        object: provider.object.key.clone(),
        name: provider.to_string(),
        trigger,
        survivors: after.service.endpoints() - provider.ready() + kept,
        is_replaced_from_template,
    };
    if let Some(removal) = provider.removed_part(after.path.store, writes) {
        let outlasting = |it: &Provider<'_>| {
            it.earlier.iter().filter(|it| it.outlasts_template).map(|it| it.ready).sum::<u32>()
        };
        let comes_back_as_it_was = removal.key.kind == Kind::Pod && outlasting(former) > outlasting(provider);
        let trigger = if removal.is_eviction { Trigger::Eviction } else { Trigger::Deletion };
        return (former.ready() > provider.ready())
            .then(|| stop(trigger, provider.ready(), !comes_back_as_it_was));
    }
    let (old, new) = former.object.workload().zip(provider.object.workload())?;
    if provider.ready() == 0 || writes.iter().all(|write| write.key != provider.object.key) {
        return None;
    }
    let (staying, kept) = after.staying_and_kept();
    let has_work = !provider.is_held() && provider.up_to_date() < provider.ready();
    let trigger = if staying == 0 && before.staying_and_kept().0 > 0 {
        Trigger::LeavesNodes
    } else if has_work && (former.is_held() || !old.has_same_template(new)) {
        Trigger::Rollout
    } else if kept < before.staying_and_kept().1.min(provider.wanted()) {
        Trigger::LooserRollout
    } else {
        return None;
    };
    Some(stop(trigger, kept, true))
}

impl Side<'_> {
    /// How many Ready pods are on a node that still wants them, and how many of those the controller keeps running.
    fn staying_and_kept(self) -> (u32, u32) {
        let provider = self.provider;
        let leaving = self.leaving().min(provider.ready());
        let (staying, wanted) =
            (provider.ready() - leaving, provider.wanted().saturating_sub(leaving).max(1));
        (staying, provider.up_to_date().max(provider.min_available(wanted)).min(wanted).min(staying))
    }

    /// How many Ready pods a DaemonSet takes from their nodes. `maxUnavailable` does not count such nodes.
    fn leaving(self) -> u32 {
        let Self { path, service, provider } = self;
        if provider.object.key.kind != Kind::DaemonSet || !path.store.knows(Kind::Node) {
            return 0;
        }
        let (demands, is_rolling) =
            (Demands::of(provider.next.spec), provider.up_to_date() < provider.ready());
        // NoSchedule leaves a pod where it is, until a rollout deletes the pod.
        let drives_out = |taint: &Taint| {
            !provider.tolerates(path.policy, taint)
                && (taint.effect == "NoExecute" || (is_rolling && !provider.is_held()))
        };
        let is_left = |node: &&Object| {
            !demands.select(node) || node.facts().is_some_and(|it: &Node| it.taints.iter().any(drives_out))
        };
        let ready = service
            .pods(path.store)
            .filter(|pod| provider.replaces(pod))
            .filter_map(Object::pod)
            .filter(|it| it.ready);
        let mut nodes: Vec<_> = ready.filter_map(|pod| path.store.named(Kind::Node, "", &pod.node)).collect();
        // A state made of manifests has no pods, and they could be on any node.
        let has_pods = !nodes.is_empty();
        nodes.extend(path.store.all(Kind::Node).take_while(|_| !has_pods));
        match nodes.iter().copied().filter(is_left).count() {
            0 => 0,
            count if count == nodes.len() => provider.ready(),
            // Only a sample of a node cache's pods is counted as Ready, so some must be left.
            count if has_pods => {
                u32::try_from(count).unwrap_or(u32::MAX).min(provider.ready().saturating_sub(1))
            }
            _ => 0,
        }
    }
}

//! What the ResourceQuota admission plugin refuses.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::refusal;
use crate::dns::{Server, next_pod};
use crate::objects::affinity::PodAffinity;
use crate::objects::pod_spec::{PodSpec, Resources};
use crate::objects::quantity::{Quantity, Totals};
use crate::objects::resource_quota::ResourceQuota;
use crate::objects::{Key, Kind, Object, Store};
use crate::rules::common::next_pod::MAX_FAULTS;
use crate::rules::{Context, Fault};

/// What a quota's scopes tell pods apart by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class<'a> {
    priority_class: &'a str,
    is_terminating: bool,
    is_best_effort: bool,
    has_cross_namespace_affinity: bool,
}

impl<'a> Class<'a> {
    fn of(spec: &'a PodSpec) -> Self {
        let asks = |it: &Resources| {
            let amounts =
                ["cpu", "memory"].into_iter().flat_map(|name| [it.requests.get(name), it.limits.get(name)]);
            amounts.flatten().any(|quantity| quantity > Quantity::ZERO)
        };
        Self {
            priority_class: &spec.priority_class_name,
            is_terminating: spec.active_deadline_seconds.is_some(),
            is_best_effort: !asks(&spec.resources) && !spec.all_containers().any(|it| asks(&it.resources)),
            has_cross_namespace_affinity: spec.affinity.as_deref().is_some_and(|it| {
                it.pod_affinity.iter().chain(&it.pod_anti_affinity).any(PodAffinity::crosses_namespaces)
            }),
        }
    }

    fn is_covered_by(&self, quota: &ResourceQuota) -> bool {
        quota.scopes.iter().all(|scope| match &*scope.key {
            "PriorityClass" => scope.holds(Some(self.priority_class).filter(|name| !name.is_empty())),
            "Terminating" => self.is_terminating,
            "NotTerminating" => !self.is_terminating,
            "BestEffort" => self.is_best_effort,
            "NotBestEffort" => !self.is_best_effort,
            "CrossNamespacePodAffinity" => self.has_cross_namespace_affinity,
            _ => false,
        })
    }
}

/// What one name in a quota's `hard` counts.
#[derive(Clone, Copy)]
enum Counted<'a> {
    Pods,
    /// Pods that have ended count too, until they are deleted.
    PodObjects,
    Requests(&'a str),
    Limits(&'a str),
}

impl<'a> Counted<'a> {
    fn by(name: &'a str) -> Option<Self> {
        let is_standard = |it: &&str| matches!(*it, "cpu" | "memory" | "ephemeral-storage");
        match name {
            "pods" => return Some(Self::Pods),
            "count/pods" => return Some(Self::PodObjects),
            _ => {}
        }
        let bare = Some(name).filter(|it| is_standard(it) || it.starts_with("hugepages-"));
        let limits = name.strip_prefix("limits.").filter(is_standard).map(Self::Limits);
        name.strip_prefix("requests.").or(bare).map(Self::Requests).or(limits)
    }
}

#[derive(Default)]
struct Usage<'a> {
    pods: Quantity,
    ended_pods: Quantity,
    requests: Totals<'a>,
    limits: Totals<'a>,
}

impl<'a> Usage<'a> {
    fn add(&mut self, spec: &'a PodSpec, pods: u32) {
        let times = |(resource, it): (&'a str, Quantity)| (resource, it.times(pods));
        let limits = spec.limits();
        self.pods = self.pods.plus(Quantity::whole(pods.into()));
        self.requests.add(spec.requests().iter().chain(spec.overhead.iter()).map(times));
        let overhead = spec.overhead.iter().filter(|(resource, _)| limits.get(resource).is_some());
        self.limits.add(limits.iter().chain(overhead).map(times));
    }

    fn of(&self, counted: Counted<'_>) -> Quantity {
        match counted {
            Counted::Pods => self.pods,
            Counted::PodObjects => self.pods.plus(self.ended_pods),
            Counted::Requests(resource) => self.requests.get(resource).unwrap_or_default(),
            Counted::Limits(resource) => self.limits.get(resource).unwrap_or_default(),
        }
    }
}

pub fn check(context: &Context<'_>, server: Server<'_>, faults: &mut Vec<Fault>) {
    let (store, provider) = (context.store, server.provider);
    let mut quotas = store.in_namespace(Kind::ResourceQuota, &provider.object.key.namespace).peekable();
    if quotas.peek().is_none() {
        return;
    }
    let (spec, mut own) = (server.admitted(), Usage::default());
    own.add(spec, 1);
    let priority_class =
        next_pod::priority_class(store, spec).map_or(&*spec.priority_class_name, |(name, _)| name);
    let class = Class { priority_class, ..Class::of(spec) };
    let others = usage_of_others(store, server);
    // A LimitRange that was left out may set the fields.
    let knows_defaults = store.missed().all(|key| key.kind != Kind::LimitRange);
    let unset = if knows_defaults { unset_fields(spec) } else { Vec::new() };
    // A DaemonSet replaces a pod only once it has gone.
    let wanted = provider.wanted().saturating_add((provider.object.key.kind != Kind::DaemonSet).into());

    let judge = |key: &Key, quota: &ResourceQuota, (name, hard): (&str, Quantity)| {
        let counted = Counted::by(name)?;
        if let Some((_, container)) =
            unset.iter().find(|(field, _)| *field == name || field.strip_prefix("requests.") == Some(name))
        {
            let problem = format!("it counts {name}, which container \"{container}\" does not set");
            let fix = "Set that in the pod template first, or first create a LimitRange that gives it a default (Helm creates a release's quota before its LimitRange, so install that earlier). Or give the quota a scopeSelector that leaves out the pods' PriorityClass.";
            return Some(
                refusal(server, "quota-needs-field", key, &problem, fix)
                    .detail(format!("{key} unset {name}")),
            );
        }
        let each = Some(own.of(counted)).filter(|it| *it > Quantity::ZERO)?;
        let covered = others.iter().filter(|(class, _)| class.is_covered_by(quota));
        let used = covered.fold(Quantity::ZERO, |sum, (_, usage)| sum.plus(usage.of(counted)));
        let needed = used.plus(each.times(wanted));
        (needed > hard).then(|| {
            let problem = format!("it allows {hard} of {name}, other pods use {used}, and a DNS pod needs {each}");
            let fix = format!("Allow at least {needed}, or give the quota a scopeSelector that leaves out the pods' PriorityClass.");
            let fault = refusal(server, "quota-exceeded", key, &problem, &*fix).detail(format!("{key} {name}"));
            if used.plus(each) > hard {
                return fault;
            }
            let summary = format!("{key} has no room for every pod of {server} and a replacement: {problem}.");
            fault.likely().says(summary, fix)
        })
    };
    let covering =
        quotas.filter_map(|it| Some((&it.key, it.facts().filter(|quota| class.is_covered_by(quota))?)));
    let refusals =
        covering.flat_map(|(key, quota)| quota.hard.iter().filter_map(move |hard| judge(key, quota, hard)));
    faults.extend(refusals.take(MAX_FAULTS));
}

/// The CPU and memory fields that a quota can require, each with a container that does not set it.
fn unset_fields(spec: &PodSpec) -> Vec<(&'static str, &str)> {
    // A pod with resources of its own is let off.
    let containers = || spec.all_containers().take_while(|_| spec.resources == Resources::default());
    let unset =
        ["requests.cpu", "requests.memory", "limits.cpu", "limits.memory"].into_iter().filter_map(|field| {
            let (side, resource) = field.split_once('.')?;
            let amount = |it: &Resources| {
                if side == "limits" { it.limits.get(resource) } else { it.request(resource) }
            };
            Some((field, containers().find(|it| amount(&it.resources).is_none())?.name.as_str()))
        });
    unset.collect()
}

/// What the namespace's other pods use. Many pods share a spec, which is added up once.
fn usage_of_others<'a>(store: &'a Store, server: Server<'_>) -> BTreeMap<Class<'a>, Usage<'a>> {
    let mut counts = HashMap::<_, (&PodSpec, u32)>::default();
    let pods = store.in_namespace(Kind::Pod, &server.provider.object.key.namespace);
    for pod in pods.filter(|pod| !server.provider.replaces(pod)).filter_map(Object::live_pod) {
        counts.entry(Arc::as_ptr(&pod.spec)).or_insert((&pod.spec, 0)).1 += 1;
    }
    let mut usage = BTreeMap::<_, Usage<'_>>::new();
    for (spec, pods) in counts.into_values() {
        usage.entry(Class::of(spec)).or_default().add(spec, pods);
    }
    let pods = store.in_namespace(Kind::Pod, &server.provider.object.key.namespace);
    for pod in pods.filter(|pod| !pod.terminating).filter_map(Object::pod).filter(|pod| pod.finished) {
        let usage = usage.entry(Class::of(&pod.spec)).or_default();
        usage.ended_pods = usage.ended_pods.plus(Quantity::whole(1));
    }
    usage
}

/// A Deployment needs a ReplicaSet for each template, and `Recreate` stops the old pods before it asks for one.
pub fn check_replica_sets(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    const NAME: &str = "count/replicasets.apps";
    let (store, object) = (context.store, server.provider.object);
    let (template, former) = (object.workload()?, context.former(server.provider)?.object.workload()?);
    if object.key.kind != Kind::Deployment || !server.is_next || template.has_same_template(former) {
        return None;
    }
    let sets = || store.in_namespace(Kind::ReplicaSet, &object.key.namespace).filter_map(Object::workload);
    let key = store.in_namespace(Kind::ResourceQuota, &object.key.namespace).find_map(|it| {
        let hard = it.facts::<ResourceQuota>()?.hard.get(NAME)?;
        (sets().count() as f64 >= hard.as_f64()).then_some(&it.key)
    })?;
    (!sets().any(|set| set.has_same_template(template))).then(|| {
        let problem = format!("its {NAME} has no room for the ReplicaSet of the new template");
        let fix = "Raise the quota, or delete ReplicaSets that have no pods.";
        refusal(server, "quota-exceeded", key, &problem, fix).detail(format!("{key} {NAME}")).provisional()
    })
}

mod limit_range;
mod pod_security;
mod quota;
#[cfg(test)]
mod tests;

use super::common::next_pod;
use super::example::{Example, Step};
use super::{Basis, Certainty, Context, Fault, Rule, Timing};
use crate::dns::{Provider, Server, next_pod as admission};
use crate::objects::{FieldPath, Key, Kind};
use crate::text::shorten;

pub const ID: &str = "refused-pod";
/// How many bytes of the API server's message are quoted.
const MAX_REASON: usize = 600;

const EXAMPLE: Example = Example::new(
    Step::Create(
        "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: team}\nspec: {hard: {limits.cpu: 100}}",
    ),
    Step::Create("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: team}\nspec: {hard: {pods: 100}}"),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The API server would reject new DNS pods",
    explanation: "\
The API server checks a pod only when it is created. A quota or limit that the DNS pods do not meet has no effect until they
restart, and then they are not replaced.

This rule denies a write after which a new DNS pod would be rejected by:

- a ResourceQuota that has no room for the pod, or that counts a request or limit which the pod does not set
- a LimitRange, after its defaults are applied
- the pod's PriorityClass or RuntimeClass, because the template sets a different `priority`, `preemptionPolicy`, `overhead` or
  node selector

It applies whether you change the pod template or the other object. It warns about:

- a quota that has room for some DNS pods, but not for all of them plus one replacement
- a quota that has no room for a new ReplicaSet. This is denied if the rollout stops the old pods first
- a default that is too low in one of several LimitRanges, since the API server takes any of them
- a Pod Security level that the pods do not meet, because the API server may exempt the namespace. This is denied if the rollout
  stops the old pods first

A webhook cannot see other webhooks or admission policies. To cover those, `audit` creates a DNS pod as a dry run and reports the
API server's response. It also reports a provider's `ReplicaFailure` condition.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    // Nothing recreates a bare pod.
    let is_replaced = |it: &Server<'_>| {
        it.provider.object.pod().is_none_or(|pod| !pod.pinned && it.provider.object.controller.is_some())
    };
    for server in next_pod::templates(context).filter(is_replaced) {
        let mut found = Vec::new();
        limit_range::check(context, server, &mut found);
        quota::check(context, server, &mut found);
        found.extend(quota::check_replica_sets(context, server));
        found.extend(pod_security::check(context, server));
        check_classes(context, server, &mut found);
        if server.is_next && found.iter().all(|it| it.certainty < Certainty::Provisional) {
            found.extend(replica_failure(context, server));
        }
        faults.append(&mut found);
    }
}

/// `judge` is the object whose requirement the pod does not meet.
fn refusal(
    server: Server<'_>,
    cause: &'static str,
    judge: &Key,
    problem: &str,
    fix: impl Into<String>,
) -> Fault {
    let summary =
        format!("{judge} refuses new pods of {server}: {problem}. DNS fails when the running ones restart.");
    Fault::at_start(ID, server, cause).basis(Basis::Mismatch).at(judge, FieldPath::Whole).says(summary, fix)
}

/// The fields that admission fills in from a class, and that a template may state only if it agrees.
fn check_classes(context: &Context<'_>, server: Server<'_>, faults: &mut Vec<Fault>) {
    let (store, spec) = (context.store, server.spec);
    let mut disagrees = |field: &'static str, class: &str| {
        let fault = Fault::at_start(ID, server, "class-mismatch").detail(field).basis(Basis::Mismatch);
        faults.push(fault.at_field(server.provider.pod_field(field)).says(
            format!("The `{field}` of {server} is not what its {class} gives, so the API server refuses its new pods."),
            format!("Take `{field}` out of the template, or make it agree with the {class}."),
        ));
    };
    let states_priority = spec.priority.is_some() || !spec.preemption_policy.is_empty();
    if let Some((_, class)) = states_priority.then(|| admission::priority_class(store, spec)).flatten() {
        if spec.priority.is_some_and(|priority| priority != class.value) {
            disagrees("priority", "PriorityClass");
        }
        if !spec.preemption_policy.is_empty() && (spec.preemption_policy == "Never") != class.never_preempts {
            disagrees("preemptionPolicy", "PriorityClass");
        }
    }
    let class = admission::runtime_class(store, spec);
    let is_known = class.is_some() || spec.runtime_class_name.is_empty();
    if is_known && !spec.overhead.is_empty() && class.is_none_or(|class| class.overhead != spec.overhead) {
        disagrees("overhead", "RuntimeClass");
    }
    if class.is_some() && server.admitted().node_selector.has_conflict() {
        disagrees("nodeSelector", "RuntimeClass");
    }
}

/// The condition outlasts its cause, so it says nothing against a write that may be the repair.
fn replica_failure(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let reason = server.provider.object.workload()?.status.replica_failure.as_ref()?;
    let only_removes_pods =
        context.writes.iter().all(|write| write.key.kind == Kind::Pod && write.new.is_none());
    let fault = refused_by_api_server(server.provider, "replica-failure", reason);
    only_removes_pods.then(|| if context.writes.is_empty() { fault } else { fault.provisional() })
}

/// What the API server answered to a pod of this provider.
pub fn refused_by_api_server(provider: &Provider<'_>, cause: &'static str, reason: &str) -> Fault {
    let fault = Fault::new(ID, &provider.object.key, cause).says(
        format!("The API server refuses new pods of {provider}: {}", shorten(reason, MAX_REASON)),
        "Change what the message names, or the pod template, before any DNS pod restarts.",
    );
    // A pod that goes makes room for its replacement.
    let is_only_full = reason.contains("exceeded quota") && provider.ready() > 0;
    let mut fault = fault.basis(Basis::Mismatch).bites(Timing::Restart);
    fault.owner = provider.identity.clone();
    fault.likely_if(is_only_full)
}

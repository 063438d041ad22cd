//! What the LimitRanger admission plugin refuses.

use super::refusal;
use crate::dns::Server;
use crate::dns::limit_ranges::{self, Bound};
use crate::objects::quantity::Quantity;
use crate::rules::common::next_pod::MAX_FAULTS;
use crate::rules::{Context, Fault};

const FIX: &str = "Set the pod's requests and limits within the LimitRange first, or widen the LimitRange.";

pub fn check(context: &Context<'_>, server: Server<'_>, faults: &mut Vec<Fault>) {
    let (store, namespace) = (context.store, &server.provider.object.key.namespace);
    let Some((first, _)) = limit_ranges::items(store, namespace).next() else { return };
    let tightest = Bound::ALL.into_iter().flat_map(|bound| {
        limit_ranges::tightest(store, namespace, bound).into_iter().map(move |it| (bound, it))
    });
    let spec = server.admitted();
    let (requests, limits) = (spec.requests(), spec.limits());
    let broken = tightest.filter_map(|(bound, ((scope, resource), (value, range)))| {
        let problem = match scope {
            "Pod" => violation(bound, value, requests.get(resource), limits.get(resource))
                .map(|it| format!("the pod {it}")),
            "Container" => spec.all_containers().find_map(|container| {
                let own = &container.resources;
                let problem = violation(bound, value, own.request(resource), own.limits.get(resource))?;
                Some(format!("container \"{}\" {problem}", container.name))
            }),
            _ => None,
        }?;
        let fault = refusal(server, "limit-range", range, &format!("for {resource}, {problem}"), FIX);
        Some(fault.detail(format!("{scope} {bound:?} {resource}")))
    });
    faults.extend(broken.take(MAX_FAULTS));

    let above_default = spec.all_containers().flat_map(|it| {
        let requests = it.resources.requests.iter();
        requests.filter_map(move |(resource, request)| {
            let limit = it.resources.limits.get(resource).filter(|limit| request > *limit)?;
            let problem = format!(
                "container \"{}\" requests {request} of {resource}, above the default limit of {limit}",
                it.name
            );
            Some(refusal(server, "limit-range", first, &problem, FIX).detail(format!("default {resource}")))
        })
    });
    faults.extend(above_default.take(MAX_FAULTS));

    let above_pod = spec.resources.limits.iter().filter_map(|(resource, most)| {
        let (name, limit) = spec.containers.iter().find_map(|it| {
            Some((&it.name, it.resources.limits.get(resource).filter(|limit| *limit > most)?))
        })?;
        let problem =
            format!("container \"{name}\" gets a limit of {limit} of {resource}, above the pod's own {most}");
        Some(refusal(server, "limit-range", first, &problem, FIX).detail(format!("pod limit {resource}")))
    });
    faults.extend(above_pod.take(MAX_FAULTS));
    if faults.is_empty() {
        faults.extend(rival_default(context, server));
    }
}

/// Which of several LimitRanges gives a default is not defined, so some pods get each.
fn rival_default(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let items = limit_ranges::items(context.store, &server.provider.object.key.namespace);
    let defaults = items.flat_map(|(key, item)| item.default.iter().map(move |default| (key, default)));
    defaults.take(MAX_FAULTS).find_map(|(range, (resource, limit))| {
        let container = server.spec.all_containers().find(|it| {
            it.resources.limits.get(resource).is_none() && it.resources.requests.get(resource) > Some(limit)
        })?;
        let problem = format!(
            "whenever its default is the one that is taken, container \"{}\" requests more {resource} than its limit of {limit}",
            container.name
        );
        Some(refusal(server, "limit-range", range, &problem, FIX).detail(format!("rival default {resource}")).likely())
    })
}

fn violation(
    bound: Bound,
    value: Quantity,
    request: Option<Quantity>,
    limit: Option<Quantity>,
) -> Option<String> {
    let is_set = |it: &Quantity| bound != Bound::Ratio || *it > Quantity::ZERO;
    match (bound, request.filter(is_set), limit.filter(is_set)) {
        (Bound::Min | Bound::Ratio, None, _) => Some("sets no request".to_owned()),
        (Bound::Max | Bound::Ratio, _, None) => Some("sets no limit".to_owned()),
        (Bound::Min, Some(request), _) if request < value => {
            Some(format!("requests {request}, and the minimum is {value}"))
        }
        (Bound::Min, _, Some(limit)) if limit < value => {
            Some(format!("has a limit of {limit}, and the minimum is {value}"))
        }
        (Bound::Max, _, Some(limit)) if limit > value => {
            Some(format!("has a limit of {limit}, and the maximum is {value}"))
        }
        (Bound::Max, Some(request), _) if request > value => {
            Some(format!("requests {request}, and the maximum is {value}"))
        }
        (Bound::Ratio, Some(request), Some(limit))
            if limit.as_f64() / request.as_f64() > value.as_f64() + 1e-9 =>
        {
            Some(format!(
                "has a limit of {limit}, more than {} times its request of {request}",
                value.as_f64()
            ))
        }
        _ => None,
    }
}

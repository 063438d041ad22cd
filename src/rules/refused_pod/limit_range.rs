//! What the LimitRanger admission plugin refuses.

use std::collections::BTreeMap;

use super::refusal;
use crate::dns::Server;
use crate::objects::limit_range::LimitRange;
use crate::objects::quantity::Quantity;
use crate::objects::{Key, Kind};
use crate::rules::common::next_pod::MAX_FINDINGS;
use crate::rules::{Context, Finding};

const FIX: &str = "Set the pod's requests and limits within the LimitRange first, or widen the LimitRange.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bound {
    Min,
    Max,
    Ratio,
}

pub fn check(context: &Context<'_>, server: Server<'_>, findings: &mut Vec<Finding>) {
    // Only the tightest of each can matter, however many LimitRanges there are.
    let mut tightest = BTreeMap::<(&str, Bound, &str), (Quantity, &Key)>::new();
    let mut ranges =
        context.store.in_namespace(Kind::LimitRange, &server.provider.object.key.namespace).peekable();
    let Some(first) = ranges.peek().map(|range| &range.key) else { return };
    for object in ranges {
        for item in object.facts::<LimitRange>().into_iter().flat_map(|range| &range.limits) {
            let bounds = [
                (Bound::Min, &item.min),
                (Bound::Max, &item.max),
                (Bound::Ratio, &item.max_limit_request_ratio),
            ];
            for (bound, (resource, it)) in
                bounds.into_iter().flat_map(|(bound, all)| all.iter().map(move |it| (bound, it)))
            {
                let kept = tightest.entry((&item.r#type, bound, resource)).or_insert((it, &object.key));
                if if bound == Bound::Min { it > kept.0 } else { it < kept.0 } {
                    *kept = (it, &object.key);
                }
            }
        }
    }
    let spec = server.admitted();
    let (requests, limits) = (spec.requests(), spec.limits());
    let broken = tightest.into_iter().filter_map(|((scope, bound, resource), (value, range))| {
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
        let finding = refusal(server, "limit-range", range, &format!("for {resource}, {problem}"), FIX);
        Some(finding.detail(format!("{scope} {bound:?} {resource}")))
    });
    findings.extend(broken.take(MAX_FINDINGS));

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
    findings.extend(above_default.take(MAX_FINDINGS));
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

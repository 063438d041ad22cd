//! What becomes of a Service's name and of an outside name, for both kinds of address record.

use super::keys_on;
use super::walk::{End, Failure, Query, Walk};
use crate::corefile::block::Block;
use crate::corefile::chain::Action;
use crate::corefile::fault::{Certainty, Draft, Faults, TRY_IT, Topic};
use crate::corefile::lexer::Span;
use crate::corefile::zone::Zone;

/// Only this many cluster domains are checked, because each costs a pass over all the blocks.
const MAX_DOMAINS: usize = 8;
/// These two labels stand for any name, since no Corefile mentions them.
const ANY_NAME: &str = "\u{fffd}.\u{fffd}";
const USUAL_DOMAIN: &str = "cluster.local";

pub fn check(walk: Walk, is_fully_known: bool, faults: &mut Faults) {
    let culprits = check_cluster_names(walk, is_fully_known, faults);
    let query = Query { name: ANY_NAME, family: walk.cluster.family(), is_for_kubernetes: false };
    // A pattern may be for short names only, which then stand for Services.
    let fails_longer = || walk.failure(Query { name: &format!("{ANY_NAME}.{ANY_NAME}"), ..query }).is_some();
    match walk.failure(query).filter(|_| is_fully_known && fails_longer()) {
        // A plugin that takes the cluster's names too has been reported already.
        Some(Failure { end: End::Step(step), .. }) if culprits.contains(&step.span) => {}
        Some(Failure { end: End::View(span), .. }) if culprits.contains(&span) => {}
        Some(failure) => report_outside_names(walk, &failure, faults),
        None => check_other_record(walk, query, faults),
    }
}

fn blocks<'b, 'a>(walk: Walk<'b, 'a>) -> impl Iterator<Item = &'b Block<'a>> {
    walk.blocks.iter().filter(move |block| keys_on(block, walk.port).next().is_some())
}

/// Returns where the faults are.
fn check_cluster_names(walk: Walk, is_fully_known: bool, faults: &mut Faults) -> Vec<Span> {
    let is_cache = walk.cluster.is_cache;
    let plugins = || blocks(walk).filter_map(|block| Some((block, block.kubernetes.as_ref()?)));
    if plugins().any(|(_, kubernetes)| kubernetes.has_unknown_zone) {
        return Vec::new();
    }
    let own = plugins().flat_map(|(block, it)| block.zones_or(&it.zones).map(|zone| (zone, it.span)));
    let keys = blocks(walk).flat_map(|block| &block.keys);
    let cached = keys.filter(|key| is_cache && key.zone.0 == USUAL_DOMAIN).map(|key| (&key.zone, key.span));
    let (mut is_served, mut failures) = (is_cache, Vec::new());
    for (domain, span) in own.chain(cached).filter(|(zone, _)| zone.is_domain()).take(MAX_DOMAINS) {
        let name = &format!("{ANY_NAME}.svc.{}", domain.0);
        let query = Query { name, family: walk.cluster.family(), is_for_kubernetes: !is_cache };
        if let Some(failure) = walk.failure(query) {
            failures.push((domain, span, failure));
        } else {
            is_served = true;
            check_other_record(walk, query, faults);
        }
    }
    if !is_served && failures.is_empty() && is_fully_known {
        no_kubernetes(walk, plugins().next().map(|(_, plugin)| plugin.span), faults);
    }
    let report = |(domain, plugin, failure): (&Zone, Span, Failure)| {
        let (span, draft) = hidden(domain, plugin, failure.end, is_cache);
        // If another domain is served, this one may not be the cluster's own, unless it has the usual name.
        let draft =
            if !is_served || domain.0 == USUAL_DOMAIN { draft } else { draft.certainty(Certainty::Likely) };
        faults.at(span, hedged(draft, &failure).topic(Topic::Answers));
        span
    };
    failures.into_iter().map(report).collect()
}

fn hedged(mut draft: Draft, failure: &Failure) -> Draft {
    if !failure.is_sure {
        draft.summary += ", unless a condition that dnsguard cannot decide lets the pods' queries through";
        draft.fix = format!("{} {TRY_IT}", draft.fix);
        draft.certainty = Certainty::Likely;
    }
    draft
}

/// Where the query ends, a clause that says what happens there to the queries for `names`, and the fix.
fn explain(end: End, names: &str) -> Option<(Span, String, &'static str)> {
    Some(match end {
        End::NoBlock | End::Block(_) => return None,
        End::View(span) => (
            span,
            format!("this `view` keeps the pods' queries for {names} from its server block"),
            "Put the view in a server block of its own, above one with no view.",
        ),
        End::ClosedPort(span) => (
            span,
            format!("this `forward` sends {names} to a port of the pod itself, where nothing listens"),
            "Forward to a server outside the pod, or add a server block for that port.",
        ),
        End::Step(step) if matches!(step.action, Action::LoseAnswer) => (
            step.span,
            format!("`revert` in this `rewrite` makes this release fail on every answer for {names}"),
            "Remove `revert`, or run CoreDNS 1.14.5 or later.",
        ),
        End::Step(step) => {
            (step.span, format!("this `{}` takes every query for {names}", step.link.plugin), step.link.fix)
        }
    })
}

fn hidden(domain: &Zone, plugin: Span, end: End, is_cache: bool) -> (Span, Draft) {
    let (span, problem, fix) = explain(end, &domain.to_string()).unwrap_or_else(|| match end {
        End::Block(block) if is_cache => (
            block.span(),
            format!("this server block forwards no query for {domain}"),
            "Give it `forward .` and the address of the cluster's DNS.",
        ),
        End::Block(block) => (
            block.span(),
            format!("this server block takes every query for {domain} before `kubernetes` sees it"),
            "Remove the block, or move `kubernetes` into it.",
        ),
        _ => (
            plugin,
            format!("no query for {domain} reaches this `kubernetes`: its server block has another zone"),
            "Give the block the zone `.`.",
        ),
    });
    let cause = match end {
        End::Step(step) => format!("{domain} hidden by `{}`", step.link.plugin),
        End::View(_) => format!("{domain} hidden by `view`"),
        End::NoBlock => format!("{domain} outside its block"),
        _ => format!("{domain} hidden by this server block"),
    };
    (span, Draft::new(cause, format_args!("{problem}, so no Service's name would resolve"), fix))
}

fn no_kubernetes(walk: Walk, plugin: Option<Span>, faults: &mut Faults) {
    let summary = match plugin {
        Some(_) => "`kubernetes` is not given the cluster's domain, so no Service's name would resolve",
        None => "no `kubernetes` plugin takes the cluster's queries, so no Service's name would resolve",
    };
    let fix = "Put `kubernetes cluster.local in-addr.arpa ip6.arpa`, with this cluster's domain, in the main block.";
    let may_stand_in = walk.cluster.is_auxiliary
        || blocks(walk).any(|block| {
            (block.has_custom_plugin && !walk.cluster.needs_kubernetes)
                || block.forwards_within_pod(walk.port)
        });
    let certainty = if may_stand_in { Certainty::Likely } else { Certainty::Certain };
    let span = plugin.or(blocks(walk).next().map(Block::span)).unwrap_or(Span::TOP);
    faults.at(span, Draft::new("no kubernetes", summary, fix).certainty(certainty).topic(Topic::Answers));
}

fn report_outside_names(walk: Walk, failure: &Failure, faults: &mut Faults) {
    let (span, summary, fix) = explain(failure.end, "names outside the cluster").unwrap_or_else(|| {
        let block = if let End::Block(block) = failure.end { Some(block) } else { walk.blocks.first() };
        (
            block.map_or(Span::TOP, Block::span),
            "nothing answers names outside the cluster".to_owned(),
            "Add `forward . /etc/resolv.conf` to the `.` block, unless the cluster is meant to be cut off.",
        )
    });
    let topic = if failure.is_sure { Topic::OutsideNames } else { Topic::Answers };
    let draft = Draft::new("outside names", summary, fix).certainty(Certainty::Likely).topic(topic);
    faults.at(span, hedged(draft, failure));
}

/// Clients ask for both records at once. An empty answer for one is harmless, but an error can cost them the other.
fn check_other_record(walk: Walk, query: Query, faults: &mut Faults) {
    let family = query.family.other();
    if let Some(Failure { end: End::Step(step), .. }) = walk.failure(Query { family, ..query })
        && matches!(step.action, Action::Fail)
    {
        let (plugin, failed, wanted) = (step.link.plugin, family.record(), query.family.record());
        let summary = format_args!(
            "this `{plugin}` fails {failed} queries, and some clients then wait, or drop the {wanted} record too"
        );
        let fix = "Give an empty answer instead: `rcode NOERROR` in a `template`, or `filter` in an `acl`.";
        let draft = Draft::new(format_args!("{plugin} fails {failed}"), summary, fix);
        faults.at(step.span, draft.certainty(Certainty::Likely).topic(Topic::Answers));
    }
}

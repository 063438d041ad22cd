//! Whether queries for the cluster's names reach `kubernetes`, and those for outside names reach anything.

use super::{Cluster, keys_on};
use crate::corefile::address::without_final_dot;
use crate::corefile::block::{Block, Family, Forward, NameRule};
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::lexer::Span;
use crate::corefile::zone::Zone;

/// Only this many cluster domains are checked, because each costs a pass over all the blocks.
const MAX_DOMAINS: usize = 8;
/// This name stands for every name outside the cluster, since no Corefile has a zone just for it.
const OUTSIDE_NAME: &str = "any-name.any-domain";

/// `port` is `None` when any port will do.
pub fn check(
    blocks: &[Block],
    cluster: &Cluster,
    port: Option<u16>,
    is_fully_known: bool,
    faults: &mut Faults,
) {
    let family = cluster.family();
    let listener = Listener { blocks, port, family, is_auxiliary: cluster.is_auxiliary };
    if !cluster.is_cache {
        listener.check_cluster_names(is_fully_known, faults);
    }
    if is_fully_known {
        listener.check_outside_names(faults);
    }
}

/// The blocks behind one port.
struct Listener<'b, 'a> {
    blocks: &'b [Block<'a>],
    port: Option<u16>,
    /// The IP family of the cluster's Services.
    family: Family,
    is_auxiliary: bool,
}

impl<'b, 'a> Listener<'b, 'a> {
    fn blocks(&self) -> impl Iterator<Item = &'b Block<'a>> {
        self.blocks.iter().filter(|block| keys_on(block, self.port).next().is_some())
    }

    /// The blocks with the longest zone that covers `name`. Views, and `bind`, make them several.
    fn blocks_for(&self, name: &str) -> impl Iterator<Item = &'b Block<'a>> + Clone {
        let port = self.port;
        let fit = move |block| {
            keys_on(block, port).filter(|key| key.zone.covers(name)).map(|key| key.zone.0.len()).max()
        };
        // A query that a view does not match goes on to the next longest zone.
        let longest = self.blocks.iter().filter(|block| !block.has_view).filter_map(fit).max();
        self.blocks.iter().filter(move |block| fit(block).is_some() && fit(block) >= longest)
    }

    fn check_cluster_names(&self, is_fully_known: bool, faults: &mut Faults) {
        let plugins = || self.blocks().filter_map(|block| Some((block, block.kubernetes.as_ref()?)));
        if plugins().any(|(_, kubernetes)| kubernetes.has_unknown_zone) {
            return;
        }
        let zones = plugins()
            .flat_map(|(block, plugin)| block.zones_or(&plugin.zones).map(|zone| (zone, plugin.span)));
        let domains = zones.filter(|(zone, _)| zone.is_domain()).take(MAX_DOMAINS);
        let (mut served, mut obstacles) = (false, Vec::new());
        for (domain, span) in domains {
            match self.obstacle(domain, span) {
                Some(obstacle) => obstacles.push((domain, obstacle)),
                None => served = true,
            }
        }
        if !served && obstacles.is_empty() && is_fully_known {
            self.no_kubernetes(plugins().next().map(|(_, plugin)| plugin.span), faults);
        }
        for (domain, (span, draft)) in obstacles {
            // If another domain is served, this one may not be the cluster's own, unless it has the usual name.
            let is_certain = !served || domain.0 == "cluster.local";
            faults.at(
                span,
                if is_certain { draft } else { draft.certainty(Certainty::Likely) }.topic(Topic::Answers),
            );
        }
    }

    fn no_kubernetes(&self, plugin: Option<Span>, faults: &mut Faults) {
        let summary = match plugin {
            Some(_) => "`kubernetes` is not given the cluster's domain, so no Service's name would resolve",
            None => "no `kubernetes` plugin takes the cluster's queries, so no Service's name would resolve",
        };
        let fix = "Put `kubernetes cluster.local in-addr.arpa ip6.arpa`, with this cluster's domain, in the main block.";
        let may_stand_in = self.is_auxiliary
            || self.blocks().any(|block| block.has_custom_plugin || block.forwards_within_pod(self.port));
        let certainty = if may_stand_in { Certainty::Likely } else { Certainty::Certain };
        let span = plugin.or(self.blocks().next().map(Block::span)).unwrap_or(Span::TOP);
        faults.at(span, Draft::new("no kubernetes", summary, fix).certainty(certainty).topic(Topic::Answers));
    }

    /// What keeps the names of Services in `domain` from the `kubernetes` plugin at `plugin`.
    fn obstacle(&self, domain: &Zone, plugin: Span) -> Option<(Span, Draft)> {
        let name = ["any-service.any-namespace.svc.", &domain.0].concat();
        let mut first = None;
        for block in self.blocks_for(&name) {
            first.get_or_insert(self.obstacle_in(block, domain, &name)?);
        }
        first.or_else(|| {
            let summary = format_args!(
                "no query for {domain} reaches this `kubernetes`: its server block has another zone"
            );
            Some((
                plugin,
                Draft::new(
                    format_args!("{domain} outside its block"),
                    summary,
                    "Give the block the zone `.`.",
                ),
            ))
        })
    }

    fn obstacle_in(&self, block: &Block, domain: &Zone, name: &str) -> Option<(Span, Draft)> {
        let zones = || block.kubernetes.iter().flat_map(|plugin| block.zones_or(&plugin.zones));
        let is_served = |name: &str| zones().any(|zone| zone.covers(name));
        let (span, culprit, fix) = if block.has_unknown_part {
            return None;
        } else if !is_served(name) {
            if block.has_custom_plugin || block.forwards_within_pod(self.port) {
                return None;
            }
            (block.span(), "this server block", "Remove the block, or move `kubernetes` into it.")
        } else if let Some((span, _)) =
            rewritten(block, name).filter(|(_, new)| !is_served(without_final_dot(new)))
        {
            (span, "this `rewrite`", "Narrow the rule to the names that it is meant for.")
        } else {
            let intercept = block.intercept(name, self.family)?;
            let (culprit, fix) = intercept.plugin.culprit_and_fix();
            (intercept.span, culprit, fix)
        };
        let summary = format_args!(
            "{culprit} takes every query for {domain} before `kubernetes` sees it, so no Service's name would resolve"
        );
        Some((span, Draft::new(format_args!("{domain} hidden by {culprit}"), summary, fix)))
    }

    /// Finds a plugin that takes only outside names. One that takes the cluster's names too has been reported already.
    fn hides_only_outside_names(&self, block: &Block) -> Option<Span> {
        let intercept = block.intercept(OUTSIDE_NAME, self.family)?;
        let mut domains = block.cluster_zones().filter(|zone| zone.is_domain()).take(MAX_DOMAINS);
        (!domains.any(|domain| intercept.takes(&domain.0, self.family))).then_some(intercept.span)
    }

    fn check_outside_names(&self, faults: &mut Faults) {
        let covers = |forward: &Forward| {
            forward.from.as_ref().is_none_or(Zone::is_root) && !forward.except.iter().any(Zone::is_root)
        };
        let answers = |block: &Block| {
            block.answers_any_name || block.has_custom_plugin || block.forwards.iter().any(covers)
        };
        let mut candidates = self.blocks_for(OUTSIDE_NAME);
        let (span, summary, fix) = match candidates.clone().find(|block| answers(block)) {
            None => (
                candidates.next().or(self.blocks.first()).map_or(Span::TOP, Block::span),
                "nothing answers names outside the cluster",
                "Add `forward . /etc/resolv.conf` to the `.` block, unless the cluster is meant to be cut off.",
            ),
            Some(block) => match self.hides_only_outside_names(block) {
                Some(span) => (
                    span,
                    "this plugin takes every name outside the cluster before `forward` sees it",
                    "Give it zones of its own, or let other names fall through.",
                ),
                None => return,
            },
        };
        faults.at(
            span,
            Draft::new("outside names", summary, fix).certainty(Certainty::Likely).topic(Topic::Answers),
        );
    }
}

/// The name after the first `rewrite` rule that applies. `None` if none does, or if an unpredictable rule comes first.
fn rewritten(block: &Block, name: &str) -> Option<(Span, String)> {
    let mut applying = block.rewrites.iter().filter_map(|rewrite| match &rewrite.rule {
        NameRule::Narrow => None,
        NameRule::Unknown => Some(None),
        NameRule::Constant(to) => Some(Some((rewrite.span, to.to_string()))),
        NameRule::Replace(from, to) => {
            Some(Some((rewrite.span, [name.strip_suffix(without_final_dot(from))?, to].concat())))
        }
    });
    applying.next()?
}

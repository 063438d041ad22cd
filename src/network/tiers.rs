//! The rules that apply to one pod in one direction, in the order in which they decide.

use foldhash::HashMap;

use crate::objects::Key;
use crate::objects::network_policy::{Action, Rule, Spec, Tier};

/// A spec, with its place among the tiers.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub key: &'a Key,
    pub spec: &'a Spec,
    /// The tier's order, or `None` if the tier is not there.
    pub tier: Option<f64>,
    pub tier_name: &'a str,
    pub tier_passes: bool,
}

#[derive(Default)]
pub(super) struct TierRules<'a> {
    /// Each rule with its policy, and whether that policy is known to select the pod.
    rules: Vec<(&'a Key, &'a Rule, bool)>,
    /// The places of the rules that can match only pods of a namespace, and of the others. A cluster may have a
    /// policy for each of thousands of namespaces.
    by_namespace: HashMap<&'a str, Vec<usize>>,
    general: Vec<usize>,
    /// The policy to blame if no rule matches, unless the flow then goes on to the next tier.
    pub isolating: Option<&'a Key>,
}

/// `specs` may select the pod, and each comes with whether that is known.
pub(super) fn arrange<'a>(
    mut specs: Vec<(Placed<'a>, bool)>,
    always_denies_by_default: bool,
) -> Vec<TierRules<'a>> {
    // Between admin policies of equal priority the order is undefined, so one that denies is taken to come last.
    let comes_last = |spec: &Spec| {
        matches!(spec.tier, Tier::Admin | Tier::Baseline)
            && spec.rules.iter().any(|it| it.action == Action::Deny)
    };
    specs.sort_by(|(a, _), (b, _)| {
        let [first, second] =
            [a, b].map(|it| (it.tier, it.tier_name, it.spec.order, comes_last(it.spec), &it.key.name));
        first.partial_cmp(&second).unwrap_or(std::cmp::Ordering::Equal)
    });
    let is_isolating = |(it, is_selected): &&(Placed<'_>, bool)| {
        *is_selected
            && !it.tier_passes
            && (it.spec.isolates || (always_denies_by_default && it.spec.tier == Tier::Default))
    };
    let of_tier = |specs: &[(Placed<'a>, bool)]| {
        let isolating =
            specs.iter().filter(is_isolating).min_by_key(|(it, _)| it.spec.rules.len()).map(|(it, _)| it.key);
        let mut tier = TierRules { isolating, ..TierRules::default() };
        for (Placed { key, spec, .. }, is_selected) in specs {
            for rule in &spec.rules {
                // A rule that lists many namespaces is searched quickly enough by itself.
                match rule.peer.namespaces().filter(|names| names.len() <= 8) {
                    Some(names) => names.iter().for_each(|name| {
                        tier.by_namespace.entry(name.as_str()).or_default().push(tier.rules.len())
                    }),
                    None => tier.general.push(tier.rules.len()),
                }
                tier.rules.push((key, rule, *is_selected));
            }
        }
        tier
    };
    specs.chunk_by(|(a, _), (b, _)| a.tier_name == b.tier_name).map(of_tier).collect()
}

impl<'a> TierRules<'a> {
    /// In order, the rules that may match a pod of this namespace or, with `None`, something that is no pod.
    pub fn for_peer(&self, namespace: Option<&str>) -> impl Iterator<Item = (&'a Key, &'a Rule, bool)> {
        let mut own = namespace.and_then(|name| self.by_namespace.get(name)).into_iter().flatten().peekable();
        let mut general = self.general.iter().peekable();
        let next = move || {
            own.next_if(|at| general.peek().is_none_or(|other| at < other)).or_else(|| general.next())
        };
        std::iter::from_fn(next).filter_map(|at| self.rules.get(*at).copied())
    }
}

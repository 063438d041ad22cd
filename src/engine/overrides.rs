//! The override as it is being set. [`super::ruling`] has what it lifts.

use jiff::Timestamp;

use super::change::Change;
use super::ruling::is_override_over;
use crate::corefile::{Quoted, did_you_mean};
use crate::objects::{ALLOW_ANNOTATION, Object};
use crate::policy::Policy;
use crate::rules;

const MAX_UNKNOWN_IDS: usize = 3;

/// The object on which this write sets an override, widens one or moves its end.
pub fn newly_overridden(change: &Change) -> Option<&Object> {
    let Change::Write { old, new: Some(new) } = change else { return None };
    let is_as_before = old.as_ref().is_some_and(|old| {
        let is_narrowed = || {
            let known: foldhash::HashSet<_> = old.allowed_rules().collect();
            new.allowed_rules().all(|id| known.contains(id))
        };
        old.allow_until == new.allow_until && (old.allow == new.allow || is_narrowed())
    });
    (new.allowed_rules().next().is_some() && !new.is_owned() && !is_as_before).then_some(new)
}

/// The object on which this write sets an approval, and the approval's end.
pub fn newly_approved(change: &Change) -> Option<(&Object, &str)> {
    let Change::Write { old: Some(old), new: Some(new) } = change else { return None };
    let until = new.approval.as_deref()?.split(' ').next()?;
    (old.approval != new.approval && !new.is_owned()).then_some((new, until))
}

/// Why the object's override will lift less than its author meant.
pub fn override_flaws(object: &Object, policy: &Policy, now: Timestamp) -> Vec<String> {
    let (key, known) = (&object.key, rules::ids());
    if !policy.allow_annotation {
        return vec![format!("The override on {key} lifts nothing: the policy has allowAnnotation: false.")];
    }
    let unknown = object.allowed_rules().filter(|id| !known.contains(id)).take(MAX_UNKNOWN_IDS).map(|id| {
        let hint = did_you_mean(id, known.iter().copied());
        format!("{ALLOW_ANNOTATION} on {key} names an unknown rule, {}. {hint}`dnsguard explain` lists the rules.", Quoted(id))
    });
    unknown.chain(is_override_over(object, now)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, NOW, decode, merged, named};

    fn annotated(allow: &str, until: Option<&str>) -> Object {
        let annotations = json!({"dnsguard.dev/allow": allow, "dnsguard.dev/allow-until": until});
        decode(&merged(named("ConfigMap", "coredns"), json!({"metadata": {"annotations": annotations}})))
    }

    #[test]
    fn an_override_is_new_if_it_lifts_more_or_for_another_time() {
        let is_new = |old: Option<Object>, new: Object| {
            newly_overridden(&Change::Write { old: old.map(Into::into), new: Some(new.into()) }).is_some()
        };
        let old = || Some(annotated("a,b", None));
        assert!(is_new(None, annotated("a", None)));
        assert!(is_new(old(), annotated("a,c", None)));
        assert!(is_new(old(), annotated("a,b", Some("2030-01-01T00:30:00Z"))));
        for same_or_less in ["a,b", "b, a", "a", ""] {
            assert!(!is_new(old(), annotated(same_or_less, None)), "{same_or_less}");
        }
    }

    #[test]
    fn what_keeps_an_override_from_working_is_named() {
        let flaws =
            |allow, until| override_flaws(&annotated(allow, until), &Policy::default(), NOW).join("\n");
        assert_eq!(flaws("no-provider, broken-config", Some("2030-01-01T00:30:00Z")), "");
        let misspelt = flaws("broken-config,no-provdier", None);
        assert!(misspelt.contains("no-provdier") && misspelt.contains("Did you mean"), "{misspelt}");
        assert!(flaws("no-provider", Some("tomorrow")).contains("is no RFC 3339 time"));
        assert!(flaws("no-provider", Some("2020-01-01T00:00:00Z")).contains("ended at 2020"));
        let off = Cluster::empty().under("allowAnnotation: false").policy;
        assert!(override_flaws(&annotated("no-provider", None), &off, NOW)[0].contains("allowAnnotation"));
    }
}

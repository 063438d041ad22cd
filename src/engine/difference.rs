//! From the faults before a write and after it to those that the write causes.

use foldhash::{HashMap, HashSet};

use crate::objects::Key;
use crate::rules::{Basis, Finding, Severity};

/// What else bears on whether a write is to blame for a new fault.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    /// Whether a fault's owner was there before the write.
    pub existed: &'a dyn Fn(&Key) -> bool,
    /// It is the dry run of one object of a set, the others of which are not stored yet.
    pub is_part_of_a_set: bool,
}

pub struct Difference {
    /// The faults that are new or have become graver. One that the write is not to blame for is only advice.
    pub new: Vec<Finding>,
    /// Those that were there already.
    pub kept: Vec<Finding>,
}

pub fn between(were: &[Finding], are: Vec<Finding>, circumstances: Circumstances<'_>) -> Difference {
    let before = gravest(were);
    // A template that is fixed leaves its fault in the earlier revision, for as long as that runs.
    let remaining: HashSet<_> = are
        .iter()
        .filter(|it| it.severity == Severity::Error)
        .map(|it| (it.identity(), it.stops_new_pods))
        .collect();
    let is_repair = were
        .iter()
        .any(|it| it.severity == Severity::Error && !remaining.contains(&(it.identity(), it.stops_new_pods)));
    let is_absence = |finding: &Finding| matches!(finding.basis, Basis::Absence | Basis::Dependency);
    let lacked: HashSet<_> =
        were.iter().filter(|old| is_absence(old)).map(|old| (&old.owner, old.cause)).collect();
    let unread: HashSet<_> =
        were.iter().filter(|old| old.basis == Basis::Unreadable).map(|old| (&old.owner, old.rule)).collect();
    let is_blameless = |new: &Finding| {
        let not_there_yet =
            || !(circumstances.existed)(&new.owner) || lacked.contains(&(&new.owner, new.cause));
        (is_absence(new) && not_there_yet())
            || unread.contains(&(&new.owner, new.rule))
            || (is_repair && new.severity == Severity::Warning)
    };
    let settle = |new: Finding| {
        if circumstances.is_part_of_a_set
            && matches!(new.basis, Basis::Dependency | Basis::Mismatch)
            && new.severity == Severity::Error
        {
            let summary = format!("Unless another object of this apply fixes it: {}", new.summary);
            let fix = new.fix.clone();
            new.says(summary, fix).at_most(Severity::Advice)
        } else if is_blameless(&new) {
            new.at_most(Severity::Advice)
        } else {
            new
        }
    };
    let (new, kept): (Vec<_>, _) = are.into_iter().partition(|it| is_new(&before, it));
    Difference { new: new.into_iter().map(settle).collect(), kept }
}

pub fn has_new(were: &[Finding], are: &[Finding]) -> bool {
    let before = gravest(were);
    are.iter().any(|it| is_new(&before, it))
}

type Gravest<'a> = HashMap<(&'a str, &'a Key, &'a str), Severity>;

fn is_new(before: &Gravest<'_>, finding: &Finding) -> bool {
    before.get(&finding.identity()).is_none_or(|old| *old < finding.severity)
}

fn gravest(findings: &[Finding]) -> Gravest<'_> {
    let mut gravest = HashMap::default();
    for finding in findings {
        let severity = gravest.entry(finding.identity()).or_insert(finding.severity);
        *severity = finding.severity.max(*severity);
    }
    gravest
}

/// Puts the gravest first, and says nothing twice: neither one fault, nor one sentence.
pub fn condensed(mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.len() < 2 {
        return findings;
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let (mut faults, mut sentences) = (HashSet::default(), HashSet::default());
    let is_news: Vec<_> = findings
        .iter()
        .map(|it| faults.insert(it.identity()) && sentences.insert((it.rule, &it.summary)))
        .collect();
    findings.into_iter().zip(is_news).filter_map(|(finding, is_news)| is_news.then_some(finding)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::Severity::{Advice, Error, Warning};
    use super::*;
    use crate::objects::Kind;

    const USUAL: Circumstances<'_> = Circumstances { existed: &|_| true, is_part_of_a_set: false };

    fn fault(cause: &'static str, detail: &str, severity: Severity, basis: Basis) -> Finding {
        let owner = Key::new(Kind::Deployment, "dns", "dns");
        Finding::error("rule", &owner, cause).detail(detail).at_most(severity).basis(basis).says(detail, "")
    }

    fn defect(detail: &str, severity: Severity) -> Finding {
        fault("defect", detail, severity, Basis::Defect)
    }

    fn severities(were: &[Finding], are: &[Finding], circumstances: Circumstances<'_>) -> Vec<Severity> {
        between(were, are.to_vec(), circumstances).new.iter().map(|finding| finding.severity).collect()
    }

    #[test]
    fn a_fault_is_new_when_it_appears_or_becomes_certain() {
        assert_eq!(severities(&[], &[defect("a", Error)], USUAL), [Error]);
        assert_eq!(severities(&[defect("a", Warning)], &[defect("a", Error)], USUAL), [Error]);
        assert_eq!(severities(&[defect("a", Error)], &[defect("a", Warning)], USUAL), []);
    }

    #[test]
    fn an_absence_is_advice_if_its_owner_is_new_or_lacked_the_like() {
        let lack = |cause, detail| fault(cause, detail, Error, Basis::Dependency);
        let first_install = Circumstances { existed: &|_| false, ..USUAL };
        assert_eq!(severities(&[], &[lack("key", "a")], USUAL), [Error]);
        assert_eq!(severities(&[], &[lack("key", "a"), defect("b", Error)], first_install), [Advice, Error]);
        assert_eq!(severities(&[lack("key", "a")], &[lack("key", "b")], USUAL), [Advice]);
        assert_eq!(severities(&[lack("account", "a")], &[lack("key", "b")], USUAL), [Error]);
    }

    #[test]
    fn a_repair_is_not_blamed_for_what_it_uncovers_or_for_a_warning() {
        assert_eq!(
            severities(&[fault("text", "a", Error, Basis::Unreadable)], &[defect("b", Error)], USUAL),
            [Advice]
        );
        assert_eq!(
            severities(&[defect("a", Error)], &[defect("b", Error), defect("c", Warning)], USUAL),
            [Error, Advice]
        );
    }

    #[test]
    fn in_a_set_only_what_another_object_could_fix_is_advice() {
        let bases = [Basis::Dependency, Basis::Mismatch, Basis::Absence, Basis::Defect, Basis::Unreadable];
        let are = bases.map(|basis| fault("cause", &format!("{basis:?}"), Error, basis));
        assert_eq!(
            severities(&[], &are, Circumstances { is_part_of_a_set: true, ..USUAL }),
            [Advice, Advice, Error, Error, Error]
        );
    }

    fn any_faults() -> impl Strategy<Value = Vec<Finding>> {
        let bases =
            vec![Basis::Defect, Basis::Unreadable, Basis::Mismatch, Basis::Absence, Basis::Dependency];
        let one = (
            select(vec!["x", "y"]),
            select(vec!["a", "b", "c", "d"]),
            select(vec![Warning, Error]),
            select(bases),
        );
        prop::collection::vec(
            one.prop_map(|(cause, detail, severity, basis)| fault(cause, detail, severity, basis)),
            0..6,
        )
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

        #[test]
        fn keeping_or_removing_faults_causes_none(were in any_faults(), kept in 0..6usize) {
            let are: Vec<_> = were.iter().take(kept).cloned().collect();
            prop_assert_eq!(severities(&were, &are, USUAL), []);
        }

        #[test]
        fn no_fault_is_lost_or_made_graver(were in any_faults(), are in any_faults()) {
            let Difference { new, kept } = between(&were, are.clone(), USUAL);
            prop_assert_eq!(new.len() + kept.len(), are.len());
            let (before, after) = (gravest(&were), gravest(&are));
            prop_assert!(new.iter().all(|it| it.severity <= after[&it.identity()]));
            prop_assert!(kept.iter().all(|it| it.severity <= before[&it.identity()]));
        }

        #[test]
        fn condensing_keeps_the_gravest_of_each_fault(faults in any_faults()) {
            let condensed = condensed(faults.clone());
            prop_assert_eq!(gravest(&condensed), gravest(&faults));
            prop_assert_eq!(condensed.len(), gravest(&faults).len());
        }
    }
}

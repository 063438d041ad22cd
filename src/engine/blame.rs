//! The fourth step of a verdict: did the writes bring a fault in, bring it closer, or set it off?
//!
//! If they did, they are to blame for it, unless one of the [`EXCUSES`] applies.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::impact::{Impact, Severity};
use super::moves::{self, Moves, Set};
use crate::dns::{DnsPath, KUBELET_CONFIG, Provider};
use crate::objects::{FieldPath, Key, Kind, Object, Write};
use crate::rules::{Basis, Fault, Source, Timing, second_provider};

/// A reason why writes are not fully to blame for one fault.
pub struct Excuse {
    pub name: &'static str,
    /// The most severe that the fault can then be.
    at_most: Severity,
    /// These words go before the fault's summary.
    preface: &'static str,
    /// This takes the place of the fault's own fix, which would undo the writes.
    fix: Option<&'static str>,
    applies: fn(&Case<'_>, &Fault, Severity) -> bool,
}

const fn excuse(
    name: &'static str,
    at_most: Severity,
    applies: fn(&Case<'_>, &Fault, Severity) -> bool,
) -> Excuse {
    Excuse { name, at_most, preface: "", fix: None, applies }
}

/// The first excuse that applies is taken.
pub static EXCUSES: &[Excuse] = &[
    // Nodes have to be maintained, whatever runs on them.
    excuse("a write to a Node", Severity::Advice, |case, _, _| {
        case.writes.iter().all(|it| it.key.kind == Kind::Node)
    }),
    // Creating a Service may be the repair.
    excuse("a new Service", Severity::Advice, |case, _, _| {
        case.writes.iter().all(|it| it.key.kind == Kind::Service && it.old.is_none())
    }),
    // The namespace's deletion was judged already. To hold back its contents would only leave it stuck.
    excuse("a terminating namespace", Severity::Advice, |case, fault, _| {
        case.before
            .store
            .named(Kind::Namespace, "", &fault.subject.namespace)
            .is_some_and(|it| it.terminating)
    }),
    // GitOps tools dry-run every object of a set before they store any.
    Excuse {
        preface: "Unless another object of this apply fixes it: ",
        ..excuse("the dry run of a set", Severity::Advice, |case, fault, severity| {
            case.set.is_dry_run && fault.basis.spans_objects() && severity == Severity::Error
        })
    },
    // In a crowd only a few providers are examined, so the old faults of one that moves up would look new.
    excuse("a provider that was not examined", Severity::Advice, |case, fault, _| {
        let is_owner = |provider: &Provider<'_>| provider.identity == fault.owner;
        !case.writes_to(&fault.subject)
            && case.before.providers().any(is_owner)
            && !case.before.servers().any(|it| is_owner(it.provider))
    }),
    excuse("a first install", Severity::Advice, |case, fault, _| case.is_not_there_yet(fault)),
    excuse("a repair that uncovers it", Severity::Advice, |case, fault, _| case.was_hidden(fault)),
    // Strict mode must not stand in the way of a repair.
    excuse("a repair's warning", Severity::Advice, |case, _, severity| {
        case.is_repair && severity == Severity::Warning
    }),
    // An installer goes on after a refusal, and would most likely be refused the second half.
    Excuse {
        preface: "Until the provider is updated too: ",
        fix: Some("Update the provider's image or account next, or take this write back."),
        ..excuse("half of a move", Severity::Warning, |case, fault, _| {
            case.set.refused.is_none() && case.moves.start(fault)
        })
    },
    Excuse {
        preface: "Until the rollout ends: ",
        fix: Some("If the rollout stalls, roll the release back."),
        ..excuse("what a move leaves behind", Severity::Warning, |case, fault, _| {
            case.moves.leaves_behind(fault)
        })
    },
    Excuse {
        fix: Some("Delete the old one once the new one's pods are Ready."),
        ..excuse("a successor", Severity::Warning, |case, fault, _| case.moves.succeeds(fault))
    },
    // A change to kubelet-config reaches a node only when the node is upgraded or joins.
    excuse("a write to kubelet-config", Severity::Warning, |case, fault, _| {
        fault.basis == Basis::KubeletConfig && case.writes_to(&KUBELET_CONFIG)
    }),
];

/// A fault that writes, or a state, have to answer for.
pub struct Charge {
    pub fault: Fault,
    pub severity: Severity,
    /// The name of the excuse that lowered its severity.
    pub excuse: Option<&'static str>,
}

/// The writes, and what there was before them.
pub struct Case<'a> {
    writes: &'a [Write],
    before: &'a DnsPath<'a>,
    after: &'a DnsPath<'a>,
    set: Set<'a>,
    moves: Moves<'a>,
    /// The owner and cause of each fault in which something was missing.
    absences: HashSet<(&'a Key, &'static str)>,
    /// The owner and rule of each file that could not be read to its end.
    unreadable: HashSet<(&'a Key, &'static str)>,
    /// The writes remove an error.
    is_repair: bool,
}

/// The faults that the writes have to answer for, gravest first.
pub fn of_writes(
    writes: &[Write],
    (before, impacts_before): (&DnsPath<'_>, &[Impact<'_>]),
    (after, impacts_after): (&DnsPath<'_>, Vec<Impact<'_>>),
    set: Set<'_>,
) -> Vec<Charge> {
    fn errors<'i>(impacts: &'i [Impact<'_>]) -> HashSet<impl std::hash::Hash + Eq + 'i> {
        let errors = impacts.iter().filter(|impact| impact.severity == Severity::Error);
        errors.map(|Impact { fault, .. }| (fault.identity(), fault.revision.is_earlier)).collect()
    }
    let faults_before = || impacts_before.iter().map(|impact| &impact.fault);
    let case = Case {
        writes,
        before,
        after,
        set,
        moves: Moves {
            writes,
            after,
            set,
            broken_templates: broken_templates(&impacts_after, |_| true),
            unfinished: broken_templates(impacts_before, moves::is_unfinished),
        },
        absences: faults_before()
            .filter(|it| it.basis.is_absence())
            .map(|it| (&it.owner, it.cause))
            .collect(),
        unreadable: faults_before()
            .filter(|it| it.basis == Basis::Unreadable)
            .map(|it| (&it.owner, it.rule))
            .collect(),
        is_repair: !errors(impacts_before).is_subset(&errors(&impacts_after)),
    };
    let mut by_identity = HashMap::<_, Vec<_>>::default();
    impacts_before.iter().for_each(|old| by_identity.entry(old.fault.identity()).or_default().push(old));
    let (stored, new): (Vec<_>, Vec<_>) = impacts_after.into_iter().partition(|impact| {
        let alike = by_identity.get(&impact.fault.identity());
        alike.is_some_and(|alike| alike.iter().any(|old| case.is_no_worse(impact, old)))
    });
    // The revision of a pod that is removed may have no other pod, and then only the state before shows its faults.
    let removed = impacts_before.iter().filter(|old| old.set_off_by.is_some_and(|stop| stop.is_removal()));
    let mut obstacles: Vec<_> = stored.iter().chain(removed).collect();
    obstacles.sort_by_key(|obstacle| Reverse(obstacle.severity));
    let set_off: Vec<_> = obstacles.into_iter().filter_map(Impact::when_stored).collect();
    let blamed = new.into_iter().map(Impact::when_brought_in).chain(set_off);
    condensed(blamed.map(|(fault, severity)| case.charge(fault, severity)).collect())
}

/// Every fault of a state, gravest first. Files may be a part of the whole, so what they lack may be elsewhere.
pub fn of_state(path: &DnsPath<'_>, impacts: Vec<Impact<'_>>, source: Source) -> Vec<Charge> {
    let broken = broken_templates(&impacts, |_| true);
    let has_stand_in = |owner: &Key| {
        let is_sound =
            |it: &Provider<'_>| it.is_running() && it.ready() > 0 && !broken.contains(&it.identity);
        let mut crowds = path.services.iter().map(|service| &service.providers);
        crowds.any(|crowd| {
            crowd.iter().any(|it| it.identity == *owner)
                && crowd.iter().any(|it| it.identity != *owner && is_sound(it))
        })
    };
    let charge = |Impact { fault, severity, .. }| {
        let (severity, excuse) = if source == Source::Manifests && fault.basis.is_absence() {
            (Severity::Advice, Some("kept elsewhere"))
        } else if severity == Severity::Error && moves::is_unfinished(&fault) && has_stand_in(&fault.owner) {
            (Severity::Warning, Some("a successor"))
        } else {
            (severity, None)
        };
        Charge { fault, severity, excuse }
    };
    condensed(impacts.into_iter().map(charge).collect())
}

/// The providers whose template has an error of this sort.
fn broken_templates(impacts: &[Impact<'_>], is_wanted: fn(&Fault) -> bool) -> HashSet<Key> {
    let errors =
        impacts.iter().filter(|impact| impact.severity == Severity::Error).map(|impact| &impact.fault);
    let of_templates =
        errors.filter(|it| !it.revision.is_earlier && it.rule != second_provider::ID && is_wanted(it));
    of_templates.map(|fault| fault.owner.clone()).collect()
}

impl Case<'_> {
    fn charge(&self, mut fault: Fault, severity: Severity) -> Charge {
        let found = EXCUSES
            .iter()
            .find(|excuse| excuse.at_most < severity && (excuse.applies)(self, &fault, severity));
        fault.summary.insert_str(0, found.map_or("", |excuse| excuse.preface));
        match (found, self.set.refused) {
            (Some(Excuse { fix: Some(fix), .. }), _) => fault.fix = (*fix).to_owned(),
            (None, Some(refused)) if self.moves.start(&fault) => {
                fault.fix = format!(
                    "This can pass as half of a move, but not right after your write to {refused} was refused. Settle that one first."
                );
            }
            _ => {}
        }
        Charge {
            fault,
            severity: found.map_or(severity, |excuse| excuse.at_most),
            excuse: found.map(|it| it.name),
        }
    }

    /// Compares a fault after the writes with the same fault before them.
    fn is_no_worse(&self, new: &Impact<'_>, old: &Impact<'_>) -> bool {
        let enters_template = old.fault.revision.is_earlier && !new.fault.revision.is_earlier;
        let comes_closer = new.fault.timing > old.fault.timing && self.was_serving(&new.fault.owner);
        new.severity <= old.severity && !enters_template && !comes_closer
    }

    fn writes_to(&self, key: &Key) -> bool {
        self.writes.iter().any(|write| write.key == *key)
    }

    fn was_serving(&self, owner: &Key) -> bool {
        self.before.providers().any(|provider| provider.identity == *owner && provider.ready() > 0)
    }

    /// Whether what is missing was never there: its owner is new, or is still waiting for the rest of an install.
    fn is_not_there_yet(&self, fault: &Fault) -> bool {
        let (owner, before) = (&fault.owner, self.before);
        let existed = || {
            (!owner.kind.is_workload() && before.store.get(owner).is_some())
                || before.providers().any(|provider| provider.identity == *owner)
                || before.autoscalers().iter().any(|autoscaler| autoscaler.object.key == *owner)
        };
        let takes_nothing_away =
            self.writes.iter().all(|it| it.new.is_some() && (it.old.is_none() || it.key == *owner));
        let is_waiting = || self.absences.contains(&(owner, fault.cause)) && !self.was_serving(owner);
        fault.basis.is_absence() && (!existed() || (takes_nothing_away && is_waiting()))
    }

    /// Whether the fault's line was in the unread part of a file all along, and no running pod will take it up.
    fn was_hidden(&self, fault: &Fault) -> bool {
        let FieldPath::Text { key, line, .. } = &fault.reference.field_path else { return false };
        let [old, new] = [self.before, self.after].map(|path| {
            path.store
                .get(&fault.reference.object)
                .and_then(Object::config_map)
                .and_then(|it| it.text(key))
                .unwrap_or_default()
        });
        let was_written =
            || new.lines().nth(line.saturating_sub(1)).is_some_and(|line| old.contains(line.trim()));
        self.unreadable.contains(&(&fault.owner, fault.rule))
            && (fault.timing != Timing::Reload || !self.was_serving(&fault.owner))
            && was_written()
    }
}

/// Puts the gravest first, and says nothing twice: neither one fault, nor one sentence.
fn condensed(mut charges: Vec<Charge>) -> Vec<Charge> {
    charges.sort_by_key(|charge| Reverse(charge.severity));
    let (mut identities, mut sentences) = (HashSet::default(), HashSet::default());
    let is_news: Vec<_> = charges
        .iter()
        .map(|Charge { fault, .. }| {
            identities.insert(fault.identity()) && sentences.insert((fault.rule, &fault.summary))
        })
        .collect();
    charges.into_iter().zip(is_news).filter_map(|(charge, is_news)| is_news.then_some(charge)).collect()
}

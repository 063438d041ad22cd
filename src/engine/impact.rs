//! The third step of a verdict: when does a fault bite, and is that certain?

use super::moves;
use crate::dns::{Stop, Transition, Trigger};
use crate::rules::{Certainty, Fault, Timing, no_provider};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The fault is shown as a warning and never denied, not even in Strict mode.
    Advice,
    /// The fault is likely to do harm.
    Warning,
    /// The fault is certain to do harm, and is denied unless the policy lifts the denial.
    Error,
}

pub struct Impact<'a> {
    pub fault: Fault,
    /// How severe the fault is while no pod is stopped.
    pub severity: Severity,
    /// The writes stop pods that this fault keeps from coming back.
    pub set_off_by: Option<&'a Stop>,
}

impl<'a> Impact<'a> {
    pub fn of(fault: Fault, transition: &'a Transition) -> Self {
        let stop = transition.stop_of(&fault.owner);
        let is_obstacle = |stop: &&Stop| {
            fault.timing == Timing::Restart
                && fault.certainty >= Certainty::Presumed
                && !fault.revision.is_spare
                && fault.revision.is_earlier != stop.is_replaced_from_template
        };
        Self { severity: severity(&fault), set_off_by: stop.filter(is_obstacle), fault }
    }

    /// What the fault comes to if the writes bring it in. A fault that would leave time to notice it leaves none
    /// where the same writes stop every pod.
    pub fn when_brought_in(self) -> (Fault, Severity) {
        let Self { mut fault, severity, set_off_by } = self;
        let Some(stop) =
            set_off_by.filter(|stop| stop.survivors == 0 && !stop.is_removal() && severity < Severity::Error)
        else {
            return (fault, severity);
        };
        fault.summary += match stop.trigger {
            Trigger::LeavesNodes => {
                " The DaemonSet takes its pods from their nodes, so DNS would be gone in seconds."
            }
            _ => " This rollout stops the old pods first, so DNS would be gone in seconds.",
        };
        (fault, Severity::Error)
    }

    /// What the fault comes to if it was stored before the writes: nothing, unless they set it off.
    pub fn when_stored(&self) -> Option<(Fault, Severity)> {
        let stop = self.set_off_by.filter(|_| self.fault.certainty > Certainty::Presumed)?;
        // Half of a move was let through because its restart would be judged.
        let sets_off_move = stop.trigger == Trigger::Rollout
            && self.severity == Severity::Error
            && moves::is_unfinished(&self.fault);
        let is_outage = sets_off_move
            || stop.survivors == 0
                && match stop.trigger {
                    Trigger::Deletion => self.severity == Severity::Error,
                    // A pod may have to go for a node's sake. Whether a drain is held does not depend on the next pod.
                    Trigger::Eviction => false,
                    Trigger::Rollout | Trigger::LooserRollout | Trigger::LeavesNodes => true,
                };
        Some((
            no_provider::stored_fault(stop, &self.fault),
            if is_outage { Severity::Error } else { Severity::Warning },
        ))
    }
}

/// How severe a fault is in a state that nobody writes to.
pub fn severity(fault: &Fault) -> Severity {
    match fault.certainty {
        Certainty::Remark => Severity::Advice,
        Certainty::Certain if !fault.revision.is_spare => Severity::Error,
        _ => Severity::Warning,
    }
}

//! The verdict, for `serve`, `check`, `audit`, `approve` and `undo` alike. It does no I/O.
//!
//! ```text
//! state before ─┐                ┌─ faults before ─┐
//!               ├─> Transition ──┤                 ├─> impact ─> blame ─> ruling ─> Verdict
//! writes ───────┘                └─ faults after ──┘
//! ```
//!
//! Each step has a file of its own. That of the `Transition` is in `dns`, because rules read it too.
//!
//! Where memory cannot be trusted, [`reads`] says as data what to read live before evaluating again.

mod blame;
mod change;
mod evaluate;
mod faults;
mod impact;
mod moves;
mod order;
mod overrides;
mod reads;
mod ruling;
#[cfg(test)]
mod tests;
mod verdict;

pub use change::Change;
pub use evaluate::{Request, evaluate, finding_for, holder_of_creations, mutate, standing};
pub use impact::Severity;
pub use moves::Set;
pub use order::{Rehearsal, Step, is_blocking, running};
pub use overrides::{newly_approved, newly_overridden, override_flaws};
pub use reads::{Read, reads};
pub use ruling::{Finding, Lift, Ruling, is_override_over};
pub use verdict::{Outcome, Verdict};

use crate::policy::{self, Policy};

/// Reads a policy file, whose rule ids must be those of the rules.
pub fn parse_policy(text: &str) -> Result<Policy, policy::Error> {
    Policy::parse(text, &crate::rules::ids())
}

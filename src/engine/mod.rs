//! The verdict, for the webhook, `audit` and `check` alike. It does no I/O.
//!
//! ```text
//! evaluate:  changes ─> writes ─> findings(after) - findings(before) ─> rulings
//! standing:                       findings(state)                    ─> rulings
//! ```
//!
//! Where memory cannot be trusted, [`reads`] says as data what to read live before evaluating again.

mod change;
mod difference;
mod evaluate;
mod overrides;
mod reads;
mod ruling;
#[cfg(test)]
mod tests;
mod verdict;

pub use change::Change;
pub use evaluate::{Request, evaluate, mutate, standing};
pub use overrides::{newly_overridden, override_flaws};
pub use reads::{Read, reads};
pub use ruling::{Lift, Ruling, is_override_over, rule_on};
pub use verdict::{Outcome, Verdict};

use crate::policy::{self, Policy};

/// Reads a policy file, whose rule ids must be those of the rules.
pub fn parse_policy(text: &str) -> Result<Policy, policy::Error> {
    Policy::parse(text, &crate::rules::ids())
}

//! The second step of a verdict: what is wrong with one state?

use crate::policy::Mode;
use crate::rules::{Context, Fault, RULES};

/// Runs every rule that the policy has not disabled.
pub fn find(context: &Context<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for rule in RULES.iter().filter(|rule| context.policy.mode(rule.id) != Mode::Disabled) {
        (rule.check)(context, &mut faults);
    }
    faults
}

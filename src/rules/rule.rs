//! What a rule is made of.

use super::context::Context;
use super::example::Example;
use super::fault::Fault;

pub struct Rule {
    pub id: &'static str,
    /// The fault, in one line.
    pub summary: &'static str,
    /// Markdown, for `dnsguard explain` and the rule reference.
    pub explanation: &'static str,
    pub example: Example,
    pub check: fn(&Context<'_>, &mut Vec<Fault>),
}

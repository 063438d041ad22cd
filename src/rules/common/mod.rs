//! Findings that more than one rule makes.

pub mod corefile;
pub mod unserved;

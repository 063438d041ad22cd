//! Findings that more than one rule makes.

pub mod corefile;
pub mod coverage;
pub mod next_pod;
pub mod place;
pub mod unserved;

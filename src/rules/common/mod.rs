//! Findings that more than one rule makes.

pub mod corefile;
pub mod coverage;
pub mod place;
pub mod unserved;
pub mod next_pod;

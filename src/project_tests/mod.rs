//! Tests of the project as a whole.

mod generated;
mod imports;
mod package;
mod truth;

//! Review in, response out.
//!
//! A [`Review`] is decoded from the request's body, [`judge`]d against a view of the cluster, and the
//! policy turns the findings into a [`Verdict`], which is encoded as the response.

mod judge;
mod limits;
mod message;
mod request;
mod response;
mod review;
#[cfg(test)]
mod tests;
mod verdict;

pub use judge::{Judgement, Presence, Shift, judge};
pub use limits::is_heavy;
pub use message::headline;
pub use review::{BadReview, Review};
pub use verdict::{Outcome, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Webhook {
    Validate,
    Mutate,
}

//! The review's wire types: a [`Review`] is decoded from a request's body, and answered with a verdict.

mod limits;
mod message;
mod options;
mod recollection;
mod request;
mod response;
mod review;
#[cfg(test)]
mod tests;

pub use limits::is_heavy;
pub use message::{denial, headline, warnings};
pub use options::{AUDIT_GRACE_PERIOD, AUDIT_MANAGER};
pub use recollection::{read_recollection, recollections};
pub use review::{BadReview, PROBE_ANSWER, PROBE_NAME, Review};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Webhook {
    Validate,
    Mutate,
}

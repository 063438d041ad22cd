//! The review's wire types: a [`Review`] is decoded from a request's body, and answered with a verdict.

mod greeting;
mod limits;
mod message;
mod options;
mod request;
mod response;
mod review;
#[cfg(test)]
mod tests;

pub use greeting::{GuardNews, PROBE_ANSWER, PROBE_NAME};
pub use message::{denial, headline, warnings};
pub use options::{AUDIT_GRACE_PERIOD, AUDIT_MANAGER, UNDO_GRACE_PERIOD, UNDO_MANAGER};
pub use review::{BadReview, Review};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Webhook {
    Validate,
    Mutate,
}

impl Webhook {
    /// The first segment of its path.
    pub fn name(self) -> &'static str {
        if self == Self::Validate { "validate" } else { "mutate" }
    }
}

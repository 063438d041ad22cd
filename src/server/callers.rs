//! Who sent a review. Any pod can reach the webhook's port, and only the API server may learn or cause anything.

use std::sync::Arc;

use crate::admission::Webhook;
use crate::cluster::Cache;
use crate::cluster::webhook_tokens::WebhookTokens;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    ApiServer,
    /// It has no token, but the API server may have none either. Its writes are judged, with no details and no effects.
    Unverified,
    /// It has no token, and the API server has. Only the webhook that fails closed calls like this in earnest.
    Stranger,
}

pub enum Callers {
    /// TLS has checked each caller's certificate, or there is no cluster to protect.
    AllTrusted,
    ByToken(Arc<WebhookTokens>, Arc<Cache>),
}

impl Callers {
    /// `path` is that of the request, such as `/validate/TOKEN`.
    pub fn identify(&self, path: &str) -> (Webhook, Caller) {
        let mut segments = path.split('/').skip(1);
        let webhook =
            if segments.next() == Some(Webhook::Mutate.name()) { Webhook::Mutate } else { Webhook::Validate };
        let caller = match self {
            Self::AllTrusted => Caller::ApiServer,
            Self::ByToken(tokens, _)
                if segments.next().is_some_and(|token| tokens.accepts(webhook, token)) =>
            {
                Caller::ApiServer
            }
            // A replica that has lost its watches cannot know whether the token has changed.
            Self::ByToken(tokens, cache) if tokens.are_in_force(webhook) && cache.staleness().is_zero() => {
                Caller::Stranger
            }
            Self::ByToken(..) => Caller::Unverified,
        };
        (webhook, caller)
    }

    pub fn can_verify(&self) -> bool {
        match self {
            Self::AllTrusted => true,
            Self::ByToken(tokens, _) => tokens.are_complete(),
        }
    }
}

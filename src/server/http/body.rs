//! Reads request bodies within one budget of memory.
//!
//! An ordinary review is small, and never waits. A large one reserves its whole length first, so that many
//! at once take turns and none is left half read.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// What each connection may hold without a reservation.
const SMALL: usize = 64 << 10;
/// glibc keeps freed blocks of up to 32 MiB, for each thread, and hands larger ones straight back to the
/// kernel. Only the pages that are written count as memory.
const LARGE_CAPACITY: usize = 33 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a large body may take to arrive once it has its share, since others may be waiting for that.
const TURN: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the body is larger than {0} bytes")]
    TooLarge(usize),
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("the body cannot be read: {0}")]
    Broken(#[from] hyper::Error),
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

pub struct Bodies {
    limit: usize,
    budget: Arc<Semaphore>,
}

/// A large body, which keeps its share for as long as it is kept itself.
struct Reserved {
    body: Vec<u8>,
    _share: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Reserved {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

impl Bodies {
    /// All large bodies together may hold a little more than the `limit` on one. Judging them takes about as much again.
    pub fn new(limit: usize) -> Self {
        Self { limit, budget: Arc::new(Semaphore::new(limit + (1 << 20))) }
    }

    pub async fn receive(&self, mut body: Incoming) -> Result<Bytes, Refusal> {
        let outcome = timeout(TIMEOUT, self.read(&mut body)).await.unwrap_or(Err(Refusal::TooSlow));
        if let Err(Refusal::TooLarge(_)) = outcome {
            // Closing on a client that is still sending resets the connection before it reads the 413.
            tokio::spawn(timeout(TIMEOUT, async move { while let Ok(Some(_)) = next(&mut body).await {} }));
        }
        outcome
    }

    async fn read(&self, body: &mut Incoming) -> Result<Bytes, Refusal> {
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let most = declared.unwrap_or(self.limit);
        if most > self.limit {
            return Err(Refusal::TooLarge(self.limit));
        }

        // A client must send this much before it reserves anything: declaring a length costs it nothing.
        let mut start = Vec::new();
        while start.len() <= SMALL.min(self.limit) {
            match next(body).await? {
                None => return Ok(start.into()),
                Some(chunk) if Some(chunk.len()) == declared => return Ok(chunk),
                Some(chunk) => start.extend_from_slice(&chunk),
            }
        }
        let share =
            Arc::clone(&self.budget).acquire_many_owned(most.try_into().unwrap_or(u32::MAX)).await.ok();
        let whole = timeout(TURN, self.read_rest(body, start)).await.unwrap_or(Err(Refusal::TooSlow))?;
        Ok(Bytes::from_owner(Reserved { body: whole, _share: share }))
    }

    async fn read_rest(&self, body: &mut Incoming, start: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        let mut whole = Vec::with_capacity(LARGE_CAPACITY);
        whole.extend(start);
        while whole.len() <= self.limit {
            let Some(chunk) = next(body).await? else { return Ok(whole) };
            whole.extend_from_slice(&chunk);
        }
        Err(Refusal::TooLarge(self.limit))
    }
}

async fn next(body: &mut Incoming) -> Result<Option<Bytes>, hyper::Error> {
    // Trailers are the only other kind of frame, and the last.
    Ok(body.frame().await.transpose()?.and_then(|frame| frame.into_data().ok()))
}

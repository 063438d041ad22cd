//! Reads from the API server what the engine asks for.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use kube::Client;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::objects::{self, Collection};
use crate::engine::Read;
use crate::objects::{Key, Object, Store};

/// For all reviews together. Each request under way holds a connection to the API server.
const MAX_REQUESTS: usize = 12;
/// For the objects of all reviews that wait, and for what they have read that memory lacks.
const MAX_HELD: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the reviews under way hold {} MiB", MAX_HELD >> 20)]
    Full,
    #[error(transparent)]
    Api(#[from] kube::Error),
}

pub struct LiveReader {
    client: Client,
    requests: Semaphore,
    bytes: Semaphore,
}

/// What the API server has under one key, and the share of memory that it takes.
type Found<'a> = (Key, Option<(Object, SemaphorePermit<'a>)>);

impl LiveReader {
    pub fn new(client: Client) -> Self {
        let [requests, bytes] = [MAX_REQUESTS, MAX_HELD].map(Semaphore::new);
        Self { client, requests, bytes }
    }

    /// A share of memory, to be kept for as long as `object` is.
    pub fn hold(&self, object: &Object) -> Result<SemaphorePermit<'_>, ReadError> {
        self.bytes
            .try_acquire_many(object.weight().try_into().unwrap_or(u32::MAX))
            .map_err(|_| ReadError::Full)
    }

    pub async fn get(&self, key: &Key) -> kube::Result<Option<Object>> {
        let _permit = self.requests.acquire().await;
        objects::get(&self.client, key).await
    }

    /// Brings `store` up to date in all that `reads` cover. Returns the shares to keep for as long as it is.
    pub async fn refresh(
        &self,
        store: &mut Store,
        reads: &[Read],
    ) -> Result<Vec<SemaphorePermit<'_>>, ReadError> {
        let memory = &store.clone();
        let news = try_join_all(reads.iter().map(|read| self.read(memory, read))).await?;
        let mut shares = Vec::new();
        for (key, found) in news.into_iter().flatten() {
            let (object, share) = found.unzip();
            store.set(&key, object.map(Arc::new));
            shares.extend(share);
        }
        Ok(shares)
    }

    /// Returns only the objects that differ from `memory`, which are usually none.
    async fn read(&self, memory: &Store, read: &Read) -> Result<Vec<Found<'_>>, ReadError> {
        let _permit = self.requests.acquire().await;
        let mut news = Vec::new();
        let mut compare = |object: Object| {
            if !memory.get(&object.key).is_some_and(|it| it.version == object.version && !it.is_trimmed) {
                let share = self.hold(&object)?;
                news.push((object.key.clone(), Some((object, share))));
            }
            Ok::<_, ReadError>(())
        };
        let vanished = match read {
            Read::Get(key) => {
                let found = objects::get(&self.client, key).await?.map(compare);
                found.transpose()?.map_or_else(|| [key.clone()].into(), |()| HashSet::new())
            }
            Read::List { kind, namespace, labels } => {
                let collection = Collection::of(*kind, namespace);
                // A list by label is only there to add: the pods that memory has are read by name.
                let mut unseen: HashSet<_> =
                    labels.is_empty().then(|| collection.keys(memory)).into_iter().flatten().collect();
                let labels = Some(labels.clone()).filter(|it| !it.is_empty());
                let take = |object: Object| {
                    unseen.remove(&object.key);
                    compare(object)
                };
                collection.list(&self.client, labels, take).await?;
                unseen
            }
        };
        news.extend(vanished.into_iter().map(|key| (key, None)));
        Ok(news)
    }
}

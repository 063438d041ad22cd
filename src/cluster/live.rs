//! Reads from the API server what the engine asks for.

use std::sync::Arc;

use futures_util::future::try_join_all;
use kube::Client;
use tokio::sync::Semaphore;

use super::objects::{self, Collection};
use crate::engine::Read;
use crate::objects::{Key, Object, Store};

/// For all reviews together. Each request under way holds a connection to the API server.
const MAX_REQUESTS: usize = 24;

pub struct LiveReader {
    client: Client,
    requests: Semaphore,
}

impl LiveReader {
    pub fn new(client: Client) -> Self {
        Self { client, requests: Semaphore::new(MAX_REQUESTS) }
    }

    pub async fn get(&self, key: &Key) -> kube::Result<Option<Object>> {
        let _permit = self.requests.acquire().await;
        objects::get(&self.client, key).await
    }

    /// Brings `store` up to date in all that `reads` cover.
    pub async fn refresh(&self, store: &mut Store, reads: &[Read]) -> kube::Result<()> {
        let memory = &store.clone();
        let found = try_join_all(reads.iter().map(|read| self.read(memory, read))).await?;
        found.into_iter().flatten().for_each(|(key, object)| store.set(&key, object.map(Arc::new)));
        Ok(())
    }

    async fn read(&self, memory: &Store, read: &Read) -> kube::Result<Vec<(Key, Option<Object>)>> {
        match read {
            Read::Get(key) => Ok(vec![(key.clone(), self.get(key).await?)]),
            Read::List { kind, namespace, labels } => {
                let _permit = self.requests.acquire().await;
                let collection = Collection::of(*kind, namespace);
                let listed =
                    collection.list(&self.client, Some(labels.clone()).filter(|it| !it.is_empty())).await?;
                // A list by label is only there to add: the pods that memory has are read by name.
                let vanished = if labels.is_empty() { collection.keys(memory) } else { Vec::new() };
                let listed = listed.into_iter().map(|object| (object.key.clone(), Some(object)));
                Ok(vanished.into_iter().map(|key| (key, None)).chain(listed).collect())
            }
        }
    }
}

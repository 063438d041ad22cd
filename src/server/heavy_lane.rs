//! Where the few heavy reviews are judged: one at a time, on a thread of their own.
//!
//! A body can decode to a hundred times its size, and the allocator keeps the most that each thread has used.
//! One lane pays for that once, and ordinary reviews never wait behind it.

use std::future::pending;
use std::sync::Arc;

use tokio::runtime::{Builder, Handle};
use tokio::sync::Semaphore;
use tokio::task::JoinError;

pub struct HeavyLane {
    thread: Handle,
    turn: Arc<Semaphore>,
}

impl HeavyLane {
    pub fn start() -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let thread = runtime.handle().clone();
        std::thread::Builder::new().name("heavy".into()).spawn(move || runtime.block_on(pending::<()>()))?;
        Ok(Self { thread, turn: Arc::new(Semaphore::new(1)) })
    }

    /// A caller that gives up while it waits costs the lane nothing.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, JoinError> {
        let turn = Arc::clone(&self.turn).acquire_owned().await;
        let in_turn = async move {
            let _turn = turn;
            work.await
        };
        self.thread.spawn(in_turn).await
    }
}

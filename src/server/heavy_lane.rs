//! Where the few heavy reviews are judged: one at a time, on a thread of their own.
//!
//! A body can decode to a hundred times its size, and the allocator keeps the most that each thread has used.
//! One lane pays for that once, and ordinary reviews never wait behind it.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::poll_immediate;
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

    /// A caller that gives up while it waits costs the lane nothing. The turn ends when `work` first has to wait, so
    /// live reads overlap.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, JoinError> {
        let turn = Arc::clone(&self.turn).acquire_owned().await;
        let in_turn = async move {
            let mut work = pin!(work);
            let at_once = poll_immediate(&mut work).await;
            drop(turn);
            match at_once {
                Some(outcome) => outcome,
                None => work.await,
            }
        };
        self.thread.spawn(in_turn).await
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_that_waits_lets_the_next_in() {
        let (lane, (sender, receiver)) = (HeavyLane::start().unwrap(), oneshot::channel());
        let both =
            async { tokio::join!(biased; lane.run(receiver), lane.run(async { sender.send("next") })) };
        let (first, _) = tokio::time::timeout(std::time::Duration::from_secs(60), both).await.unwrap();
        assert_eq!(first.unwrap(), Ok("next"));
    }
}

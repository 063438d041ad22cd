//! Background work that the process cannot do without.
//!
//! A replica whose watch or certificate renewal has died would look healthy and judge from stale memory. So each
//! such task is started here, and `serve` ends with a failure when one returns or panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::task::AbortHandle;

static DEATHS: LazyLock<watch::Sender<Vec<Died>>> = LazyLock::new(watch::Sender::default);

#[derive(Clone, Copy, PartialEq, Debug, thiserror::Error)]
#[error("the background task {name} {how}")]
pub struct Died {
    name: &'static str,
    how: &'static str,
}

/// Runs `task` on the current runtime. The only good way for it to end is to be aborted.
pub fn spawn(name: &'static str, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
    let supervised = AssertUnwindSafe(task).catch_unwind().map(move |outcome| record(name, &outcome));
    tokio::spawn(supervised).abort_handle()
}

/// Runs `work` on a thread of its own, for the rest of the process's life.
pub fn spawn_thread(name: &'static str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let supervised = move || record(name, &catch_unwind(AssertUnwindSafe(work)));
    std::thread::Builder::new().name(name.to_owned()).spawn(supervised).map(drop)
}

/// A runtime with a thread of its own, for tasks that must hold up no others.
pub fn spawn_runtime(name: &'static str) -> std::io::Result<tokio::runtime::Handle> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    spawn_thread(name, move || runtime.block_on(std::future::pending())).map(|()| handle)
}

/// Waits until a task has died, now or earlier.
pub async fn first_death() -> Died {
    let mut deaths = DEATHS.subscribe();
    loop {
        if let Some(first) = deaths.borrow_and_update().first() {
            return *first;
        }
        // The sender is static, so this cannot fail.
        deaths.changed().await.ok();
    }
}

fn record(name: &'static str, outcome: &std::thread::Result<()>) {
    let how = if outcome.is_ok() { "returned" } else { "panicked" };
    tracing::error!(task = name, how, "a background task has died");
    DEATHS.send_modify(|deaths| deaths.push(Died { name, how }));
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn death_of(name: &str) -> String {
        let find = |deaths: &Vec<Died>| deaths.iter().find(|died| died.name == name).copied();
        let mut deaths = DEATHS.subscribe();
        let deaths = deaths.wait_for(|deaths| find(deaths).is_some()).await.unwrap();
        find(&deaths).unwrap().to_string()
    }

    #[tokio::test]
    async fn a_task_or_thread_that_ends_is_named_and_one_that_is_aborted_is_not() {
        let aborted = spawn("aborted", std::future::pending());
        aborted.abort();
        spawn("short", async {});
        spawn("faulty", async { panic!("on purpose") });
        spawn_thread("thread", || panic!("on purpose")).unwrap();

        assert_eq!(death_of("short").await, "the background task short returned");
        assert_eq!(death_of("faulty").await, "the background task faulty panicked");
        assert_eq!(death_of("thread").await, "the background task thread panicked");
        assert_eq!(first_death().await, DEATHS.borrow()[0]);
        assert!(aborted.is_finished() && DEATHS.borrow().iter().all(|died| died.name != "aborted"));
    }
}

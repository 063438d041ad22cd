//! Notices that files have changed.
//!
//! Polling sees what inotify makes hard: the kubelet's symlink swap, a rename over the file, and a file that goes away
//! and comes back.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::tasks;

const INTERVAL: Duration = Duration::from_millis(500);

/// For the rest of the process's life, calls `changed` once with each new outcome of `read`.
pub fn follow<T: PartialEq + Clone + Send + 'static>(
    first: T,
    read: impl Fn() -> Result<T> + Send + 'static,
    changed: impl Fn(Result<T>) + Send + 'static,
) -> Result<()> {
    let mut debouncer = Debouncer::new(Ok(first));
    let poll = move || {
        loop {
            std::thread::sleep(INTERVAL);
            if let Some(outcome) = debouncer.observe(read().map_err(|error| format!("{error:#}"))) {
                changed(outcome.map_err(anyhow::Error::msg));
            }
        }
    };
    tasks::spawn_thread("reload", poll).context("cannot start a thread")
}

/// Reports a value once it has been seen twice running. A file caught in the middle of a write may be valid,
/// and mean something else.
struct Debouncer<T> {
    reported: T,
    latest: T,
}

impl<T: PartialEq + Clone> Debouncer<T> {
    fn new(first: T) -> Self {
        Self { reported: first.clone(), latest: first }
    }

    fn observe(&mut self, seen: T) -> Option<T> {
        if seen != self.latest {
            self.latest = seen;
            return None;
        }
        (seen != self.reported).then(|| {
            self.reported = seen.clone();
            seen
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_reported_once_and_a_half_written_file_never() {
        let mut debouncer = Debouncer::new("old");
        let seen = ["old", "", "new", "new", "new", "", "new", "new"];
        let reported: Vec<_> = seen.into_iter().filter_map(|text| debouncer.observe(text)).collect();
        assert_eq!(reported, ["new"]);
    }
}

//! Waiting for a condition, never for a time.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// Generous, since it is spent only by a test that fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// Returns the first `Ok`. If none comes, panics with the last error.
#[track_caller]
pub fn wait_for<T, E: Display>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}: {error}"),
        }
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(25), Duration::from_secs(1)));
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()).ok_or("it never held"));
}

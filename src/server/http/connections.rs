//! A bounded set of connections, from which clients that stall cannot shut others out.
//!
//! When every slot is taken, a new connection gets the slot of the client that has kept us waiting longest. One sweep a
//! second enforces the timeouts, so a request sets no timer for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

/// How long a client has to send its first byte, and then again for the TLS handshake and first request headers together.
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
/// This is longer than the 90 s after which the API server closes an idle connection itself. If we closed first, a
/// request could already be on its way.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a client that uses TLS may keep us waiting before it counts as stalled.
pub const GRACE: Duration = Duration::from_millis(250);
/// The same limit for a client that needs no reply from us to go on. It is short because a flood leaves the kernel's
/// queue at one full set of connections in this time, and a kubelet probe waits behind all of them.
pub const SHORT_GRACE: Duration = Duration::from_millis(25);
/// How long shutdown waits for requests in progress. It equals the webhook's timeout, after which nobody wants the answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
const RECHECK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Phase {
    /// Waiting for the first byte.
    Silent,
    /// Waiting for a request from a client that is new, or whose last request was refused.
    Unproven,
    Receiving,
    Answering,
    /// Waiting for a request from a client whose last one was good.
    Idle,
}

#[derive(Clone, Copy)]
struct Activity {
    phase: Phase,
    since: Instant,
}

struct OpenConnection {
    activity: Arc<Mutex<Activity>>,
    task: AbortHandle,
}

pub struct Connections {
    free_slots: Arc<Semaphore>,
    grace: Duration,
    open: Mutex<Vec<OpenConnection>>,
    crowded: AtomicBool,
    draining: AtomicBool,
}

/// A connection's share of the limit, released on drop.
pub struct Slot {
    activity: Arc<Mutex<Activity>>,
    connections: Arc<Connections>,
    _permit: OwnedSemaphorePermit,
}

impl Slot {
    pub fn enter(&self, phase: Phase) {
        *self.activity.lock() = Activity { phase, since: Instant::now() };
    }

    /// Keep-alive is off while draining, and while a new connection waits for a slot, so that busy clients take turns with it.
    pub fn may_keep_alive(&self) -> bool {
        let Connections { crowded, draining, .. } = &*self.connections;
        !crowded.load(Ordering::Relaxed) && !draining.load(Ordering::Relaxed)
    }
}

impl Connections {
    pub fn new(limit: usize, grace: Duration) -> Self {
        let free_slots = Arc::new(Semaphore::new(limit));
        Self { free_slots, grace, open: Mutex::default(), crowded: false.into(), draining: false.into() }
    }

    /// Takes a slot, evicting a stalled connection if it must, and spawns the connection's task.
    pub async fn admit<F>(self: &Arc<Self>, connection: impl FnOnce(Slot) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut permit = self.free_slots.clone().try_acquire_owned().ok();
        let permit = loop {
            if let Some(permit) = permit {
                break permit;
            }
            self.crowded.store(true, Ordering::Relaxed);
            // Other tasks first read what has arrived, so that no client is evicted for a delay of ours.
            tokio::task::yield_now().await;
            self.evict();
            permit =
                timeout(RECHECK, self.free_slots.clone().acquire_owned()).await.ok().and_then(Result::ok);
        };
        self.crowded.store(false, Ordering::Relaxed);

        let activity = Arc::new(Mutex::new(Activity { phase: Phase::Silent, since: Instant::now() }));
        let slot = Slot { activity: activity.clone(), connections: self.clone(), _permit: permit };
        let task = tokio::spawn(connection(slot)).abort_handle();
        let mut open = self.open.lock();
        open.retain(|entry| !entry.task.is_finished());
        open.push(OpenConnection { activity, task });
    }

    fn evict(&self) {
        let mut open = self.open.lock();
        open.retain(|entry| !entry.task.is_finished());
        let activities = open.iter().map(|entry| *entry.activity.lock());
        if let Some(index) = longest_stalled(activities, self.grace, Instant::now()) {
            open.swap_remove(index).task.abort();
        }
    }

    pub async fn close_overdue(self: Arc<Self>) {
        loop {
            sleep(Duration::from_secs(1)).await;
            self.close(|activity| is_overdue(activity.phase, activity.since.elapsed()));
        }
    }

    pub fn stop_keeping_alive(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    /// Closes the connections with no request in hand, and waits for the others to be answered.
    pub async fn finish(&self) {
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        while !self.open.lock().is_empty() && Instant::now() < deadline {
            self.close(|activity| {
                !matches!(activity.phase, Phase::Receiving | Phase::Answering)
                    && activity.since.elapsed() > GRACE
            });
            sleep(RECHECK).await;
        }
    }

    fn close(&self, is_due: impl Fn(Activity) -> bool) {
        self.open.lock().retain(|entry| {
            if is_due(*entry.activity.lock()) {
                entry.task.abort();
            }
            !entry.task.is_finished()
        });
    }
}

fn is_overdue(phase: Phase, age: Duration) -> bool {
    match phase {
        Phase::Silent | Phase::Unproven => age > OPENING_TIMEOUT,
        Phase::Idle => age > IDLE_TIMEOUT,
        // Reading a body has its own timeout, which can answer 408. Each live read from the API server has one too.
        Phase::Receiving | Phase::Answering => false,
    }
}

/// Picks the connection to evict. The API server's kept-alive connections are idle for long but matter most, so idle
/// ones are evicted only when they outnumber the rest.
fn longest_stalled(
    activities: impl Iterator<Item = Activity>,
    grace: Duration,
    now: Instant,
) -> Option<usize> {
    let (idle, others): (Vec<_>, Vec<_>) = activities
        .enumerate()
        .filter(|(_, activity)| activity.phase != Phase::Answering)
        .partition(|(_, activity)| activity.phase == Phase::Idle);
    let candidates = if idle.len() > others.len() { idle } else { others };
    let has_stalled = |Activity { phase, since }: Activity| {
        now.duration_since(since) > if phase == Phase::Silent { SHORT_GRACE } else { grace }
    };
    let stalled = candidates.into_iter().filter(|(_, activity)| has_stalled(*activity));
    stalled.min_by_key(|(_, activity)| activity.since).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::Phase::*;
    use super::*;

    /// Which of these connections is evicted. Each is given as its phase and the milliseconds spent in it.
    fn evicted(connections: &[(Phase, u64)]) -> Option<usize> {
        let now = Instant::now() + Duration::from_secs(60);
        let activity = |&(phase, age)| Activity { phase, since: now - Duration::from_millis(age) };
        longest_stalled(connections.iter().map(activity), GRACE, now)
    }

    #[test]
    fn a_stalled_client_gives_way_before_an_idle_api_server() {
        assert_eq!(evicted(&[(Idle, 50_000), (Unproven, 400), (Receiving, 900)]), Some(2));
    }

    #[test]
    fn an_idle_connection_is_closed_but_only_after_the_api_server_would_have() {
        assert_eq!(
            [90, 120, 121].map(|age| is_overdue(Idle, Duration::from_secs(age))),
            [false, false, true]
        );
    }

    #[test]
    fn idle_connections_give_way_when_they_are_the_crowd() {
        assert_eq!(evicted(&[(Idle, 500), (Idle, 700), (Unproven, 900)]), Some(1));
    }

    #[test]
    fn a_client_that_has_sent_nothing_gives_way_sooner_than_one_in_a_handshake() {
        assert_eq!(evicted(&[(Unproven, 200), (Silent, 30), (Silent, 10)]), Some(1));
        assert_eq!(evicted(&[(Unproven, 200), (Silent, 10)]), None);
    }

    #[test]
    fn neither_a_prompt_client_nor_one_being_answered_gives_way() {
        assert_eq!(evicted(&[(Answering, 2_000), (Unproven, 100), (Receiving, 5)]), None);
    }
}

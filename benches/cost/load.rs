//! Sending reviews to a server that has one core, from another core.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::capture::Review;
use crate::report::micros;
use crate::support::Process;
use crate::support::https::{Client, Connection, head};

const CONNECTIONS: usize = 16;
const WARM_UP: Duration = Duration::from_millis(200);
const CPU_ROUND: Duration = Duration::from_secs(1);

static CORES: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let allowed = sched_getaffinity(None).unwrap();
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    assert!(cores.len() >= 2, "the benchmark needs two cores");
    cores
});

/// A process that `start` starts stays on the core that servers get.
pub fn on_server_core<T>(start: impl FnOnce() -> T) -> T {
    on_core(CORES[CORES.len() - 1], start)
}

fn on_core<T>(core: usize, work: impl FnOnce() -> T) -> T {
    let (before, mut only) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    only.set(core);
    sched_setaffinity(None, &only).unwrap();
    let outcome = work();
    sched_setaffinity(None, &before).unwrap();
    outcome
}

pub struct Server<'a> {
    pub process: &'a Process,
    pub client: Client,
    /// Its one path, unless it has dnsguard's two.
    pub path: Option<&'static str>,
    pub judges: bool,
}

impl Server<'_> {
    /// Its CPU time for one review, in µs, with a request in flight on each of the connections.
    pub fn cpu_per_review(&self, review: &Review) -> f64 {
        let mut exchange = Exchange::checked(self, review);
        let mut connections: Vec<_> = (0..CONNECTIONS).map(|_| self.client.connect().unwrap()).collect();
        let mut run = |period| {
            let (start, sent_before) = (Instant::now(), exchange.sent);
            connections.iter_mut().for_each(|connection| exchange.send(connection));
            while start.elapsed() < period {
                for connection in &mut connections {
                    exchange.receive(connection);
                    exchange.send(connection);
                }
            }
            connections.iter_mut().for_each(|connection| exchange.receive(connection));
            exchange.sent - sent_before
        };
        on_core(CORES[0], || {
            run(WARM_UP);
            let before = self.process.cpu();
            let reviews = run(CPU_ROUND);
            micros(self.process.cpu() - before) / f64::from(reviews)
        })
    }
}

/// One review, sent again and again under new uids, as no two real requests are alike.
struct Exchange {
    request: String,
    uid_at: usize,
    sent: u32,
    answer_length: usize,
}

impl Exchange {
    fn checked(server: &Server, review: &Review) -> Self {
        let path = server.path.unwrap_or(review.path);
        let answer = server.client.post(path, &review.body);
        if server.judges {
            review.check(&answer);
        }
        let request = head(path, review.body.len()) + &review.body;
        Self {
            uid_at: request.find(&review.uid).unwrap(),
            request,
            sent: 0,
            answer_length: answer.body.len(),
        }
    }

    fn send(&mut self, connection: &mut Connection) {
        self.sent += 1;
        self.request.replace_range(self.uid_at..self.uid_at + 8, &format!("{:08x}", self.sent));
        connection.send(&self.request).unwrap();
    }

    fn receive(&self, connection: &mut Connection) {
        let answer = connection.receive().unwrap();
        assert!(
            answer.status == 200 && answer.body.len() == self.answer_length,
            "the answer changed: {answer:?}"
        );
    }
}

//! Holds lines for a thread that writes them, so that a full pipe or a slow disk never holds up a review.
//!
//! tracing-appender would do, but that it wakes its thread for every line, which costs more than a review.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Lines past this are dropped, and counted.
const MAX_BYTES: usize = 1 << 20;
/// Between writes.
const PAUSE: Duration = Duration::from_millis(10);
const LAST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Spool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    dropped: u64,
    is_writing: bool,
}

impl Spool {
    pub fn start(sink: impl Write + Send + 'static) -> io::Result<Arc<Self>> {
        let spool = Arc::new(Self::default());
        let own = Arc::clone(&spool);
        std::thread::Builder::new().name("log".to_owned()).spawn(move || own.write_out(sink))?;
        Ok(spool)
    }

    pub fn push(&self, line: &[u8]) {
        let mut state = self.state.lock();
        if state.lines.len() >= MAX_BYTES {
            state.dropped += 1;
            return;
        }
        state.lines.extend_from_slice(line);
        self.changed.notify_all();
    }

    /// Waits for what is held to be written, but not for ever.
    pub fn finish(&self) {
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        self.changed.wait_while_until(&mut self.state.lock(), is_busy, Instant::now() + LAST_WAIT);
    }

    fn write_out(&self, mut sink: impl Write) {
        let mut batch = Vec::new();
        loop {
            let mut state = self.state.lock();
            self.changed.wait_while(&mut state, |state| state.lines.is_empty());
            std::mem::swap(&mut batch, &mut state.lines);
            let dropped = std::mem::take(&mut state.dropped);
            state.is_writing = true;
            MutexGuard::unlocked(&mut state, || {
                if dropped > 0 {
                    tracing::warn!(
                        lines = dropped,
                        "the log was not read fast enough, and lines were dropped"
                    );
                }
                // There is nowhere else to report a closed log.
                sink.write_all(&batch).ok();
            });
            state.is_writing = false;
            drop(state);
            self.changed.notify_all();
            batch.clear();
            std::thread::sleep(PAUSE);
        }
    }
}

/// tracing's formatter writes each line whole.
impl Write for &Spool {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, pipe};

    use super::*;

    #[test]
    fn a_reader_that_stalls_costs_counted_lines_and_blocks_nobody() {
        const LINE: [u8; 1024] = [b'x'; 1024];
        const SENT: usize = 4 * MAX_BYTES / LINE.len();
        let (mut reader, writer) = pipe().unwrap();
        let spool = Spool::start(writer).unwrap();

        // Once a byte of this has come, the thread is stuck: it is more than a pipe holds.
        spool.push(&vec![b'-'; 2 * MAX_BYTES]);
        reader.read_exact(&mut [0]).unwrap();
        (0..SENT).for_each(|_| spool.push(&LINE));
        assert_eq!(spool.state.lock().dropped, (SENT - MAX_BYTES / LINE.len()) as u64);

        let mut rest = vec![0; 3 * MAX_BYTES - 1];
        reader.read_exact(&mut rest).unwrap();
        assert_eq!(rest.iter().filter(|byte| **byte == b'x').count(), MAX_BYTES);
    }
}

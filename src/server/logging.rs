//! The server's log. A thread of its own writes it, so that a full pipe or a slow disk never holds up a review.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use serde_json::{Map, Value};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::text::{printable, printable_json, shorten};

/// Together these bound the memory of a log that nobody reads.
const MAX_WAITING_LINES: usize = 1024;
const MAX_LINE_BYTES: usize = 8 << 10;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

/// Writes out the last lines when it is dropped.
#[must_use]
pub struct Log(Option<WorkerGuard>);

impl Drop for Log {
    fn drop(&mut self) {
        // The guard is dropped on another thread: with a full queue it prints to standard output, which may be stuck too.
        let (guard, (done, finished)) = (self.0.take(), mpsc::channel::<()>());
        thread::Builder::new().spawn(move || drop((guard, done))).ok();
        finished.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}

pub fn log_to_stderr(format: LogFormat, level: LevelFilter) -> Log {
    // Libraries log the errors that they also return, and we report those with their context.
    let libraries = if level >= LevelFilter::DEBUG { level } else { LevelFilter::OFF };
    let filter = Targets::new().with_default(libraries).with_target(env!("CARGO_CRATE_NAME"), level);
    let queue = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).thread_name("log");
    let (writer, guard) = queue.finish(Stderr { reported: 0 });
    DROPPED.get_or_init(|| writer.error_counter());
    let lines = tracing_subscriber::fmt::layer().event_format(format).with_writer(writer);
    tracing_subscriber::registry().with(filter).with(lines).init();
    Log(Some(guard))
}

/// Formats lines as tracing-subscriber does, then escapes unsafe characters and limits their length.
impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, DefaultFields> for LogFormat {
    fn format_event(
        &self,
        context: &FmtContext<S, DefaultFields>,
        mut out: Writer,
        event: &Event,
    ) -> fmt::Result {
        let format = tracing_subscriber::fmt::format().with_target(false);
        let mut line = String::new();
        match self {
            Self::Json => {
                let json = format.json().flatten_event(true).with_current_span(false).with_span_list(false);
                json.format_event(context, Writer::new(&mut line), event)?;
                writeln!(out, "{}", json_line(line.trim_end()))
            }
            Self::Text => {
                format.format_event(context, Writer::new(&mut line), event)?;
                writeln!(out, "{}", shorten(printable(line.trim_end()), MAX_LINE_BYTES))
            }
        }
    }
}

/// A line that is too long keeps every field, and has its longest texts cut.
fn json_line(json: &str) -> Cow<'_, str> {
    if json.len() <= MAX_LINE_BYTES
        && let line = printable_json(json)
        && line.len() <= MAX_LINE_BYTES
    {
        return line;
    }
    let mut fields: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let mut limit = MAX_LINE_BYTES;
    loop {
        limit /= 2;
        for value in fields.values_mut() {
            if let Value::String(text) = value {
                *text = shorten(text.as_str(), limit).into_owned();
            }
        }
        let line = printable_json(&serde_json::to_string(&fields).unwrap_or_default()).into_owned();
        if line.len() <= MAX_LINE_BYTES || limit == 0 {
            return line.into();
        }
    }
}

struct Stderr {
    /// How many dropped lines have been reported in the log so far.
    reported: usize,
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write(line)
    }

    /// The writing thread calls this when it has caught up, so there is room for the warning.
    fn flush(&mut self) -> io::Result<()> {
        let dropped = DROPPED.get().map_or(0, ErrorCounter::dropped_lines);
        let lines = dropped - std::mem::replace(&mut self.reported, dropped);
        if lines > 0 {
            tracing::warn!(lines, "the log was not read fast enough, and lines were dropped");
        }
        Ok(())
    }
}

//! The server's log.

mod json;
mod spool;

use std::sync::Arc;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::json::JsonLines;
use self::spool::Spool;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

/// Writes out the last lines when it is dropped.
#[must_use]
pub struct Log(Arc<Spool>);

impl Drop for Log {
    fn drop(&mut self) {
        self.0.finish();
    }
}

pub fn log_to_stderr(format: LogFormat, level: LevelFilter) -> std::io::Result<Log> {
    // Libraries log the errors that they also return, and we report those with their context.
    let libraries = if level >= LevelFilter::DEBUG { level } else { LevelFilter::OFF };
    let filter = Targets::new().with_default(libraries).with_target(env!("CARGO_CRATE_NAME"), level);
    let spool = Spool::start(std::io::stderr())?;
    let (registry, sink) = (tracing_subscriber::registry().with(filter), Arc::clone(&spool));
    match format {
        LogFormat::Json => registry.with(JsonLines(sink)).init(),
        LogFormat::Text => {
            let lines = tracing_subscriber::fmt::layer().with_target(false).with_ansi(false);
            registry.with(lines.with_writer(sink)).init();
        }
    }
    Ok(Log(spool))
}

//! Standard output.

use std::io::{ErrorKind, Write, stdout};

use anyhow::{Context, Result};

pub fn plain(text: &str) -> Result<()> {
    to(stdout().lock(), text)
}

/// Keeps the colours on a terminal, unless `NO_COLOR` is set, and drops them elsewhere.
pub fn styled(text: &str) -> Result<()> {
    to(anstream::stdout().lock(), text)
}

fn to(mut stream: impl Write, text: &str) -> Result<()> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        // A reader such as `head` has had enough. The exit status still tells the verdict.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

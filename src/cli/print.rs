//! Standard output.

use std::io::{ErrorKind, Write, stdout};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::text::{printable, printable_json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn json(value: &Value) -> Result<()> {
    plain(&printable_json(&format!("{value:#}\n")))
}

/// The rows in aligned columns, with unsafe characters escaped.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let widths: [_; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[_; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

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

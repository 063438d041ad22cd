//! The text of one input, and places in it.

use std::cell::OnceCell;
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, anyhow, ensure};

use crate::text::printable;

const MAX_MIB: u64 = 64;
const BLOCK: usize = 1 << 10;

/// The path that stands for standard input.
pub const STDIN: &str = "-";

pub struct File {
    /// The path as the user gave it, or `<stdin>`.
    pub name: String,
    pub text: String,
    lines: OnceCell<Lines>,
    /// How many characters precede each `BLOCK` bytes. This keeps columns cheap to find in megabytes of one-line JSON.
    characters: OnceCell<Vec<usize>>,
}

impl File {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Rc<Self> {
        Rc::new(Self {
            name: name.into(),
            text: text.into(),
            lines: OnceCell::new(),
            characters: OnceCell::new(),
        })
    }

    pub fn read(path: &Path) -> anyhow::Result<Rc<Self>> {
        let (name, text) = if path == Path::new(STDIN) {
            ("<stdin>".to_owned(), read_text(std::io::stdin().lock()))
        } else {
            (path.display().to_string(), std::fs::File::open(path).map_err(Into::into).and_then(read_text))
        };
        let text = text.with_context(|| format!("cannot read {}", printable(&name)))?;
        // A renderer that fails leaves its pipe empty, which must not pass for manifests with no fault.
        let is_pipe = [STDIN, "/dev/stdin"].map(Path::new).contains(&path)
            || path.metadata().is_ok_and(|it| it.file_type().is_fifo());
        ensure!(
            !is_pipe || has_content(&text),
            "{} has nothing in it: see whether the command that writes to it failed",
            printable(&name)
        );
        Ok(Self::new(name, text))
    }

    pub fn at(self: &Rc<Self>, span: Range<usize>) -> Location {
        Location { file: Rc::clone(self), span }
    }

    pub fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::of(&self.text))
    }

    /// The line and the column, in characters, of a byte. Both count from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let line = self.lines().number_at(offset);
        (line, self.characters_before(offset) - self.characters_before(self.lines().span(line).start) + 1)
    }

    fn characters_before(&self, offset: usize) -> usize {
        let boundary = |offset| self.text.floor_char_boundary(offset);
        let count = |from, to| self.text[boundary(from)..boundary(to)].chars().count();
        let before_blocks = self.characters.get_or_init(|| {
            let mut total = 0;
            let starts = (0..=self.text.len()).step_by(BLOCK);
            starts
                .map(|start| {
                    total += count(start.saturating_sub(BLOCK), start);
                    total
                })
                .collect()
        });
        let block = offset.min(self.text.len()) / BLOCK;
        before_blocks[block] + count(block * BLOCK, offset)
    }

    /// An error that opens with `file:line:column`.
    pub fn error(&self, offset: usize, message: impl Display) -> anyhow::Error {
        let (line, column) = self.position(offset);
        anyhow!("{}", printable(&format!("{}:{line}:{column}: {message}", self.name)))
    }
}

/// Whether the text has more than comments and empty documents. `null` is what jq and yq print for a missing path.
fn has_content(text: &str) -> bool {
    let mut lines = text.lines().map(|line| line.trim_start_matches("---").trim());
    lines.any(|line| !matches!(line, "" | "..." | "null") && !line.starts_with('#'))
}

fn read_text(reader: impl Read) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = reader.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(read as u64 <= MAX_MIB << 20, "it is larger than the limit of {MAX_MIB} MiB");
    Ok(decode_text(&bytes))
}

/// Reads bytes as kubectl does: as UTF-8, unless a byte order mark says otherwise.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The byte offset at which each line starts, followed by the length of the text.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        let starts = text.match_indices('\n').map(|(offset, _)| offset + 1);
        Self([0].into_iter().chain(starts).chain([text.len()]).collect())
    }

    fn count(&self) -> usize {
        self.0.len() - 1
    }

    fn number_at(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset).min(self.count())
    }

    /// The bytes of a line, with its line break. A number past the end gives the last line.
    pub fn span(&self, number: usize) -> Range<usize> {
        let number = number.clamp(1, self.count());
        self.0[number - 1]..self.0[number]
    }

    /// The bytes of `length` characters of `text`, from a line and column that count from 1.
    pub fn characters(&self, text: &str, line: usize, column: usize, length: usize) -> Range<usize> {
        let line = self.span(line);
        let end = line.start + text[line.clone()].trim_end_matches(['\r', '\n']).len();
        let advance =
            |from: usize, count| text[from..end].char_indices().nth(count).map_or(end, |(at, _)| from + at);
        let start = advance(line.start, column.saturating_sub(1));
        start..advance(start, length.max(1))
    }
}

/// A range of bytes in a file.
#[derive(Clone)]
pub struct Location {
    pub file: Rc<File>,
    pub span: Range<usize>,
}

impl Location {
    /// `length` characters of a file, from a line and a column that count from 1.
    pub fn in_text(file: &Rc<File>, line: usize, column: usize, length: usize) -> Self {
        file.at(file.lines().characters(&file.text, line, column, length))
    }

    pub fn start(&self) -> (usize, usize) {
        self.file.position(self.span.start)
    }

    pub fn end(&self) -> (usize, usize) {
        self.file.position(self.span.end)
    }
}

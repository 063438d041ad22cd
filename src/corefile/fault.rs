//! What the checker finds, and where.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{self, Display, Write};

use super::Input;
use super::lexer::{Span, Token, without_bom};

/// Past this many the rest of the file is not read, which bounds memory and the time spent on messages.
const MAX_FAULTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its identity: the block's zone and what is wrong, and never a position, a count or a release.
    pub cause: String,
    pub summary: String,
    pub fix: String,
    pub certainty: Certainty,
    pub topic: Topic,
    pub path: String,
    /// From 1, as is the column, which with the length is in characters.
    pub line: usize,
    pub column: usize,
    pub length: usize,
}

/// From the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Certain,
    /// Certain with this release, but a later one has a plugin or option of that name.
    NewerName,
    /// A fault in stock CoreDNS, but this build is custom or outside the table.
    DependsOnBuild,
    Likely,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The text will not load.
    Text,
    /// It will not load with this release, and would with another.
    Release,
    /// It will not load for want of a file.
    File,
    /// A listener's host and port are joined wrongly.
    Address,
    /// Nothing listens where queries are sent.
    Port,
    /// Nothing answers a probe.
    Probe,
    /// It loads, and some names go unanswered.
    Answers,
}

impl Topic {
    /// Whether CoreDNS refuses the file, as against loading it and serving badly.
    #[allow(dead_code)]
    pub fn stops_loading(self) -> bool {
        matches!(self, Self::Text | Self::Release | Self::File | Self::Address)
    }
}

/// A fault whose place is still to be worked out.
pub(super) struct Draft {
    pub cause: String,
    pub summary: String,
    pub fix: String,
    pub certainty: Certainty,
    pub topic: Topic,
}

impl Draft {
    pub fn new(cause: impl Display, summary: impl Display, fix: impl Display) -> Self {
        let (cause, summary, fix) = (cause.to_string(), summary.to_string(), fix.to_string());
        Self { cause, summary, fix, certainty: Certainty::Certain, topic: Topic::Text }
    }

    pub fn certainty(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    pub fn topic(self, topic: Topic) -> Self {
        Self { topic, ..self }
    }
}

/// The faults so far, and the files that they may point into.
pub(super) struct Faults<'a> {
    files: Vec<(Cow<'a, str>, &'a str)>,
    drafts: Vec<(Span, Draft)>,
    /// The zone of the block being read, which tells the same mistake in two blocks apart.
    pub scope: Cow<'a, str>,
    cut_short: bool,
}

impl<'a> Faults<'a> {
    pub fn new(input: &Input<'a>) -> Self {
        let files = vec![(input.path.into(), without_bom(input.text))];
        Self { files, drafts: Vec::new(), scope: "".into(), cut_short: false }
    }

    /// The number by which spans name the file.
    pub fn add_file(&mut self, path: String, text: &'a str) -> u32 {
        self.files.push((path.into(), without_bom(text)));
        (self.files.len() - 1) as u32
    }

    pub fn path(&self, file: u32) -> &str {
        self.files.get(file as usize).map_or("", |(path, _)| path)
    }

    /// Nothing is held against a word that has an unknown variable in it.
    pub fn on(&mut self, token: &Token, draft: Draft) {
        if !token.unknown {
            self.at(token.span, draft);
        }
    }

    pub fn at(&mut self, span: Span, mut draft: Draft) {
        if !self.is_full() {
            draft.cause = format!("{} {}", Quoted(&self.scope), draft.cause);
            self.drafts.push((span, draft));
        }
    }

    pub fn len(&self) -> usize {
        self.drafts.len()
    }

    pub fn is_full(&self) -> bool {
        self.drafts.len() >= MAX_FAULTS
    }

    /// Puts a slip that CoreDNS may tolerate in the place of the faults from `first` on, which follow from it.
    pub fn explain(&mut self, first: usize, token: &Token, slip: Draft) {
        let surest = self.drafts.drain(first..).map(|(_, draft)| draft.certainty).min();
        self.cut_short |= surest == Some(Certainty::Certain);
        self.on(token, slip.certainty(surest.unwrap_or(Certainty::Likely)));
    }

    /// Puts the faults from `first` on in the order of the text.
    pub fn sort_from(&mut self, first: usize) {
        self.drafts[first..].sort_by_key(|(span, _)| (span.file, span.start));
    }

    pub fn cut_short(&mut self) {
        self.cut_short = true;
    }

    pub fn is_cut_short(&self) -> bool {
        self.cut_short || self.is_full()
    }

    pub fn finish(self) -> Vec<Fault> {
        let mut causes = HashSet::new();
        let drafts = self.drafts.into_iter().filter(|(_, draft)| causes.insert(draft.cause.clone()));
        drafts.filter_map(|(span, draft)| locate(self.files.get(span.file as usize)?, span, draft)).collect()
    }
}

fn locate((path, text): &(Cow<str>, &str), span: Span, draft: Draft) -> Option<Fault> {
    let Draft { cause, summary, fix, certainty, topic } = draft;
    let before = text.get(..span.start as usize)?.rsplit('\n').next()?;
    let word = text.get(span.start as usize..span.end as usize)?.lines().next().unwrap_or_default();
    let (line, column, length) = (span.line as usize, before.chars().count() + 1, word.chars().count());
    Some(Fault { cause, summary, fix, certainty, topic, path: path.to_string(), line, column, length })
}

/// The user's text in a message: in backticks, on one line, and of bounded length.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut characters = self.0.chars();
        f.write_char('`')?;
        for character in characters.by_ref().take(100) {
            match character {
                '\\' | '"' | '\'' => f.write_char(character)?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        f.write_str(if characters.next().is_some() { "...`" } else { "`" })
    }
}

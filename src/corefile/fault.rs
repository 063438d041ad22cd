//! What the checker finds, and where.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Display;

use super::lexer::{Span, Token, without_bom};
use super::quoted::Quoted;

/// After this many faults the rest of the file is not read, which bounds memory and the time spent on messages.
const MAX_FAULTS: usize = 1000;
/// The most warnings that are kept. The budget does not count their memory.
const MAX_DEFERRED: usize = 100;

pub(super) const TRY_IT: &str =
    "`dnsguard try` starts one pod with the change, and shows whether it answers.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Identifies the fault across edits: the block's zone and what is wrong, never a position, a count or a release.
    pub cause: String,
    pub summary: String,
    pub fix: String,
    pub certainty: Certainty,
    pub topic: Topic,
    pub path: String,
    /// `line` and `column` count from 1. `column` and `length` are in characters.
    pub line: usize,
    pub column: usize,
    pub length: usize,
}

impl Fault {
    /// The plugin's name, if the fault is that the build lacks it.
    pub fn unknown_plugin(&self) -> Option<&str> {
        self.cause.split_once("` plugin `")?.1.strip_suffix('`').filter(|name| !name.contains('`'))
    }
}

/// How sure the checker is of a fault, ordered from most to least sure.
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
    /// The file will not load with this release, but would with another.
    Release,
    /// The file will not load because another file that it needs is missing.
    File,
    /// A listener's host and port are joined wrongly.
    Address,
    /// Nothing listens where queries are sent.
    Port,
    /// Nothing answers a probe.
    Probe,
    /// The file loads, but some names go unanswered.
    Answers,
    /// The file loads, but answers no name outside the cluster, which some clusters intend.
    OutsideNames,
    /// Whether the file serves depends on something that only a running pod can show.
    Untried,
}

impl Topic {
    /// Whether CoreDNS refuses the file, as against loading it and serving badly.
    pub fn stops_loading(self) -> bool {
        matches!(self, Self::Text | Self::Release | Self::File | Self::Address)
    }
}

/// A fault that has no path, line or column yet.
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
    /// Warnings about a file that loads but serves badly. They are reported only if there is a cluster to check against.
    deferred: Vec<(Span, Draft)>,
    /// The zone of the block being read, which tells the same mistake in two blocks apart.
    pub scope: Cow<'a, str>,
    cut_short: bool,
    has_given_up: bool,
}

impl<'a> Faults<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        let (files, drafts, deferred) = (vec![(path.into(), without_bom(text))], Vec::new(), Vec::new());
        Self { files, drafts, deferred, scope: "".into(), cut_short: false, has_given_up: false }
    }

    /// Registers an imported file, and returns its index for `Span::file`.
    pub fn add_file(&mut self, path: String, text: &'a str) -> u32 {
        self.files.push((path.into(), without_bom(text)));
        (self.files.len() - 1) as u32
    }

    pub fn path(&self, file: u32) -> &str {
        self.files.get(file as usize).map_or("", |(path, _)| path)
    }

    /// Reports a fault on a word, unless the word contains a variable whose value is unknown.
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

    pub fn defer(&mut self, span: Span, draft: impl FnOnce() -> Draft) {
        if self.deferred.len() < MAX_DEFERRED {
            let mut draft = draft().certainty(Certainty::Likely);
            draft.topic = if draft.topic == Topic::Untried { draft.topic } else { Topic::Answers };
            draft.cause = format!("{} {}", Quoted(&self.scope), draft.cause);
            self.deferred.push((span, draft));
        }
    }

    pub fn report_deferred(&mut self) {
        self.drafts.append(&mut self.deferred);
    }

    /// Reports that the checker reached its own limit. Nothing more is read or reported.
    pub fn give_up(&mut self, span: Span) {
        let summary = "the file, with its imports, grows too large here, and was not checked from here on";
        let fix =
            "Make it smaller: import less, and move long lists of records to a file that `hosts` reads.";
        self.stop(span, Draft::new("too large", summary, fix).certainty(Certainty::Likely));
    }

    /// Reports a final fault. Its cause names no block, because an edit higher up could move it to another block.
    pub fn stop(&mut self, span: Span, draft: Draft) {
        self.scope = "".into();
        self.at(span, draft);
        self.has_given_up = true;
    }

    pub fn len(&self) -> usize {
        self.drafts.len()
    }

    pub fn is_full(&self) -> bool {
        self.drafts.len() >= MAX_FAULTS || self.has_given_up
    }

    /// Replaces the faults from index `first` on with the one mistake that caused them, which alone CoreDNS may tolerate.
    pub fn explain(&mut self, first: usize, token: &Token, mistake: Draft) {
        if self.has_given_up {
            return;
        }
        let surest = self.drafts.drain(first..).map(|(_, draft)| draft.certainty).min();
        self.cut_short |= surest == Some(Certainty::Certain);
        self.on(token, mistake.certainty(surest.unwrap_or(Certainty::Likely)));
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
        let mut previous: Option<(Span, usize)> = None;
        let locate = |(span, draft): (Span, Draft)| {
            let (path, text) = self.files.get(span.file as usize)?;
            // Counting columns on from the previous fault keeps the time linear when one long line has many faults.
            let (from, column) = previous
                .filter(|(earlier, _)| {
                    (earlier.file, earlier.line) == (span.file, span.line) && earlier.start <= span.start
                })
                .map_or((0, 1), |(earlier, column)| (earlier.start as usize, column));
            let column = column + text.get(from..span.start as usize)?.rsplit('\n').next()?.chars().count();
            previous = Some((span, column));
            let word = text.get(span.start as usize..span.end as usize)?.lines().next().unwrap_or_default();
            let (path, line, length) = (path.to_string(), span.line as usize, word.chars().count());
            let Draft { cause, summary, fix, certainty, topic } = draft;
            Some(Fault { cause, summary, fix, certainty, topic, path, line, column, length })
        };
        drafts.filter_map(locate).collect()
    }
}

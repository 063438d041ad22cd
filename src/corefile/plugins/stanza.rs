//! A cursor over one plugin's words that moves as CoreDNS's own does, and reports what the table forbids.

use std::fmt::Display;

use super::grammar::{Arguments, Plugin, Reads, Setting};
use crate::corefile::Input;
use crate::corefile::block::{Block, Source};
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::lexer::Token;
use crate::corefile::release::Build;
use crate::corefile::spelling::did_you_mean;
use crate::corefile::table::PLUGINS;
use crate::corefile::zone::Zone;

pub struct Stanza<'s, 'a> {
    pub plugin: &'static Plugin,
    /// The word that opens the use being read.
    pub head: &'s Token<'a>,
    pub block: &'s mut Block<'a>,
    pub input: &'s Input<'a>,
    pub build: Build<'a>,
    faults: &'s mut Faults<'a>,
    tokens: &'s [Token<'a>],
    taken: usize,
    in_block: bool,
}

impl<'s, 'a> Stanza<'s, 'a> {
    /// `tokens` starts with the plugin's name.
    pub fn new(
        plugin: &'static Plugin,
        tokens: &'s [Token<'a>],
        block: &'s mut Block<'a>,
        input: &'s Input<'a>,
        faults: &'s mut Faults<'a>,
    ) -> Self {
        Self {
            plugin,
            head: &tokens[0],
            block,
            input,
            build: input.build,
            faults,
            tokens,
            taken: 0,
            in_block: false,
        }
    }

    pub fn read_all(mut self) {
        let (name, once) = (self.plugin.name, self.build.release() < self.plugin.repeatable_since);
        while !self.faults.is_full()
            && let Some(head) = self.next()
        {
            self.head = head;
            if head.is("{") {
                return self.stray_block(once);
            } else if once && self.taken > 1 {
                let summary = format_args!("`{name}` may be used only once in a server block");
                let fix = "Merge the two, or remove one. Imported files count as part of the block.";
                self.report(head, Draft::new("twice", summary, fix).certainty(self.build.certainty()));
            }
            self.read_one();
        }
    }

    fn read_one(&mut self) {
        if let Some(first) = self.plugin.first_zone {
            let (start, words) = (self.taken, self.arguments().get(first..).unwrap_or_default());
            self.taken = start;
            self.block.has_unknown_route |= words.iter().any(|word| word.unknown);
            self.block.sources.push(Source { zones: Self::zones(words) });
        }
        match self.plugin.reader {
            Some(read) => read(self),
            None => self.skim(),
        }
    }

    /// A plugin takes the `{` of a block that it does not read, and each line after it, for its next use.
    fn stray_block(&mut self, once: bool) {
        let (brace, first, name) = (self.head, self.faults.len(), self.plugin.name);
        let summary = format_args!("`{name}` does not read this block");
        let fix = "Put the `{` at the end of the plugin's own line, or remove the block.";
        let slip = Draft::new(format_args!("{name} stray block"), summary, fix);
        if once {
            return self.faults.on(brace, slip.certainty(self.build.certainty()));
        }
        self.read_one();
        while self.faults.len() == first && self.next().is_some() {
            self.read_one();
        }
        self.faults.explain(first, brace, slip);
    }

    fn next(&mut self) -> Option<&'s Token<'a>> {
        let token = self.tokens.get(self.taken)?;
        self.taken += 1;
        Some(token)
    }

    pub fn peek_argument(&self) -> Option<&'s Token<'a>> {
        let latest = self.tokens.get(self.taken.checked_sub(1)?)?;
        self.tokens.get(self.taken).filter(|next| latest.end().shares_line_with(next))
    }

    /// The next word on the line, be it a brace.
    pub fn argument(&mut self) -> Option<&'s Token<'a>> {
        self.peek_argument().and_then(|_| self.next())
    }

    /// The rest of the line, up to an opening brace. A closing one is taken for an argument.
    pub fn arguments(&mut self) -> &'s [Token<'a>] {
        let start = self.taken;
        while self.peek_argument().is_some_and(|next| !next.is("{")) {
            self.taken += 1;
        }
        &self.tokens[start..self.taken]
    }

    /// The next word of the block that opens on this line.
    pub fn block_word(&mut self) -> Option<&'s Token<'a>> {
        if !self.in_block {
            self.peek_argument().filter(|next| next.is("{"))?;
            self.taken += 1;
        }
        let word = self.next().filter(|word| !word.is("}") && !self.faults.is_full());
        self.in_block = word.is_some();
        word
    }

    /// Passes over the rest of the line and any block that opens on it, but not over the end of the enclosing one.
    pub fn skip_line(&mut self) {
        let mut depth = 0_usize;
        while let Some(next) = if depth > 0 { self.tokens.get(self.taken) } else { self.peek_argument() } {
            match &*next.text {
                "}" if depth == 0 => break,
                "}" => depth -= 1,
                "{" => depth += 1,
                _ => {}
            }
            self.taken += 1;
        }
    }

    /// Leaves the plugin's other words unread, and tells whether there were any.
    pub fn stop(&mut self) -> bool {
        self.in_block = false;
        std::mem::replace(&mut self.taken, self.tokens.len()) < self.tokens.len()
    }

    pub fn is_last_use(&self) -> bool {
        !self.tokens[self.taken..].iter().any(|token| token.is(self.plugin.name))
    }

    /// The next option that this release has, with its arguments. Faults on the way are reported.
    pub fn option(&mut self) -> Option<(&'s Token<'a>, &'s [Token<'a>])> {
        while let Some(word) = self.block_word() {
            match self.look_up(word, self.plugin.options, "option") {
                Some(setting) => return Some((word, self.read_option(word, setting))),
                None => self.skip_option(word),
            }
        }
        None
    }

    pub fn skip_option(&mut self, word: &Token) {
        self.taken -= usize::from(word.is("{") && self.in_block);
        if word.is("{") && self.peek_argument().is_none() {
            self.stop();
        }
        self.skip_line();
    }

    pub fn check_options(&mut self) {
        while self.option().is_some() {}
    }

    pub fn read_option(&mut self, word: &Token, setting: &Setting) -> &'s [Token<'a>] {
        let start = self.taken;
        match setting.reads {
            Reads::Nothing => {}
            Reads::Word(value) => match self.argument() {
                Some(argument) => self.check_value(setting.name, argument, value),
                None => self.too_few(word, setting.name, Some(value)),
            },
            Reads::Line(expected) => {
                let found = self.arguments();
                self.check_arguments(word, setting.name, found, expected);
            }
        }
        &self.tokens[start..self.taken]
    }

    /// Reads and checks the plugin's own arguments.
    pub fn expect(&mut self, expected: Arguments) -> &'s [Token<'a>] {
        let found = self.arguments();
        self.check_arguments(self.head, self.plugin.name, found, expected);
        found
    }

    /// The entry of that name, if this release has it; otherwise a fault. `kind` is what the entries are called.
    pub fn look_up(
        &mut self,
        word: &Token,
        settings: &'static [Setting],
        kind: &str,
    ) -> Option<&'static Setting> {
        let (build, plugin, name) = (self.build, self.plugin.name, word.quoted());
        let cause = format_args!("{kind} {name}");
        match settings.iter().find(|setting| word.is(setting.name)) {
            Some(setting) if setting.life.includes(build) => return Some(setting),
            Some(setting) => self.report(word, self.absent(cause, word, setting)),
            None if self.in_block && self.lacks_brace_before(word) => {}
            None => {
                let names = settings
                    .iter()
                    .filter(|setting| setting.life.includes(build))
                    .map(|setting| setting.name);
                let hint = did_you_mean(&word.text, names.clone());
                let fix = match names.collect::<Vec<_>>().join(", ") {
                    _ if !hint.is_empty() => hint.trim_end().to_owned(),
                    names if names.is_empty() => "Remove it, with the braces around it.".to_owned(),
                    names => format!("Remove it, or use one of: {names}."),
                };
                let summary = format_args!("`{plugin}` has no {kind} {name} in {build}");
                // Later releases read nested blocks.
                let nested = word.is("{") && build.is_at_least(1, 11, 0);
                let certainty = if nested { Certainty::Likely } else { build.certainty() };
                self.report(word, Draft::new(cause, summary, fix).certainty(certainty));
            }
        }
        None
    }

    fn absent(&self, cause: impl Display, word: &Token, setting: &Setting) -> Draft {
        let (certainty, absence, fix) = setting.life.explain_absence(self.build);
        let summary = format_args!("{} in `{}` {absence}", word.quoted(), self.plugin.name);
        Draft::new(cause, summary, fix).certainty(certainty).topic(Topic::Release)
    }

    /// A plugin's name among options means that a `}` is missing, and then what follows is no option either.
    pub fn lacks_brace_before(&mut self, word: &Token) -> bool {
        let lacks =
            self.build.certainty() == Certainty::Certain && PLUGINS.iter().any(|other| word.is(other.name));
        if lacks {
            let (plugin, name) = (self.plugin.name, word.quoted());
            let summary = format_args!("{name} is a plugin, but stands inside the braces of `{plugin}`");
            let fix = format_args!(
                "Close the block of `{plugin}` with a `}}` above this line, or move the line out."
            );
            self.report(word, Draft::new(format_args!("option {name}"), summary, fix));
            self.faults.cut_short();
            self.stop();
        }
        lacks
    }

    /// Passes over a use of a plugin whose grammar is not known, looking only for options that came or went.
    pub fn skim(&mut self) {
        self.arguments();
        while let Some(word) = self.block_word() {
            let setting = self.plugin.options.iter().find(|setting| word.is(setting.name));
            if let Some(setting) = setting.filter(|setting| !setting.life.includes(self.build)) {
                let draft = self.absent(format_args!("option {}", word.quoted()), word, setting);
                // Some plugins pass over an option that they do not know.
                let is_strict = ["auto", "file", "header"].contains(&self.plugin.name);
                self.report(word, if is_strict { draft } else { draft.certainty(Certainty::Likely) });
            }
            self.skip_option(word);
        }
    }

    /// The zones among `words`. Plugins drop those that are no names.
    pub fn zones(words: &[Token<'a>]) -> Vec<Zone<'a>> {
        words.iter().filter_map(|word| Zone::parse(&word.text)).collect()
    }

    pub fn report(&mut self, token: &Token, mut draft: Draft) {
        draft.cause = format!("{} {}", self.plugin.name, draft.cause);
        self.faults.on(token, draft);
    }
}

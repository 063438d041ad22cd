//! Server blocks, snippets and directives. One block's words are held at a time.

use std::borrow::Cow;

use super::block::Block;
use super::budget::{DIRECTIVE_MEMORY, WORD_MEMORY};
use super::fault::{Draft, Faults};
use super::imports::Stream;
use super::input::Input;
use super::lexer::Token;
use super::plugins::{self, Directive};
use super::table;
use super::zone::{self, Key};

/// The buffer capacity that is kept from one block to the next: enough for the words of a usual block.
const USUAL_WORDS: usize = 64;

/// Parses a file's server blocks. One block marked unknown stands for any that an unreadable import may hold.
pub fn parse<'a>(input: &Input<'a>, faults: &mut Faults<'a>) -> Vec<Block<'a>> {
    let (words, directives) = (Vec::with_capacity(USUAL_WORDS), Vec::with_capacity(16));
    let mut parser =
        Parser { input, stream: Stream::new(input), faults, words, directives, unclosed_quote: None };
    let mut blocks = Vec::with_capacity(1);
    let mut has_unread_import = false;
    while parser.stream.peek().is_some() && !parser.faults.is_full() {
        parser.faults.scope = Cow::Borrowed("");
        let header = parser.header();
        has_unread_import |= std::mem::take(&mut parser.stream.has_unread_import);
        blocks.extend(parser.block(header));
    }
    if has_unread_import || parser.stream.has_unread_import {
        blocks.push(Block { has_unknown_part: true, ..Block::default() });
    }
    blocks.shrink_to_fit();
    blocks
}

struct Parser<'p, 'a> {
    input: &'p Input<'a>,
    stream: Stream<'p, 'a>,
    faults: &'p mut Faults<'a>,
    words: Vec<Token<'a>>,
    directives: Vec<Directive>,
    /// The likeliest reason for a brace that seems to be missing.
    unclosed_quote: Option<Token<'a>>,
}

/// The keys and the `{` that open a server block or a snippet.
#[derive(Default)]
struct Header<'a> {
    keys: Vec<Token<'a>>,
    brace: Option<Token<'a>>,
}

impl<'a> Parser<'_, 'a> {
    fn header(&mut self) -> Header<'a> {
        let mut header = Header::default();
        let (mut after_comma, mut starts_line) = (false, self.stream.next_starts_line());
        while !self.faults.is_full()
            && let Some(mut token) = self.stream.next()
        {
            let is_brace = token.is("{");
            self.stream.expand(&mut token, self.faults);
            if token.is("import") && starts_line {
                self.stream.import(&token, self.faults);
                starts_line = self.stream.next_starts_line();
                continue;
            }
            if is_brace {
                header.brace = Some(token);
                break;
            }
            if !token.text.is_empty() {
                after_comma = token.text.ends_with(',');
                token.text = zone::slice(&token.text, |key| key.strip_suffix(',').unwrap_or(key));
                self.charge_word(&token);
                header.keys.push(token);
            }
            starts_line = self.stream.next_starts_line();
            if starts_line && !after_comma && !self.stream.peek().is_some_and(|next| next.is("{")) {
                break;
            }
        }
        if let Some(key) = header.keys.last().filter(|_| after_comma && !self.stream.has_unread_import) {
            let summary = format_args!("the comma after {} is followed by no other zone", key.quoted());
            self.faults
                .on(key, Draft::new(format_args!("comma {}", key.quoted()), summary, "Remove the comma."));
        }
        header
    }

    fn block(&mut self, header: Header<'a>) -> Option<Block<'a>> {
        if let [key] = &header.keys[..]
            && let Some(name) = key.text.strip_prefix('(').and_then(|key| key.strip_suffix(')'))
            && (header.brace.is_some() || self.stream.peek().is_some())
        {
            self.snippet(key, name, header.brace.as_ref());
            return None;
        }
        let first_fault = self.faults.len();
        let mut block = Block { keys: Vec::with_capacity(header.keys.len()), ..Block::default() };
        self.faults.scope = header.keys.first().map_or(Cow::Borrowed(""), zone::scope);
        for token in &header.keys {
            match Key::parse(token, self.input, self.faults) {
                Some(key) => block.keys.push(key),
                None => block.has_unknown_part = true,
            }
        }
        let keys = block.keys.iter().map(|key| size_of::<Key>() + key.zone.heap_size());
        self.stream.budget.memory += size_of::<Block>() + keys.sum::<usize>();
        self.directives(&header, &mut block);
        block.has_unknown_part |= std::mem::take(&mut self.stream.has_unread_import) | self.faults.is_full();
        // CoreDNS drops a block that has no key before it sets any plugin up.
        if !header.keys.is_empty() {
            let Self { words, directives, input, stream, faults, .. } = self;
            plugins::set_up(words, directives, &mut block, input, &mut stream.budget, faults);
        }
        self.release_words(header.keys.len());
        if let Some((key, draft)) = misplaced_brace(&header) {
            self.faults.explain(first_fault, key, draft);
        }
        if !self.faults.is_cut_short() {
            self.faults.sort_from(first_fault);
        }
        (!header.keys.is_empty()).then_some(block)
    }

    fn snippet(&mut self, key: &Token, name: &str, brace: Option<&Token>) {
        let (mut depth, mut body) = (usize::from(brace.is_some()), Vec::new());
        while depth > 0
            && !self.faults.is_full()
            && let Some(token) = self.stream.next()
        {
            depth = depth + usize::from(token.is("{")) - usize::from(token.is("}"));
            self.charge_word(&token);
            body.push(token);
        }
        if body.pop().is_some() && depth == 0 {
            self.stream.define(key, name, body, self.faults);
        } else {
            let summary = format_args!("the snippet {} lacks its opening or closing brace", key.quoted());
            let fix = "Write it as `(name) {`, its lines, and `}`.";
            self.faults.on(key, Draft::new(format_args!("snippet {} braces", key.quoted()), summary, fix));
            self.faults.cut_short();
        }
    }

    fn directives(&mut self, header: &Header, block: &mut Block) {
        // CoreDNS checks only that the last word was a closing brace, even one that closed a plugin's block.
        let mut closed = false;
        while !self.faults.is_full()
            && let Some(token) = self.stream.next()
        {
            closed = token.is("}");
            if closed {
                break;
            } else if token.is("import") {
                self.stream.import(&token, self.faults);
                closed = self.stream.has_unread_import || self.words.last().is_some_and(|last| last.is("}"));
            } else {
                closed = self.directive(token, header, block);
            }
        }
        if let Some(brace) = header.brace.as_ref().filter(|_| !closed) {
            self.unclosed(brace, "this server block");
        }
    }

    /// Reads one directive, and tells whether the server block may end with it.
    fn directive(&mut self, mut name: Token<'a>, header: &Header, block: &mut Block) -> bool {
        let start = self.words.len();
        self.stream.expand(&mut name, self.faults);
        self.push_word(name);
        let (mut depth, mut outermost, mut has_inline_brace) = (0_usize, start, false);
        while !self.faults.is_full()
            && let Some(next) = self.stream.peek()
        {
            let starts_line = self.stream.next_starts_line();
            if depth == 0 && starts_line && !next.is("{") {
                break;
            }
            if depth == 0 && next.is("}") {
                has_inline_brace = true;
                break;
            }
            let Some(mut token) = self.stream.next() else { break };
            if token.is("{") {
                outermost = if depth == 0 { self.words.len() } else { outermost };
                depth += 1;
            } else if token.is("}") {
                depth -= 1;
            } else if token.is("import") && starts_line {
                self.stream.import(&token, self.faults);
                continue;
            }
            self.stream.expand_argument(&mut token, self.faults);
            self.push_word(token);
        }
        if let Some(brace) = self.stream.peek().filter(|_| has_inline_brace) {
            let summary = "this `}` must be on a line of its own";
            let fix = "Put each plugin and each closing brace on its own line. In YAML, write `Corefile: |`, since `>` \
                       folds the lines into one.";
            self.faults.on(brace, Draft::new("brace on a plugin's line", summary, fix));
            self.faults.cut_short();
        } else if depth > 0 {
            let brace = self.words[outermost].clone();
            self.unclosed(&brace, &format!("the block of {}", self.words[start].quoted()));
            self.faults.cut_short();
        }
        let plugin =
            plugins::identify(&self.words[start], header.brace.is_some(), self.input.build, self.faults);
        block.has_unknown_part |= self.words[start].unknown;
        if !has_inline_brace && depth == 0 {
            self.stream.budget.memory += DIRECTIVE_MEMORY;
            self.directives.push(Directive { plugin, words: start..self.words.len() });
        }
        depth > 0 || self.words.last().is_some_and(|last| last.is("}"))
    }

    fn push_word(&mut self, token: Token<'a>) {
        if token.unclosed {
            self.unclosed_quote = Some(token.clone());
        }
        self.charge_word(&token);
        self.words.push(token);
    }

    fn charge_word(&mut self, token: &Token) {
        self.stream.budget.memory += WORD_MEMORY;
        if self.stream.budget.is_spent() {
            self.faults.give_up(token.span);
        }
    }

    fn release_words(&mut self, keys: usize) {
        self.stream.budget.memory -=
            (keys + self.words.len()) * WORD_MEMORY + self.directives.len() * DIRECTIVE_MEMORY;
        self.words.clear();
        self.words.shrink_to(USUAL_WORDS);
        self.directives.clear();
        self.directives.shrink_to(USUAL_WORDS);
    }

    fn unclosed(&mut self, brace: &Token, what: &str) {
        if let Some(quote) = self.unclosed_quote.take() {
            let summary = "this quote is never closed, so it swallows the rest of the file";
            self.faults.at(quote.span, Draft::new("unclosed quote", summary, "Add the closing `\"`."));
            self.faults.cut_short();
        } else {
            let summary = format_args!("{what} is never closed");
            self.faults.on(
                brace,
                Draft::new("unclosed brace", summary, "Add the missing `}`, on a line of its own."),
            );
        }
    }
}

/// CoreDNS takes almost any word for a zone, so a misplaced brace often shows only in what follows.
fn misplaced_brace<'h, 'a>(header: &'h Header<'a>) -> Option<(&'h Token<'a>, Draft)> {
    let (first, last) = (header.keys.first()?, header.keys.last()?);
    let is_plugin = || table::USUAL.iter().any(|plugin| first.is(plugin.name));
    let (key, problem, fix) = if last.text.ends_with('{') {
        (last, "is read as a zone, brace and all", "Put a space before the `{`.")
    } else if first.is("}") {
        (
            first,
            "closes nothing, and is read as a zone",
            "Remove it, or an earlier `}` that closes the block too soon.",
        )
    } else if !first.text.starts_with('.') && is_plugin() {
        (
            first,
            "stands outside any server block, and is read as a zone",
            "Move it into one, or remove a `}` above it.",
        )
    } else {
        return None;
    };
    Some((
        key,
        Draft::new(format_args!("key {}", key.quoted()), format_args!("{} {problem}", key.quoted()), fix),
    ))
}

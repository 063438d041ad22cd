//! The stream of words that the parser reads, with snippets and files put in the place of each `import`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use super::budget::{Budget, WORD_WORK};
use super::container::{Lookup, glob, resolve_path};
use super::environment;
use super::fault::{Certainty, Draft, Faults, Topic};
use super::input::Input;
use super::lexer::{End, Lexer, Token};
use super::quoted::Quoted;
use super::spelling::did_you_mean;
use super::table::changes::{EMPTY_IMPORTS, IMPORT_LIMITS, MAX_SNIPPET_IMPORTS};

/// The deepest nesting of imports. Each import walks its ancestors to find a cycle, so this keeps the time linear.
const MAX_DEPTH: usize = 128;
/// The work charged for looking a file up, on top of its length.
const FILE_WORK: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    File(u32),
    Snippet(usize),
}

/// A file or snippet that is being read.
struct Frame<'a> {
    origin: Origin,
    next: Option<Token<'a>>,
    rest: Words<'a>,
    /// The index of the importing frame. All the files of one glob have the same parent.
    parent: Option<usize>,
}

enum Words<'a> {
    File(Lexer<'a>),
    Snippet(Rc<[Token<'a>]>, usize),
}

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<Token<'a>> {
        match self {
            Self::File(lexer) => lexer.next(),
            Self::Snippet(tokens, index) => {
                *index += 1;
                tokens.get(*index - 1).cloned()
            }
        }
    }
}

pub struct Stream<'i, 'a> {
    input: &'i Input<'a>,
    frames: Vec<Frame<'a>>,
    snippets: HashMap<String, (usize, Rc<[Token<'a>]>)>,
    files: HashMap<String, u32>,
    snippet_imports: usize,
    pub budget: Budget,
    /// Where the word before the latest one ended, and where the latest one did.
    ends: [Option<End>; 2],
    /// An import could not be read, so words may be missing from the stream.
    pub has_unread_import: bool,
}

impl<'i, 'a> Stream<'i, 'a> {
    pub fn new(input: &'i Input<'a>) -> Self {
        let (frames, snippets, files, budget, ends) = Default::default();
        let mut stream = Self {
            input,
            frames,
            snippets,
            files,
            snippet_imports: 0,
            budget,
            ends,
            has_unread_import: false,
        };
        stream.push(Origin::File(0), Words::File(Lexer::new(input.text, 0)), None);
        stream
    }

    fn push(&mut self, origin: Origin, mut rest: Words<'a>, parent: Option<usize>) {
        if let next @ Some(_) = rest.next() {
            self.frames.push(Frame { origin, next, rest, parent });
        }
    }

    pub fn peek(&self) -> Option<&Token<'a>> {
        self.frames.iter().rev().find_map(|frame| frame.next.as_ref())
    }

    /// A finished frame stays until the next word is taken, so an `import` on its last line still knows its origin.
    pub fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let frame = self.frames.last_mut()?;
            if let Some(token) = std::mem::replace(&mut frame.next, frame.rest.next()) {
                self.budget.work += if frame.parent.is_some() { token.text.len() + WORD_WORK } else { 0 };
                self.ends = [self.ends[1], Some(token.end())];
                return Some(token);
            }
            self.frames.pop();
        }
    }

    pub fn next_starts_line(&self) -> bool {
        self.ends[1].zip(self.peek()).is_none_or(|(end, next)| end.is_above(next))
    }

    fn next_argument(&mut self) -> Option<Token<'a>> {
        self.ends[1]?.shares_line_with(self.peek()?).then(|| self.next())?
    }

    /// Replaces the variables in the word that was just taken.
    pub fn expand(&mut self, token: &mut Token, faults: &mut Faults) {
        environment::expand(token, self.input.container, &mut self.budget.work, faults);
        if self.budget.is_spent() || self.input.container.is_exhausted() {
            faults.give_up(token.span);
        }
    }

    /// Like `expand`, but line breaks in the value count: CoreDNS stores arguments expanded, unlike keys and plugin names.
    pub fn expand_argument(&mut self, token: &mut Token, faults: &mut Faults) {
        self.expand(token, faults);
        self.ends[1] = Some(token.end());
    }

    pub fn define(&mut self, key: &Token, name: &str, body: Vec<Token<'a>>, faults: &mut Faults) {
        let quoted = Quoted(name);
        if self.snippets.contains_key(name) {
            let summary = format_args!("the snippet {quoted} is defined twice");
            return faults.on(
                key,
                Draft::new(format_args!("snippet {quoted} twice"), summary, "Rename or remove one."),
            );
        }
        // Later releases refuse a snippet that imports itself, even if it is never used.
        let starts_line = |index: usize| index == 0 || body[index - 1].span.line != body[index].span.line;
        let own =
            (1..body.len()).find(|&i| body[i - 1].is("import") && body[i].is(name) && starts_line(i - 1));
        if let Some(index) = own.filter(|_| self.input.build.is_in(IMPORT_LIMITS)) {
            cycle(&body[index], self.input.build.certainty(), faults);
        }
        self.snippets.insert(name.to_owned(), (self.snippets.len(), body.into()));
    }

    /// Carries out the `import` that was just taken.
    pub fn import(&mut self, keyword: &Token, faults: &mut Faults<'a>) {
        let before = self.ends[0];
        let mut target = self.next_argument();
        target.iter_mut().for_each(|target| self.expand(target, faults));
        let surplus = std::iter::from_fn(|| self.next_argument()).count();
        self.ends[1] = before;
        match target.filter(|target| surplus == 0 && !target.text.is_empty()) {
            _ if faults.is_full() => {}
            Some(target) if target.unknown => self.has_unread_import = true,
            Some(target) => self.import_target(&target, faults),
            None => {
                let fix = "Name one snippet, file or glob on each `import` line, and nothing else.";
                self.fail(
                    keyword,
                    Draft::new("import arguments", "`import` takes exactly one argument", fix),
                    faults,
                );
            }
        }
    }

    fn fail(&mut self, token: &Token, draft: Draft, faults: &mut Faults) {
        faults.on(token, draft);
        faults.cut_short();
        self.has_unread_import = true;
    }

    fn import_target(&mut self, target: &Token, faults: &mut Faults<'a>) {
        let parent = self.frames.len().saturating_sub(1);
        let Some((index, body)) = self.snippets.get(&*target.text).cloned() else {
            return self.import_files(target, parent, faults);
        };
        self.snippet_imports += 1;
        let build = self.input.build;
        if self.snippet_imports > MAX_SNIPPET_IMPORTS && build.is_in(IMPORT_LIMITS) {
            let summary = format_args!("{build} refuses more than {MAX_SNIPPET_IMPORTS} imports of snippets");
            let draft = Draft::new("expansion", summary, "Import fewer snippets from within other snippets.");
            return faults.stop(target.span, draft.certainty(build.certainty()));
        }
        self.enter(target, Origin::Snippet(index), Words::Snippet(body, 0), parent, faults);
    }

    fn enter(
        &mut self,
        target: &Token,
        origin: Origin,
        words: Words<'a>,
        parent: usize,
        faults: &mut Faults,
    ) {
        let ancestors =
            std::iter::successors(self.frames.get(parent), |frame| self.frames.get(frame.parent?));
        if ancestors.clone().any(|frame| frame.origin == origin) {
            cycle(target, Certainty::Certain, faults);
        } else if ancestors.count() > MAX_DEPTH || self.budget.is_spent() {
            faults.give_up(target.span);
        } else {
            self.push(origin, words, Some(parent));
        }
    }

    fn import_files(&mut self, target: &Token, parent: usize, faults: &mut Faults<'a>) {
        let directory = faults.path(target.span.file).rsplit_once('/').map_or("", |(directory, _)| directory);
        let pattern = resolve_path(directory, &target.text);
        let count = |wildcard| pattern.bytes().filter(|&byte| byte == wildcard).count();
        if count(b'*') > 1 || count(b'?') > 1 || count(b'[') > 0 && count(b']') > 0 {
            let target_text = target.quoted();
            let summary =
                format_args!("the pattern {target_text} has more than one wildcard, or a `[...]` class");
            let fix = "Use one `*`, and several `import` lines if need be.";
            return self.fail(target, Draft::new(format_args!("import {target_text}"), summary, fix), faults);
        }
        let paths = if pattern.contains(['\\', '[', ']']) {
            None
        } else if pattern.contains(['*', '?']) {
            glob(self.input.container, &pattern, &mut self.budget.work)
        } else {
            Some(vec![pattern])
        };
        self.has_unread_import |= paths.is_none();
        self.budget.work += FILE_WORK;
        for path in paths.into_iter().flatten().rev() {
            if !faults.is_full() {
                self.import_file(target, path, parent, faults);
            }
        }
    }

    fn import_file(&mut self, target: &Token, path: String, parent: usize, faults: &mut Faults<'a>) {
        self.budget.work += FILE_WORK + path.len();
        let (problem, fix): (_, Cow<str>) = match self.input.container.entry(&path) {
            Lookup::Unknown => return self.has_unread_import = true,
            Lookup::File("") if !self.input.build.is_in(EMPTY_IMPORTS) => {
                ("is empty, which this release of CoreDNS refuses", "Put a comment in the file.".into())
            }
            Lookup::File(text) => {
                self.budget.work += text.len();
                let file = match path == self.input.path {
                    true => 0,
                    false => {
                        *self.files.entry(path).or_insert_with_key(|path| faults.add_file(path.clone(), text))
                    }
                };
                return self.enter(
                    target,
                    Origin::File(file),
                    Words::File(Lexer::new(text, file)),
                    parent,
                    faults,
                );
            }
            Lookup::Directory => {
                ("is a directory", "Use a pattern that matches only files, such as `*.server`.".into())
            }
            Lookup::Missing => {
                let hint = did_you_mean(&target.text, self.snippets.keys().map(String::as_str));
                let fix =
                    "Add the file first, or define the snippet above this line. A glob may match nothing.";
                ("does not exist, and no snippet above has that name", format!("{hint}{fix}").into())
            }
        };
        let (target_text, path) = (target.quoted(), Quoted(&path));
        let summary = format_args!("{target_text} cannot be imported: {path} {problem}");
        self.fail(
            target,
            Draft::new(format_args!("import {target_text}"), summary, fix).topic(Topic::File),
            faults,
        );
    }
}

/// Reports an import cycle. Its cause names no block, because many blocks may lead into the same cycle.
fn cycle(target: &Token, certainty: Certainty, faults: &mut Faults) {
    let (scope, name) = (std::mem::take(&mut faults.scope), target.quoted());
    let summary = format_args!("importing {name} leads back to this line, without end");
    let fix = "Remove this `import`, or narrow its pattern so that it does not match its own file.";
    faults.on(target, Draft::new(format_args!("import cycle {name}"), summary, fix).certainty(certainty));
    faults.scope = scope;
}

//! The words in which the table is written. What reads differently in two releases has a row for each, oldest first.

use super::forms::Form;
use super::release::{Release, Releases};

pub struct Plugin {
    pub name: &'static str,
    pub releases: Releases,
    pub uses: Uses,
    pub arguments: Takes,
    pub braces: Braces,
    pub options: &'static [Keyword],
    pub rules: &'static [Rule],
    pub role: Role,
    /// It answers for the zones among its arguments from this one on, or else for its block's.
    pub first_zone: Option<usize>,
    /// It may answer any name, as `forward` does.
    pub answers_any_name: bool,
}

/// What a plugin makes of being named again in one server block.
#[derive(Clone, Copy, PartialEq)]
pub enum Uses {
    Many,
    Once,
    /// It ignores all but the first.
    First,
    /// The same, but it passes over a line of several arguments if another line follows.
    FirstShort,
}

/// What a plugin makes of a `{` at the end of its line.
#[derive(Clone, Copy, PartialEq)]
pub enum Braces {
    /// It takes the brace, and each line after it, for another use of itself.
    Unread,
    Refused,
    Options,
    /// It passes over words that are no options.
    KnownOptions,
    /// As `Options`, but `Unread` on a line that has arguments.
    OptionsOrArguments,
    /// A line that is no option is a record, unless it comes after this option.
    RecordsUntil(&'static str),
    /// They hold the arguments of a line that has fewer than two.
    Arguments,
}

/// What a plugin means for who answers which name, and where.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    None,
    /// It answers some queries by itself, for no zone in particular.
    Responds,
    Forward,
    Kubernetes,
    Hosts,
    Template,
    Acl,
    Rewrite,
    Bind,
    ZoneFile,
    View,
    /// It moves the other plugins' relative paths.
    Root,
    Http(Http),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Http {
    /// Where it listens if it is given no address.
    pub host: &'static str,
    pub port: u16,
    pub path: &'static str,
    /// CoreDNS stops if it cannot listen.
    pub is_vital: bool,
}

/// A condition on a whole use of a plugin.
#[derive(Clone, Copy)]
pub enum Rule {
    SomeOption,
    Requires(&'static str),
    RequiresWithoutArguments(&'static str),
    /// The first option is taken only beside the second.
    Needs(&'static str, &'static str),
    Excludes(&'static str, &'static str),
    /// The option is taken only if the first argument is this word.
    OnlyAfter(&'static str, &'static str),
    NotAfter(&'static str, &'static str),
    NotWithArguments(&'static str),
    /// The first option's duration is zero, or no less than the second's, whose default is so many seconds.
    NotBelow(&'static str, &'static str, f64),
    /// The option's zones are among the plugin's.
    OwnZones(&'static str),
    DistinctArguments,
    PlainDnsOnly,
    BesideKubernetes,
}

/// An option in a plugin's block, or a word on a line that decides what follows it.
pub struct Keyword {
    pub name: &'static str,
    pub releases: Releases,
    pub takes: Takes,
    pub is_once: bool,
    pub folds_case: bool,
}

/// The name of a keyword that any word matches.
pub const ANY_NAME: &str = "";

#[derive(Clone, Copy)]
pub enum Takes {
    /// The rest of the line.
    Line(Line),
    /// A few words, be they braces. What is left of the line is read as if it began a new one.
    Words(Line),
}

pub type Line = &'static [Syntax];

#[derive(Clone, Copy)]
pub enum Syntax {
    Any,
    Number(i64, i64),
    Decimal(f64, f64),
    /// A Go duration, with its bounds in seconds.
    Duration(f64, f64),
    /// The same, or a plain number of seconds.
    Seconds(f64, f64),
    OneOf(&'static [&'static str]),
    AnyCaseOf(&'static [&'static str]),
    Is(&'static Form),
    /// With at least so many groups.
    Regex(usize),
    /// A Go template, with the functions that it may call.
    GoTemplate(&'static [Keyword]),
    /// A file that is read at start.
    File,
    /// One word that fits any of these.
    Either(Line),

    /// Two words: a regular expression, and a replacement that uses its groups.
    Substitution,
    /// The rest of the line, as one text.
    Joined(&'static Form),
    /// Words that are not checked, up to the last.
    AllButLast,
    Optional(Line),
    /// As `Optional`, but earlier releases take nothing here.
    Since(Release, Line),
    /// Again and again to the end of the line, or to one of these words.
    Until(&'static [&'static str], Line),
    /// What a message calls them, and the keywords.
    Choice(&'static str, &'static [Keyword]),
    ChoiceOr(&'static [Keyword], Line),
    /// Indexed by the number of words that are left. The last stands for any more.
    ByCount(&'static [Line]),
}

pub const fn many(line: Line) -> Syntax {
    Syntax::Until(&[], line)
}

pub const fn since(major: u16, minor: u16, patch: u16, line: Line) -> Syntax {
    Syntax::Since(Release::new(major, minor, patch), line)
}

/// One that takes no argument and reads no block.
pub const fn plugin(name: &'static str) -> Plugin {
    Plugin {
        name,
        releases: Releases::ALL,
        uses: Uses::Many,
        arguments: Takes::Line(&[]),
        braces: Braces::Unread,
        options: &[],
        rules: &[],
        role: Role::None,
        first_zone: None,
        answers_any_name: false,
    }
}

/// One that takes no argument.
pub const fn word(name: &'static str) -> Keyword {
    Keyword { name, releases: Releases::ALL, takes: Takes::Line(&[]), is_once: false, folds_case: false }
}

macro_rules! setters {
    ($row:ty: $($name:ident($($argument:ident: $kind:ty),*) => $($field:ident).+ = $value:expr;)*) => {
        impl $row {$(
            pub const fn $name(mut self, $($argument: $kind),*) -> Self {
                self.$($field).+ = $value;
                self
            }
        )*}
    };
}

setters! { Plugin:
    since(major: u16, minor: u16, patch: u16) => releases.since = Release::new(major, minor, patch);
    before(major: u16, minor: u16, patch: u16) => releases.before = Release::new(major, minor, patch);
    instead(fix: &'static str) => releases.instead = fix;
    once() => uses = Uses::Once;
    uses(uses: Uses) => uses = uses;
    line(line: Line) => arguments = Takes::Line(line);
    words(line: Line) => arguments = Takes::Words(line);
    braces(braces: Braces) => braces = braces;
    rules(rules: &'static [Rule]) => rules = rules;
    role(role: Role) => role = role;
    zones_from(index: usize) => first_zone = Some(index);
    answers_any_name() => answers_any_name = true;
}

setters! { Keyword:
    since(major: u16, minor: u16, patch: u16) => releases.since = Release::new(major, minor, patch);
    before(major: u16, minor: u16, patch: u16) => releases.before = Release::new(major, minor, patch);
    instead(fix: &'static str) => releases.instead = fix;
    once() => is_once = true;
    line(line: Line) => takes = Takes::Line(line);
    words(line: Line) => takes = Takes::Words(line);
    any_case() => folds_case = true;
}

impl Plugin {
    pub const fn options(self, options: &'static [Keyword]) -> Self {
        Self { options, braces: Braces::Options, ..self }
    }
}

impl Keyword {
    pub fn matches(&self, word: &str) -> bool {
        self.name == word || self.folds_case && self.name.eq_ignore_ascii_case(word) || self.name == ANY_NAME
    }
}

impl Takes {
    pub fn syntax(self) -> Line {
        let (Self::Line(line) | Self::Words(line)) = self;
        line
    }
}

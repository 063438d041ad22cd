//! The types that the plugin table is written in. Syntax that differs between releases has a row for each, oldest first.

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
    /// The index of the first argument that is a zone. With no such argument, the plugin answers for its block's zones.
    pub first_zone: Option<usize>,
    /// The plugin may answer any name, as `forward` does, and the table does not say which.
    pub answers_any_name: bool,
}

/// How a plugin treats being named again in one server block.
#[derive(Clone, Copy, PartialEq)]
pub enum Uses {
    Many,
    Once,
    /// Like `Many`, but the plugin skips any word that is left over between two uses.
    Named,
    /// The plugin ignores every use but the first.
    First,
    /// Like `First`, but the plugin skips a line with several arguments if more words follow it.
    FirstShort,
}

/// How a plugin treats a `{` at the end of its line.
#[derive(Clone, Copy, PartialEq)]
pub enum Braces {
    /// The plugin reads the brace, and each line after it, as another use of itself.
    Unread,
    Refused,
    Options,
    /// The block holds options, and the plugin ignores any other word.
    KnownOptions,
    /// As `Options`, but `Unread` on a line that has arguments.
    OptionsOrArguments,
    /// A line that is not an option is a record, unless it comes after the named option.
    RecordsUntil(&'static str),
    /// The block holds more arguments, if the plugin's line has fewer than two.
    Arguments,
}

/// How a plugin affects which names its server block answers, and on which addresses.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    None,
    /// The plugin answers some queries by itself, for no zone in particular.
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
    /// The plugin changes the directory that other plugins' relative paths start from.
    Root,
    Http(Http),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Http {
    /// The host and port that the plugin listens on when it is given no address.
    pub host: &'static str,
    pub port: u16,
    pub path: &'static str,
    /// CoreDNS exits if the plugin cannot listen.
    pub must_listen: bool,
}

/// A plugin's place in the chain. `table::chain` has one for each plugin that can end or change a query.
pub struct Link {
    pub plugin: &'static str,
    pub releases: Releases,
    pub takes: Queries,
    /// How to make the plugin take fewer queries.
    pub fix: &'static str,
}

/// Where a plugin's text says which queries it takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Queries {
    /// It takes every name in the zones that start at this argument, unless `fallthrough` passes the name on.
    Zones(usize),
    /// The same, but each argument has parts joined by colons, and the part with this index is the zone.
    ZoneParts(usize),
    /// It sends the first argument's zone to other servers.
    Upstream,
    /// It refuses the unsigned queries of the types after `require`.
    Unsigned,
    /// The module for the plugin's role reads its steps.
    ByRole,
}

/// A condition on a whole use of a plugin.
#[derive(Clone, Copy)]
pub enum Rule {
    SomeOption,
    Requires(&'static str),
    RequiresWithoutArguments(&'static str),
    /// CoreDNS accepts the first option only if the second is set too.
    Needs(&'static str, &'static str),
    Excludes(&'static str, &'static str),
    /// CoreDNS accepts the option only if the plugin's first argument is the given word.
    OnlyAfter(&'static str, &'static str),
    NotAfter(&'static str, &'static str),
    NotWithArguments(&'static str),
    /// The first option's duration must be zero or at least the second's. The number is the second's default, in seconds.
    NotBelow(&'static str, &'static str, f64),
    /// The option's zones must be among the plugin's.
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
    /// The arguments are the rest of the line.
    Line(Line),
    /// The arguments are the next few words, even braces. The rest of the line is read as if it began a new one.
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
    /// Like `Duration`, but a plain number of seconds is accepted too.
    Seconds(f64, f64),
    OneOf(&'static [&'static str]),
    AnyCaseOf(&'static [&'static str]),
    Is(&'static Form),
    /// A regular expression that captures at least this many groups.
    Regex(usize),
    /// A Go template, with the functions that it may call.
    GoTemplate(&'static [Keyword]),
    /// A file that is read at start.
    File,
    /// Such a file with a certificate or a key in it.
    PemFile,
    /// A DNSSEC key, whose two files are read at start.
    KeyFiles,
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
    /// Repeats the syntax until the line ends or one of the listed words is next.
    Until(&'static [&'static str], Line),
    /// One of the keywords. The string is what a message calls them, such as "policy".
    Choice(&'static str, &'static [Keyword]),
    ChoiceOr(&'static [Keyword], Line),
    /// The number of words left picks the syntax by index. The last entry also serves for larger numbers.
    ByCount(&'static [Line]),
}

pub const fn many(line: Line) -> Syntax {
    Syntax::Until(&[], line)
}

pub const fn since(major: u16, minor: u16, patch: u16, line: Line) -> Syntax {
    Syntax::Since(Release::new(major, minor, patch), line)
}

/// A plugin that takes no argument and reads no block.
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

/// A keyword that takes no argument.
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

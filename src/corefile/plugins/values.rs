//! Arguments: how many, and of what form.

use std::fmt;

use super::grammar::{Arguments, Value};
use super::regex;
use super::stanza::Stanza;
use crate::corefile::address::parse_ip;
use crate::corefile::container::{Lookup, resolve_path};
use crate::corefile::fault::{Certainty, Draft, Topic};
use crate::corefile::lexer::Token;
use crate::corefile::spelling::did_you_mean;

impl Stanza<'_, '_> {
    /// `owner` is the word that the arguments follow, and `name` what a message calls it.
    pub fn check_arguments(&mut self, owner: &Token, name: &str, found: &[Token], expected: Arguments) {
        let value = |index: usize| expected.values.get(index).or(expected.values.last()).copied();
        if found.len() < expected.least {
            self.too_few(owner, name, value(found.len()));
        }
        for (index, argument) in found.iter().enumerate() {
            match value(index) {
                _ if index == expected.most => return self.too_many(name, argument),
                Some(value) => self.check_value(name, argument, value),
                None => {}
            }
        }
    }

    pub fn too_few(&mut self, owner: &Token, name: &str, wanted: Option<Value>) {
        let fix = format_args!("Add {} on the same line.", wanted.unwrap_or(Value::Any));
        self.report(
            owner,
            Draft::new(format_args!("{name} lacks"), format_args!("`{name}` lacks an argument"), fix),
        );
    }

    pub fn too_many(&mut self, name: &str, surplus: &Token) {
        let (fix, certainty) = match &*surplus.text {
            "}" => ("Put the `}` on a line of its own.", Certainty::Certain),
            _ => ("Remove it, or start a new line with it.", self.build.certainty()),
        };
        let word = surplus.quoted();
        let summary = format_args!("{word} is one argument too many for `{name}`");
        self.report(surplus, Draft::new(format_args!("{name} {word}"), summary, fix).certainty(certainty));
    }

    pub fn check_value(&mut self, name: &str, argument: &Token, value: Value) {
        let (text, by_release) = (&*argument.text, self.build.certainty());
        // The form of a value is the same in every release; its range and its keywords need not be.
        let ranged = |within: Option<bool>| {
            within.map_or(Some(Certainty::Certain), |fits| (!fits).then_some(by_release))
        };
        let fault = match value {
            Value::Any => None,
            Value::Number(least, most) => {
                ranged(text.parse().ok().map(|number| (least..=most).contains(&number)))
            }
            Value::Duration(least, most) => {
                ranged(seconds(text).map(|seconds| (least..=most).contains(&seconds)))
            }
            Value::Percentage => ranged(
                text.strip_suffix('%')
                    .and_then(|text| text.parse().ok())
                    .map(|n: i64| (10..=90).contains(&n)),
            ),
            Value::OneOf(words) => ranged(Some(words.contains(&text))),
            Value::AnyCaseOf(words) => ranged(Some(words.iter().any(|word| word.eq_ignore_ascii_case(text)))),
            Value::Ip => ranged(parse_ip(text, false).map(|_| true)),
            Value::Template => ranged(closes_its_actions(text).then_some(true)),
            Value::Regex => return self.check_regex(name, argument).map_or((), drop),
            Value::File => return self.check_file(name, argument),
            Value::Since(release, value) if release <= self.build.release() => {
                return self.check_value(name, argument, *value);
            }
            Value::Since(release, _) => {
                let (word, build) = (argument.quoted(), self.build);
                let summary = format_args!("`{name}` does not take {word} in {build}");
                let fix = format_args!("Remove it, or run CoreDNS {release} or later first.");
                let draft = Draft::new(format_args!("{name} {word}"), summary, fix).certainty(by_release);
                return self.report(argument, draft.topic(Topic::Release));
            }
        };
        if let Some(certainty) = fault {
            let words = if let Value::OneOf(words) | Value::AnyCaseOf(words) = value { words } else { &[] };
            let (word, hint) = (argument.quoted(), did_you_mean(text, words.iter().copied()));
            let summary = format_args!("`{name}` cannot take {word}");
            let draft =
                Draft::new(format_args!("{name} {word}"), summary, format_args!("{hint}Give {value}."));
            self.report(argument, draft.certainty(certainty));
        }
    }

    /// The number of groups that a pattern captures, unless it is at fault.
    pub fn check_regex(&mut self, name: &str, pattern: &Token) -> Option<usize> {
        let report = |problem| {
            let word = pattern.quoted();
            let summary = format_args!("the regular expression {word} {problem}");
            let fix = "Correct it: CoreDNS takes Go's RE2 syntax.";
            self.report(pattern, Draft::new(format_args!("{name} {word}"), summary, fix));
        };
        regex::groups(&pattern.text).map_err(report).ok()
    }

    /// Only an absolute path is looked for, since the `root` plugin moves the others.
    fn check_file(&mut self, name: &str, path: &Token) {
        if path.text.starts_with('/')
            && self.input.container.entry(&resolve_path("/", &path.text)) == Lookup::Missing
        {
            let word = path.quoted();
            let summary = format_args!("`{name}` reads {word}, which does not exist");
            let draft = Draft::new(
                format_args!("{name} {word}"),
                summary,
                "Mount the file first, or correct the path.",
            );
            self.report(path, draft.topic(Topic::File));
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Any => f.write_str("its value"),
            Self::Number(i64::MIN, _) => f.write_str("a whole number"),
            Self::Number(least, i64::MAX) => write!(f, "a whole number, {least} or more"),
            Self::Number(least, most) => write!(f, "a whole number from {least} to {most}"),
            Self::Duration(least, most) => {
                f.write_str("a duration with its unit, such as `30s`")?;
                match (least, most) {
                    (_, ..f64::INFINITY) => write!(f, ", from {least}s to {most}s"),
                    (1.0.., _) => write!(f, ", of {least}s or more"),
                    (0.0, _) => f.write_str(", that is not negative"),
                    (0.0.., _) => f.write_str(", above zero"),
                    _ => Ok(()),
                }
            }
            Self::Percentage => f.write_str("a percentage from `10%` to `90%`"),
            Self::OneOf(words) | Self::AnyCaseOf(words) => match words.split_at_checked(12) {
                Some((common, [_, ..])) => write!(f, "one of {} and the like", common.join(", ")),
                _ => write!(f, "one of: {}", words.join(", ")),
            },
            Self::Ip => f.write_str("an IP address"),
            Self::Regex => f.write_str("a regular expression"),
            Self::Template => f.write_str("a record in quotes, with each `{{` closed by `}}`"),
            Self::File => f.write_str("a file's path"),
            Self::Since(_, value) => value.fmt(f),
        }
    }
}

/// Go's `time.ParseDuration`.
pub fn seconds(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0.0);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut nanoseconds = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanoseconds += (number.parse::<f64>().ok()? * unit).trunc();
        if tail.is_empty() {
            return (nanoseconds <= i64::MAX as f64).then_some(sign * nanoseconds / 1e9);
        }
        rest = tail;
    }
}

/// The one fault of a Go template that can be told without parsing it.
fn closes_its_actions(template: &str) -> bool {
    template.rsplit_once("{{").is_none_or(|(_, last)| last.contains("}}"))
}

//! Checks one word against the value that the table asks for.

use std::fmt;

use super::setup::Setup;
use crate::corefile::container::Lookup;
use crate::corefile::fault::{Draft, Topic};
use crate::corefile::forms::numbers::seconds;
use crate::corefile::forms::{regex, template};
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::lexer::Token;
use crate::corefile::quoted::Quoted;
use crate::corefile::spelling::did_you_mean;

enum Problem<'t> {
    Form,
    /// The value is well formed but out of range or not a listed keyword, which may differ in another build.
    Range,
    Regex(&'static str),
    Function(&'t str),
    NoFile,
    NoPem,
}

fn judge<'t>(setup: &Setup, word: &'t Token, value: Syntax) -> Result<(), Problem<'t>> {
    let text = &*word.text;
    let ranged = |fits: Option<bool>| fits.ok_or(Problem::Form)?.then_some(()).ok_or(Problem::Range);
    let within = |number: Option<f64>, least, most| ranged(number.map(|it| (least..=most).contains(&it)));
    match value {
        Number(least, most) => ranged(text.parse().ok().map(|number| (least..=most).contains(&number))),
        Decimal(least, most) => within(text.parse().ok(), least, most),
        Duration(least, most) => within(seconds(text), least, most),
        Seconds(least, most) => {
            within(text.parse().map(|n: i64| n as f64).ok().or(seconds(text)), least, most)
        }
        OneOf(words) => ranged(Some(words.contains(&text))),
        AnyCaseOf(words) => ranged(Some(words.iter().any(|word| word.eq_ignore_ascii_case(text)))),
        Is(form) | Joined(form) => (form.fits)(text).then_some(()).ok_or(Problem::Form),
        Regex(least) => match regex::groups(text).map_err(Problem::Regex)? {
            groups if groups < least => Err(Problem::Regex("captures nothing")),
            _ => Ok(()),
        },
        GoTemplate(_) if !template::closes_its_actions(text) => Err(Problem::Form),
        GoTemplate(functions) => {
            match template::functions(text).find(|name| setup.find(name, functions).is_err()) {
                Some(name) => Err(Problem::Function(name)),
                None => Ok(()),
            }
        }
        File | PemFile => match setup.file(word) {
            Lookup::Missing => Err(Problem::NoFile),
            Lookup::File(text) if matches!(value, PemFile) && !text.contains("-----BEGIN ") => {
                Err(Problem::NoPem)
            }
            _ => Ok(()),
        },
        KeyFiles => {
            let base = text.strip_suffix(".key").or(text.strip_suffix(".private")).unwrap_or(text);
            let file = |ending| setup.file(&Token { text: [base, ending].concat().into(), ..*word });
            if [".key", ".private"].map(file).contains(&Lookup::Missing) {
                Err(Problem::NoFile)
            } else {
                Ok(())
            }
        }
        Either([first, rest @ ..]) if !rest.is_empty() => {
            judge(setup, word, *first).or_else(|_| judge(setup, word, Either(rest)))
        }
        Either([last]) => judge(setup, word, *last),
        _ => Ok(()),
    }
}

/// Reports a word that does not fit `value`. `name` is the plugin or option that takes the word.
pub fn check(setup: &mut Setup, name: &str, word: &Token, value: Syntax) {
    let Err(problem) = judge(setup, word, value) else { return };
    let (build, quoted) = (setup.build, word.quoted());
    let cause = format_args!("{name} {quoted}");
    let draft = match problem {
        Problem::Form | Problem::Range => {
            let words = if let OneOf(words) | AnyCaseOf(words) = value { words } else { &[] };
            let hint = did_you_mean(&word.text, words.iter().copied());
            let is_form = matches!(problem, Problem::Form);
            Draft::new(
                cause,
                format_args!("`{name}` cannot take {quoted}"),
                format_args!("{hint}Give {value}."),
            )
            .certainty(if is_form { build.certainty_of_form() } else { build.certainty() })
        }
        Problem::Regex(problem) => {
            let summary = format_args!("the regular expression {quoted} {problem}");
            Draft::new(cause, summary, "Correct it: CoreDNS takes Go's RE2 syntax.")
                .certainty(build.certainty_of_form())
        }
        Problem::Function(function) => {
            let summary = format_args!("templates have no function {} in {build}", Quoted(function));
            let fix = "Correct it: a field starts with a dot, as `.Name` does.";
            Draft::new(cause, summary, fix).certainty(build.certainty())
        }
        Problem::NoFile => {
            let fix = match value {
                File | PemFile | KeyFiles => "Mount the file first, or correct the path.".to_owned(),
                _ => format!("Give {value}."),
            };
            Draft::new(cause, format_args!("`{name}` reads {quoted}, which does not exist"), fix)
                .topic(Topic::File)
        }
        Problem::NoPem => {
            let summary = format_args!("`{name}` reads {quoted}, which holds no certificate or key");
            Draft::new(cause, summary, "Store it as PEM text, and not encoded once more in base64.")
        }
    };
    setup.report(word, draft);
}

/// CoreDNS counts the different `{N}` in the replacement, whatever their numbers.
pub fn check_substitution(setup: &mut Setup, name: &str, pattern: &Token, replacement: &Token) {
    let Ok(groups) = regex::groups(&pattern.text) else { return check(setup, name, pattern, Regex(0)) };
    if regex::groups_used(&replacement.text) > groups && !pattern.unknown {
        let (word, pattern) = (replacement.quoted(), pattern.quoted());
        let summary = format_args!("{word} uses more groups than {pattern} captures");
        let fix = "Put parentheses around each part of the pattern that `{1}`, `{2}` and so on stand for.";
        setup.report(replacement, Draft::new(format_args!("{name} {word}"), summary, fix));
    }
}

/// Describes the expected value, in words that follow "Give" or "Add".
impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |f: &mut fmt::Formatter, words: &[&str]| match words.split_at_checked(12) {
            Some((common, [_, ..])) => write!(f, "one of {} and the like", common.join(", ")),
            _ => write!(f, "one of: {}", words.join(", ")),
        };
        match *self {
            Number(least, most) if least == most => write!(f, "`{least}`"),
            Number(i64::MIN, _) => f.write_str("a whole number"),
            Number(least, i64::MAX) => write!(f, "a whole number, {least} or more"),
            Number(least, most) => write!(f, "a whole number from {least} to {most}"),
            Decimal(least, f64::INFINITY) => write!(f, "a number, {least} or more"),
            Decimal(least, most) => write!(f, "a number from {least} to {most}"),
            Duration(least, most) if least == most => write!(f, "`{least}s`"),
            Duration(least, most) | Seconds(least, most) => {
                f.write_str("a duration with its unit, such as `30s`")?;
                match (least, most) {
                    (_, ..f64::INFINITY) => write!(f, ", from {least}s to {most}s"),
                    (1.0.., _) => write!(f, ", of {least}s or more"),
                    (0.0, _) => f.write_str(", that is not negative"),
                    (0.0.., _) => f.write_str(", above zero"),
                    _ => Ok(()),
                }
            }
            OneOf([only]) | AnyCaseOf([only]) => write!(f, "`{only}`"),
            OneOf(words) | AnyCaseOf(words) => list(f, words),
            Choice(_, keywords) => {
                let mut names: Vec<_> = keywords.iter().map(|keyword| keyword.name).collect();
                names.dedup();
                list(f, &names)
            }
            Is(form) | Joined(form) => f.write_str(form.name),
            Regex(_) => f.write_str("a regular expression"),
            Substitution => f.write_str("a regular expression and its replacement"),
            GoTemplate(_) => f.write_str("a record in quotes, with each `{{` closed by `}}`"),
            File | PemFile | KeyFiles => f.write_str("a file's path"),
            Either([only]) => only.fmt(f),
            Either([first, rest @ ..]) => write!(f, "{first}, or {}", Either(rest)),
            _ => f.write_str("its value"),
        }
    }
}

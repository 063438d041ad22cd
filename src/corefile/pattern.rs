//! The names that a `rewrite` rule or a `template` applies to. They are in lower case, and end with a dot.

use regex_lite::{Regex, RegexBuilder};

use super::budget::Budget;

/// Compiling takes time, so a Corefile's further regular expressions count as unknown.
const MAX_REGEXES: usize = 100;
const MAX_REGEX_BYTES: usize = 16 << 10;
/// The longest domain name.
const MAX_NAME: usize = 255;

pub enum Pattern {
    Any,
    /// One name, or the names with some prefix. That is never all the names of a domain.
    Narrow,
    Suffix(Box<str>),
    Substring(Box<str>),
    Regex(Box<Regex>),
    Unknown,
}

/// CoreDNS does this to both sides of a rule, unless one is a regular expression.
pub fn normalized(name: &str) -> Box<str> {
    format!("{}.", name.strip_suffix('.').unwrap_or(name)).to_lowercase().into()
}

impl Pattern {
    /// `match_type` is the word that `rewrite` takes, such as `suffix`.
    pub fn new(match_type: &str, text: &str, budget: &mut Budget) -> Self {
        budget.memory += text.len();
        match &*match_type.to_ascii_lowercase() {
            "suffix" => Self::Suffix(normalized(text)),
            "substring" => Self::Substring(normalized(text)),
            "regex" if budget.regexes < MAX_REGEXES && text.len() < MAX_REGEX_BYTES => {
                budget.regexes += 1;
                // Go takes a few patterns that this crate refuses.
                let regex = RegexBuilder::new(text).size_limit(MAX_REGEX_BYTES).build();
                regex.map_or(Self::Unknown, |regex| Self::Regex(regex.into()))
            }
            "regex" => Self::Unknown,
            _ => Self::Narrow,
        }
    }

    /// Whether the pattern is known to match.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Narrow | Self::Unknown => false,
            Self::Suffix(suffix) => name.ends_with(&**suffix),
            Self::Substring(part) => name.contains(&**part),
            Self::Regex(regex) => regex.is_match(name),
        }
    }

    /// What a name that matches becomes, unless that is no domain name.
    pub fn replace(&self, name: &str, to: &str) -> Option<String> {
        let fitting = |text: String| (text.len() <= MAX_NAME).then_some(text);
        let to = fitting(to.to_owned())?;
        let new = match self {
            Self::Suffix(suffix) => [name.strip_suffix(&**suffix)?, &to].concat(),
            Self::Substring(part) => name.replace(&**part, &to),
            Self::Regex(regex) => {
                regex.captures(name)?.iter().enumerate().try_fold(to, |new, (number, group)| {
                    fitting(new.replace(&format!("{{{number}}}"), group.map_or("", |it| it.as_str())))
                })?
            }
            _ => name.to_owned(),
        };
        fitting(new).filter(|new| !new.contains(".."))
    }
}

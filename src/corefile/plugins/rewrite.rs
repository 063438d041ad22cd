//! `rewrite [continue|stop] KIND ...`, on one line or spread over a block.

use super::grammar::{MANY, Value, arguments};
use super::regex::matches_everything;
use super::stanza::Stanza;
use crate::corefile::block::{NameRule, Rewrite};
use crate::corefile::fault::Draft;
use crate::corefile::lexer::Token;
use crate::corefile::table::{CLASSES, TYPES};

const MATCH_TYPE: Value = Value::AnyCaseOf(&["exact", "prefix", "suffix", "substring", "regex"]);
const EDNS0: &[Value] = &[
    Value::AnyCaseOf(&["local", "nsid", "subnet"]),
    Value::AnyCaseOf(&["set", "append", "replace", "unset"]),
    Value::Any,
];

pub fn read(stanza: &mut Stanza) {
    let mut words = stanza.arguments().to_vec();
    if words.len() < 2 {
        words.extend(std::iter::from_fn(|| stanza.block_word()).cloned());
    }
    let rule =
        if words.iter().any(|word| word.unknown) { Some(NameRule::Unknown) } else { rule(stanza, &words) };
    stanza.block.rewrites.extend(rule.map(|rule| Rewrite { rule, span: stanza.head.span }));
}

fn is(word: &Token, keyword: &str) -> bool {
    word.text.eq_ignore_ascii_case(keyword)
}

/// Checks a rule, and tells what it does to names.
fn rule<'a>(stanza: &mut Stanza<'_, 'a>, words: &[Token<'a>]) -> Option<NameRule<'a>> {
    let has_mode = words.first().is_some_and(|first| is(first, "stop") || is(first, "continue"));
    let [kind, rest @ ..] = &words[usize::from(has_mode)..] else {
        let fix =
            "Give one, as in `rewrite name old.example.org new.example.org`. A `{` must be on the same line.";
        stanza.report(stanza.head, Draft::new("lacks", "`rewrite` has no rule", fix));
        return None;
    };
    let kind = Token { text: kind.text.to_lowercase().into(), ..kind.clone() };
    let name = stanza.look_up(&kind, stanza.plugin.options, "rule")?.name;
    let expected = match (name, rest.len()) {
        ("name", 2) => return Some(NameRule::Narrow),
        ("name", 3..) => return Some(name_rule(stanza, rest)),
        ("class", _) => arguments(2, 2, &[Value::AnyCaseOf(CLASSES)]),
        ("type", _) => arguments(2, 2, &[Value::AnyCaseOf(TYPES)]),
        ("edns0", _) => arguments(2, MANY, EDNS0),
        ("ttl", 3..) => arguments(2, 3, &[MATCH_TYPE, Value::Any]),
        _ => arguments(2, MANY, &[]),
    };
    stanza.check_arguments(&kind, name, rest, expected);
    if let ("ttl", [_, .., ttl]) = (name, rest)
        && !(ttl.text.contains('-') && stanza.build.is_at_least(1, 9, 0))
    {
        stanza.check_value(name, ttl, Value::Number(0, u32::MAX.into()));
    }
    if let [match_type, pattern, _, ..] = rest
        && is(match_type, "regex")
    {
        stanza.check_regex(name, pattern);
    }
    None
}

fn name_rule<'a>(stanza: &mut Stanza<'_, 'a>, words: &[Token<'a>]) -> NameRule<'a> {
    let [match_type, from, to, answers @ ..] = words else { return NameRule::Unknown };
    stanza.check_value("name", match_type, MATCH_TYPE);
    answer_rules(stanza, answers);
    if is(match_type, "regex") {
        substitution(stanza, from, to);
        let is_constant = matches_everything(&from.text) && !to.text.contains('{');
        if is_constant { NameRule::Constant(to.text.clone()) } else { NameRule::Unknown }
    } else if is(match_type, "suffix") || is(match_type, "substring") {
        NameRule::Replace(from.text.clone(), to.text.clone())
    } else {
        NameRule::Narrow
    }
}

/// `answer auto`, `answer name FROM TO` or `answer value FROM TO`. Only the first needs the word `answer`.
fn answer_rules(stanza: &mut Stanza, mut words: &[Token]) {
    if let Some(first) = words.first().filter(|first| !is(first, "answer")) {
        return stanza.too_many("name", first);
    }
    while let [first, rest @ ..] = words {
        words = match if is(first, "answer") { rest } else { words } {
            [kind, rest @ ..] if is(kind, "auto") => rest,
            [kind, from, to, rest @ ..] if is(kind, "name") || is(kind, "value") => {
                substitution(stanza, from, to);
                rest
            }
            [kind, ..] if !is(kind, "name") && !is(kind, "value") => {
                return stanza.check_value("answer", kind, Value::AnyCaseOf(&["auto", "name", "value"]));
            }
            _ => return stanza.too_few(first, "answer", None),
        };
    }
}

/// CoreDNS counts the different `{N}` in the replacement, whatever their numbers.
fn substitution(stanza: &mut Stanza, pattern: &Token, replacement: &Token) {
    let Some(groups) = stanza.check_regex("name", pattern) else { return };
    let numbers = replacement.text.split('{').skip(1).filter_map(|rest| {
        let (digits, _) = rest.split_once('}')?;
        let is_canonical = digits == "0" || digits.starts_with(|first| ('1'..='9').contains(&first));
        digits.parse::<u8>().ok().filter(|&number| is_canonical && number <= 100)
    });
    if numbers.fold(0_u128, |used, number| used | 1 << number).count_ones() as usize > groups {
        let (word, pattern) = (replacement.quoted(), pattern.quoted());
        let summary = format_args!("{word} uses more groups than {pattern} captures");
        let fix = "Put parentheses around each part of the pattern that `{1}`, `{2}` and so on stand for.";
        stanza.report(replacement, Draft::new(format_args!("name {word}"), summary, fix));
    }
}

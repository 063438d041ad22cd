//! What a `rewrite` rule does to a query.

use super::setup::{Setup, Stanza};
use super::steps;
use crate::corefile::chain::{Action, Family, Filter, NameRule, Then};
use crate::corefile::forms::regex::{groups_used, matches_everything};
use crate::corefile::lexer::Token;
use crate::corefile::table::changes::{REWRITE_ANSWER_AUTO, REWRITE_REVERT_PANICS};

pub fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let words = stanza.arguments;
    let has_mode = words.first().is_some_and(|first| is(first, "stop") || is(first, "continue"));
    let then =
        if words.first().is_some_and(|first| is(first, "continue")) { Then::Continue } else { Then::Stop };
    let rule = match &words[usize::from(has_mode)..] {
        _ if words.iter().any(|word| word.unknown) => NameRule::Unknown,
        [kind, match_type, from, to, answers @ ..] if is(kind, "name") => {
            check_answers(setup, match_type, to, answers);
            name_rule(match_type, from, to)
        }
        [kind, ..] if is(kind, "name") => NameRule::Narrow,
        rule => return record_other(setup, stanza, rule, then),
    };
    setup.block.renames = true;
    steps::add(setup, stanza, &[], None, Filter::ALL, Action::Rename(rule, then));
}

/// A rule that leaves the name as it is.
fn record_other<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza, rule: &[Token], then: Then) {
    let panics = setup.build.is_in(REWRITE_REVERT_PANICS) && !setup.build.is_custom();
    let mut add = |family, action| steps::add(setup, stanza, &[], None, Filter::of(family), action);
    match rule {
        [kind, from, to] if is(kind, "type") && !is(to, &from.text) && !is(to, "ANY") => {
            add(Family::among([&*from.text.to_ascii_uppercase()].into_iter(), "*"), Action::Answer);
        }
        // A rule whose data is another plugin's metadata may not apply.
        [kind, _, action, rest @ ..]
            if is(kind, "edns0")
                && (is(action, "set") || is(action, "append"))
                && !rest.iter().any(|word| word.text.contains('/')) =>
        {
            if panics && rest.last().is_some_and(|last| last.is("revert")) {
                add(Family::Both, Action::LoseAnswer);
            }
            if then == Then::Stop {
                add(Family::Both, Action::Pass);
            }
        }
        _ => {}
    }
}

fn is(word: &Token, keyword: &str) -> bool {
    word.text.eq_ignore_ascii_case(keyword)
}

fn name_rule<'a>(match_type: &Token, from: &Token<'a>, to: &Token<'a>) -> NameRule<'a> {
    if is(match_type, "regex") {
        if matches_everything(&from.text) { NameRule::Every(to.text.clone()) } else { NameRule::Unknown }
    } else if is(match_type, "suffix") {
        NameRule::Suffix(from.text.clone(), to.text.clone())
    } else if is(match_type, "substring") {
        NameRule::Substring(from.text.clone(), to.text.clone())
    } else {
        NameRule::Narrow
    }
}

fn check_answers(setup: &mut Setup, match_type: &Token, to: &Token, mut answers: &[Token]) {
    let (mut auto, mut name) = (None, None);
    while let Some(word) = answers.split_off_first() {
        auto = auto.or(is(word, "auto").then_some(word));
        name = name.or(is(word, "name").then_some(word));
        if is(word, "name") || is(word, "value") {
            answers = answers.get(2..).unwrap_or_default();
        }
    }
    if let Some(auto) = name.and(auto) {
        setup.refuse(
            auto,
            "auto with name",
            "`answer auto` and `answer name` cannot both be set",
            "Remove one.",
        );
    }
    // A replacement without groups is not reported, because some distributions alias a Service that way.
    if is(match_type, "regex") && groups_used(&to.text) > 0 && auto.or(name).is_none() {
        let fix = match setup.build.is_in(REWRITE_ANSWER_AUTO) {
            true => "Add `answer auto` to the rule.",
            false => "Add `answer name`, with a pattern and a replacement that undo the rule.",
        };
        let summary = "answers keep the name that this rule makes, and many resolvers discard such answers";
        setup.warn(to, format_args!("answer name of {}", to.quoted()), summary, fix);
    }
}

//! What a `rewrite` rule does to a query.

use super::setup::{Setup, Stanza};
use super::steps;
use crate::corefile::chain::{Action, Family, Filter, Then};
use crate::corefile::forms::regex::groups_used;
use crate::corefile::lexer::Token;
use crate::corefile::pattern::{Pattern, normalized};
use crate::corefile::table::changes::{REWRITE_ANSWER_AUTO, REWRITE_REVERT_PANICS};

pub fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let words = stanza.arguments;
    let has_mode = words.first().is_some_and(|first| is(first, "stop") || is(first, "continue"));
    let then =
        if words.first().is_some_and(|first| is(first, "continue")) { Then::Continue } else { Then::Stop };
    let (names, to) = match &words[usize::from(has_mode)..] {
        _ if words.iter().any(|word| word.unknown) => (Pattern::Unknown, ""),
        [kind, match_type, from, to, answers @ ..] if is(kind, "name") => {
            check_answers(setup, match_type, to, answers);
            (Pattern::new(&match_type.text, &from.text, setup.budget), &*to.text)
        }
        [kind, ..] if is(kind, "name") => (Pattern::Narrow, ""),
        rule => return record_other(setup, stanza, rule, then),
    };
    setup.block.renames = true;
    setup.budget.memory += to.len();
    steps::add(setup, stanza, &[], None, Filter::named(names), Action::Rename(normalized(to), then));
}

/// A rule that leaves the name as it is.
fn record_other<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza, rule: &[Token], then: Then) {
    let panics = setup.build.is_in(REWRITE_REVERT_PANICS) && !setup.build.is_custom();
    let add = |setup: &mut Setup, filter, action| steps::add(setup, stanza, &[], None, filter, action);
    let is_success = |rcode: &Token| is(rcode, "NOERROR") || rcode.is("0");
    match rule {
        [kind, from, to] if is(kind, "type") && !is(to, &from.text) => {
            let family = Family::among([&*from.text.to_ascii_uppercase()].into_iter(), "*");
            add(setup, Filter::of(family), Action::Answer);
        }
        [kind, from, to] if is(kind, "class") && is(from, "IN") && !is(to, "IN") => {
            setup.warn(to, "class", "upstream servers have no answer in this class", "Remove the rule.");
        }
        [kind, match_type, names, values @ ..] if ["rcode", "ttl", "cname"].iter().any(|it| is(kind, it)) => {
            let filter = Filter::named(Pattern::new(&match_type.text, &names.text, setup.budget));
            match values {
                [from, to] if is(kind, "rcode") && is_success(from) && !is_success(to) => {
                    add(setup, filter, Action::Fail)
                }
                // A `cname` rule applies to every query, since it looks at the answer.
                _ if then == Then::Stop => {
                    add(setup, if is(kind, "cname") { Filter::ALL } else { filter }, Action::Pass)
                }
                _ => {}
            }
        }
        // A rule whose data is another plugin's metadata may not apply.
        [kind, _, action, rest @ ..]
            if is(kind, "edns0")
                && (is(action, "set") || is(action, "append"))
                && !rest.iter().any(|word| word.text.contains('/')) =>
        {
            if panics && rest.last().is_some_and(|last| last.is("revert")) {
                add(setup, Filter::ALL, Action::LoseAnswer);
            }
            if then == Then::Stop {
                add(setup, Filter::ALL, Action::Pass);
            }
        }
        _ => {}
    }
}

fn is(word: &Token, keyword: &str) -> bool {
    word.text.eq_ignore_ascii_case(keyword)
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

//! The table's conditions on a whole use of a plugin.

use std::collections::HashSet;

use super::setup::{Setup, Stanza};
use crate::corefile::forms::numbers::seconds;
use crate::corefile::grammar::{Rule, Uses};
use crate::corefile::lexer::Token;
use crate::corefile::zone::{MAX_COMPARED, Zone};

pub fn check(setup: &mut Setup, stanza: &Stanza) {
    for &rule in setup.plugin.rules {
        if let Some((word, summary, fix)) = violation(setup, stanza, rule) {
            setup.refuse(word, &summary, &summary, fix);
        }
    }
}

/// If the rule is broken, returns the word at fault, the summary and the fix.
fn violation<'s>(
    setup: &Setup,
    stanza: &Stanza<'s, 's>,
    rule: Rule,
) -> Option<(&'s Token<'s>, String, &'static str)> {
    let (plugin, head, block) = (setup.plugin.name, stanza.head, &*setup.block);
    let is_whole = !stanza.may_have_other_options && !block.has_unknown_part;
    let lacks = |name| is_whole && stanza.option(name).is_none();
    let option_word = |name| Some(stanza.option(name)?.word);
    let first = stanza.arguments.first();
    let duration = |name| seconds(&stanza.option(name)?.arguments.first()?.text);
    let add = "Add it, in braces that open on the plugin's line.";
    Some(match rule {
        Rule::SomeOption
            if is_whole
                && stanza.options.is_empty()
                && (stanza.is_last || setup.plugin.uses != Uses::First) =>
        {
            (head, format!("`{plugin}` needs an option"), add)
        }
        Rule::Requires(name) if lacks(name) => (head, format!("`{plugin}` needs `{name}`"), add),
        Rule::RequiresWithoutArguments(name) if first.is_none() && lacks(name) => {
            (head, format!("`{plugin}` needs arguments, or `{name}`"), "Add one or the other.")
        }
        Rule::Needs(name, other) if lacks(other) => (
            option_word(name)?,
            format!("`{name}` is taken only beside `{other}`"),
            "Add the one, or remove the other.",
        ),
        Rule::Excludes(name, other) => (
            option_word(name).and(option_word(other))?,
            format!("`{name}` and `{other}` cannot both be set"),
            "Remove one of them.",
        ),
        Rule::OnlyAfter(name, word) if first.is_none_or(|first| !first.unknown && !first.is(word)) => {
            (option_word(name)?, format!("`{name}` is taken only by `{plugin} {word}`"), "Remove it.")
        }
        Rule::NotAfter(name, word) if first?.is(word) => {
            (option_word(name)?, format!("`{name}` is not taken by `{plugin} {word}`"), "Remove it.")
        }
        Rule::NotWithArguments(name) if first.is_some() => (
            option_word(name)?,
            format!("`{name}` is not taken beside arguments of `{plugin}`"),
            "Remove one or the other.",
        ),
        Rule::NotBelow(name, other, default) if is_whole => {
            let value = duration(name)?;
            let least = if option_word(other).is_some() { duration(other)? } else { default };
            let word = option_word(name).filter(|_| value > 0.0 && value < least)?;
            (word, format!("`{name}` is less than `{other}`"), "Raise the one, or lower the other.")
        }
        Rule::OwnZones(name) if is_whole => {
            let word = foreign_zone(setup, stanza, stanza.option(name)?.arguments)?;
            (
                word,
                format!("{} of `{name}` is no zone of `{plugin}`", word.quoted()),
                "Add it to the plugin's line.",
            )
        }
        Rule::DistinctArguments => {
            let mut seen = HashSet::new();
            let word = stanza.arguments.iter().find(|word| !seen.insert(&word.text))?;
            (word, format!("`{plugin}` is given {} twice", word.quoted()), "Remove one of the two.")
        }
        Rule::PlainDnsOnly if block.keys.iter().any(|key| key.scheme != "dns") => (
            head,
            format!("`{plugin}` works only over plain DNS"),
            "Move it to a block with no other scheme.",
        ),
        Rule::BesideKubernetes
            if block.kubernetes.is_none() && !block.has_unknown_part && !block.has_custom_plugin =>
        {
            (
                head,
                format!("`{plugin}` needs `kubernetes` in its server block"),
                "Move it to the block that has it.",
            )
        }
        _ => return None,
    })
}

/// The first of `words` that is sure to be none of the plugin's zones.
fn foreign_zone<'s>(setup: &Setup, stanza: &Stanza, words: &'s [Token<'s>]) -> Option<&'s Token<'s>> {
    let is_many = stanza.arguments.len().max(setup.block.keys.len()) > MAX_COMPARED;
    if is_many || stanza.arguments.iter().any(|word| word.unknown) {
        return None;
    }
    let own: Vec<_> = stanza.arguments.iter().filter_map(|word| Zone::parse(&word.text)).collect();
    let is_foreign = |zone: Zone| zone.is_domain() && !setup.block.zones_or(&own).any(|own| own.is(&zone));
    words.iter().take(MAX_COMPARED).find(|word| Zone::parse(&word.text).is_some_and(is_foreign))
}

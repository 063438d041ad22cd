//! `hosts`, `template` and `acl`, which come before `kubernetes` in the chain and may keep queries from it.

use super::setup::{Setup, Stanza};
use crate::corefile::address::{parse_ip, without_final_dot};
use crate::corefile::block::{Family, Intercept, Interceptor};
use crate::corefile::container::Lookup;
use crate::corefile::forms::regex::matches_everything;
use crate::corefile::lexer::Token;
use crate::corefile::quoted::Quoted;
use crate::corefile::zone::Zone;

/// Only this many of a block's templates, and of a record's names, are compared, which keeps the time linear.
const MAX_COMPARED: usize = 8;

pub fn hosts<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    check_hidden_records(setup, stanza);
    if !stanza.may_have_other_options {
        let zones = stanza.arguments.get(1..).unwrap_or_default();
        let fallthrough = stanza.option("fallthrough").map(|option| option.arguments);
        intercept(setup, stanza, Interceptor::Hosts, zones, fallthrough, Family::Both);
    }
}

/// `template` comes before `hosts`, whatever their order in the file.
fn check_hidden_records(setup: &mut Setup, stanza: &Stanza) {
    let intercepts = &setup.block.intercepts;
    let templates = || intercepts.iter().take(MAX_COMPARED).filter(|it| it.plugin == Interceptor::Template);
    if templates().next().is_none() {
        return;
    }
    let text = match stanza.arguments.first().map(|path| setup.file(path)) {
        Some(Lookup::File(text)) => text,
        _ => "",
    };
    let in_file = text.lines().filter_map(|line| {
        let mut fields = line.split('#').next()?.split_whitespace();
        Some((fields.next()?, fields.take(MAX_COMPARED).collect::<Vec<_>>()))
    });
    let inline = stanza.records.iter().map(|(address, names)| {
        (&*address.text, names.iter().take(MAX_COMPARED).map(|name| &*name.text).collect())
    });
    let hidden = inline.chain(in_file).find_map(|(address, names)| {
        let family = Family::of(parse_ip(address, false)?);
        names
            .into_iter()
            .find(|name| templates().any(|template| template.takes(without_final_dot(name), family)))
    });
    setup.budget.work += text.len();
    if let Some(name) = hidden.map(Quoted) {
        let summary = format_args!("a `template` takes the queries for {name} before `hosts` sees them");
        let fix = "Give the template a `match` that leaves the name out and `fallthrough`, or move the record into a template.";
        setup.warn(stanza.head, "hidden by template", summary, fix);
    }
}

pub fn template<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    let [class, kind, zones @ ..] = stanza.arguments else { return };
    let family = match &*kind.text {
        _ if !class.is("IN") && !class.is("ANY") || stanza.may_have_other_options => return,
        "ANY" => Family::Both,
        "A" => Family::V4,
        "AAAA" => Family::V6,
        _ => return,
    };
    let patterns =
        || stanza.options.iter().filter(|option| option.name == "match").flat_map(|option| option.arguments);
    // Only a name that matches no pattern falls through.
    let is_selective = patterns().next().is_some() && !patterns().any(|it| matches_everything(&it.text));
    let fallthrough = stanza.option("fallthrough").filter(|_| is_selective).map(|option| option.arguments);
    intercept(setup, stanza, Interceptor::Template, zones, fallthrough, family);
}

/// An `acl` intercepts queries if it refuses everyone before any rule has allowed someone.
pub fn acl<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    setup.block.acl_allows_someone |= stanza.may_have_other_options;
    let (mut refuses_v4, mut refuses_v6) = (false, false);
    for rule in &stanza.options {
        setup.block.acl_allows_someone |= rule.name == "allow";
        let refuses = |nets, kind| {
            !setup.block.acl_allows_someone
                && acl_rule_matches(rule.arguments, "net", nets)
                && acl_rule_matches(rule.arguments, "type", kind)
        };
        refuses_v4 |= refuses("0.0.0.0/0", "A");
        refuses_v6 |= refuses("::/0", "AAAA");
    }
    let family = match (refuses_v4, refuses_v6) {
        (true, true) => Family::Both,
        (true, false) => Family::V4,
        (false, true) => Family::V6,
        (false, false) => return,
    };
    intercept(setup, stanza, Interceptor::Acl, stanza.arguments, None, family);
}

/// Whether an `acl` rule matches `value`: its `net` or `type` section is absent, or lists `*` or `value`.
fn acl_rule_matches(conditions: &[Token], section: &str, value: &str) -> bool {
    let is_section = |word: &Token| ["net", "type"].iter().any(|name| name.eq_ignore_ascii_case(&word.text));
    let (mut is_inside, mut has_section, mut lists_value) = (false, false, false);
    for word in conditions {
        if is_section(word) {
            is_inside = word.text.eq_ignore_ascii_case(section);
            has_section |= is_inside;
        } else if word.unknown {
            return false;
        }
        lists_value |= is_inside && (word.is("*") || word.is(value));
    }
    lists_value || !has_section && conditions.first().is_none_or(is_section)
}

fn intercept<'a>(
    setup: &mut Setup<'_, 'a>,
    stanza: &Stanza,
    plugin: Interceptor,
    words: &[Token<'a>],
    fallthrough: Option<&[Token<'a>]>,
    family: Family,
) {
    // With no zone named, or one unknown, every name may fall through.
    if fallthrough.is_some_and(|words| words.is_empty() || words.iter().any(|word| word.unknown)) {
        return;
    }
    let (zones, fallthrough) = (setup.zones(words), setup.zones(fallthrough.unwrap_or_default()));
    if zones.is_empty() == words.is_empty() && !fallthrough.iter().any(Zone::is_root) {
        let intercept = Intercept { plugin, zones, fallthrough, family, span: stanza.head.span };
        setup.keep(|block| &mut block.intercepts, intercept);
    }
}

//! `hosts`, `template` and `acl`, which come before `kubernetes` in the chain and may keep queries from it.

use super::grammar::Value;
use super::regex::matches_everything;
use super::stanza::Stanza;
use crate::corefile::block::{Family, Screen};
use crate::corefile::fault::Draft;
use crate::corefile::lexer::Token;
use crate::corefile::table::{CLASSES, TYPES};
use crate::corefile::zone::Zone;

pub fn hosts(stanza: &mut Stanza) {
    let zones = stanza.arguments().get(1..).unwrap_or_default();
    let (mut fallthrough, mut is_known) = (Vec::new(), true);
    // Any line that is no option is a record, and a bad record is passed over.
    while let Some(word) = stanza.block_word() {
        let setting = stanza.plugin.options.iter().find(|setting| word.is(setting.name));
        is_known &= !word.unknown;
        match setting.filter(|setting| setting.life.includes(stanza.build)) {
            Some(setting) if word.is("fallthrough") => {
                fallthrough = fallthrough_zones(stanza.read_option(word, setting))
            }
            Some(setting) => drop(stanza.read_option(word, setting)),
            None if fallthrough.is_empty() => drop(stanza.arguments()),
            None => after_fallthrough(stanza, word),
        }
    }
    if is_known {
        screen(stanza, zones, fallthrough, Family::Both);
    }
}

fn after_fallthrough(stanza: &mut Stanza, word: &Token) {
    if word.text.contains(['.', ':']) {
        let record = word.quoted();
        let summary =
            format_args!("the record for {record} comes after `fallthrough`, where `hosts` takes none");
        let fix = "Move `fallthrough` below the last record.";
        stanza.report(word, Draft::new(format_args!("record {record} after fallthrough"), summary, fix));
    } else {
        stanza.look_up(word, stanza.plugin.options, "option");
    }
    stanza.skip_option(word);
}

pub fn template(stanza: &mut Stanza) {
    let words = stanza.arguments();
    match words {
        [class, kind, ..] => {
            stanza.check_value("template", class, Value::OneOf(CLASSES));
            stanza.check_value("template", kind, Value::OneOf(TYPES));
        }
        _ => {
            let fix = "Write them after its name, as in `template IN A example.org`.";
            stanza.report(stanza.head, Draft::new("lacks", "`template` lacks its class or its type", fix));
        }
    }
    let (mut fallthrough, mut has_pattern, mut matches_all) = (Vec::new(), false, false);
    while let Some((option, arguments)) = stanza.option() {
        if option.is("fallthrough") {
            fallthrough = fallthrough_zones(arguments);
        } else if option.is("match") {
            has_pattern = true;
            matches_all |= arguments.iter().any(|pattern| matches_everything(&pattern.text));
        }
    }
    // Only a name that matches no pattern falls through.
    if matches_all || !has_pattern {
        fallthrough.clear();
    }
    if let [class, kind, zones @ ..] = words
        && (class.is("IN") || class.is("ANY"))
    {
        match &*kind.text {
            "ANY" => screen(stanza, zones, fallthrough, Family::Both),
            "A" => screen(stanza, zones, fallthrough, Family::V4),
            "AAAA" => screen(stanza, zones, fallthrough, Family::V6),
            _ => {}
        }
    }
}

/// Its arguments are not checked. It is a screen if it refuses everyone before any rule has allowed someone.
pub fn acl(stanza: &mut Stanza) {
    let zones = stanza.arguments();
    let mut refuses_all = false;
    while let Some(action) = stanza.block_word() {
        let conditions = stanza.arguments();
        let is_broad = |word: &Token| ["net", "type", "*"].contains(&&*word.text);
        if !["block", "filter", "drop"].contains(&&*action.text) && !refuses_all {
            stanza.stop();
        }
        refuses_all |=
            ["block", "filter", "drop"].contains(&&*action.text) && conditions.iter().all(is_broad);
    }
    if refuses_all {
        screen(stanza, zones, Vec::new(), Family::Both);
    }
}

/// With no zone named, or one unknown, every name may fall through.
fn fallthrough_zones<'a>(words: &[Token<'a>]) -> Vec<Zone<'a>> {
    if words.is_empty() || words.iter().any(|word| word.unknown) {
        vec![Zone::ROOT]
    } else {
        Stanza::zones(words)
    }
}

fn screen<'a>(stanza: &mut Stanza<'_, 'a>, words: &[Token<'a>], fallthrough: Vec<Zone<'a>>, family: Family) {
    let zones = Stanza::zones(words);
    if zones.is_empty() == words.is_empty() && !fallthrough.iter().any(Zone::is_root) {
        let (plugin, span) = (stanza.plugin.name, stanza.head.span);
        stanza.block.screens.push(Screen { plugin, zones, fallthrough, family, span });
    }
}

//! One use of a plugin, read as its row in the table says.

use std::borrow::Cow;

use super::cursor::Cursor;
use super::line::{self, Owner};
use super::setup::{PluginOption, Setup, Stanza};
use crate::corefile::fault::{Certainty, Draft};
use crate::corefile::grammar::{Braces, Keyword, Takes, Uses};
use crate::corefile::lexer::Token;
use crate::corefile::table::{self, changes};

/// The most words that any `Takes::Words` syntax in the table consumes.
const MAX_WORDS: usize = 2;

/// Reads one use of the plugin named by `head`. `argument_buffer` holds the arguments, including any in its block.
pub fn read<'s: 'o, 'o, 'a>(
    setup: &mut Setup<'_, 'a>,
    cursor: &mut Cursor<'s, 'a>,
    head: &'s Token<'a>,
    argument_buffer: &'o mut Cow<'s, [Token<'a>]>,
) -> Option<Stanza<'o, 'a>> {
    let plugin = setup.plugin;
    let owner = Owner(head, plugin.name);
    let arguments = match plugin.arguments {
        Takes::Line(syntax) => {
            *argument_buffer = cursor.arguments().into();
            if plugin.braces == Braces::Arguments && argument_buffer.len() < 2 {
                argument_buffer.to_mut().extend(std::iter::from_fn(|| cursor.block_word()).cloned());
            }
            if plugin.uses == Uses::FirstShort && argument_buffer.len() > 1 && !cursor.rest().is_empty() {
                return None;
            }
            line::check(setup, owner, argument_buffer, syntax);
            &**argument_buffer
        }
        words => take(setup, cursor, owner, words),
    };
    let (options, records) = Default::default();
    let mut stanza =
        Stanza { head, arguments, options, records, may_have_other_options: false, is_last: false };
    match plugin.braces {
        Braces::Unread | Braces::Arguments => {}
        Braces::OptionsOrArguments if !arguments.is_empty() => {}
        Braces::Refused => refuse_block(setup, cursor),
        _ => read_options(setup, cursor, &mut stanza),
    }
    stanza.is_last = !cursor.rest().iter().any(|word| word.is(plugin.name));
    Some(stanza)
}

fn take<'s, 'a>(
    setup: &mut Setup,
    cursor: &mut Cursor<'s, 'a>,
    owner: Owner,
    takes: Takes,
) -> &'s [Token<'a>] {
    match takes {
        Takes::Words(syntax) => {
            cursor.take(line::check_start(setup, owner, cursor.peek_words(MAX_WORDS), syntax))
        }
        Takes::Line(syntax) => {
            let arguments = cursor.arguments();
            line::check(setup, owner, arguments, syntax);
            arguments
        }
    }
}

fn read_options<'s: 'o, 'o, 'a>(setup: &mut Setup, cursor: &mut Cursor<'s, 'a>, stanza: &mut Stanza<'o, 'a>) {
    let (plugin, mut takes_records) = (setup.plugin, true);
    while let Some(word) = cursor.block_word().filter(|_| !setup.faults.is_full()) {
        stanza.may_have_other_options |= word.unknown;
        match (setup.find(&word.text, plugin.options), plugin.braces) {
            (Ok(&Keyword { name, takes, is_once, .. }), braces) => {
                if is_once && stanza.option(name).is_some() {
                    let summary = format_args!("`{name}` may be given only once");
                    setup.refuse(word, format_args!("{name} twice"), summary, "Remove one of the two.");
                }
                takes_records &= braces != Braces::RecordsUntil(name);
                let arguments = take(setup, cursor, Owner(word, name), takes);
                stanza.options.push(PluginOption { name, word, arguments });
            }
            (Err(None), Braces::KnownOptions) => {}
            (Err(Some(_)), Braces::KnownOptions) => {
                setup.report(
                    word,
                    setup.unknown_keyword(word, plugin.options, "option").certainty(Certainty::Likely),
                );
            }
            // CoreDNS ignores a malformed record, so records are not checked.
            (Err(_), Braces::RecordsUntil(_)) if takes_records => {
                stanza.records.push((word, cursor.arguments()))
            }
            (Err(_), Braces::RecordsUntil(option)) if word.text.contains(['.', ':']) => {
                let (record, name) = (word.quoted(), plugin.name);
                let summary =
                    format_args!("the record for {record} comes after `{option}`, where `{name}` takes none");
                let fix = format_args!("Move `{option}` below the last record.");
                setup.report(word, Draft::new(format_args!("record {record} after {option}"), summary, fix));
                cursor.skip_option(word);
            }
            (Err(_), _) => {
                stanza.may_have_other_options = true;
                report_unknown_option(setup, cursor, word);
            }
        }
    }
}

fn report_unknown_option(setup: &mut Setup, cursor: &mut Cursor, word: &Token) {
    let (build, plugin, name) = (setup.build, setup.plugin.name, word.quoted());
    let options = setup.plugin.options;
    let is_plugin = table::plugins().any(|other| word.is(other.name))
        && !options.iter().any(|option| option.matches(&word.text));
    // A plugin's name among options means that a `}` is missing, and then what follows is no option either.
    if is_plugin && build.certainty() == Certainty::Certain {
        let summary = format_args!("{name} is a plugin, but stands inside the braces of `{plugin}`");
        let fix =
            format_args!("Close the block of `{plugin}` with a `}}` above this line, or move the line out.");
        setup.report(word, Draft::new(format_args!("option {name}"), summary, fix));
        setup.faults.cut_short();
        return cursor.stop();
    }
    let draft = setup.unknown_keyword(word, options, "option");
    let may_nest = word.is("{") && build.is_in(changes::NESTED_BLOCKS);
    setup.report(word, if may_nest { draft.certainty(Certainty::Likely) } else { draft });
    cursor.skip_option(word);
}

/// Reports the block of a plugin that takes none. CoreDNS refuses even an empty one.
fn refuse_block(setup: &mut Setup, cursor: &mut Cursor) {
    let Some(brace) = cursor.brace() else { return };
    let mut is_empty = true;
    while let Some(word) = cursor.block_word().filter(|_| !setup.faults.is_full()) {
        is_empty = false;
        report_unknown_option(setup, cursor, word);
    }
    if is_empty {
        let summary = format!("`{}` takes no block in {}", setup.plugin.name, setup.build);
        setup.refuse(brace, "stray block", summary, "Remove the braces.");
    }
}

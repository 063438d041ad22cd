//! Setting a block's plugins up, as CoreDNS does: each reads the words of all its uses as one stream.
//!
//! `stanza`, `line`, `values` and `rules` check the words against the table. The module for the plugin's role then
//! records its effect in the `Block`.

mod cursor;
mod forward;
mod hosts;
mod identity;
mod kubernetes;
mod line;
mod listeners;
mod rewrite;
mod rules;
mod setup;
mod stanza;
mod steps;
mod values;
mod zone_file;

use std::borrow::Cow;
use std::ops::Range;

use super::block::{Block, ZoneSource};
use super::budget::Budget;
use super::fault::{Draft, Faults};
use super::grammar::{Plugin, Role, Uses};
use super::input::Input;
use super::lexer::Token;
use super::table::chain::WAITS_FOR_QUERIES;
use cursor::Cursor;
use identity::PluginMatch;
pub use identity::identify;
use setup::{Setup, Stanza};

/// One use of a plugin: its name, its arguments and its block.
pub struct Directive {
    pub plugin: PluginMatch,
    pub words: Range<usize>,
}

impl Directive {
    /// Directives are read in the table's order, and a misspelt one after the correctly spelt uses of its plugin.
    fn order(&self) -> (usize, bool) {
        match self.plugin {
            PluginMatch::Present(index, _) => (index, false),
            PluginMatch::Misspelt(index, _) => (index, true),
            _ => (usize::MAX, false),
        }
    }
}

pub fn set_up<'a>(
    words: &[Token<'a>],
    directives: &mut [Directive],
    block: &mut Block<'a>,
    input: &Input<'a>,
    budget: &mut Budget,
    faults: &mut Faults<'a>,
) {
    let mut has_root = block.has_unknown_part;
    for directive in &*directives {
        match directive.plugin {
            PluginMatch::Present(_, plugin)
            | PluginMatch::Misspelt(_, plugin)
            | PluginMatch::Absent(plugin) => {
                has_root |= plugin.role == Role::Root;
                block.has_view |= plugin.role == Role::View;
                block.never_ready =
                    block.never_ready.or(WAITS_FOR_QUERIES.contains(&plugin.name).then_some(plugin));
                block.answers_any_name |= plugin.answers_any_name;
                block.responds |=
                    plugin.first_zone.is_some() || matches!(plugin.role, Role::Responds | Role::Acl);
            }
            PluginMatch::Custom => block.has_custom_plugin = true,
            // The bad name has been reported already, and may have been meant as a plugin that answers.
            PluginMatch::Invalid => block.responds = true,
        }
    }
    directives.sort_unstable_by_key(|directive| (directive.order(), directive.words.start));
    let mut previous = None;
    for uses in directives.chunk_by(|one, other| one.order() == other.order()) {
        let (PluginMatch::Present(index, plugin) | PluginMatch::Misspelt(index, plugin)) = uses[0].plugin
        else {
            break;
        };
        if previous.replace(index) != Some(index) {
            let Input { build, container, .. } = *input;
            let setup = &mut Setup { plugin, build, container, block, faults, budget, has_root };
            read_uses(setup, &mut Cursor::new(&joined(words, uses)));
        }
    }
    block.steps.sort_by_key(|step| step.rank);
}

fn joined<'w, 'a>(words: &'w [Token<'a>], uses: &[Directive]) -> Cow<'w, [Token<'a>]> {
    match uses {
        [only] => words[only.words.clone()].into(),
        _ => uses.iter().map(|directive| &words[directive.words.clone()]).collect::<Vec<_>>().concat().into(),
    }
}

fn read_uses<'a>(setup: &mut Setup<'_, 'a>, cursor: &mut Cursor<'_, 'a>) {
    let (&Plugin { name, uses, .. }, mut is_first) = (setup.plugin, true);
    while !setup.faults.is_full()
        && let Some(head) = cursor.next()
    {
        if uses == Uses::Named && !head.is(name) {
            continue;
        } else if head.is("{") && uses != Uses::FirstShort {
            return stray_block(setup, cursor, head);
        } else if !std::mem::take(&mut is_first) && uses == Uses::Once {
            let summary = format_args!("`{name}` may be used only once in a server block");
            let fix = "Merge the two, or remove one. Imported files count as part of the block.";
            setup.refuse(head, "twice", summary, fix);
        }
        read_use(setup, cursor, head);
    }
}

/// A plugin takes the `{` of a block that it does not read, and each line after it, for its next use.
fn stray_block<'s, 'a>(setup: &mut Setup<'_, 'a>, cursor: &mut Cursor<'s, 'a>, brace: &'s Token<'a>) {
    let (first, name) = (setup.faults.len(), setup.plugin.name);
    let summary = format_args!("`{name}` does not read this block");
    let fix = "Put the `{` at the end of the plugin's own line, or remove the block.";
    let draft = Draft::new(format_args!("{name} stray block"), summary, fix);
    if setup.plugin.uses == Uses::Once {
        return setup.faults.on(brace, draft.certainty(setup.build.certainty()));
    }
    read_use(setup, cursor, brace);
    while setup.faults.len() == first
        && let Some(head) = cursor.next()
    {
        read_use(setup, cursor, head);
    }
    setup.faults.explain(first, brace, draft);
}

fn read_use<'s, 'a>(setup: &mut Setup<'_, 'a>, cursor: &mut Cursor<'s, 'a>, head: &'s Token<'a>) {
    let argument_buffer = &mut Cow::default();
    let Some(stanza) = stanza::read(setup, cursor, head, argument_buffer) else { return };
    rules::check(setup, &stanza);
    record(setup, &stanza);
    if setup.budget.is_spent() {
        setup.faults.give_up(head.span);
    }
    if matches!(setup.plugin.uses, Uses::First | Uses::FirstShort) {
        cursor.stop();
    }
}

fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    if let Some(first) = setup.plugin.first_zone {
        let words = stanza.arguments.get(first..).unwrap_or_default();
        setup.block.has_unknown_route |= words.iter().any(|word| word.unknown);
        let zones = setup.zones(words);
        setup.keep(|block| &mut block.zone_sources, ZoneSource { zones });
    }
    steps::record(setup, stanza);
    match setup.plugin.role {
        Role::Forward => forward::record(setup, stanza),
        Role::Kubernetes => kubernetes::record(setup, stanza),
        Role::Hosts => hosts::record(setup, stanza),
        Role::Template => steps::template(setup, stanza),
        Role::Acl => steps::acl(setup, stanza),
        Role::Rewrite => rewrite::record(setup, stanza),
        Role::Bind => listeners::bind(setup, stanza),
        Role::Http(http) => listeners::http(setup, stanza, http),
        Role::ZoneFile => zone_file::check(setup, stanza),
        Role::View => steps::view(setup, stanza),
        Role::None | Role::Responds | Role::Root => {}
    }
}

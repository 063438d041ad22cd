//! Setting a block's plugins up, as CoreDNS does: each reads the words of all its uses as one stream.

pub mod chain;
pub mod forward;
pub mod grammar;
pub mod kubernetes;
pub mod listeners;
mod regex;
pub mod rewrite;
pub mod simple;
mod stanza;
mod values;

use std::ops::Range;

use super::Input;
use super::block::Block;
use super::fault::{Certainty, Draft, Faults, Topic};
use super::lexer::Token;
use super::release::Build;
use super::spelling::nearest;
use super::table::PLUGINS;
use stanza::Stanza;

/// One use of a plugin: its name, its arguments and its block.
pub struct Directive {
    pub plugin: Identity,
    pub words: Range<usize>,
}

/// With the plugin's index in the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    Present(usize),
    /// A near miss. It is read as the plugin that was meant, so that one typo is one fault and hides no other.
    Meant(usize),
    /// Only another release has it.
    Absent(usize),
    /// This build may have it, though the table does not.
    Foreign,
    Nothing,
}

pub fn identify(name: &Token, in_braces: bool, build: Build, faults: &mut Faults) -> Identity {
    let known = PLUGINS.iter().enumerate().find(|(_, plugin)| name.is(plugin.name));
    match known {
        Some((index, plugin)) if build.leaves_out(plugin.name) => {
            let summary = format_args!("{build} is built without the plugin {}", name.quoted());
            let fix = "Remove it, or use it in the cluster's CoreDNS and forward the zone there.";
            let draft = Draft::new(format_args!("plugin {}", name.quoted()), summary, fix);
            faults.on(name, draft.certainty(build.certainty()));
            Identity::Absent(index)
        }
        Some((index, plugin)) if plugin.life.includes(build) => Identity::Present(index),
        _ if name.unknown || build.has_extra(&name.text) => Identity::Foreign,
        Some((index, plugin)) => {
            let (certainty, absence, fix) = plugin.life.explain_absence(build);
            let summary = format_args!("the plugin {} {absence}", name.quoted());
            let draft = Draft::new(format_args!("plugin {}", name.quoted()), summary, fix);
            faults.on(name, draft.certainty(certainty).topic(Topic::Release));
            Identity::Absent(index)
        }
        None => unknown_plugin(name, in_braces, build, faults),
    }
}

fn unknown_plugin(name: &Token, in_braces: bool, build: Build, faults: &mut Faults) -> Identity {
    let present =
        || PLUGINS.iter().filter(|plugin| plugin.life.includes(build) && !build.leaves_out(plugin.name));
    let near = nearest(&name.text, present().map(|plugin| plugin.name).chain(["import"]));
    let owner = present().find(|plugin| plugin.options.iter().any(|option| name.is(option.name)));
    // No build can have a plugin of such a name.
    let is_name =
        name.text.starts_with(char::is_alphabetic) && !name.text.contains(['{', '}', '.', ':', '"']);
    let fix = match (near, owner) {
        _ if !in_braces => "The server block above has no `{`: add one, with a space before it.".to_owned(),
        _ if name.text.contains(['{', '}']) => "Put a space on each side of the brace.".to_owned(),
        _ if name.text.contains(['.', ':']) => {
            "If it starts a server block, close the one above with `}`.".to_owned()
        }
        (_, Some(owner)) => {
            format!("It is an option of `{}`: move it inside that plugin's braces.", owner.name)
        }
        (Some(near), _) => format!("Did you mean `{near}`?"),
        _ => "Remove it, or run an image that has it compiled in.".to_owned(),
    };
    let certainty = if is_name { build.certainty() } else { Certainty::Certain };
    let summary = format_args!("{build} has no plugin {}", name.quoted());
    faults.on(name, Draft::new(format_args!("plugin {}", name.quoted()), summary, fix).certainty(certainty));
    if !is_name || !in_braces {
        faults.cut_short();
    }
    match PLUGINS.iter().position(|plugin| Some(plugin.name) == near) {
        _ if certainty != Certainty::Certain => Identity::Foreign,
        Some(index) if owner.is_none() => Identity::Meant(index),
        _ => Identity::Nothing,
    }
}

pub fn set_up<'a>(
    words: &[Token<'a>],
    directives: &mut [Directive],
    block: &mut Block<'a>,
    input: &Input<'a>,
    faults: &mut Faults<'a>,
) {
    directives.sort_by_key(|directive| directive.plugin);
    for uses in directives.chunk_by(|one, other| one.plugin == other.plugin) {
        let index = match uses[0].plugin {
            Identity::Present(index) => index,
            Identity::Meant(index)
                if !directives.iter().any(|other| other.plugin == Identity::Present(index)) =>
            {
                index
            }
            Identity::Absent(index) => {
                block.view |= PLUGINS[index].name == "view";
                block.answers |= PLUGINS[index].name == "proxy";
                continue;
            }
            other => {
                block.foreign |= other == Identity::Foreign;
                continue;
            }
        };
        let plugin = &PLUGINS[index];
        block.view |= plugin.name == "view";
        block.answers |= plugin.answers;
        let joined: Vec<Token>;
        let tokens = if let [only] = uses {
            &words[only.words.clone()]
        } else {
            joined = uses.iter().flat_map(|directive| &words[directive.words.clone()]).cloned().collect();
            &joined
        };
        Stanza::new(plugin, tokens, block, input, faults).read_all();
    }
}

//! Which plugin a name stands for in this build.

use crate::corefile::build::Build;
use crate::corefile::fault::{Certainty, Draft, Faults, Topic};
use crate::corefile::grammar::Plugin;
use crate::corefile::lexer::Token;
use crate::corefile::spelling::nearest;
use crate::corefile::table;

/// What a plugin's name matched. A variant holds the plugin's row in the table and, if it will be read, the row's index.
#[derive(Clone, Copy)]
pub enum PluginMatch {
    Present(usize, &'static Plugin),
    /// The name is read as the plugin that was meant, so that one typo is one fault and hides no other.
    Misspelt(usize, &'static Plugin),
    /// Only another release or build has the plugin.
    Absent(&'static Plugin),
    /// This build may have the plugin, though the table does not.
    Custom,
    Invalid,
}

type Row = (usize, &'static Plugin);

fn find(name: &str, build: Build) -> Result<Row, Option<Row>> {
    let rows = table::plugins().enumerate().filter(|(_, plugin)| plugin.name == name);
    build.pick(rows, |(_, plugin)| plugin.releases)
}

pub fn identify(name: &Token, in_braces: bool, build: Build, faults: &mut Faults) -> PluginMatch {
    let quoted = name.quoted();
    let cause = format_args!("plugin {quoted}");
    match find(&name.text, build) {
        Ok((_, plugin)) | Err(Some((_, plugin))) if build.leaves_out(plugin.name) => {
            let summary = format_args!("{build} is built without the plugin {quoted}");
            let fix = "Remove it, or use it in the cluster's CoreDNS and forward the zone there.";
            faults.on(name, Draft::new(cause, summary, fix).certainty(build.certainty()));
            PluginMatch::Absent(plugin)
        }
        Ok((index, plugin)) => PluginMatch::Present(index, plugin),
        _ if name.unknown || build.has_extra(&name.text) => PluginMatch::Custom,
        Err(Some((_, plugin))) => {
            let (certainty, absence, fix) = build.explain_absence(plugin.releases);
            let draft = Draft::new(cause, format_args!("the plugin {quoted} {absence}"), fix);
            faults.on(name, draft.certainty(certainty).topic(Topic::Release));
            PluginMatch::Absent(plugin)
        }
        Err(None) => unknown_plugin(name, in_braces, build, faults),
    }
}

fn unknown_plugin(name: &Token, in_braces: bool, build: Build, faults: &mut Faults) -> PluginMatch {
    let present =
        || table::plugins().filter(|plugin| build.is_in(plugin.releases) && !build.leaves_out(plugin.name));
    let near = nearest(&name.text, present().map(|plugin| plugin.name).chain(["import"]));
    let owner = present().find(|plugin| plugin.options.iter().any(|option| name.is(option.name)));
    // A word that fails this test cannot be a plugin's name in any build.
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
    match near.map(|near| find(near, build)) {
        _ if certainty != Certainty::Certain => PluginMatch::Custom,
        Some(Ok((index, plugin))) if owner.is_none() => PluginMatch::Misspelt(index, plugin),
        _ => PluginMatch::Invalid,
    }
}

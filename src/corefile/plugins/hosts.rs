//! The records of `hosts`.

use super::setup::{Setup, Stanza};
use crate::corefile::address::{parse_ip, without_final_dot};
use crate::corefile::block::Hosts;
use crate::corefile::chain::Family;
use crate::corefile::container::Lookup;
use crate::corefile::quoted::Quoted;

/// Only this many of a block's templates, and of a record's names, are compared, which keeps the time linear.
const MAX_COMPARED: usize = 8;

pub fn record<'a>(setup: &mut Setup<'_, 'a>, stanza: &Stanza<'_, 'a>) {
    check_hidden_records(setup, stanza);
    let first_name = stanza.records.iter().find_map(|(_, names)| names.first()).map(|name| name.text.clone());
    let file = stanza.arguments.first().map(|path| path.text.clone());
    setup.budget.memory += size_of::<Hosts>();
    setup.block.hosts = Some(Box::new(Hosts { file, first_name }));
}

/// `template` comes before `hosts`, whatever their order in the file.
fn check_hidden_records(setup: &mut Setup, stanza: &Stanza) {
    let steps = &setup.block.steps;
    let templates = || steps.iter().take(MAX_COMPARED).filter(|step| step.link.plugin == "template");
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
            .find(|name| templates().any(|template| template.ends(without_final_dot(name), family)))
    });
    setup.budget.work += text.len();
    if let Some(name) = hidden.map(Quoted) {
        let summary = format_args!("a `template` takes the queries for {name} before `hosts` sees them");
        let fix = "Give the template a `match` that leaves the name out and `fallthrough`, or move the record into a template.";
        setup.warn(stanza.head, "hidden by template", summary, fix);
    }
}

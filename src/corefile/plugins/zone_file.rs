//! `file PATH [ZONES...]`

use super::setup::{Setup, Stanza};
use crate::corefile::container::Lookup;
use crate::corefile::fault::{Draft, Topic};
use crate::corefile::forms::numbers::seconds;

pub fn check(setup: &mut Setup, stanza: &Stanza) {
    let Some(path) = stanza.arguments.first() else { return };
    let (quoted, fix) = (path.quoted(), "Mount the file first, or correct the path.");
    let cause = format_args!("zone file {quoted}");
    let reload = stanza.option("reload").and_then(|reload| seconds(&reload.arguments.first()?.text));
    match setup.file(path) {
        // With `reload 0` there is no retry, so CoreDNS exits. The interval of the last `file` line is the one that counts.
        Lookup::Missing if reload == Some(0.0) && stanza.is_last => {
            let summary = format_args!("`file` reads {quoted}, which does not exist");
            setup.report(path, Draft::new(cause, summary, fix).topic(Topic::File));
        }
        Lookup::Missing => {
            let summary =
                format_args!("the zone file {quoted} does not exist, so every query for its zone fails");
            setup.warn(path, cause, summary, fix);
        }
        Lookup::File(text) => {
            let is_soa =
                |word: &str| ["SOA", "TYPE6", "$INCLUDE"].iter().any(|it| it.eq_ignore_ascii_case(word));
            let mut words = text.split(|c: char| c.is_whitespace() || "();".contains(c));
            if !words.any(|word| {
                setup.budget.work += word.len() + 1;
                is_soa(word)
            }) {
                setup.refuse(
                    path,
                    cause,
                    format_args!("the zone file {quoted} has no SOA record"),
                    "Add one.",
                );
            }
        }
        Lookup::Directory | Lookup::Unknown => {}
    }
}

//! Zones that two keys would serve on one listener.

use std::borrow::Cow;
use std::collections::HashMap;

use super::block::{Bind, Block};
use super::fault::{Draft, Faults};
use super::release::Build;
use super::zone::Key;

/// Addresses past these are not compared, so that keys times addresses stays linear.
const MOST_BINDS: usize = 8;

/// The `bind` addresses on which a zone is served so far. `None` stands for all of them.
type Served<'b, 'a> = Vec<Option<&'b Bind<'a>>>;

pub fn check<'a>(blocks: &[Block<'a>], build: Build, faults: &mut Faults<'a>) {
    if blocks.iter().map(|block| block.keys.len() * block.binds.len().max(1)).sum::<usize>() < 2 {
        return;
    }
    let mut zones: HashMap<_, Served> = HashMap::new();
    // What is unknown or foreign may be a `view` or a `bind`, and either lets a zone be repeated.
    for block in blocks.iter().filter(|block| !block.view && !block.opaque && !block.foreign) {
        let binds =
            block.binds.iter().take(MOST_BINDS).map(Some).chain(block.binds.is_empty().then_some(None));
        for key in &block.keys {
            let folds_case = build.is_at_least(1, 14, 7) && !build.is_custom();
            let name =
                if folds_case { key.zone.0.to_lowercase().into() } else { Cow::Borrowed(&*key.zone.0) };
            let served = zones.entry((key.scheme, name, key.port)).or_default();
            for bind in binds.clone() {
                if served.iter().any(|&other| overlap(bind, other)) {
                    report(key, faults);
                    break;
                } else if served.len() < MOST_BINDS {
                    served.push(bind);
                }
            }
        }
    }
}

fn overlap(one: Option<&Bind>, other: Option<&Bind>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other && *one != Bind::Unknown)
}

fn report<'a>(key: &Key<'a>, faults: &mut Faults<'a>) {
    let Key { scheme, zone, port, span } = key;
    let summary =
        format_args!("the zone {zone} is already served on port {port}, and CoreDNS refuses a second");
    let fix = "Merge the two server blocks, or remove one.";
    faults.scope = zone.0.clone();
    faults.at(*span, Draft::new(format_args!("twice on {scheme} {port}"), summary, fix));
}

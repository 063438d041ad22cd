//! Zones that two keys would serve on one listener.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet, HashSetExt};

use super::block::{Bind, Block};
use super::build::Build;
use super::fault::{Draft, Faults};
use super::table::changes::KEYS_FOLD_CASE;
use super::zone::Key;

/// Only this many `bind` addresses are compared for each key, which keeps the time linear.
const MAX_BINDS: usize = 8;

/// The addresses on which earlier blocks serve a zone.
#[derive(Default)]
struct BoundAddresses<'b, 'a> {
    everywhere: bool,
    binds: Vec<&'b Bind<'a>>,
}

impl<'b, 'a> BoundAddresses<'b, 'a> {
    /// Adds a block's addresses, and tells whether they were free.
    fn claim(&mut self, binds: &'b [Bind<'a>]) -> bool {
        if binds.is_empty() {
            return !std::mem::replace(&mut self.everywhere, true) && self.binds.is_empty();
        }
        binds.iter().take(MAX_BINDS).all(|bind| {
            let is_free = !self.everywhere
                && (matches!(bind, Bind::Unknown | Bind::PartOfLoopback) || !self.binds.contains(&bind));
            self.binds.extend((self.binds.len() < MAX_BINDS).then_some(bind));
            is_free
        })
    }
}

pub fn check<'a>(blocks: &[Block<'a>], build: Build, faults: &mut Faults<'a>) {
    let folds_case = build.is_in(KEYS_FOLD_CASE) && !build.is_custom();
    if !may_repeat(blocks, folds_case) {
        return;
    }
    let mut zones: HashMap<_, BoundAddresses> = HashMap::default();
    // An unknown part or a custom plugin may act as a `view` or a `bind`, and either lets a zone be repeated.
    for block in
        blocks.iter().filter(|block| !block.has_view && !block.has_unknown_part && !block.has_custom_plugin)
    {
        for key in &block.keys {
            if !zones.entry(identity(key, folds_case)).or_default().claim(&block.binds) && !faults.is_full() {
                report(key, faults);
            }
        }
    }
}

/// A quick pre-check that compares only hashes, which fit the processor's cache even for thousands of zones.
fn may_repeat(blocks: &[Block], folds_case: bool) -> bool {
    let (hasher, mut seen) =
        (foldhash::quality::RandomState::default(), HashSet::with_capacity(blocks.len()));
    let mut is_repeat = |key| !seen.insert(hasher.hash_one(identity(key, folds_case)));
    blocks.iter().any(|block| block.binds.len() > 1 || block.keys.iter().any(&mut is_repeat))
}

fn identity<'k>(key: &'k Key, folds_case: bool) -> (&'static str, Cow<'k, str>, u16) {
    let name = &*key.zone.0;
    let is_folded = folds_case && name.contains(char::is_uppercase);
    (key.scheme, if is_folded { name.to_lowercase().into() } else { name.into() }, key.port)
}

fn report<'a>(key: &Key<'a>, faults: &mut Faults<'a>) {
    let Key { scheme, zone, port, span } = key;
    let summary =
        format_args!("the zone {zone} is already served on port {port}, and CoreDNS refuses a second");
    let fix = "Merge the two server blocks, or remove one.";
    faults.scope = zone.0.clone();
    faults.at(*span, Draft::new(format_args!("twice on {scheme} {port}"), summary, fix));
}

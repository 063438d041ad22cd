//! Which records go when history is full.

use std::collections::BTreeMap;

use super::record::Record;

const MAX_CHANGES_OF_ONE: usize = 10;
const MAX_CHANGES: usize = 100;
/// Ten changes to a Corefile of 1 MiB fit.
const MAX_CHANGE_BYTES: usize = 24 << 20;
pub const MAX_COPIES: usize = 100;
const MAX_COPY_BYTES: usize = 8 << 20;

/// Picks the changes to delete. `records` must be newest first.
pub fn surplus(records: &[Record]) -> Vec<&Record> {
    let mut kept: Vec<_> = records.iter().filter(|record| record.is_change()).collect();
    std::iter::from_fn(|| least_missed(&kept).map(|at| kept.remove(at))).collect()
}

/// Whether a copy may be added, in the place of any of the same object.
pub fn has_room_for_copy(records: &[Record], copy: &Record) -> bool {
    let others = || records.iter().filter(|record| !record.is_change() && record.object != copy.object);
    others().count() < MAX_COPIES
        && others().map(|record| record.bytes).sum::<usize>() + copy.bytes <= MAX_COPY_BYTES
}

/// What automation did goes first, then the past of the object that takes the most room.
fn least_missed(changes: &[&Record]) -> Option<usize> {
    let mut by_object = BTreeMap::<_, Vec<usize>>::new();
    changes.iter().enumerate().for_each(|(at, change)| by_object.entry(&change.object).or_default().push(at));
    // An object's newest change says why it differs from what the earlier ones left.
    let oldest_automatic =
        |own: &[usize]| own.iter().skip(1).copied().rfind(|at| changes[*at].is_automatic());
    let of_one = |own: &Vec<usize>| oldest_automatic(own).or(own.last().copied());
    let bytes = |own: &[usize]| own.iter().map(|at| changes[*at].bytes).sum::<usize>();

    if let Some(crowded) = by_object.values().find(|own| own.len() > MAX_CHANGES_OF_ONE) {
        return of_one(crowded);
    }
    if changes.len() > MAX_CHANGES {
        let part = changes.iter().rposition(|change| change.is_part).filter(|at| *at > 0);
        let automatic = by_object.values().filter_map(|own| oldest_automatic(own)).max();
        let busiest = by_object.values().max_by_key(|own| (own.len(), own.last().copied()));
        return automatic.or(part).or(busiest.and_then(of_one));
    }
    let is_full = by_object.values().map(|own| bytes(own)).sum::<usize>() > MAX_CHANGE_BYTES;
    let spares_the_newest = by_object.values().filter(|own| is_full && **own != [0]);
    spares_the_newest.max_by_key(|own| bytes(own)).and_then(of_one)
}

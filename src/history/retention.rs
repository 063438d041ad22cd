//! Which records go when history is full, and how far back it still reaches.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::record::Record;

/// Of each sort, so that neither noise nor undos push out a change that a query depends on.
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

/// The changes that take every object back to `time`, newest first. If history does not reach that far, the error
/// is the time from which it is complete.
pub fn since(records: &[Record], time: Timestamp) -> Result<Vec<&Record>, Option<Timestamp>> {
    let is_kept = |record: &Record, time| {
        records.iter().any(|it| it.object == record.object && it.is_change() && it.time == time)
    };
    let lost = records.iter().filter_map(|record| record.follows.filter(|time| !is_kept(record, *time)));
    let start = lost.chain(records.iter().map(|record| record.time).min()).max();
    if start.is_none_or(|start| time < start) {
        return Err(start);
    }
    // k3s adds its nodes as a system user, and those have to stay.
    let is_kept = |it: &&Record| {
        it.is_automatic() || it.is_part || (it.is_incidental && it.user().starts_with("system:k3s"))
    };
    Ok(records.iter().filter(|it| it.is_change() && it.time > time).filter(|it| !is_kept(it)).collect())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Noise,
    Undo,
    Change,
}

/// Noise goes first, and then the past of the object that takes the most room. The newest change always stays.
fn least_missed(changes: &[&Record]) -> Option<usize> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (at, change) in changes.iter().enumerate() {
        let sort = if change.is_undo() {
            Sort::Undo
        } else if change.matters() {
            Sort::Change
        } else {
            Sort::Noise
        };
        groups.entry((sort, &change.object)).or_default().push(at);
    }
    if let Some(crowded) = groups.values().find(|own| own.len() > MAX_CHANGES_OF_ONE) {
        return crowded.last().copied();
    }
    let bytes = |own: &[usize]| own.iter().map(|at| changes[*at].bytes).sum::<usize>();
    let is_too_large = groups.values().map(|own| bytes(own)).sum::<usize>() > MAX_CHANGE_BYTES;
    let size = |own: &[usize]| if is_too_large { bytes(own) } else { own.len() };
    let candidates =
        groups.iter().filter(|(_, own)| (is_too_large || changes.len() > MAX_CHANGES) && **own != [0]);
    let (_, least) =
        candidates.max_by_key(|((sort, _), own)| (*sort == Sort::Noise, size(own), own.last().copied()))?;
    least.last().copied()
}

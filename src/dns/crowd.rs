//! Real clusters have one or two DNS Services, providers, caches and autoscalers. Each is compared with much of the
//! cluster, so of a crowd only a few are examined.

use foldhash::HashSet;

use crate::objects::{Key, Write};

/// Of each sort, besides those that are written.
pub const MAX_EXAMINED: usize = 16;

/// How much of a provider the rules look into. All its pods count as endpoints either way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Examined {
    Nothing,
    Template,
    EveryRevision,
}

/// Keeps those that are written, and the first of the others. Returns whether that left any out.
pub(super) fn thin<T>(items: &mut Vec<T>, writes: &[Write], key: impl Fn(&T) -> &Key) -> bool {
    let count = items.len();
    if count > MAX_EXAMINED {
        let written: HashSet<_> = writes.iter().map(|write| &write.key).collect();
        let mut room = 0..MAX_EXAMINED;
        items.retain(|item| written.contains(key(item)) || room.next().is_some());
    }
    items.len() < count
}

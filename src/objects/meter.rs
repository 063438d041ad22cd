//! The memory that an object takes. Its lists are metered while they are decoded, since `{},` decodes to hundreds of bytes.

use std::cell::Cell;

/// The most memory that one object may take. A usual pod spec takes about a thousandth of this.
pub const MAX_OBJECT: usize = 4 << 20;

/// The parts of a cache's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Pool {
    Path,
    /// ConfigMaps that DNS does not use, with their text, in case it comes to use one.
    SpareText,
    /// Objects outside the guarded namespaces, which anyone with a namespace can write.
    Tenants,
    #[default]
    Other,
}

/// What a cache counted an object as when it kept it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Charge {
    pub pool: Pool,
    pub bytes: u32,
}

thread_local! {
    /// The bytes that the object being decoded has taken so far. serde hands no state down to a field.
    static METER: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Returns what `decode` returns, and whether every list in it is whole.
pub(super) fn metered<T>(decode: impl FnOnce() -> T) -> (T, bool) {
    METER.set(Some(0));
    let decoded = decode();
    (decoded, METER.take().is_some_and(|taken| taken <= MAX_OBJECT))
}

/// Counts one item of a list or a map, and says whether decoding may go on.
pub(super) fn charge(bytes: usize) -> bool {
    METER.set(METER.get().map(|taken| taken + bytes));
    METER.get().is_none_or(|taken| taken <= MAX_OBJECT)
}

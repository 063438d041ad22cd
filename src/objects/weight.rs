//! What an object takes in memory, and the most that one may.
//!
//! `{},` is three bytes and decodes to hundreds, so lists and maps are metered as they are decoded. What is left of an
//! object afterwards is weighed whole. Neither needs any code of a kind's own.

use std::cell::Cell;
use std::fmt::{self, Debug, Write};

/// A pod's spec takes about a thousandth of this.
pub const MAX_OBJECT: usize = 4 << 20;

thread_local! {
    /// What the lists of the object being decoded have taken. serde hands no state down to a field.
    static METER: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What `decode` returns, and whether every list in it is whole.
pub(super) fn metered<T>(decode: impl FnOnce() -> T) -> (T, bool) {
    METER.set(Some(0));
    let decoded = decode();
    (decoded, METER.take().is_some_and(|taken| taken <= MAX_OBJECT))
}

/// Charges for an item of a list or a map, and says whether that may go on.
pub(super) fn charge(bytes: usize) -> bool {
    METER.set(METER.get().map(|taken| taken + bytes));
    METER.get().is_none_or(|taken| taken <= MAX_OBJECT)
}

/// Roughly the bytes that `value` takes, and seldom less. Its `Debug` form has all its text, and a comma for each
/// field and item. Past [`MAX_OBJECT`] the count stops.
pub(super) fn of(value: &dyn Debug) -> usize {
    const SLOT: usize = 16;
    struct Scales(usize);

    impl Write for Scales {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len() + SLOT * text.bytes().filter(|byte| *byte == b',').count();
            if self.0 > MAX_OBJECT { Err(fmt::Error) } else { Ok(()) }
        }
    }

    let mut scales = Scales(0);
    write!(scales, "{value:?}").ok();
    scales.0
}

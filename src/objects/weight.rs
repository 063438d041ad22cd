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

/// Roughly the bytes that `value` takes. Its `Debug` form has all its text, and a comma for each field and item.
/// The fields' names do not count. Past [`MAX_OBJECT`] the count stops.
pub(super) fn of(value: &dyn Debug) -> usize {
    const SLOT: usize = 24;
    #[derive(Default)]
    struct Counter {
        total: usize,
        /// The length of the last piece, if that could be a field's name.
        name: usize,
    }

    impl Write for Counter {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.total = match text {
                ": " if self.name > 1 => self.total - self.name,
                ", " => self.total + SLOT,
                _ => self.total + text.len(),
            };
            self.name = if text.starts_with(char::is_lowercase) { text.len() } else { 0 };
            if self.total > MAX_OBJECT { Err(fmt::Error) } else { Ok(()) }
        }
    }

    let mut counter = Counter::default();
    write!(counter, "{value:?}").ok();
    counter.total
}

#[cfg(test)]
mod tests {
    use super::of;

    #[test]
    fn text_counts_whatever_punctuation_it_has() {
        for unit in ["x", ": ", ", ", "xx\n: \n", "\n: "] {
            let text = unit.repeat(1000);
            assert!((text.len()..2 * text.len()).contains(&of(&text)), "{unit:?}: {}", of(&text));
        }
    }
}

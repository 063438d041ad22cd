//! Finds a string's characters in the source that spells it.
//!
//! Indentation, folding and line breaks change only the blanks of a string. So in every style, its nth
//! visible character is the source's nth, once an escape is counted as the one character that it means.

use std::cell::OnceCell;
use std::ops::Range;

use serde_saphyr::granit_parser::ScalarStyle;

use super::file::Lines;

pub struct Text {
    value: String,
    style: ScalarStyle,
    /// The index is built for the first finding, so that each further one costs a binary search and not a scan.
    index: OnceCell<Box<Index>>,
}

struct Index {
    lines: Lines,
    /// Each visible character: its offset in the value, and its bytes in the source.
    visible: Vec<(usize, Range<usize>)>,
}

impl Text {
    pub fn new(value: String, style: ScalarStyle) -> Self {
        Self { value, style, index: OnceCell::new() }
    }

    pub fn as_str(&self) -> &str {
        &self.value
    }

    /// Maps a line, column and length in the string's value to bytes of `source`, the YAML that spells it. A range with
    /// nothing visible maps to the visible character before it.
    pub fn locate(&self, source: &str, line: usize, column: usize, length: usize) -> Option<Range<usize>> {
        let index = self.index.get_or_init(|| {
            let offsets = self.value.char_indices().filter(|&(_, c)| !is_blank(c)).map(|(offset, _)| offset);
            let visible = offsets.zip(visible_spans(source, self.style)).collect();
            Box::new(Index { lines: Lines::of(&self.value), visible })
        });
        let wanted = index.lines.characters(&self.value, line, column, length);
        let count_before = |limit| index.visible.partition_point(|&(offset, _)| offset < limit);
        let last = count_before(wanted.end).saturating_sub(1);
        let first = count_before(wanted.start).min(last);
        Some(index.visible.get(first)?.1.start..index.visible.get(last)?.1.end)
    }
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\r' | '\n')
}

fn visible_spans(source: &str, style: ScalarStyle) -> impl Iterator<Item = Range<usize>> {
    let mut next = usize::from(matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted));
    std::iter::from_fn(move || {
        loop {
            let start = next;
            let rest = source.get(start..)?;
            let (width, blank) = match (style, rest.chars().next()?) {
                (ScalarStyle::DoubleQuoted, '\\') => escape(rest)?,
                (ScalarStyle::SingleQuoted, '\'') => (2, false),
                (_, character) => (character.len_utf8(), is_blank(character)),
            };
            next += width;
            if !blank {
                return Some(start..next);
            }
        }
    })
}

/// The width of the escape that opens `rest`, and whether it means a blank.
fn escape(rest: &str) -> Option<(usize, bool)> {
    let width = match rest.chars().nth(1)? {
        'x' => 4,
        'u' => 6,
        'U' => 10,
        letter => return Some((2, is_blank(letter) || "nrt".contains(letter))),
    };
    let code = u32::from_str_radix(rest.get(2..width)?, 16).ok()?;
    // A code that is not a character by itself is the first half of a surrogate pair.
    Some(char::from_u32(code).map_or((2 * width, false), |character| (width, is_blank(character))))
}

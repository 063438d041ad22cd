//! Bounds on a review's shape. The decoder skips what it does not read without recursing, so it
//! would never notice deep nesting by itself; and `{},` is three bytes but decodes to hundreds.

use crate::objects::Text;
use crate::text::shorten;

pub const MAX_DEPTH: usize = 1_000;
/// The most list items that a body may have in total, or keys in one map.
pub const MAX_ITEMS: usize = 100_000;
/// The API server refuses a request that is longer than this.
const MAX_STRING: usize = 3 << 20;
/// What a byte counts for, unless it is plain ASCII. serde's errors quote a string whole, and take up to eight bytes
/// for such a one. A ConfigMap's 1 MiB still fits.
const UNUSUAL_BYTE: usize = 3;
/// Of a request's own fields, such as its uid and its user's name, which answers, logs and Events repeat.
const MAX_FIELD: usize = 4 << 10;

pub fn cut(field: Text) -> Text {
    if field.len() > MAX_FIELD { shorten(field.as_str(), MAX_FIELD).into() } else { field }
}

#[derive(Debug, thiserror::Error)]
pub enum Excess {
    #[error("the body is nested more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("the body has more than {MAX_ITEMS} list items, or keys in one map")]
    Items,
    #[error("the body has a string of more than {} MiB", MAX_STRING >> 20)]
    StringLength,
}

pub fn check(json: &[u8]) -> Result<(), Excess> {
    // For each open map its keys so far; `None` for a list.
    let mut open: Vec<Option<usize>> = Vec::new();
    let mut items = 0;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if skip_string(&mut bytes) > MAX_STRING => return Err(Excess::StringLength),
            b'{' | b'[' if open.len() == MAX_DEPTH => return Err(Excess::Depth),
            b'{' | b'[' => open.push((*byte == b'{').then_some(0)),
            b'}' | b']' => drop(open.pop()),
            b',' => {
                let count = open.last_mut().and_then(Option::as_mut).unwrap_or(&mut items);
                *count += 1;
                if *count >= MAX_ITEMS {
                    return Err(Excess::Items);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns its length.
fn skip_string(bytes: &mut std::slice::Iter<'_, u8>) -> usize {
    let mut length = 0;
    while let Some(byte) = bytes.next().filter(|byte| **byte != b'"') {
        let is_plain = if *byte == b'\\' && bytes.next() == Some(&b'u') {
            // The API server escapes `<`, `>` and `&`.
            let code = bytes.as_slice().get(..4);
            bytes.nth(3);
            matches!(code, Some(b"003c" | b"003e" | b"0026"))
        } else {
            *byte < 0x7f
        };
        length += if is_plain { 1 } else { UNUSUAL_BYTE };
    }
    length
}

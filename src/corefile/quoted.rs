//! The user's text in a message.

use std::fmt::{self, Display};

/// Displays the user's text in backticks, on one line, and cut to 100 characters.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.char_indices().nth(100) {
            Some((end, _)) => write!(f, "`{}...`", escaped(&self.0[..end])),
            None => write!(f, "`{}`", escaped(self.0)),
        }
    }
}

/// A backtick is escaped too, so that a quotation ends at the next one.
pub(super) fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '\\' | '"' | '\'' => character.to_string(),
        '`' => character.escape_unicode().to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

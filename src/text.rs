//! Keeps users' text harmless where it is shown.

use std::borrow::Cow;

/// Whether the character could start a new line, drive a terminal, reorder the text around it or hide in it.
fn is_unsafe(c: char) -> bool {
    let is_directional =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_invisible =
        matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') || is_directional || is_invisible
}

/// The text with its unsafe characters escaped, as in Rust's literals.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe, |c, out| out.extend(c.escape_default()))
}

/// The same JSON value, with the unsafe characters that JSON itself allows in a string as `\u` escapes.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    // Characters below a space are escaped already, or are the white space between values.
    let needs_escape = |c| c > ' ' && is_unsafe(c);
    escape(json, needs_escape, |c, out| {
        out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
    })
}

fn escape(
    text: &str,
    needs_escape: impl Fn(char) -> bool,
    write: impl Fn(char, &mut String),
) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) { write(c, &mut escaped) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// Quotes `text` as one word of a command that someone will paste into a shell.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b':' | b'/' | b'=' | b',')
    };
    if !text.is_empty() && text.bytes().all(is_plain) {
        return Cow::Borrowed(text);
    }
    // Quoting fails only on NUL, which `printable` has escaped.
    Cow::Owned(shlex::try_quote(&printable(text)).unwrap_or_default().into_owned())
}

/// Cuts `text` to at most `limit` bytes, and marks the cut.
pub fn shorten<'a>(text: impl Into<Cow<'a, str>>, limit: usize) -> Cow<'a, str> {
    let text = text.into();
    if text.len() <= limit {
        return text;
    }
    Cow::Owned([&text[..text.floor_char_boundary(limit.saturating_sub(3))], "..."].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_letters_kept() {
        assert_eq!(printable("zürich\n\u{1b}[2J\u{202e}"), "zürich\\n\\u{1b}[2J\\u{202e}");
    }

    #[test]
    fn escaped_json_is_the_same_value_and_keeps_its_layout() {
        let value = serde_json::json!({"k\u{202e}": "zü\\\u{9b}\u{7f}\u{e0041}\n"});
        let json = serde_json::to_string_pretty(&value).unwrap();
        let escaped = printable_json(&json);
        assert_eq!(
            escaped.lines().collect::<Vec<_>>(),
            ["{", r#"  "k\u202e": "zü\\\u009b\u007f\udb40\udc41\n""#, "}"]
        );
        assert_eq!(serde_json::from_str::<serde_json::Value>(&escaped).unwrap(), value);
    }

    #[test]
    fn a_shell_reads_a_word_back_as_it_was() {
        assert_eq!(shell_word("system:coredns"), "system:coredns");
        for name in ["a b", "$(reboot)", "it's; true", "`id`", ""] {
            assert_eq!(shlex::split(&shell_word(name)), Some(vec![name.to_owned()]));
            assert_ne!(shell_word(name), name);
        }
    }

    #[test]
    fn a_cut_falls_between_characters() {
        assert_eq!(shorten("ééééé", 8), "éé...");
        assert_eq!(shorten("short", 8), "short");
    }
}

//! Keeps users' text harmless where it is shown.

use std::borrow::Cow;

/// Escapes whatever could start a new line, drive a terminal or reorder the text around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if all_bytes(text, |byte| matches!(byte, b' '..=b'~')) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// With no early exit, so that the compiler uses vector instructions.
pub fn all_bytes(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

/// One word of a command that someone will paste into a shell.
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

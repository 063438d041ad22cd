//! The common ways in which a text is not an expression that `view` can compile.

/// The words that are valid without a `(` after them.
#[rustfmt::skip]
const BARE_WORDS: &[&str] = &[
    "and", "or", "not", "in", "matches", "contains", "startsWith", "endsWith", "true", "false", "nil", "if", "else",
    "incidr", "metadata", "type", "name", "class", "proto", "size", "client_ip", "port", "id", "opcode", "do",
    "bufsize", "server_ip", "server_port",
];

/// Whether quotes and brackets balance and every name is known. A double-quoted string shows up as an unknown name,
/// because the Corefile's lexer strips its quotes.
pub fn is_sound(text: &str) -> bool {
    // This syntax can define new names or hide a quote, so such an expression is not checked.
    if text.contains(['{', '`', '\\', '"', '#']) || ["let ", "//", "/*"].iter().any(|it| text.contains(it)) {
        return true;
    }
    let code = || text.split('\'').step_by(2);
    let count = |bracket| code().map(|code| code.matches(bracket).count()).sum::<usize>();
    text.matches('\'').count().is_multiple_of(2)
        && count('(') == count(')')
        && count('[') == count(']')
        && code().all(has_known_names)
}

fn has_known_names(mut code: &str) -> bool {
    let in_word = |character: char| character.is_alphanumeric() || "_.$".contains(character);
    while let Some(start) = code.find(in_word) {
        let rest = &code[start..];
        let (word, after) = rest.split_at(rest.find(|character| !in_word(character)).unwrap_or(rest.len()));
        // A lone `b` may open a string of bytes.
        let is_bare =
            word.starts_with(char::is_alphabetic) && !after.trim_start().starts_with('(') && word != "b";
        if is_bare && !BARE_WORDS.contains(&word) {
            return false;
        }
        code = after;
    }
    true
}

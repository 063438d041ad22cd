//! Words, as the Caddyfile lexer of CoreDNS cuts them.

use std::borrow::Cow;

use super::quoted::Quoted;

/// Where a word stands. Offsets are in bytes, after any byte order mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub file: u32,
    pub line: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The start of the Corefile, for a fault of the file as a whole.
    pub const TOP: Self = Self { file: 0, line: 1, start: 0, end: 0 };
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub text: Cow<'a, str>,
    pub span: Span,
    /// A quoted word may run over several lines.
    pub last_line: u32,
    /// The word contains a variable whose value is unknown.
    pub unknown: bool,
    /// The word's opening quote is never closed, which CoreDNS does not treat as an error.
    pub unclosed: bool,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    pub fn quoted(&self) -> Quoted<'_> {
        Quoted(&self.text)
    }

    pub fn end(&self) -> End {
        End { file: self.span.file, line: self.last_line }
    }
}

/// The line on which a word ends. A snippet's words keep the lines of its definition, so the next word can be on
/// an earlier line: that is neither the same line nor a new one.
#[derive(Clone, Copy)]
pub struct End {
    file: u32,
    line: u32,
}

impl End {
    pub fn shares_line_with(self, next: &Token) -> bool {
        self.file == next.span.file && self.line == next.span.line
    }

    pub fn is_above(self, next: &Token) -> bool {
        self.file != next.span.file || self.line < next.span.line
    }
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

pub struct Lexer<'a> {
    text: &'a str,
    file: u32,
    offset: usize,
    line: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, file: u32) -> Self {
        Self { text: without_bom(text), file, offset: 0, line: 1 }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Moves to the first character of the next word, and gives it.
    fn skip_blanks(&mut self) -> Option<char> {
        loop {
            self.offset += self.rest().bytes().take_while(|&byte| byte == b' ').count();
            match self.rest().chars().next()? {
                '#' => self.skip_comment(),
                blank if blank.is_whitespace() => {
                    self.line += u32::from(blank == '\n');
                    self.offset += blank.len_utf8();
                }
                first => return Some(first),
            }
        }
    }

    fn skip_comment(&mut self) {
        self.offset += self.rest().find('\n').unwrap_or(self.rest().len());
    }

    fn bare(&mut self) -> Cow<'a, str> {
        let rest = self.rest();
        let plain = rest.bytes().take_while(|&byte| byte.is_ascii_graphic() && byte != b'#').count();
        if matches!(rest.as_bytes().get(plain), None | Some(b' ' | b'\n')) {
            self.offset += plain;
            return rest[..plain].into();
        }
        // CoreDNS drops a carriage return, and does not end the word there.
        let end = rest.find(|c| c == '#' || ends_word(c)).unwrap_or(rest.len());
        let word = rest[..end].trim_end_matches('\r');
        self.offset += word.len();
        if word.contains('\r') { word.replace('\r', "").into() } else { word.into() }
    }

    /// A comment that touches a word ends with the word, at the next blank, and not with the line.
    fn skip_touching_comment(&mut self) {
        if self.rest().trim_start_matches('\r').starts_with('#') {
            self.offset += self.rest().find(ends_word).unwrap_or(self.rest().len());
        }
    }

    /// The text between quotes, and whether the closing one was found.
    fn quoted(&mut self) -> (Cow<'a, str>, bool) {
        let body = &self.rest()[1..];
        let mut escaped = false;
        let close = body.bytes().position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        self.offset += 1 + close.map_or(body.len(), |close| close + 1);
        let word = &body[..close.unwrap_or(body.len() - usize::from(escaped))];
        self.line += line_breaks(word);
        (if word.contains('"') { word.replace("\\\"", "\"").into() } else { word.into() }, close.is_some())
    }
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() && character != '\r'
}

pub fn line_breaks(text: &str) -> u32 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u32
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let quoted = self.skip_blanks()? == '"';
        let (start, line) = (self.offset as u32, self.line);
        let (text, closed) = if quoted { self.quoted() } else { (self.bare(), true) };
        let span = Span { file: self.file, line, start, end: self.offset as u32 };
        if !quoted {
            self.skip_touching_comment();
        }
        let is_word = closed || !text.is_empty();
        is_word.then_some(Token { text, span, last_line: self.line, unknown: false, unclosed: !closed })
    }
}

//! A cursor over the words of all the uses of one plugin, which moves as CoreDNS's own does.

use crate::corefile::lexer::Token;

pub struct Cursor<'s, 'a> {
    tokens: &'s [Token<'a>],
    taken: usize,
    in_block: bool,
}

impl<'s, 'a> Cursor<'s, 'a> {
    pub fn new(tokens: &'s [Token<'a>]) -> Self {
        Self { tokens, taken: 0, in_block: false }
    }

    pub fn rest(&self) -> &'s [Token<'a>] {
        &self.tokens[self.taken..]
    }

    pub fn next(&mut self) -> Option<&'s Token<'a>> {
        self.take(1).first()
    }

    pub fn take(&mut self, count: usize) -> &'s [Token<'a>] {
        let taken = self.rest().get(..count).unwrap_or_default();
        self.taken += taken.len();
        taken
    }

    /// The next words on this line, for as long as `is_wanted` accepts their index and token.
    fn peek_line(&self, is_wanted: impl Fn(usize, &Token) -> bool) -> &'s [Token<'a>] {
        let pairs = self.tokens[self.taken.saturating_sub(1)..].windows(2).enumerate();
        let on_line = pairs.take_while(|(index, pair)| {
            pair[0].end().shares_line_with(&pair[1]) && is_wanted(*index, &pair[1])
        });
        &self.rest()[..on_line.count()]
    }

    /// Up to `count` words of this line, including braces.
    pub fn peek_words(&self, count: usize) -> &'s [Token<'a>] {
        self.peek_line(|index, _| index < count)
    }

    /// The rest of the line, up to an opening brace. A closing one is taken for an argument.
    pub fn arguments(&mut self) -> &'s [Token<'a>] {
        self.take(self.peek_line(|_, word| !word.is("{")).len())
    }

    /// The `{` that is next on this line.
    pub fn brace(&self) -> Option<&'s Token<'a>> {
        self.peek_words(1).first().filter(|next| next.is("{"))
    }

    /// The next word of the block that opens on this line.
    pub fn block_word(&mut self) -> Option<&'s Token<'a>> {
        if !self.in_block {
            self.brace()?;
            self.taken += 1;
        }
        let word = self.next().filter(|word| !word.is("}"));
        self.in_block = word.is_some();
        word
    }

    /// Passes over the line that `word` began and any block that opens on it, but not over the enclosing one's end.
    pub fn skip_option(&mut self, word: &Token) {
        if word.is("{") {
            self.taken -= 1;
            if self.brace().is_none() {
                return self.stop();
            }
        }
        let mut depth = 0_usize;
        while let Some(next) = if depth > 0 { self.rest() } else { self.peek_words(1) }.first() {
            match &*next.text {
                "}" if depth == 0 => break,
                "}" => depth -= 1,
                "{" => depth += 1,
                _ => {}
            }
            self.taken += 1;
        }
    }

    /// Leaves the other words unread.
    pub fn stop(&mut self) {
        (self.taken, self.in_block) = (self.tokens.len(), false);
    }
}

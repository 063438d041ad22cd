//! Calico's selector language, as in `has(app) && tier not in {"web", "db"}`.

use super::{Match, Test};
use crate::objects::Text;

const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 64 << 10;

/// What a test of one label means.
type Condition<'a> = &'a dyn Fn(&str, Test) -> Match;

/// An empty selector matches everything, and one that does not parse cannot be evaluated.
pub(super) fn parse(text: &str, condition: Condition<'_>) -> Match {
    if text.trim().is_empty() {
        return Match::of(true);
    }
    let mut parser = Parser { rest: text, condition };
    let parsed = (text.len() <= MAX_BYTES).then(|| parser.alternatives(0)).flatten();
    parsed.filter(|_| parser.rest.trim().is_empty()).unwrap_or(Match::Unknown)
}

struct Parser<'a> {
    rest: &'a str,
    condition: Condition<'a>,
}

impl<'a> Parser<'a> {
    /// Reads these tokens, or else nothing.
    fn takes(&mut self, tokens: &[&str]) -> bool {
        let rest = tokens.iter().try_fold(self.rest, |rest, token| rest.trim_start().strip_prefix(token));
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn separated<T>(&mut self, separator: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.takes(&[separator]) {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn alternatives(&mut self, depth: usize) -> Option<Match> {
        self.separated("||", |this| this.separated("&&", |this| this.term(depth)).map(Match::all))
            .map(Match::any)
    }

    fn term(&mut self, depth: usize) -> Option<Match> {
        if depth > MAX_DEPTH {
            None
        } else if self.takes(&["!"]) {
            self.term(depth + 1).map(Match::negated)
        } else if self.takes(&["("]) {
            self.alternatives(depth + 1).filter(|_| self.takes(&[")"]))
        } else if self.takes(&["all", "(", ")"]) {
            Some(Match::of(true))
        } else if self.takes(&["global", "(", ")"]) {
            Some(Match::of(false))
        } else if self.takes(&["has", "("]) {
            let key = self.key()?;
            self.takes(&[")"]).then(|| (self.condition)(key, Test::Exists))
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Option<Match> {
        let key = self.key()?;
        let (test, is_negated) = if self.takes(&["=="]) {
            (Test::is(&self.string()?), false)
        } else if self.takes(&["!="]) {
            (Test::is(&self.string()?), true)
        } else if self.takes(&["contains"]) {
            (Test::Contains(self.string()?), false)
        } else if self.takes(&["starts", "with"]) {
            (Test::StartsWith(self.string()?), false)
        } else if self.takes(&["ends", "with"]) {
            (Test::EndsWith(self.string()?), false)
        } else {
            let is_negated = self.takes(&["not"]);
            (self.takes(&["in", "{"]).then(|| self.set()).flatten()?, is_negated)
        };
        let condition = (self.condition)(key, test);
        Some(if is_negated { condition.negated() } else { condition })
    }

    fn set(&mut self) -> Option<Test> {
        let mut values = if self.rest.trim_start().starts_with('}') {
            Vec::new()
        } else {
            self.separated(",", Self::string)?
        };
        values.sort_unstable();
        self.takes(&["}"]).then(|| Test::In(values.into_iter().collect()))
    }

    fn key(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let (key, rest) = text.split_at(
            text.find(|c: char| !c.is_ascii_alphanumeric() && !"_./-".contains(c)).unwrap_or(text.len()),
        );
        self.rest = rest;
        (!key.is_empty()).then_some(key)
    }

    fn string(&mut self) -> Option<Text> {
        let quote = ["'", "\""].into_iter().find(|quote| self.takes(&[quote]))?;
        let (value, rest) = self.rest.split_once(quote)?;
        self.rest = rest;
        Some(value.into())
    }
}

//! Checks the words of a line against the syntax that the table gives it.

use super::setup::Setup;
use super::values;
use crate::corefile::fault::{Certainty, Draft, Topic};
use crate::corefile::grammar::Syntax::{self, *};
use crate::corefile::grammar::{Keyword, Line};
use crate::corefile::lexer::Token;

/// The plugin or option that the arguments belong to: its word in the file, and its name in the table.
#[derive(Clone, Copy)]
pub struct Owner<'t>(pub &'t Token<'t>, pub &'static str);

/// Checks the words against the syntax, and reports any that are left over.
pub fn check(setup: &mut Setup, owner: Owner, words: &[Token], syntax: Line) {
    if let Some(surplus) = words.get(check_start(setup, owner, words, syntax)) {
        let (fix, certainty) = match &*surplus.text {
            "}" => ("Put the `}` on a line of its own.", Certainty::Certain),
            _ => ("Remove it, or start a new line with it.", setup.build.certainty()),
        };
        let (name, word) = (owner.1, surplus.quoted());
        let summary = format_args!("{word} is one argument too many for `{name}`");
        setup.report(surplus, Draft::new(format_args!("{name} {word}"), summary, fix).certainty(certainty));
    }
}

/// Checks the leading words, and returns how many the syntax consumed. If it cannot tell, all count as consumed.
pub fn check_start(setup: &mut Setup, owner: Owner, words: &[Token], syntax: Line) -> usize {
    let mut rest = words;
    read(setup, owner, &mut rest, syntax).map_or(words.len(), |()| words.len() - rest.len())
}

/// Consumes the words that `line` describes. Returns `None` once it cannot tell what the next word should be.
fn read<'t>(setup: &mut Setup, owner: Owner<'t>, words: &mut &'t [Token<'t>], line: Line) -> Option<()> {
    for &syntax in line {
        match (syntax, words.first()) {
            _ if setup.faults.is_full() => return None,
            (Optional(_) | Since(..) | Until(..) | AllButLast, None) => {}
            (Until([], [Any]), _) => *words = &[],
            (AllButLast, _) => *words = &words[words.len() - 1..],
            (Optional(line), _) => read(setup, owner, words, line)?,
            (Since(release, line), _) if release <= setup.build.release() => read(setup, owner, words, line)?,
            (Since(release, _), Some(word)) => {
                let (name, quoted, build) = (owner.1, word.quoted(), setup.build);
                let summary = format_args!("`{name}` does not take {quoted} in {build}");
                let fix = format_args!("Remove it. Only CoreDNS {release} and later take an argument here.");
                let draft = Draft::new(format_args!("{name} {quoted}"), summary, fix);
                setup.report(word, draft.certainty(build.certainty()).topic(Topic::Release));
                return None;
            }
            (Until(ends, line), _) => {
                let is_end = |word: &Token| ends.iter().any(|end| end.eq_ignore_ascii_case(&word.text));
                while words.first().is_some_and(|word| !is_end(word)) {
                    read(setup, owner, words, line)?;
                }
            }
            (ByCount(lines), _) => read(setup, owner, words, lines.get(words.len()).or(lines.last())?)?,
            (ChoiceOr(..), Some(word)) if word.unknown => return None,
            (ChoiceOr(keywords, otherwise), word) => {
                match word.map(|word| setup.find(&word.text, keywords)) {
                    Some(Ok(keyword)) => follow(setup, words, keyword)?,
                    _ => read(setup, owner, words, otherwise)?,
                }
            }
            (_, None) => return lacks(setup, owner, syntax),
            (Choice(kind, keywords), Some(word)) => match setup.find(&word.text, keywords) {
                Ok(keyword) => follow(setup, words, keyword)?,
                Err(_) => {
                    setup.report(word, setup.unknown_keyword(word, keywords, kind));
                    return None;
                }
            },
            (Substitution, _) => match words.split_off(..2) {
                Some([pattern, replacement]) => {
                    values::check_substitution(setup, owner.1, pattern, replacement)
                }
                _ => return lacks(setup, owner, syntax),
            },
            (Joined(_), Some(first)) => {
                let text = words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ").into();
                let unknown = std::mem::take(words).iter().any(|word| word.unknown);
                values::check(setup, owner.1, &Token { text, unknown, ..*first }, syntax);
            }
            (value, _) => values::check(setup, owner.1, words.split_off_first()?, value),
        }
    }
    Some(())
}

fn follow<'t>(setup: &mut Setup, words: &mut &'t [Token<'t>], keyword: &Keyword) -> Option<()> {
    let owner = Owner(words.split_off_first()?, keyword.name);
    read(setup, owner, words, keyword.takes.syntax())
}

fn lacks(setup: &mut Setup, Owner(word, name): Owner, wanted: Syntax) -> Option<()> {
    let summary = format_args!("`{name}` lacks an argument");
    let fix = format_args!("On the same line, add {wanted}.");
    setup.report(word, Draft::new(format_args!("{name} lacks"), summary, fix));
    None
}

//! The common ways in which a pattern is not Go's RE2 syntax.
//!
//! Rust's regex crates will not do: they refuse patterns that Go takes, such as `a{`, `[[a]` and `\Q.\E`.

use std::str::Chars;

/// The number of groups that a pattern captures, or what is wrong with it. A doubtful pattern is accepted.
pub fn groups(pattern: &str) -> Result<usize, &'static str> {
    let mut rest = pattern.chars();
    let (mut groups, mut depth) = (0, 0_usize);
    // Whether there is something to repeat, and how many repetition operators follow it.
    let mut repeated: Option<u8> = None;
    while let Some(character) = rest.next() {
        repeated = match (character, repeated) {
            ('*' | '+' | '?', None) => return Err("repeats nothing: a wildcard is `.*`, not `*`"),
            ('*' | '+' | '?', Some(0)) => Some(1),
            ('?', Some(1)) => Some(2),
            ('*' | '+' | '?', _) => return Err("has two repetition operators in a row"),
            ('|', _) => None,
            ('(', _) => {
                depth += 1;
                groups += usize::from(open_group(&mut rest)?);
                None
            }
            (')', _) => {
                depth = depth.checked_sub(1).ok_or("has a `)` with no `(`")?;
                Some(0)
            }
            ('[', _) => class(&mut rest).map(|()| Some(0))?,
            ('\\', _) => escape(&mut rest).map(|()| Some(0))?,
            _ => Some(0),
        };
    }
    if depth == 0 { Ok(groups) } else { Err("has a `(` that is never closed") }
}

/// Reads what follows a `(`, and tells whether the group captures.
fn open_group(rest: &mut Chars) -> Result<bool, &'static str> {
    let Some(flags) = rest.as_str().strip_prefix('?') else { return Ok(true) };
    if ["=", "!", "<=", "<!"].iter().any(|look| flags.starts_with(look)) {
        return Err("looks ahead or behind, which Go cannot do");
    }
    *rest = flags.chars();
    Ok(flags.starts_with(['P', '<']))
}

fn class(rest: &mut Chars) -> Result<(), &'static str> {
    let body = rest.as_str().strip_prefix('^').unwrap_or(rest.as_str());
    *rest = body.strip_prefix(']').unwrap_or(body).chars();
    while let Some(character) = rest.next() {
        match character {
            ']' => return Ok(()),
            '\\' => drop(rest.next()),
            '[' if rest.as_str().starts_with(':') => {
                let name =
                    rest.as_str()[1..].trim_start_matches(|c: char| c == '^' || c.is_ascii_alphabetic());
                *rest = name.strip_prefix(":]").unwrap_or(rest.as_str()).chars();
            }
            _ => {}
        }
    }
    Err("has a `[` that is never closed")
}

fn escape(rest: &mut Chars) -> Result<(), &'static str> {
    match rest.next().ok_or("ends with a backslash")? {
        'Q' => *rest = rest.as_str().split_once("\\E").map_or("", |(_, after)| after).chars(),
        '1'..='9' if !rest.as_str().starts_with(|c: char| c.is_ascii_digit()) => {
            return Err("refers back to a group, which Go cannot do");
        }
        letter if letter.is_ascii_alphabetic() && !"ABCDEPSWabdfnprstvwxz".contains(letter) => {
            return Err("has an escape that Go does not know");
        }
        _ => {}
    }
    Ok(())
}

/// How many different `{N}` a replacement has.
pub fn groups_used(replacement: &str) -> usize {
    let numbers = replacement.split('{').skip(1).filter_map(|rest| {
        let (digits, _) = rest.split_once('}')?;
        let is_canonical = digits == "0" || digits.starts_with(|first| ('1'..='9').contains(&first));
        digits.parse::<u8>().ok().filter(|&number| is_canonical && number <= 100)
    });
    numbers.fold(0_u128, |used, number| used | 1 << number).count_ones() as usize
}

//! Expands the environment variables in a word: `{$NAME}` and `{%NAME%}`.

use super::container::Container;
use super::fault::{Certainty, Draft, Faults};
use super::lexer::{Token, line_breaks};
use super::quoted::Quoted;

/// How many different references one word may expand, those in values included.
const MAX_ROUNDS: usize = 64;
/// The longest that a word may become. Nested variables can grow it exponentially before the budget is next checked.
const MAX_LENGTH: usize = 64 * 1024;

/// Replaces the references in a word, or marks it unknown. Each byte that is written is added to `work`.
pub fn expand(token: &mut Token, container: &dyn Container, work: &mut usize, faults: &mut Faults) {
    if token.text.len() < 4 || !token.text.bytes().any(|byte| byte == b'{') {
        return;
    }
    for (open, close) in [("{%", "%}"), ("{$", "}")] {
        // As in CoreDNS, a substituted value is searched for references too.
        for round in 0.. {
            let Some((reference, name)) = first_reference(&token.text, open, close) else { break };
            let Some(value) = container.variable(name) else {
                token.unknown = true;
                return;
            };
            let length = token.text.len() + token.text.matches(reference).count() * value.len();
            let endless =
                value.contains(reference) || round == MAX_ROUNDS && leads_back(name, open, close, container);
            if endless || round == MAX_ROUNDS || length > MAX_LENGTH {
                faults.on(token, expansion_fault(name, endless));
                token.unknown = true;
                return;
            }
            // The new text is held, and copied, which costs more than reading it.
            *work += 4 * length;
            token.text = token.text.replace(reference, value).into();
            token.last_line = token.span.line + line_breaks(&token.text);
        }
    }
}

/// The first reference and the name in it. An empty or unclosed one stops CoreDNS looking further.
fn first_reference<'t>(text: &'t str, open: &str, close: &str) -> Option<(&'t str, &'t str)> {
    let text = &text[text.find(open)?..];
    let end = text.find(close).filter(|&end| end > open.len())?;
    Some((&text[..end + close.len()], &text[open.len()..end]))
}

fn leads_back(name: &str, open: &str, close: &str, container: &dyn Container) -> bool {
    let next = |name: &&str| Some(first_reference(container.variable(name)?, open, close)?.1);
    std::iter::successors(next(&name), next).take(MAX_ROUNDS).any(|reached| reached == name)
}

fn expansion_fault(name: &str, endless: bool) -> Draft {
    let name = Quoted(name);
    let (what, certainty) = match endless {
        true => ("refers to itself, so CoreDNS never finishes reading the file", Certainty::Certain),
        false => ("expands too far to be checked, and may refer to itself", Certainty::Likely),
    };
    let fix = "Give the variable a plain value.";
    Draft::new(format_args!("variable {name}"), format_args!("the variable {name} {what}"), fix)
        .certainty(certainty)
}

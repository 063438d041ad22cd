//! The common ways in which a text is not a Go template.

#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "and", "block", "break", "call", "continue", "define", "else", "end", "eq", "false", "ge", "gt", "html", "if",
    "index", "js", "le", "len", "lt", "ne", "nil", "not", "or", "print", "printf", "println", "range", "slice",
    "template", "true", "urlquery", "with",
];

pub fn closes_its_actions(template: &str) -> bool {
    template.rsplit_once("{{").is_none_or(|(_, last)| last.contains("}}"))
}

/// The functions that a template calls, apart from Go's built-in ones. An action is read up to its first string or comment.
pub fn functions(template: &str) -> impl Iterator<Item = &str> {
    let actions = template.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    actions
        .filter_map(|action| action.split(['"', '`', '\'', '/']).next())
        .flat_map(|action| action.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c)))
        .filter(|word| word.starts_with(char::is_alphabetic))
        .filter_map(|word| word.split('.').next())
        .filter(|name| !BUILT_IN.contains(name))
}

//! Keeps credentials and the values of variables out of messages, excerpts and diffs.
//!
//! The Corefile that gets quoted is usually one with a mistake, so its structure cannot be trusted. Credentials are
//! therefore found word by word: once a word hints at one, nothing is safe but keywords, until its stanza has ended.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::spelling::nearest;
use super::table;

pub const MASK: &str = "***";
/// The plugins whose stanzas can hold a credential.
const PLUGINS_WITH_CREDENTIALS: [&str; 6] = ["azure", "clouddns", "etcd", "nomad", "route53", "tsig"];
/// A word that has one of these in it, or is a near miss for one, introduces a credential in any plugin.
const HINTS: [&str; 9] = [
    "secret",
    "credentials",
    "password",
    "passwd",
    "token",
    "aws_access_key",
    "access_key",
    "api_key",
    "apikey",
];
/// A quotation is hidden if it shares this many bytes in a row with a secret, since messages cut and split words.
const OVERLAP: usize = 8;

static PLUGINS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| table::plugins().map(|it| it.name).chain(["import"]).collect());
static OPTIONS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| table::plugins().flat_map(|plugin| plugin.options).map(|option| option.name).collect());

/// Whether the word is the name of a plugin or of an option.
pub fn is_keyword(word: &str) -> bool {
    PLUGINS.contains(word) || OPTIONS.contains(word)
}

/// The keyword that a word is, or is a misspelling of.
fn meant(word: &str) -> Option<&str> {
    let is_spelt_like_one = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let keywords = || PLUGINS.iter().chain(&*OPTIONS).copied().chain(HINTS).filter(|_| is_spelt_like_one);
    if is_keyword(word) { Some(word) } else { nearest(word, keywords()) }
}

fn hints_at_credential(word: &str) -> bool {
    // A zone or a file may have such a word in its name.
    let name = word.split(['=', ':', '{']).next().unwrap_or_default().to_ascii_lowercase();
    let is_close = |names: &[&str]| {
        names.contains(&&*name) || (!is_keyword(&name) && nearest(&name, names.iter().copied()).is_some())
    };
    !name.contains(['.', '/'])
        && (HINTS.iter().any(|hint| name.contains(hint))
            || is_close(&HINTS)
            || is_close(&PLUGINS_WITH_CREDENTIALS))
}

/// The places of the words that may be credentials. Comments are searched too.
fn credentials(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut depth) = (Vec::new(), 0_usize);
    // The depth of braces at which the stanza that may hold a credential began.
    let mut stanza = None;
    for line in text.lines() {
        let first = line.split_whitespace().next().unwrap_or_default().trim_matches('"');
        depth = depth.saturating_sub((first == "}").into());
        let is_other_plugin = PLUGINS.contains(first) && !hints_at_credential(first);
        stanza.take_if(|began| depth <= *began && (first == "}" || is_other_plugin));
        let code = line.split('#').next().unwrap_or_default().trim_end();
        // Nothing is known of the arguments of a plugin that is not in the table.
        let lists_zones = depth == 0 && code.ends_with('{');
        let is_unknown_plugin = !lists_zones
            && first.starts_with(|c: char| c.is_ascii_lowercase())
            && first.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && meant(first).is_none();
        for (index, word) in line.split_whitespace().enumerate() {
            let bare = word.trim_start_matches('#');
            stanza = stanza.or_else(|| hints_at_credential(bare).then_some(depth));
            let has_password = bare.split_once('@').is_some_and(|(before, _)| before.contains(':'));
            let is_variable = bare.starts_with("{$") && bare.ends_with('}') && !bare[1..].contains('{');
            let is_safe = || {
                matches!(bare, "" | "{" | "}" | "=")
                    || is_variable
                    || is_keyword(bare)
                    || (index == 0 && meant(bare).is_some())
            };
            if has_password || ((stanza.is_some() || (is_unknown_plugin && index > 0)) && !is_safe()) {
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                found.push(start..start + word.len());
            }
        }
        depth += usize::from(code.ends_with('{'));
    }
    found
}

/// The text with each word that may be a credential masked. It has as many lines as before.
pub fn masked(text: &str) -> String {
    let (mut shown, mut from) = (String::new(), 0);
    for place in credentials(text) {
        shown.extend([&text[from..place.start], MASK]);
        from = place.end;
    }
    shown + &text[from..]
}

/// The names of the variables that a Corefile or a container's argument refers to.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    let references = [("{$", '}'), ("{%", '%'), ("$(", ')')];
    references
        .into_iter()
        .flat_map(|(open, close)| text.split(open).skip(1).filter_map(move |rest| rest.split(close).next()))
}

/// What no message may quote, each with what to say in its place.
#[derive(Default)]
pub struct Secrets {
    /// Each run of [`OVERLAP`] bytes of a secret in lower case, or all of a shorter one, and its stand-in's index.
    pieces: HashMap<Box<[u8]>, usize>,
    stand_ins: Vec<String>,
}

impl Secrets {
    /// Past this many pieces, every quotation but a keyword is hidden.
    const MAX_PIECES: usize = 50_000;

    pub fn add_credentials_in(&mut self, text: &str) {
        for word in
            credentials(text).into_iter().map(|place| text[place].trim_matches(['"', '#', ',', '{', '}']))
        {
            self.add(word, MASK.to_owned());
        }
    }

    pub fn add_variable(&mut self, name: &str, value: &str) {
        self.add(value, format!("{{${name}}}"));
    }

    fn add(&mut self, secret: &str, stand_in: String) {
        let secret = super::quoted::escaped(secret).to_lowercase();
        let pieces = secret.as_bytes().windows(secret.len().clamp(1, OVERLAP));
        let room = Self::MAX_PIECES.saturating_sub(self.pieces.len());
        self.pieces.extend(pieces.take(room).map(|piece| (piece.into(), self.stand_ins.len())));
        self.stand_ins.extend((room > 0).then_some(stand_in));
    }

    /// Replaces each quotation in a message that shows a secret. Messages put the user's text between backticks.
    pub fn hide_in(&self, message: &mut String) {
        let parts = message.split('`').enumerate();
        let shown = parts
            .map(|(index, part)| (index % 2 == 1).then(|| self.stand_in(part)).flatten().unwrap_or(part));
        *message = shown.collect::<Vec<_>>().join("`");
    }

    fn stand_in(&self, quotation: &str) -> Option<&str> {
        if self.pieces.is_empty() || is_keyword(quotation) {
            return None;
        }
        let lower = quotation.to_lowercase().into_bytes();
        // A very short secret would turn up by chance inside other words, so it must be the whole quotation.
        let mut candidates = (4..=OVERLAP).flat_map(|length| lower.windows(length)).chain([&lower[..]]);
        let found = candidates.find_map(|piece| self.stand_ins.get(*self.pieces.get(piece)?));
        found.map(String::as_str).or((self.pieces.len() >= Self::MAX_PIECES).then_some(MASK))
    }
}

//! Suggestions for misspelt words.

use super::quoted::Quoted;

/// These two limits bound the work for one word, since the candidates may be the user's own snippets.
const MAX_CANDIDATES: usize = 128;
const MAX_LENGTH: usize = 40;

/// The candidate that `word` is a near miss for.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    if word.len() > MAX_LENGTH || candidates.size_hint().0 > MAX_CANDIDATES {
        return None;
    }
    let word = word.to_lowercase();
    let tolerance = if word.len() > 5 { 2 } else { usize::from(word.len() > 2) };
    candidates
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .min()
        .and_then(|(distance, candidate)| (distance <= tolerance).then_some(candidate))
}

/// A "Did you mean" sentence to open a fix with, or an empty string.
pub fn did_you_mean<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> String {
    nearest(word, candidates).map(|near| format!("Did you mean {}? ", Quoted(near))).unwrap_or_default()
}

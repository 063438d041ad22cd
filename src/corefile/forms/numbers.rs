//! Numbers and durations, as Go reads them.

/// Parses a duration like Go's `time.ParseDuration`.
pub fn seconds(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0.0);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut nanoseconds = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanoseconds += (number.parse::<f64>().ok()? * unit).trunc();
        if tail.is_empty() {
            return (nanoseconds <= i64::MAX as f64).then_some(sign * nanoseconds / 1e9);
        }
        rest = tail;
    }
}

/// Parses a number like Go's `strconv.ParseUint` with base 0, where a prefix names the base.
pub fn unsigned(text: &str) -> Option<u64> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    let mut bases = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)].into_iter();
    bases
        .find_map(|(prefix, base)| Some((digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, base)))
        .and_then(|(digits, base)| u64::from_str_radix(digits, base).ok())
}

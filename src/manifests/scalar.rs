//! What an unquoted word means to kubectl, which reads YAML 1.1: `no` is false and `0644` is octal.

use serde_json::{Number, Value};

/// The null, boolean or number that a plain scalar stands for. `None` means that it is a string.
pub fn resolve(word: &str) -> Option<Value> {
    match word {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ if word.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            let digits = word.replace('_', "");
            integer(&digits).map(Number::from).or_else(|| float(&digits)).map(Value::Number)
        }
        _ => None,
    }
}

fn integer(word: &str) -> Option<i64> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = i64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-']))?;
    Some(if word.starts_with('-') { -magnitude } else { magnitude })
}

/// kubectl writes a whole float without its point, so `replicas: 2.0` is an integer to the API server.
fn float(word: &str) -> Option<Number> {
    let float: f64 = word.parse().ok()?;
    let whole = float as i64;
    if whole as f64 == float { Some(whole.into()) } else { Number::from_f64(float) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn words_mean_what_they_mean_to_kubectl() {
        let words = "yes N off ~ 010 0o10 0x1f -0x10 0b11 1_000 +5 1e3 2.0 .5 08 0";
        let values: Option<Vec<_>> = words.split(' ').map(resolve).collect();
        let expected = json!([true, false, false, null, 8, 8, 31, -16, 3, 1000, 5, 1000, 2, 0.5, 8, 0]);
        assert_eq!(values.map(Value::Array), Some(expected));
    }

    #[test]
    fn versions_times_and_addresses_stay_strings() {
        for word in [
            "1.11.1",
            "1:30",
            "2001-01-01",
            "10.96.0.10",
            "tRue",
            "_1",
            "inf",
            "-inf",
            "--5",
            "-",
            ".",
            "70Mi",
        ] {
            assert_eq!(resolve(word), None, "{word}");
        }
    }
}

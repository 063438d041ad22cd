//! Amounts of CPU and memory.

use serde::{Deserialize, Deserializer};

use super::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Amounts {
    #[serde(deserialize_with = "quantity")]
    pub cpu: Option<f64>,
    #[serde(deserialize_with = "quantity")]
    pub memory: Option<f64>,
}

fn quantity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Text(Text),
        Number(f64),
    }
    Ok(match Written::deserialize(deserializer)? {
        Written::Text(text) => parse(&text),
        Written::Number(number) => Some(number),
    })
}

fn parse(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = |prefixes: &str, prefix: &str| Some(i32::try_from(prefixes.find(prefix)?).ok()? + 1);
    let factor = match text.strip_prefix(number)? {
        "" => 1.0,
        "m" => 1e-3,
        suffix => match suffix.strip_suffix('i') {
            Some(prefix) => 1024f64.powi(power("KMGTPE", prefix)?),
            None => 1000f64.powi(power("kMGTPE", suffix)?),
        },
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    #[test]
    fn suffixes_scale_the_number() {
        let parsed = ["250m", "2", "1.5Ki", "3M", "1e3", "7x"].map(super::parse);
        assert_eq!(parsed, [Some(0.25), Some(2.0), Some(1536.0), Some(3e6), Some(1000.0), None]);
    }
}

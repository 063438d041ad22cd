//! Plausible values for a field, from `values.yaml`.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::Outcome;

#[derive(Deserialize)]
struct Table {
    values: BTreeMap<String, Vec<Value>>,
    starts: BTreeMap<String, Value>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| read(include_str!("values.yaml")));

/// That of the binary which the image was built from.
pub static RELEASE: LazyLock<String> = LazyLock::new(|| {
    let program = std::env::var("COREDNS").unwrap_or("coredns".to_owned());
    let banner = Outcome::of(Command::new(program).arg("-version")).text();
    banner.lines().next().unwrap().trim_start_matches("CoreDNS-").to_owned()
});

pub fn read<T: DeserializeOwned>(yaml: &str) -> T {
    serde_saphyr::from_str(&yaml.replace("RELEASE", &RELEASE)).unwrap()
}

/// `fields` names each field on the way down, and no index of a list.
pub fn listed(fields: &[&str]) -> Option<&'static [Value]> {
    (0..fields.len()).find_map(|from| TABLE.values.get(&fields[from..].join("."))).map(Vec::as_slice)
}

pub fn start_of(type_name: &str) -> Value {
    TABLE.starts.get(type_name).cloned().unwrap_or(json!({}))
}

/// The nearest slip: one more letter, one more, or the opposite.
pub fn slip(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => Some(json!(format!("{text}x"))),
        Value::Number(number) => Some(json!(number.as_i64()? + 1)),
        Value::Bool(holds) => Some(json!(!holds)),
        _ => None,
    }
}

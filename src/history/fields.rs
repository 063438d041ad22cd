//! A change, field by field. The items of a list count as fields if each has a name, as containers do.

use serde_json::{Map, Value};

use super::content::Content;
use crate::objects::Kind;
use crate::text::shorten;

pub type Path = Vec<String>;

/// No query depends on these. k3s keeps its nodes' addresses in `NodeHosts`.
const INCIDENTAL: [&[&str]; 5] = [
    &["metadata"],
    &["spec", "template", "metadata", "annotations"],
    &["spec", "revisionHistoryLimit"],
    &["spec", "progressDeadlineSeconds"],
    &["data", "NodeHosts"],
];
const MAX_NAMED: usize = 3;

/// The fields of a map or of a list of named items, in order. What is absent has none.
fn fields(value: Option<&Value>) -> Option<Vec<(&str, &Value)>> {
    match value {
        None => Some(Vec::new()),
        Some(Value::Object(map)) => Some(map.iter().map(|(name, value)| (name.as_str(), value)).collect()),
        Some(Value::Array(items)) => {
            let named: Vec<_> =
                items.iter().map(|item| Some((item.get("name")?.as_str()?, item))).collect::<Option<_>>()?;
            let names: foldhash::HashSet<_> = named.iter().map(|(name, _)| name).collect();
            (names.len() == named.len()).then_some(named)
        }
        Some(_) => None,
    }
}

/// Each field that any of the values has, with what each holds there. `None` if they cannot be compared by field.
fn aligned<const N: usize>(
    values: [Option<&Value>; N],
) -> Option<indexmap::IndexMap<&str, [Option<&Value>; N]>> {
    let mut rows = indexmap::IndexMap::new();
    for (side, value) in values.into_iter().enumerate() {
        for (name, value) in fields(value)? {
            rows.entry(name).or_insert([None; N])[side] = Some(value);
        }
    }
    Some(rows)
}

pub fn changed(before: &Content, after: &Content) -> Vec<Path> {
    fn walk(values: [Option<&Value>; 2], path: &[String], found: &mut Vec<Path>) {
        let count = found.len();
        for (name, inner) in aligned(values).into_iter().flatten().filter(|(_, [old, new])| old != new) {
            walk(inner, &[path, &[name.to_owned()]].concat(), found);
        }
        found.extend((found.len() == count && values[0] != values[1]).then(|| path.to_vec()));
    }
    let mut found = Vec::new();
    walk([Some(&before.to_value()), Some(&after.to_value())], &[], &mut found);
    found
}

pub fn bears_on_queries(kind: Kind, path: &[String]) -> bool {
    let is_under =
        |prefix: &[&str]| path.len() >= prefix.len() && path.iter().zip(prefix).all(|(a, b)| a == b);
    (kind.has_meaningful_labels() && is_under(&["metadata", "labels"]))
        || !INCIDENTAL.into_iter().any(is_under)
}

/// What changed, in a few words, such as `Corefile` or `image, limits.memory`.
pub fn summary(paths: &[Path]) -> String {
    let name = |path: &Path| {
        let is_telling = |word: &String| {
            ["labels", "annotations", "env", "limits", "requests", "selector"].contains(&&**word)
        };
        let from = path.iter().rposition(is_telling).unwrap_or(path.len().saturating_sub(1));
        shorten(path.iter().skip(from).take(2).cloned().collect::<Vec<_>>().join("."), 40).into_owned()
    };
    let names: indexmap::IndexSet<_> = paths.iter().map(name).collect();
    let more = names.len().saturating_sub(MAX_NAMED);
    let named = names.into_iter().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{named} and {more} more") } else { named }
}

/// `now` without the change from `before` to `after`, and the fields that have changed again since. Those keep their
/// present value, unless `overwrites`.
pub fn reverted([before, after, now]: [&Content; 3], overwrites: bool) -> (Content, Vec<Path>) {
    fn walk(
        [now, before, after]: [Option<&Value>; 3],
        path: &[String],
        overwrites: bool,
        conflicts: &mut Vec<Path>,
    ) -> Option<Value> {
        if before == after || now == before {
            return now.cloned();
        }
        if now == after {
            return before.cloned();
        }
        // Half of a list's item would not be valid.
        let is_item =
            [now, before, after].into_iter().flatten().any(|it| it.get("name").is_some()) && path.len() > 1;
        let Some(rows) = aligned([now, before, after])
            .filter(|_| !is_item || (now.is_some() && before.is_some() && after.is_some()))
        else {
            conflicts.push(path.to_vec());
            return if overwrites { before } else { now }.cloned();
        };
        let merge = |(name, inner): (&str, _)| {
            Some((name.to_owned(), walk(inner, &[path, &[name.to_owned()]].concat(), overwrites, conflicts)?))
        };
        let merged: Vec<_> = rows.into_iter().filter_map(merge).collect();
        match now.or(before) {
            _ if merged.is_empty() && before.is_none() => None,
            Some(Value::Array(_)) => Some(merged.into_iter().map(|(_, item)| item).collect()),
            _ => Some(merged.into_iter().collect::<Map<_, _>>().into()),
        }
    }
    let (values, mut conflicts) = ([now, before, after].map(Content::to_value), Vec::new());
    let merged = walk(values.each_ref().map(Some), &[], overwrites, &mut conflicts);
    (merged.and_then(|it| serde_json::from_value(it).ok()).unwrap_or_else(|| now.clone()), conflicts)
}

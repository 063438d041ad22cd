//! Runs a rule's example, and tells what happened.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use json_patch::jsonptr::Pointer;
use serde::Deserialize;
use serde_json::{Value, json};
use similar::TextDiff;

use crate::admission;
use crate::engine::{self, Change, Request, Verdict};
use crate::objects::{Key, Kind, Object, Store, Undone};
use crate::policy::{Policy, User};
use crate::rules::example::{Example, Step};

const CLUSTER: [&str; 2] = [
    include_str!("../../../examples/cluster/dns.yaml"),
    include_str!("../../../examples/cluster/nodes.yaml"),
];
const NAMESPACE: &str = "kube-system";
const COREFILE: &str = "/data/Corefile";
/// 2030-01-01, so that the text is the same each time.
const NOW: Timestamp = Timestamp::constant(1_893_456_000, 0);

/// Markdown. It fails if the example does not behave as it says.
pub fn render(rule: &str, example: &Example) -> Result<String> {
    let policy = engine::parse_policy(example.policy)?;
    let mut objects = BTreeMap::new();
    for json in
        CLUSTER.into_iter().map(serde_saphyr::from_multiple::<Value>).collect::<Result<Vec<_>, _>>()?.concat()
    {
        objects.insert(decode(&json)?.key, json);
    }
    let mut text = String::new();
    if !example.policy.is_empty() {
        text += &format!("This example uses the policy `{}`.\n\n", example.policy);
    }
    if !example.given.is_empty() {
        text += "Suppose that you have made this change:\n\n";
    }
    for step in example.given {
        text += &shown(&objects, *step)?;
        let (key, new) = outcome(&objects, *step)?;
        objects.remove(&key);
        objects.extend(new.map(|new| (key, new)));
    }
    let mut store: Store = objects.values().map(decode).collect::<Result<_>>()?;
    if example.is_undone {
        text += "Suppose that the following write was made earlier today, and then undone.\n\n";
        let (key, new) = outcome(&objects, example.harmful)?;
        let (restored, taken_away) =
            (store.get(&key).cloned().map(Arc::new), new.as_ref().map(decode).transpose()?.map(Arc::new));
        store.set_undone(vec![Undone { key, id: "083e18a0a3".to_owned(), time: NOW, restored, taken_away }]);
    }
    let verdict = judge(&objects, &store, &policy, example.harmful)?;
    let denial = admission::denial(&verdict, &User::default(), &policy, NOW);
    let fate = if denial.is_some() { "denied" } else { "allowed with a warning" };
    let message = denial.unwrap_or_else(|| admission::warnings(&verdict).join("\n"));
    ensure!(message.starts_with(&format!("[{rule}]")), "the example of {rule} gives: {message}");
    let objections = judge(&objects, &store, &policy, example.harmless)?.findings;
    ensure!(objections.is_empty(), "the harmless example of {rule} gives: {objections:?}");
    let (harmful, harmless) = (shown(&objects, example.harmful)?, shown(&objects, example.harmless)?);
    Ok(format!(
        "{text}This write is {fate}:\n\n{harmful}```text\n{message}\n```\n\nThis similar write is allowed:\n\n{}",
        harmless.trim_end()
    ))
}

fn decode(json: &Value) -> Result<Object> {
    Ok(Object::from_json(Kind::deserialize(&json["kind"])?, &json.to_string())?)
}

/// The object that a step writes, and what it becomes.
fn outcome(objects: &BTreeMap<Key, Value>, step: Step) -> Result<(Key, Option<Value>)> {
    let edit = |key: Key, pointer: &str, change: &dyn Fn(Option<&str>) -> Result<Value>| {
        let mut json =
            objects.get(&key).with_context(|| format!("the example cluster has no {key}"))?.clone();
        let value = change(json.pointer(pointer).and_then(Value::as_str))?;
        Pointer::parse(pointer)?.assign(&mut json, value)?;
        Ok((key, Some(json)))
    };
    match step {
        Step::Create(yaml) => {
            let mut json = json!({"metadata": {"namespace": NAMESPACE}});
            json_patch::merge(&mut json, &serde_saphyr::from_str(yaml)?);
            Ok((decode(&json)?.key, Some(json)))
        }
        Step::Delete(kind, name) => Ok((Key::new(kind, NAMESPACE, name), None)),
        Step::Set(kind, name, pointer, value) => {
            edit(Key::new(kind, NAMESPACE, name), pointer, &|_| Ok(serde_json::from_str(value)?))
        }
        Step::EditCorefile(old, new) => {
            edit(Key::new(Kind::ConfigMap, NAMESPACE, "coredns"), COREFILE, &|text| {
                Ok(text.unwrap_or_default().replacen(old, new, 1).into())
            })
        }
    }
}

fn judge(objects: &BTreeMap<Key, Value>, store: &Store, policy: &Policy, step: Step) -> Result<Verdict> {
    let (key, new) = outcome(objects, step)?;
    let [old, new] =
        [objects.get(&key), new.as_ref()].map(|json| json.map(|json| decode(json).map(Arc::new)).transpose());
    let (changes, user) = ([Change::Write { old: old?, new: new? }], User::default());
    let request = Request::new(&changes, &user, NOW);
    let mut verdict = engine::evaluate(store, policy, &request);
    verdict.findings.extend(engine::mutate(store, policy, &request).findings);
    Ok(verdict)
}

fn shown(objects: &BTreeMap<Key, Value>, step: Step) -> Result<String> {
    let kubectl = |kind, name, verb| Key::new(kind, NAMESPACE, name).kubectl(verb);
    let (language, text) = match step {
        Step::Create(yaml) => ("sh", format!("kubectl create -f - <<EOF\n{}\nEOF", with_namespace(yaml))),
        Step::Delete(kind, name) => ("sh", kubectl(kind, name, "delete")),
        Step::Set(kind, name, pointer, value) => {
            let operation = if pointer.ends_with(|c: char| c.is_ascii_digit()) { "replace" } else { "add" };
            let patch = format!(r#"[{{"op": "{operation}", "path": "{pointer}", "value": {value}}}]"#);
            ("sh", format!("{} --type json \\\n  -p '{patch}'", kubectl(kind, name, "patch")))
        }
        Step::EditCorefile(..) => {
            let (key, new) = outcome(objects, step)?;
            let [old, new] = [objects.get(&key), new.as_ref()]
                .map(|json| json.and_then(|it| it.pointer(COREFILE)?.as_str()).unwrap_or_default());
            ("diff", format!("# {}\n{}", key.kubectl("edit"), changed_lines(old, new).trim_end()))
        }
    };
    Ok(format!("```{language}\n{text}\n```\n\n"))
}

fn changed_lines(old: &str, new: &str) -> String {
    let diff = TextDiff::from_lines(old, new);
    let operations = diff.grouped_ops(1).concat();
    operations.iter().flat_map(|it| diff.iter_changes(it)).map(|it| format!("{}{it}", it.tag())).collect()
}

fn with_namespace(yaml: &str) -> String {
    if yaml.contains("namespace:") {
        yaml.to_owned()
    } else {
        yaml.replacen("metadata: {", &format!("metadata: {{namespace: {NAMESPACE}, "), 1)
    }
}

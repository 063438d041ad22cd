//! Every field that an object has, deleted or altered.

use serde_json::{Value, json};

use super::values;
use super::write::Write;

pub fn edits(object: &Value) -> Vec<Write> {
    let mut writes = Vec::new();
    for (field, value) in object.as_object().unwrap() {
        match field.as_str() {
            "apiVersion" | "kind" | "status" => {}
            "metadata" => walk(object, "/metadata/labels", &["labels"], &value["labels"], &mut writes),
            _ => walk(object, &format!("/{field}"), &[field], value, &mut writes),
        }
    }
    writes
}

fn walk(object: &Value, pointer: &str, fields: &[&str], value: &Value, writes: &mut Vec<Write>) {
    let path = pointer.replace("/spec/template/spec", "pod").replace("pod/containers/0", "container");
    let mut edit = |what: String, operation: Value| {
        let mut changed = object.clone();
        json_patch::patch(&mut changed, &[serde_json::from_value(operation).unwrap()]).unwrap();
        writes.push(Write::update(changed, &what).in_group(pointer));
    };
    if !value.is_null() {
        edit(format!("delete {path}"), json!({"op": "remove", "path": pointer}));
    }
    if let Some(slip) = values::slip(value) {
        for other in values::listed(fields).unwrap_or_default().iter().chain([&slip]) {
            edit(format!("set {path} {other}"), json!({"op": "replace", "path": pointer, "value": other}));
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        walk(object, &format!("{pointer}/{index}"), fields, item, writes);
    }
    for (field, inner) in value.as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{}", field.replace('/', "~1"));
        walk(object, &pointer, &[fields, &[field]].concat(), inner, writes);
    }
}

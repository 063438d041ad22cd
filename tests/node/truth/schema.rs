//! Additions, found by walking the API server's own OpenAPI schema.

use serde_json::{Value, json};

use super::values;
use super::write::Write;
use crate::support::{Api, objects};

/// Any other source would have the kubelet mount the machine's files or devices, or a remote disk.
const VOLUME_FIELDS: [&str; 6] =
    ["configMap", "downwardAPI", "emptyDir", "persistentVolumeClaim", "projected", "secret"];
/// A probe or a hook has one of these, so a new one takes the place of the old.
const HANDLERS: [&str; 4] = ["exec", "grpc", "httpGet", "tcpSocket"];

/// One field set somewhere below a value, and what the value then is.
struct Variant {
    path: String,
    leaf: Value,
    whole: Value,
}

impl Variant {
    fn within(self, step: &str, wrap: impl FnOnce(Value) -> Value) -> Self {
        Self { path: format!("/{step}{}", self.path), leaf: self.leaf, whole: wrap(self.whole) }
    }
}

/// The schemas of one API group, by name.
struct Schemas(Value);

pub fn additions(api: &Api, object: &Value) -> Vec<Write> {
    let (document, package) = match object["apiVersion"].as_str() {
        Some("v1") => ("api/v1", "core"),
        _ => ("apis/apps/v1", "apps"),
    };
    let schemas = Schemas(api.get(&format!("/openapi/v3/{document}")).json()["components"]["schemas"].take());
    let spec = json!({"$ref": format!("io.k8s.api.{package}.v1.{}Spec", object["kind"].as_str().unwrap())});
    let write = |Variant { path, leaf, whole }| {
        let mut changed = object.clone();
        changed["spec"] = whole;
        mount_new_volume(&mut changed);
        let path = str::replace(&path, "/template/spec", "pod").replace("pod/containers/0", "container");
        let group: Vec<_> = path.split('/').filter(|step| step.len() > 1).take(3).collect();
        let write = Write::update(changed, &format!("add {path} {leaf}"));
        // Whole items and sets of resources have little in common, so each is a group of its own.
        let is_whole = leaf.is_object() || path.ends_with("/-") || path.ends_with("/image");
        if is_whole && path.matches('/').count() <= 3 { write } else { write.in_group(&group.join("/")) }
    };
    schemas.variants(&spec, &["spec"], &object["spec"]).into_iter().map(write).collect()
}

/// The kubelet passes over a volume that no container mounts.
fn mount_new_volume(object: &mut Value) {
    if let Some(name) = object.pointer("/spec/template/spec/volumes/1/name").cloned() {
        let mounts = &mut object["spec"]["template"]["spec"]["containers"][0]["volumeMounts"];
        mounts.as_array_mut().unwrap().push(json!({"name": name, "mountPath": "/extra"}));
    }
}

impl Schemas {
    /// The short name of a schema's type, and its definition.
    fn resolve<'a>(&'a self, schema: &'a Value) -> (&'a str, &'a Value) {
        match schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            Some(link) => (link.rsplit('.').next().unwrap(), &self.0[link.rsplit('/').next().unwrap()]),
            None => ("", schema),
        }
    }

    fn variants(&self, schema: &Value, fields: &[&str], current: &Value) -> Vec<Variant> {
        let definition = self.resolve(schema).1;
        if definition["type"] == "array" {
            return self.list_variants(&definition["items"], fields, current);
        }
        let listed = values::listed(fields);
        let leaves = listed.map_or_else(|| by_type(definition), <[Value]>::to_vec);
        let set = |leaf: Value| Variant {
            path: String::new(),
            whole: objects::with(current.clone(), leaf.clone()),
            leaf,
        };
        let mut variants: Vec<_> = leaves.into_iter().map(set).collect();
        if listed.is_none() || fields.ends_with(&["containers", "resources"]) {
            variants.extend(self.field_variants(schema, fields, current));
        }
        variants
    }

    /// Changes to the first item, and new items.
    fn list_variants(&self, item: &Value, fields: &[&str], current: &Value) -> Vec<Variant> {
        let items = current.as_array().map_or(&[][..], Vec::as_slice);
        let changed = items.first().into_iter().flat_map(|first| self.field_variants(item, fields, first));
        let changed = changed.map(|it| it.within("0", |first| [&[first], &items[1..]].concat().into()));
        let added = self.variants(item, fields, &Value::Null).into_iter();
        changed.chain(added.map(|it| it.within("-", |last| [items, &[last]].concat().into()))).collect()
    }

    fn field_variants(&self, schema: &Value, fields: &[&str], current: &Value) -> Vec<Variant> {
        let (type_name, definition) = self.resolve(schema);
        let mut variants = Vec::new();
        for (field, inner) in definition["properties"].as_object().into_iter().flatten() {
            if type_name == "Volume" && !VOLUME_FIELDS.contains(&field.as_str()) {
                continue;
            }
            let mut base = if current.is_null() { self.least(schema, fields) } else { current.clone() };
            if HANDLERS.contains(&field.as_str()) {
                base.as_object_mut().unwrap().retain(|key, _| key == field || !HANDLERS.contains(&&**key));
            }
            for variant in self.variants(inner, &[fields, &[field]].concat(), &current[field]) {
                variants.push(variant.within(field, |value| {
                    let mut object = base.clone();
                    object[field] = value;
                    object
                }));
            }
        }
        variants
    }

    /// The smallest valid object of a type.
    fn least(&self, schema: &Value, fields: &[&str]) -> Value {
        let (type_name, definition) = self.resolve(schema);
        let mut object = values::start_of(type_name);
        for field in definition["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if object[field].is_null() {
                let inner = &definition["properties"][field];
                let first =
                    self.variants(inner, &[fields, &[field]].concat(), &Value::Null).into_iter().next();
                object[field] = first.map(|variant| variant.whole).unwrap_or_default();
            }
        }
        object
    }
}

fn by_type(definition: &Value) -> Vec<Value> {
    match (definition["enum"].as_array(), definition["type"].as_str()) {
        (Some(choices), _) => choices.clone(),
        (_, Some("boolean")) => vec![json!(true), json!(false)],
        (_, Some("integer")) => vec![json!(2)],
        (_, Some("string")) => vec![json!("extra")],
        _ => Vec::new(),
    }
}

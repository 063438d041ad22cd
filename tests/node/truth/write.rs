//! One write to the API: making it, and taking it back.

use serde::Serialize;
use serde_json::{Value, json};

use super::layout::is_provider;
use crate::support::{Api, Outcome, objects};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

pub struct Write {
    /// Unique, and the same in every run.
    pub name: String,
    /// Writes of one group are alike, so a sample takes one of each group before it takes a second.
    pub group: String,
    pub operation: Operation,
    pub object: Value,
    /// From a dry run: the JSON patch of an update, or the object that is created.
    pub patch: Value,
}

impl Write {
    pub fn create(object: Value, what: &str) -> Self {
        Self::new(Operation::Create, object, &format!("create {what}"))
    }

    pub fn update(object: Value, what: &str) -> Self {
        Self::new(Operation::Update, object, what)
    }

    pub fn delete(object: &Value) -> Self {
        Self::new(Operation::Delete, object.clone(), "delete")
    }

    fn new(operation: Operation, object: Value, what: &str) -> Self {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        let name = format!("{kind} {name}: {what}");
        Self { group: name.clone(), name, operation, object, patch: Value::Null }
    }

    pub fn in_group(self, group: &str) -> Self {
        Self { group: group.to_owned(), ..self }
    }

    pub fn send(&self, api: &Api) -> Outcome {
        match self.operation {
            Operation::Create => create(api, &self.object),
            Operation::Update => api.request("PUT", &path(&self.object), Some(&self.object)),
            Operation::Delete => api.delete(&path(&self.object)),
        }
    }

    /// Fills in the patch. `None` if the API server refuses the write, or if it changes nothing.
    pub fn tried(mut self, api: &Api, healthy: &[Value]) -> Option<Self> {
        let stored = writable(self.send(&api.dry()).result().ok()?.json());
        self.patch = match self.operation {
            Operation::Create => stored,
            Operation::Update => json!(json_patch::diff(self.original(healthy), &stored)),
            Operation::Delete => Value::Null,
        };
        (self.patch != json!([])).then_some(self)
    }

    /// Whether Kubernetes' own controllers stop the old pods.
    pub fn replaces_pods(&self) -> bool {
        let in_template = |step: &Value| step["path"].as_str().unwrap().starts_with("/spec/template/");
        is_provider(&self.object) && self.patch.as_array().is_none_or(|it| it.iter().any(in_template))
    }

    pub fn take_back(&self, api: &Api, healthy: &[Value]) {
        let path = path(&self.object);
        if self.operation == Operation::Create {
            api.delete(&path).succeeded();
        } else if !api.request("PUT", &path, Some(self.original(healthy))).ok {
            // It is gone, or a field cannot be changed back.
            api.delete(&path);
            create(api, self.original(healthy)).succeeded();
        }
    }

    fn original<'a>(&self, healthy: &'a [Value]) -> &'a Value {
        healthy.iter().find(|object| path(object) == path(&self.object)).unwrap()
    }
}

pub fn create(api: &Api, object: &Value) -> Outcome {
    api.request("POST", path(object).rsplit_once('/').unwrap().0, Some(object))
}

fn path(object: &Value) -> String {
    objects::path(object).replace("classs/", "classes/")
}

/// Less what the API server sets by itself, which differs from run to run.
pub fn writable(object: Value) -> Value {
    let metadata = json!({"creationTimestamp": null, "generation": null, "managedFields": null, "resourceVersion": null, "uid": null});
    objects::with(object, json!({"metadata": metadata, "status": null}))
}

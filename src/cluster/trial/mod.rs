//! The objects of one `dnsguard try`: a Job that runs nothing, and the pod and ConfigMaps that it owns.
//!
//! The Job fails at its deadline and is then deleted, so the garbage collector cleans up after a killed command.

mod query;

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Pod};
use kube::api::{DeleteParams, ListParams, LogParams, PostParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};
pub use query::{Answer, ask};
use serde_json::{Value, json};

use super::raw_objects::collection;
use crate::admission::AUDIT_MANAGER;
use crate::objects::{Key, Kind};

/// Every object of a trial has this label, with the trial's name as its value.
pub const LABEL: &str = "dnsguard.dev/trial";
const MANAGER: &str = "dnsguard-try";
const LOG_LINES: i64 = 12;

pub struct Trial {
    client: Client,
    pub namespace: String,
    /// The name of the Job and of the pod. It is chosen here, so that an interrupted creation can be removed too.
    pub name: String,
}

impl Trial {
    pub fn new(client: &Client, namespace: &str) -> Self {
        let name = format!("dnsguard-try-{:08x}", fastrand::u32(..));
        Self { client: client.clone(), namespace: namespace.to_owned(), name }
    }

    /// The pod as admission would leave it. Nothing is stored.
    pub async fn admit(&self, pod: &Value) -> kube::Result<Value> {
        let options = PostParams { dry_run: true, field_manager: Some(AUDIT_MANAGER.to_owned()) };
        self.post(Kind::Pod, pod, &options).await
    }

    /// Creates the Job, the ConfigMaps and the pod. They last for `lifetime` at most.
    pub async fn start(
        &self,
        mut pod: Value,
        config_maps: Vec<Value>,
        lifetime: Duration,
    ) -> kube::Result<()> {
        let options = PostParams { dry_run: false, field_manager: Some(MANAGER.to_owned()) };
        let labels = json!({LABEL: self.name});
        pod["spec"]["activeDeadlineSeconds"] = lifetime.as_secs().into();
        // The template is never run. It is the pod's, so that policies which accept the pod accept the Job.
        let spec = json!({
            "parallelism": 0, "activeDeadlineSeconds": lifetime.as_secs(), "ttlSecondsAfterFinished": 0,
            "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
        });
        let metadata = json!({"name": self.name, "labels": labels});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec});
        let uid = self.post(Kind::Job, &job, &options).await?["metadata"]["uid"].take();
        // A Job releases a pod that names it as its controller and lacks its labels, so it is only an owner.
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": uid});
        let owned = json!({"metadata": {"labels": labels, "ownerReferences": [owner]}});
        for (kind, mut object) in
            config_maps.into_iter().map(|it| (Kind::ConfigMap, it)).chain([(Kind::Pod, pod)])
        {
            json_patch::merge(&mut object, &owned);
            self.post(kind, &object, &options).await?;
        }
        Ok(())
    }

    pub async fn pod(&self) -> kube::Result<Pod> {
        self.api().get(&self.name).await
    }

    /// The pod's Events, oldest first.
    pub async fn events(&self) -> kube::Result<Vec<Event>> {
        let about = ListParams::default()
            .fields(&format!("involvedObject.kind=Pod,involvedObject.name={}", self.name));
        Ok(self.api().list(&about).await?.items)
    }

    /// The last lines of one container's log.
    pub async fn log(&self, container: &str) -> kube::Result<String> {
        let options = LogParams {
            container: Some(container.to_owned()),
            tail_lines: Some(LOG_LINES),
            ..LogParams::default()
        };
        self.api::<Pod>().logs(&self.name, &options).await
    }

    /// Deletes whatever was created, and waits until the pod is gone.
    pub async fn remove(&self, config_maps: impl Iterator<Item = String>) -> kube::Result<()> {
        let options = DeleteParams::background();
        // The Job goes first, since that alone is enough for the garbage collector.
        unless_gone(self.api::<Job>().delete(&self.name, &options).await)?;
        unless_gone(self.api::<Pod>().delete(&self.name, &options).await)?;
        for name in config_maps {
            unless_gone(self.api::<ConfigMap>().delete(&name, &options).await)?;
        }
        while self.api::<Pod>().get_opt(&self.name).await?.is_some() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    async fn post(&self, kind: Kind, object: &Value, options: &PostParams) -> kube::Result<Value> {
        let request =
            collection(&Key::new(kind, &self.namespace, "")).create(options, object.to_string().into());
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }
}

fn unless_gone<T>(deletion: kube::Result<T>) -> kube::Result<()> {
    match deletion {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        other => other.map(drop),
    }
}

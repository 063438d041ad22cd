//! Requests straight to the API server: the same outcomes as kubectl gives, without starting a process.

use std::path::Path;
use std::sync::LazyLock;

use futures_util::{StreamExt, stream};
use kube::config::Kubeconfig;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Metrics, Outcome, objects, wait_for};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    pub runtime: &'static Runtime,
    dry_run: bool,
    headers: Vec<(&'static str, String)>,
    earlier_calls: WebhookCalls,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WebhookCalls {
    pub all: u64,
    /// Validating calls that were answered with an allow.
    pub admitted: u64,
    /// Writes that were refused, by a denial or by failing closed.
    pub rejected: u64,
    /// Mutating calls that were answered.
    pub mutating: u64,
    /// Calls that got no answer, whether they then failed open or closed.
    pub failed: u64,
}

impl Api {
    pub fn connect(kubeconfig: &Path) -> Self {
        let client = RUNTIME.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
            // A retry would hide the very failure that a test looks for.
            config.default_retry = false;
            config.proxy_url = None;
            kube::Client::try_from(config).unwrap()
        });
        Self {
            client,
            runtime: &RUNTIME,
            dry_run: false,
            headers: Vec::new(),
            earlier_calls: WebhookCalls::default(),
        }
    }

    /// The same client, whose writes pass through admission and are not stored.
    pub fn dry(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    /// The same client, as another user. Put `system:masters` among the groups to need no RBAC.
    pub fn acting_as(&self, user: &str, groups: &[&str]) -> Self {
        let groups = groups.iter().map(|group| ("Impersonate-Group", group.to_string()));
        Self { headers: groups.chain([("Impersonate-User", user.to_owned())]).collect(), ..self.clone() }
    }

    pub fn get(&self, path: &str) -> Outcome {
        self.request("GET", path, None)
    }

    /// The items of the collection at `path`.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).json()["items"].take()).unwrap()
    }

    pub fn create(&self, object: &Value) -> Outcome {
        self.request("POST", &objects::collection_path(object), Some(object))
    }

    /// Several at a time.
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        let create =
            async |object| self.send("POST", &objects::collection_path(&object), Some(&object)).await;
        let created = stream::iter(objects).map(create).buffer_unordered(16);
        self.runtime.block_on(created.for_each(async |outcome| drop(outcome.succeeded())));
    }

    /// Applies a JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Outcome {
        self.request("PATCH", path, Some(patch))
    }

    /// Reads the object at `path`, changes it and writes it back, whatever was written meanwhile.
    #[track_caller]
    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) -> Outcome {
        let mut object = self.get(path).json();
        // The API server takes no unconditional update of a webhook configuration.
        if !path.contains("webhookconfigurations") {
            object["metadata"]["resourceVersion"].take();
        }
        change(&mut object);
        self.request("PUT", path, Some(&object))
    }

    pub fn delete(&self, path: &str) -> Outcome {
        self.request("DELETE", path, None)
    }

    /// Waits until the Deployment at `path` has only pods of its latest template, all Ready.
    #[track_caller]
    pub fn wait_for_rollout(&self, path: &str) {
        wait_for(&format!("{path} has rolled out"), || {
            let deployment = self.get(path).json();
            let (status, wanted) = (&deployment["status"], deployment["spec"]["replicas"].as_u64());
            let counts = ["replicas", "updatedReplicas", "availableReplicas"];
            let done = status["observedGeneration"] == deployment["metadata"]["generation"]
                && counts.iter().all(|count| status[count].as_u64().or(Some(0)) == wanted);
            done.then_some(()).ok_or_else(|| status.to_string())
        });
    }

    /// Waits until history has its first copies of DNS. A change before that has nothing to be compared with.
    #[track_caller]
    pub fn wait_for_history(&self) {
        wait_for("history has copies of the DNS objects", || {
            let revisions = self.list("/apis/apps/v1/namespaces/dnsguard/controllerrevisions");
            let records: String = revisions
                .iter()
                .filter_map(|it| it["metadata"]["annotations"]["dnsguard.dev/record"].as_str())
                .collect();
            let has = |kind: &&str| records.contains(&format!("\"{kind}\""));
            ["Service", "Deployment", "ConfigMap"].iter().all(has).then_some(()).ok_or(records.clone())
        });
    }

    /// The API server's own count of the calls that it has made to webhooks.
    pub fn webhook_calls(&self) -> WebhookCalls {
        let page = self.get("/metrics").text();
        let of_webhooks =
            page.split_inclusive('\n').filter(|line| line.starts_with("apiserver_admission_webhook_"));
        let (metrics, earlier) = (Metrics(of_webhooks.collect()), self.earlier_calls);
        let count = |labels| metrics.sum("apiserver_admission_webhook_request_total", labels) as u64;
        let sum = |name| metrics.sum(name, &[]) as u64;
        let failed_closed = [("error_type", "calling_webhook_error")];
        WebhookCalls {
            all: count(&[]) - earlier.all,
            admitted: count(&[("code", "200"), ("type", "validating")]) - earlier.admitted,
            rejected: count(&[("rejected", "true")]) - earlier.rejected,
            mutating: count(&[("code", "200"), ("type", "admit")]) - earlier.mutating,
            failed: sum("apiserver_admission_webhook_fail_open_count")
                + metrics.sum("apiserver_admission_webhook_rejection_count", &failed_closed) as u64
                - earlier.failed,
        }
    }

    pub(super) fn count_webhook_calls_from_now(&mut self) {
        self.earlier_calls = WebhookCalls::default();
        self.earlier_calls = self.webhook_calls();
    }

    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Outcome {
        self.runtime.block_on(self.send(method, path, body))
    }

    /// [`Self::request`], for sending many at once on [`Self::runtime`].
    pub async fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Outcome {
        let separator = if path.contains('?') { '&' } else { '?' };
        let uri = if self.dry_run { format!("{path}{separator}dryRun=All") } else { path.to_owned() };
        let format = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let mut request = hyper::Request::builder().method(method).uri(&uri).header("Content-Type", format);
        for (name, value) in &self.headers {
            request = request.header(*name, value.as_bytes());
        }
        let request =
            request.body(body.map(Value::to_string).unwrap_or_default().into_bytes().into()).unwrap();
        let mut outcome = Outcome {
            asked: format!("{method} {uri}"),
            ok: false,
            code: -1,
            output: String::new(),
            errors: String::new(),
            warnings: Vec::new(),
        };
        if let Err(error) = self.exchange(request, &mut outcome).await {
            outcome.errors = error.to_string();
        }
        outcome
    }

    async fn exchange(
        &self,
        request: hyper::Request<kube::client::Body>,
        outcome: &mut Outcome,
    ) -> kube::Result<()> {
        let (head, body) = self.client.send(request).await?.into_parts();
        outcome.output = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
        outcome.ok = head.status.is_success();
        outcome.code = head.status.as_u16().into();
        let warnings = head.headers.get_all("Warning").iter();
        outcome.warnings =
            warnings.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect();
        if let (false, Ok(status)) = (outcome.ok, serde_json::from_str::<Value>(&outcome.output)) {
            outcome.errors = status["message"].as_str().unwrap_or_default().to_owned();
        }
        Ok(())
    }
}

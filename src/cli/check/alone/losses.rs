//! What an edit takes out of a configuration. The rules about a loss need a provider, so this puts a plain one around it.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::configuration::{CUSTOM_FOLDER, Configuration, FOLDER, KEY};
use crate::engine::{self, Change, Request};
use crate::objects::{FieldPath, Key, Kind, Object, Store};
use crate::policy::{Policy, User};
use crate::rules::Fault;

/// The cause of a fault that leaves names unanswered though the Corefile loads.
pub const UNANSWERED: &str = "names-unanswered";
const RULES: [&str; 2] = ["lost-zone", "wrong-address"];
const NAMESPACE: &str = "kube-system";

/// No fault is more than likely, since the real pods may import files that these lack.
pub fn between(old: &Configuration<'_>, new: &Configuration<'_>, policy: &Policy) -> Option<Vec<Fault>> {
    let (old_maps, new_maps, provider) = (config_maps(old)?, config_maps(new)?, provider()?);
    let name = provider.key.to_string();
    let mut store: Store = old_maps.iter().cloned().chain([service()?, provider]).collect();
    for kind in Kind::ALL.into_iter().filter(|kind| !kind.is_workload()) {
        store.set_known(kind, matches!(kind, Kind::ConfigMap | Kind::Service));
    }
    let write = |(old, new)| Change::Write { old: Some(Arc::new(old)), new: Some(Arc::new(new)) };
    let changes: Vec<_> = old_maps.into_iter().zip(new_maps).map(write).collect();
    let mut plain = Policy::default();
    plain.coredns.clone_from(&policy.coredns);
    let verdict =
        engine::evaluate(&store, &plain, &Request::new(&changes, &User::default(), Timestamp::now()));

    let faults = verdict.findings.into_iter().map(|finding| finding.fault);
    let losses = faults.filter(|fault| RULES.contains(&fault.rule) || fault.cause == UNANSWERED);
    let reword = |mut fault: Fault| {
        // This drops the place in the made-up ConfigMap, which the summary opens with.
        let summary = fault.summary.split_once(": ").filter(|_| fault.cause == UNANSWERED);
        fault.summary = summary.map_or(&*fault.summary, |(_, rest)| rest).replace(&name, "CoreDNS");
        fault.subject = Key::new(Kind::ConfigMap, "", "");
        if new.main.is_none() && !new.additions.is_empty() {
            fault.reference.field_path = FieldPath::Whole;
        }
        fault.likely()
    };
    Some(losses.map(reword).collect())
}

fn object(kind: Kind, name: &str, field: &str, value: Value) -> Option<Object> {
    let json = json!({"metadata": {"name": name, "namespace": NAMESPACE}, field: value, "status": {"readyReplicas": 2}});
    Object::from_json(kind, &json.to_string()).ok()
}

fn config_maps(configuration: &Configuration<'_>) -> Option<[Object; 2]> {
    Some([
        object(Kind::ConfigMap, "main", "data", json!({KEY: configuration.corefile}))?,
        object(Kind::ConfigMap, "custom", "data", json!(configuration.additions))?,
    ])
}

fn service() -> Option<Object> {
    let ports = json!([{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]);
    object(Kind::Service, "kube-dns", "spec", json!({"selector": {"k8s-app": "kube-dns"}, "ports": ports}))
}

fn provider() -> Option<Object> {
    let container = json!({
        "name": "coredns", "image": "coredns/coredns", "args": ["-conf", format!("{FOLDER}/{KEY}")],
        // A Secret makes every variable unknown, as the real ones are.
        "envFrom": [{"secretRef": {"name": "variables", "optional": true}}],
        "volumeMounts": [{"name": "main", "mountPath": FOLDER}, {"name": "custom", "mountPath": CUSTOM_FOLDER}],
    });
    let volumes = ["main", "custom"].map(|name| json!({"name": name, "configMap": {"name": name}}));
    let spec = json!({"dnsPolicy": "Default", "containers": [container], "volumes": volumes});
    let labels = json!({"k8s-app": "kube-dns"});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    object(
        Kind::Deployment,
        "coredns",
        "spec",
        json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template}),
    )
}

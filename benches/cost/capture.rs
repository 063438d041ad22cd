//! The three reviews, recorded as a real API server sends them.

use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc;
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use base64::prelude::*;
use serde_json::{Value, json};

use crate::floor;
use crate::support::https::{Response, write_certificate};
use crate::support::objects::{DNS_DEPLOYMENT, DNS_PODS, DNS_SERVICE, path, with};
use crate::support::{Cluster, wait_for};

pub struct Review {
    pub name: String,
    /// dnsguard's path for it.
    pub path: &'static str,
    pub body: String,
    pub uid: String,
    is_right: fn(&Review, &Response) -> bool,
}

impl Review {
    fn new(name: &str, path: &'static str, body: String, is_right: fn(&Review, &Response) -> bool) -> Self {
        let uid = request(&body)["uid"].as_str().unwrap().to_owned();
        Self { name: format!("{name} ({:.1} KB)", body.len() as f64 / 1000.0), path, body, uid, is_right }
    }

    pub fn check(&self, answer: &Response) {
        let is_right = answer.verdict()["uid"] == self.uid && (self.is_right)(self, answer);
        assert!(is_right, "a wrong answer to the {}: {answer:?}", self.name);
    }
}

pub struct Recording {
    pub reviews: [Review; 3],
    /// The objects of the healthy cluster in which the writes were made.
    pub state: String,
}

pub fn from_a_real_cluster() -> Recording {
    eprintln!("Recording reviews from a real API server");
    let cluster = Cluster::with_dns();
    let api = &cluster.api;
    let recorded = record(&cluster);
    // The API server learns of the recorder from a watch. Until then the writes must change nothing.
    let catch = |kind: &str, write: &dyn Fn()| {
        wait_for(&format!("a review of a {kind} is recorded"), || {
            write();
            let mut bodies = std::iter::from_fn(|| recorded.recv_timeout(Duration::from_millis(500)).ok());
            bodies.find(|body| request(body)["kind"]["kind"] == kind).ok_or("none came")
        })
    };
    catch("Service", &|| drop(api.dry().delete(DNS_SERVICE)));

    let deletion = catch("Service", &|| drop(api.delete(DNS_SERVICE)));
    let more_memory = |deployment: &mut Value| {
        deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] =
            json!("256Mi");
    };
    let update = catch("Deployment", &|| drop(api.edit(DNS_DEPLOYMENT, more_memory)));
    let kinds = "services,deployments,replicasets,pods,configmaps,serviceaccounts,clusterroles,clusterrolebindings,namespaces,nodes";
    let state = cluster.kubectl(&format!("get {kinds} --all-namespaces --output json")).text();
    // Its ReplicaSet makes another.
    let pod = with(api.list(DNS_PODS).remove(0), json!({"apiVersion": "v1", "kind": "Pod"}));
    let creation = catch("Pod", &|| drop(api.delete(&path(&pod))));
    let reviews = [
        Review::new("Service DELETE", "/validate", deletion, |_, answer| {
            answer.is_denied("service-deletion")
        }),
        Review::new("Pod CREATE", "/mutate", creation, tolerates_the_control_plane),
        Review::new("Deployment UPDATE", "/validate", update, |review, answer| {
            answer.verdict() == json!({"uid": review.uid, "allowed": true})
        }),
    ];
    Recording { reviews, state }
}

/// Registers a webhook that records each review and refuses it, so that nothing is stored.
fn record(cluster: &Cluster) -> mpsc::Receiver<String> {
    let (sender, recorded) = mpsc::channel();
    let refuse = async move |body: String| {
        let response = json!({"uid": request(&body)["uid"], "allowed": false});
        sender.send(body).ok();
        let review =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        ([("Content-Type", "application/json")], review.to_string())
    };
    let (address, folder) = (free_localhost_address(), cluster.plane.path("recorder"));
    let authority = write_certificate(&folder);
    cluster.api.runtime.spawn(floor::serve(address, &folder, Router::new().fallback(post(refuse))));

    let rule = |group, resource, operation| json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource], "operations": [operation]});
    let mutating = vec![rule("", "pods", "CREATE")];
    let validating = vec![rule("", "services", "DELETE"), rule("apps", "deployments", "UPDATE")];
    for (kind, rules) in [("Mutating", mutating), ("Validating", validating)] {
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": "recorder"},
            "webhooks": [{
                "name": "recorder.dnsguard.dev",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": format!("https://{address}/"), "caBundle": BASE64_STANDARD.encode(&authority)},
                "rules": rules,
            }],
        });
        cluster.api.create(&configuration).succeeded();
    }
    recorded
}

/// The certificate is for 127.0.0.1, which the cluster's own addresses are not.
fn free_localhost_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn request(body: &str) -> Value {
    serde_json::from_str::<Value>(body).unwrap()["request"].take()
}

fn tolerates_the_control_plane(review: &Review, answer: &Response) -> bool {
    let verdict = answer.verdict();
    let patch = BASE64_STANDARD.decode(verdict["patch"].as_str().expect("a patch")).unwrap();
    let mut pod = request(&review.body)["object"].take();
    json_patch::patch(&mut pod, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
    let tolerations = pod["spec"]["tolerations"].to_string();
    let has = |role| tolerations.contains(&format!("node-role.kubernetes.io/{role}"));
    verdict["allowed"] == true && has("control-plane") && has("master")
}

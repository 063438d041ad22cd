//! What the two ports answer.

use serde_json::{Value, json};

use super::{Home, deletion, policy, review};
use crate::support::objects::{named, pod, with, workload};

#[test]
fn one_connection_carries_many_reviews_and_each_answer_has_its_uid() {
    let home = Home::new();
    let server = home.serve("");
    let mut connection = server.client.connect().unwrap();
    connection.post("/validate", deletion()).unwrap().denied("service-deletion");
    let second = review(Value::Null, workload("Deployment", "second", "kube-dns"));
    connection.post("/validate?timeout=3s", second).unwrap().denied("second-provider");
    let harmless = review(Value::Null, named("v1", "ConfigMap", "other"));
    let verdict = connection.post("/validate", harmless).unwrap().verdict();
    assert_eq!(verdict, json!({"uid": "a-uid", "allowed": true}));
}

#[test]
fn only_mutate_patches_a_pod() {
    let home = Home::new();
    home.write("policy.yaml", policy("placement: {controlPlane: Allow}"));
    let server = home.serve("--policy policy.yaml");
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "coredns-1", "uid": "1", "controller": true});
    let pod = with(pod("coredns-1-a", "kube-dns"), json!({"metadata": {"ownerReferences": [owner]}}));
    let patch_type =
        |path| server.client.post(path, review(Value::Null, pod.clone())).verdict()["patchType"].take();
    assert_eq!((patch_type("/mutate"), patch_type("/validate")), (json!("JSONPatch"), Value::Null));
}

#[test]
fn a_body_that_is_no_review_gets_400_and_a_reason() {
    let home = Home::new();
    let server = home.serve("");
    let bodies: [&[u8]; 5] = [b"", b"not json", b"[]", b"{}", b"\xff\xfe"];
    for body in bodies {
        let response = server.client.post("/validate", body);
        assert!(response.status == 400 && response.body.contains("AdmissionReview"), "{response:?}");
    }
    assert_eq!(server.metrics().sum("dnsguard_requests_refused_total", &[("status", "400")]), 5.0);
}

#[test]
fn each_port_answers_only_its_own_paths() {
    let home = Home::new();
    let server = home.serve("");
    assert_eq!(["/healthz", "/readyz", "/validate"].map(|path| server.get(path).code), [200, 200, 404]);
    assert_eq!(server.client.post("/metrics", "").status, 404);
    let mut connection = server.client.connect().unwrap();
    connection.send("GET /validate HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    assert_eq!(connection.receive().unwrap().status, 405);
}

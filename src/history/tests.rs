use jiff::SignedDuration;
use serde_json::{Value, json};

use super::author::{is_review_of, manager};
use super::content::Content;
use super::record::Review;
use super::retention::surplus;
use super::*;
use crate::fixtures::{NOW, merged, workload};
use crate::objects::{Key, Kind};

const AUTOSCALER: &str = "system:serviceaccount:kube-system:dns-autoscaler";

fn stored(object: &Value) -> Stored {
    Stored::parse(Kind::Deployment, &object.to_string()).unwrap()
}

/// The Deployment, with this merge patch.
fn coredns(patch: Value) -> Value {
    let start = json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": {"replicas": 2}});
    merged(merged(workload("Deployment", "coredns", "kube-dns"), start), patch)
}

fn with_replicas(replicas: u32) -> Value {
    coredns(json!({"spec": {"replicas": replicas}}))
}

fn annotated(object: Value, allow: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {"dnsguard.dev/allow": allow}}}))
}

fn record(id: usize, name: &str, user: &str) -> Record {
    Record {
        id: id.to_string(),
        time: NOW,
        operation: Some(Operation::Update),
        object: Key::new(Kind::Deployment, "kube-system", name),
        uid: "u".to_owned(),
        resource_version: id as u64,
        digest: None,
        manager: None,
        is_part: false,
        bytes: 1000,
        checksum: String::new(),
        review: Some(Review { time: NOW, user: user.to_owned(), findings: Vec::new() }),
    }
}

/// The versions of one object, and the changes between them, whose ids count from 1.
struct Story {
    versions: Vec<Option<Value>>,
    records: Vec<Record>,
}

impl Story {
    fn of(first: impl Into<Option<Value>>) -> Self {
        Self { versions: vec![first.into()], records: Vec::new() }
    }

    fn then(mut self, user: &str, next: impl Into<Option<Value>>) -> Self {
        let next = next.into();
        let digest = next.as_ref().map(|it| stored(it).content.digest());
        self.records.insert(0, Record { digest, ..record(self.versions.len(), "coredns", user) });
        self.versions.push(next);
        self
    }

    fn undo(&self, id: usize) -> Result<Option<Content>, Refusal> {
        let [before, after] = [id - 1, id].map(|at| self.versions[at].as_ref().map(|it| stored(it).content));
        let current = self.versions.last().unwrap().as_ref().map(stored);
        let change = &self.records[self.records.len() - id];
        Undo::of(change, &Objects { before, after }, current.as_ref(), &self.records).map(|undo| undo.to)
    }
}

fn gives(object: Value) -> Result<Option<Content>, Refusal> {
    Ok(Some(stored(&object).content))
}

fn superseded(id: &str) -> Result<Option<Content>, Refusal> {
    Err(Refusal::Superseded(record(0, "coredns", "").object, id.to_owned()))
}

#[test]
fn status_and_what_controllers_count_are_no_content_and_an_undo_keeps_them() {
    let revision = json!({"deployment.kubernetes.io/revision": "9"});
    let metadata =
        json!({"resourceVersion": "8", "generation": 3, "annotations": revision, "finalizers": ["orphan"]});
    let moved_on = stored(&coredns(json!({"metadata": metadata, "status": {"replicas": 1}})));
    assert_eq!(moved_on.content, stored(&with_replicas(2)).content);
    assert_ne!(moved_on.content, stored(&with_replicas(3)).content);

    let undo = Undo { from: None, to: Some(stored(&with_replicas(3)).content) };
    let manifest = undo.manifest(&record(0, "coredns", "").object, Some(&moved_on)).unwrap();
    let kept = json!({"name": "coredns", "namespace": "kube-system", "resourceVersion": "8", "annotations": revision});
    assert_eq!((&manifest["metadata"], &manifest["apiVersion"]), (&kept, &json!("apps/v1")));
}

#[test]
fn an_update_is_restored_a_creation_deleted_and_a_deletion_made_again() {
    assert_eq!(Story::of(with_replicas(2)).then("ana", with_replicas(0)).undo(1), gives(with_replicas(2)));
    assert_eq!(Story::of(None).then("ana", with_replicas(2)).undo(1), Ok(None));
    assert_eq!(Story::of(with_replicas(2)).then("ana", None).undo(1), gives(with_replicas(2)));
}

#[test]
fn newer_changes_have_to_be_undone_first_and_each_refusal_names_the_next() {
    let story =
        (3..=5).fold(Story::of(with_replicas(2)), |story, count| story.then("ana", with_replicas(count)));
    assert_eq!(story.undo(1), superseded("3"));
    let story = story.then("ana", with_replicas(4));
    assert_eq!(story.undo(1), superseded("2"));
    let mut story = story.then("ana", with_replicas(3));
    assert_eq!(story.undo(1), gives(with_replicas(2)));
    story.versions.push(Some(with_replicas(9)));
    assert!(matches!(story.undo(1), Err(Refusal::Unrecorded(..))));
}

#[test]
fn an_autoscalers_replicas_and_a_later_override_are_neither_in_the_way_nor_undone() {
    let paused = |replicas| merged(with_replicas(replicas), json!({"spec": {"paused": true}}));
    let story = || Story::of(with_replicas(2)).then("ana", paused(2));
    assert_eq!(story().then(AUTOSCALER, paused(5)).undo(1), gives(with_replicas(5)));
    assert_eq!(story().then("bo", paused(5)).undo(1), superseded("2"));
    let story = story().then("bo", annotated(paused(2), "no-provider"));
    assert_eq!(story.undo(1), gives(annotated(with_replicas(2), "no-provider")));
    assert_eq!(story.undo(2), gives(paused(2)));
}

#[test]
fn an_object_comes_back_without_the_override_that_let_it_go() {
    let mut story = Story::of(annotated(with_replicas(2), "second-provider, no-provider")).then("ana", None);
    let [rule, cause, outcome, message] = ["no-provider", "", "annotated", ""].map(str::to_owned);
    story.records[0].review.as_mut().unwrap().findings.push(LetThrough { rule, cause, outcome, message });
    assert_eq!(story.undo(1), gives(annotated(with_replicas(2), "second-provider")));
}

#[test]
fn no_namespace_is_deleted_and_no_pod_of_a_controller_made_again() {
    let mut story = Story::of(None).then("ana", with_replicas(2));
    story.records[0].object.kind = Kind::Namespace;
    assert!(matches!(story.undo(1), Err(Refusal::Namespace(_))));
    story.records[0].is_part = true;
    assert!(matches!(story.undo(1), Err(Refusal::Part(_))));
    assert_eq!(latest_by_hand(&story.records), None);
}

#[test]
fn autoscalers_and_kubernetes_own_controllers_are_told_from_people_and_installers() {
    let by_manager =
        |name: &str| Record { manager: Some(name.to_owned()), review: None, ..record(0, "a", "") };
    let account = |name| record(0, "a", &format!("system:serviceaccount:{name}"));
    assert!(account("kube-system:horizontal-pod-autoscaler").is_automatic());
    assert!(account("kube-system:generic-garbage-collector").is_automatic());
    assert!(by_manager("kube-controller-manager").is_automatic());
    assert!(by_manager("cluster-proportional-autoscaler").is_automatic());
    assert!(!account("flux-system:kustomize-controller").is_automatic());
    assert!(!record(0, "a", "autoscaler-team@example.test").is_automatic());
    assert!(!by_manager("kubectl-edit").is_automatic());
}

/// What is left, newest first, when these are recorded one after another.
fn kept(records: impl IntoIterator<Item = Record>) -> Vec<Record> {
    records.into_iter().fold(Vec::new(), |mut kept, record| {
        kept.insert(0, record);
        let gone: Vec<_> = surplus(&kept).into_iter().cloned().collect();
        kept.retain(|it| !gone.contains(it));
        kept
    })
}

#[test]
fn an_autoscaler_pushes_out_only_its_own_changes() {
    let scaled = (2..200).map(|id| record(id, "coredns", AUTOSCALER));
    let kept = kept([record(0, "other", "ana"), record(1, "coredns", "ana")].into_iter().chain(scaled));
    let ids: Vec<_> = kept.iter().map(|it| it.resource_version).collect();
    assert_eq!(ids, [199, 198, 197, 196, 195, 194, 193, 192, 191, 1, 0]);
}

#[test]
fn history_is_bounded_in_changes_and_in_bytes_and_keeps_the_newest() {
    let many = kept((0..300).map(|id| record(id, &(id % 150).to_string(), "ana")));
    assert_eq!((many.len(), &*many[0].id, &*many[99].id), (100, "299", "200"));
    let large = (1..30).map(|id| Record { bytes: 5 << 20, ..record(id, &(id % 2).to_string(), "ana") });
    let kept = kept([record(0, "small", "ana")].into_iter().chain(large));
    assert_eq!(kept.iter().map(|it| &it.id).collect::<Vec<_>>(), ["29", "28", "27", "26", "0"]);
}

#[test]
fn a_review_counts_only_for_the_write_that_was_stored() {
    let is_its = |operation, sub_resource, object: Value| {
        let request = json!({"operation": operation, "subResource": sub_resource, "object": object, "oldObject": with_replicas(2)});
        let (body, now) = (json!({"request": request}).to_string(), stored(&with_replicas(0)));
        [7, 6].map(|previous| {
            is_review_of(body.as_bytes(), Kind::Deployment, Operation::Update, Some(previous), &now)
        })
    };
    assert_eq!(is_its("UPDATE", "", with_replicas(0)), [true, false]);
    assert_eq!(is_its("UPDATE", "scale", json!({"metadata": {}, "spec": {}})), [true, false]);
    assert_eq!(is_its("UPDATE", "", with_replicas(1)), [false, false]);
    assert_eq!(is_its("DELETE", "", Value::Null), [false, false]);
}

#[test]
fn without_a_review_the_author_is_the_manager_of_the_changed_field() {
    let entry = |manager, field: &str, age| json!({"manager": manager, "time": NOW - SignedDuration::from_secs(age), "fieldsV1": {"f:spec": {field: {}}}});
    let entries = [entry("helm", "f:replicas", 1), entry("kubectl-edit", "f:paused", 0)];
    let now = stored(&merged(with_replicas(0), json!({"metadata": {"managedFields": entries}})));
    let before = stored(&with_replicas(2)).content;
    let since =
        |age| manager(Some(&before), &now, NOW - SignedDuration::from_secs(age)).map(|(name, _)| name);
    assert_eq!((since(5), since(0)), (Some("helm"), None));
}

#[test]
fn a_tool_that_would_put_the_change_back_is_named() {
    let owner =
        |metadata| owner(&record(0, "a", ""), &stored(&coredns(json!({"metadata": metadata}))).content, None);
    let mode = |mode| json!({"labels": {"addonmanager.kubernetes.io/mode": mode}});
    assert_eq!(owner(json!({"annotations": {"argocd.argoproj.io/tracking-id": "dns"}})).unwrap(), "Argo CD");
    assert_eq!(owner(mode("Reconcile")).unwrap(), "the add-on manager");
    assert_eq!((owner(mode("EnsureExists")), owner(json!({}))), (None, None));
}

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::author::{is_review_of, manager};
use super::content::Content;
use super::record::Review;
use super::retention::surplus;
use super::undo::Refusal;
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
        operation: Some(Operation::Update),
        resource_version: id as u64,
        bytes: 1000,
        review: Some(Review { time: NOW, user: user.to_owned(), findings: Vec::new(), manager: None }),
        ..Record::of(
            Key::new(Kind::Deployment, "kube-system", name),
            NOW + SignedDuration::from_secs(id as i64),
        )
    }
}

fn by(manager: &str, record: Record) -> Record {
    Record { manager: Some(manager.to_owned()), ..record }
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
        self.undo_all(&[id], OnConflict::Refuse)
    }

    fn undo_all(&self, ids: &[usize], on_conflict: OnConflict) -> Result<Option<Content>, Refusal> {
        let change = |id: &usize| {
            let [before, after] =
                [id - 1, *id].map(|at| self.versions[at].as_ref().map(|it| stored(it).content));
            (&self.records[self.records.len() - id], Objects { before, after })
        };
        let (changes, current) =
            (ids.iter().map(change).collect::<Vec<_>>(), self.versions.last().unwrap().as_ref().map(stored));
        Undo::of(&self.records[0].object, &changes, current, &self.records, on_conflict).map(|undo| undo.to)
    }
}

fn undo_to(object: &Value) -> Undo {
    Undo {
        key: record(0, "coredns", "").object,
        changes: Vec::new(),
        current: None,
        to: Some(stored(object).content),
    }
}

fn gives(object: Value) -> Result<Option<Content>, Refusal> {
    Ok(Some(stored(&object).content))
}

fn superseded(id: &str) -> Result<Option<Content>, Refusal> {
    Err(Refusal::Superseded(record(0, "coredns", "").object, "replicas".to_owned(), id.to_owned()))
}

#[test]
fn status_and_what_controllers_count_are_no_content_and_an_undo_keeps_them() {
    let revision = json!({"deployment.kubernetes.io/revision": "9"});
    let metadata =
        json!({"resourceVersion": "8", "generation": 3, "annotations": revision, "finalizers": ["orphan"]});
    let moved_on = stored(&coredns(json!({"metadata": metadata, "status": {"replicas": 1}})));
    assert_eq!(moved_on.content, stored(&with_replicas(2)).content);
    assert_ne!(moved_on.content, stored(&with_replicas(3)).content);

    let manifest = undo_to(&with_replicas(3)).manifest(Some(&moved_on)).unwrap();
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
fn a_later_change_to_the_same_field_is_a_conflict_and_the_refusal_names_what_to_undo() {
    let mut story =
        (3..=5).fold(Story::of(with_replicas(2)), |story, count| story.then("ana", with_replicas(count)));
    assert_eq!(story.undo(1), superseded("3 2 1"));
    assert_eq!(story.undo_all(&[3, 2, 1], OnConflict::Refuse), gives(with_replicas(2)));
    story.versions.push(Some(with_replicas(9)));
    assert!(matches!(story.undo(3), Err(Refusal::Unrecorded(..))));
    assert_eq!(story.undo_all(&[3], OnConflict::Overwrite), gives(with_replicas(4)));

    let scaled = Story::of(with_replicas(2)).then("ana", with_replicas(1)).then(AUTOSCALER, with_replicas(6));
    assert_eq!(scaled.undo_all(&[1], OnConflict::YieldToAutomation), gives(with_replicas(6)));
}

#[test]
fn later_changes_to_other_fields_are_kept_even_in_the_same_container() {
    let with = |image: &str, memory: &str, replicas: u32| {
        let container = json!({"name": "main", "image": image, "resources": {"limits": {"memory": memory}}});
        merged(with_replicas(replicas), json!({"spec": {"template": {"spec": {"containers": [container]}}}}))
    };
    let story = Story::of(with("good", "1Gi", 2))
        .then("ana", with("bad", "1Gi", 2))
        .then(AUTOSCALER, with("bad", "1Gi", 5));
    let story = story.then("bo", annotated(with("bad", "2Gi", 5), "no-provider"));
    assert_eq!(story.undo(1), gives(annotated(with("good", "2Gi", 5), "no-provider")));
    assert_eq!(story.undo(3), gives(with("bad", "1Gi", 5)));

    let [before, after] = [2, 3].map(|at| stored(story.versions[at].as_ref().unwrap()).content);
    let paths = fields::changed(&before, &after);
    assert_eq!(fields::summary(&paths), "annotations.dnsguard.dev/allow, limits.memory");
    assert_eq!(
        paths.iter().map(|it| fields::bears_on_queries(Kind::Deployment, it)).collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn an_object_that_was_deleted_and_created_again_is_put_back_as_it_was() {
    let story = Story::of(with_replicas(2)).then("ana", None).then("ana", with_replicas(0));
    assert_eq!(story.undo(1), gives(with_replicas(2)));
    assert_eq!(story.undo_all(&[2, 1], OnConflict::Refuse), gives(with_replicas(2)));
}

/// The ids that one plain undo after another would take back. `records` are oldest first.
fn undoable(mut records: Vec<Record>) -> Vec<String> {
    records.reverse();
    Timeline::of(&records).undoable().map(|set| set.undo_command().replace("dnsguard undo ", "")).collect()
}

#[test]
fn a_set_is_one_users_and_managers_writes_to_different_objects_seconds_apart() {
    let helm = |id, name| by("helm", record(id, name, "ana"));
    let label = Record { is_incidental: true, ..by("kubectl-label", record(23, "c", "ana")) };
    let records = vec![
        helm(1, "a"),
        record(2, "c", "bo"),
        helm(3, "b"),
        helm(4, "b"),
        helm(20, "a"),
        record(21, "a", AUTOSCALER),
        label,
    ];
    assert_eq!(undoable(records), ["20", "4", "3 1", "2"]);
}

#[test]
fn a_plain_undo_finishes_a_set_and_then_goes_further_back() {
    let mut records = vec![record(1, "a", "ana"), record(10, "a", "ana"), record(11, "b", "ana")];
    records.push(by("dnsguard-undo:10", record(20, "a", "bo")));
    assert_eq!(undoable(records.clone()), ["11", "1"]);
    // Release 0.2 did not name what it undid.
    records.push(by("dnsguard-undo", record(30, "b", "bo")));
    assert_eq!(undoable(records.clone()), ["1"]);
    records.push(by("dnsguard-undo:20", record(40, "a", "bo")));
    assert_eq!(undoable(records), ["10", "1"]);
}

#[test]
fn history_says_when_it_does_not_reach_a_time() {
    let at = |seconds| NOW + SignedDuration::from_secs(seconds);
    let records = [Record { follows: Some(at(15)), ..record(20, "a", "ana") }, record(10, "b", "ana")];
    assert_eq!(since(&records, at(16)).map(|changes| changes.len()), Ok(1));
    assert_eq!(since(&records, at(12)), Err(Some(at(15))));
    assert_eq!(since(&records[1..], at(5)), Err(Some(at(10))));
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
    assert!(undoable(story.records).is_empty());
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
    assert!(!account("ci:takeda-deployer").is_automatic() && account("keda:keda-operator").is_automatic());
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
fn autoscalers_stamps_and_undos_push_out_only_their_own_sort() {
    let other = |id| match id % 3 {
        0 => record(id, "coredns", AUTOSCALER),
        1 => Record { is_incidental: true, ..record(id, "coredns", "argo") },
        _ => by("dnsguard-undo", record(id, "coredns", "ana")),
    };
    let kept =
        kept([record(0, "other", "ana"), record(1, "coredns", "ana")].into_iter().chain((2..200).map(other)));
    assert_eq!((kept.len(), &*kept[0].id, &*kept[20].id, &*kept[21].id), (22, "199", "1", "0"));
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
    let found = |metadata| owner(&undo_to(&coredns(json!({"metadata": metadata}))));
    let flux =
        json!({"kustomize.toolkit.fluxcd.io/name": "dns", "kustomize.toolkit.fluxcd.io/namespace": "infra"});
    assert_eq!(
        found(json!({"labels": flux})).unwrap().suspend_command.unwrap(),
        "flux suspend kustomization dns --namespace infra"
    );
    let argo = found(
        json!({"annotations": {"argocd.argoproj.io/tracking-id": "dns:apps/Deployment:kube-system/coredns"}}),
    );
    assert_eq!(argo.unwrap().suspend_command.unwrap(), "argocd app set dns --sync-policy none");
    let owner = |metadata| found(metadata).map(|it| it.name);
    let mode = |mode| json!({"labels": {"addonmanager.kubernetes.io/mode": mode}});
    assert_eq!(owner(json!({"annotations": {"argocd.argoproj.io/tracking-id": "dns"}})).unwrap(), "Argo CD");
    assert_eq!(owner(mode("Reconcile")).unwrap(), "the add-on manager");
    assert_eq!((owner(mode("EnsureExists")), owner(json!({}))), (None, None));
}

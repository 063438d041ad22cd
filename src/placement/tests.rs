use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{Cluster, decode, merged, owned_by, workload};
use crate::objects::node::CONTROL_PLANE;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn under(placement: &str) -> Cluster {
    Cluster::healthy().under(&format!("placement: {{controlPlane: {placement}}}"))
}

fn pod(spec: Value) -> Value {
    merged(owned_by(workload("Pod", "new", "kube-dns"), "ReplicaSet", "dns"), json!({"spec": spec}))
}

fn placing(cluster: &Cluster, pod: &Value) -> Option<Move> {
    place(&cluster.store(), &cluster.policy, &decode(pod))
}

fn placed(cluster: &Cluster, pod: &Value) -> Value {
    let mut placed = pod.clone();
    json_patch::patch(&mut placed, &placing(cluster, pod).map(|it| it.patch).unwrap_or_default()).unwrap();
    placed
}

#[track_caller]
fn assert_left_alone_with_a_warning(cluster: &Cluster, pod: &Value) {
    let Move { fault, patch } = placing(cluster, pod).unwrap();
    assert_eq!((fault.rule, fault.certainty, patch), (ID, Certainty::Remark, vec![]));
}

#[test]
fn allow_adds_only_the_toleration_that_is_missing() {
    let own = json!({"key": CONTROL_PLANE[0], "effect": "NoSchedule"});
    let added = json!({"key": CONTROL_PLANE[1], "operator": "Exists", "effect": "NoSchedule"});
    assert_eq!(
        placed(&under("Allow"), &pod(json!({"tolerations": [own]}))),
        pod(json!({"tolerations": [own, added]}))
    );
    assert!(placing(&under("Allow"), &pod(json!({"tolerations": [{"operator": "Exists"}]}))).is_none());
}

#[test]
fn allow_adds_a_toleration_where_the_taint_has_a_value() {
    let taint = json!({"key": CONTROL_PLANE[0], "value": "true", "effect": "NoSchedule"});
    let cluster = under("Allow").patched("Node", "control-plane-1", json!({"spec": {"taints": [taint]}}));
    let placed =
        placed(&cluster, &pod(json!({"tolerations": [{"key": CONTROL_PLANE[0], "effect": "NoSchedule"}]})));
    assert!(decode(&placed).pod().unwrap().spec.tolerates(&serde_json::from_value(taint).unwrap()));
}

#[test]
fn only_dns_pods_and_their_companions_are_placed() {
    let is_placed = |pod| placing(&under("Allow"), &pod).is_some();
    assert!(is_placed(workload("Pod", "scaler", "coredns-autoscaler")));
    assert!(!is_placed(workload("Pod", "web", "web")));
    assert!(!is_placed(merged(
        workload("Pod", "scaler", "coredns-autoscaler"),
        json!({"metadata": {"namespace": "team"}})
    )));
    assert!(!is_placed(owned_by(pod(json!({})), "DaemonSet", "dns")));
    assert!(!is_placed(merged(
        pod(json!({})),
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}})
    )));
    assert!(!is_placed(workload("Deployment", "dns", "kube-dns")));
    assert!(placing(&Cluster::healthy(), &pod(json!({}))).is_none());
}

#[test]
fn forbid_does_not_strand_a_pod() {
    let one_worker = || under("Forbid").without("Node", "worker-2");
    for unfit in [
        json!({"spec": {"unschedulable": true}}),
        json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}),
        json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}),
    ] {
        assert_left_alone_with_a_warning(&one_worker().patched("Node", "worker-1", unfit), &pod(json!({})));
    }
    assert_left_alone_with_a_warning(&one_worker(), &pod(json!({"nodeSelector": {CONTROL_PLANE[0]: ""}})));
    assert_left_alone_with_a_warning(&one_worker(), &pod(json!({"nodeName": "control-plane-1"})));
}

#[test]
fn forbid_counts_the_workers_that_anti_affinity_leaves() {
    let selector =
        json!({"matchExpressions": [{"key": "k8s-app", "operator": "In", "values": ["kube-dns"]}]});
    let apart = json!({REQUIRED: [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]});
    let new = pod(json!({"affinity": {"podAntiAffinity": apart}}));
    let sibling = |name, pod: &Value, node| {
        merged(pod.clone(), json!({"metadata": {"name": name}, "spec": {"nodeName": node}}))
    };

    let one_free = || under("Forbid").with(sibling("a", &new, "worker-1"));
    let patched = placed(&one_free(), &new);
    assert!(decode(&patched).pod().unwrap().barred_from_control_plane);
    assert_left_alone_with_a_warning(&one_free().with(sibling("b", &new, "worker-2")), &new);
    assert_left_alone_with_a_warning(&one_free().with(sibling("b", &patched, "")), &new);
}

#[test]
fn fallback_outweighs_a_preference_for_the_control_plane() {
    let own = json!({"weight": 100, "preference": {"matchExpressions": [{"key": CONTROL_PLANE[0], "operator": "In", "values": [""]}]}});
    let placed =
        decode(&placed(&under("Fallback"), &pod(json!({"affinity": {"nodeAffinity": {PREFERRED: [own]}}}))));
    let preferences = placed.pod().unwrap().spec.preferences();
    let weights: Vec<_> =
        preferences.iter().map(|it| (it.preference.rules_out_control_plane(), it.weight)).collect();
    assert_eq!(weights, [(false, 100), (true, 100), (true, 100), (true, 100), (true, 100)]);
}

fn any_pod() -> impl Strategy<Value = Value> {
    let tolerations = vec![
        json!({"key": "CriticalAddonsOnly", "operator": "Exists"}),
        json!({"key": CONTROL_PLANE[0], "effect": "NoSchedule"}),
        json!({"key": CONTROL_PLANE[0], "operator": "Exists", "effect": "NoExecute"}),
        json!({"key": CONTROL_PLANE[1], "operator": "Exists"}),
        json!({"operator": "Exists"}),
    ];
    let terms = vec![
        json!({"matchExpressions": [{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]}),
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["worker-1"]}]}),
        json!({"matchExpressions": [{"key": CONTROL_PLANE[0], "operator": "DoesNotExist"}]}),
        json!({"matchExpressions": [{"key": CONTROL_PLANE[0], "operator": "Exists"}]}),
        json!({}),
    ];
    let some = |items: Vec<Value>, least| {
        prop::option::of(subsequence(items.clone(), least..=items.len()).prop_shuffle())
    };
    (some(tolerations, 0), some(terms.clone(), 1), some(terms, 0), 0..3).prop_map(|(tolerations, required, preferred, depth)| {
        let preferred = preferred.map(|terms| terms.iter().map(|term| json!({"weight": 60, "preference": term})).collect::<Value>());
        let node_affinity = json!({REQUIRED: required.map(|terms| json!({"nodeSelectorTerms": terms})), PREFERRED: preferred});
        let affinity = [json!(null), json!({"podAffinity": {}}), json!({"nodeAffinity": node_affinity})];
        pod(json!({"tolerations": tolerations, "affinity": affinity[depth as usize], "priority": 7}))
    })
}

/// Whether all of `own` is still in `placed`, with lists at most grown at their ends.
fn is_kept(own: &Value, placed: &Value) -> bool {
    match own {
        Value::Object(fields) => fields.iter().all(|(key, value)| is_kept(value, &placed[key])),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| is_kept(item, &placed[index])),
        _ => own.is_null() || own == placed,
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_patch_applies_once_and_leaves_the_rest_alone(pod in any_pod(), placement in select(&["Allow", "Forbid", "Fallback"][..])) {
        let cluster = under(placement);
        let once = placed(&cluster, &pod);
        prop_assert_eq!(&placed(&cluster, &once), &once);

        let rest = |pod: &Value| merged(pod.clone(), json!({"spec": {"tolerations": null, "affinity": null}}));
        prop_assert_eq!(rest(&pod), rest(&once));
        prop_assert!(is_kept(&pod["spec"]["affinity"], &once["spec"]["affinity"]));
        let others = |pod: &Value| {
            let all = decode(pod).pod().unwrap().spec.tolerations().to_vec();
            all.into_iter().filter(|it| !CONTROL_PLANE.contains(&it.key.as_str())).collect::<Vec<_>>()
        };
        prop_assert_eq!(others(&pod), others(&once));

        let state = decode(&once).pod().unwrap().clone();
        let is_stranded = placing(&cluster, &pod).is_some_and(|it| it.patch.is_empty());
        let is_as_asked = if placement == "Forbid" { state.barred_from_control_plane || is_stranded } else { state.tolerates_roles == [true; 2] };
        prop_assert!(is_as_asked);
    }
}

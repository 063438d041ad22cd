//! Over generated states and writes, no certain fault slips between the steps.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::engine::blame::EXCUSES;
use crate::rules::Timing;

#[derive(Clone, Debug)]
enum Edit {
    /// A merge patch for the object of this kind that is named `coredns`, or with `null` its deletion.
    Patch(&'static str, Value),
    Corefile(&'static str, &'static str),
}

fn edits() -> Vec<Edit> {
    let pod = |patch| Edit::Patch("Deployment", template(json!({"spec": patch})));
    let deployment = |patch| Edit::Patch("Deployment", json!({"spec": patch}));
    vec![
        Edit::Corefile("loop", "lopo"),
        Edit::Corefile("lopo", "loop"),
        Edit::Corefile("loadbalance", "loadbalanse"),
        Edit::Corefile("ready", ""),
        Edit::Corefile("cache 30", "inner {\n forward . 192.0.2.1\n}"),
        Edit::Corefile("inner {\n forward . 192.0.2.1\n}", "cache 30"),
        Edit::Corefile("/etc/resolv.conf", "10.96.0.10"),
        pod(json!({"serviceAccountName": "absent"})),
        pod(json!({"serviceAccountName": "coredns"})),
        pod(json!({"priorityClassName": "absent"})),
        pod(json!({"nodeSelector": {"pool": "dns"}})),
        pod(json!({"terminationGracePeriodSeconds": 40})),
        pod(json!({"volumes": [{"name": "config", "configMap": {"name": "absent"}}]})),
        deployment(json!({"strategy": {"type": "Recreate"}})),
        deployment(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 2}}})),
        deployment(json!({"paused": true})),
        deployment(json!({"paused": false})),
        deployment(json!({"replicas": 1})),
        Edit::Patch("ClusterRole", json!({"rules": []})),
        Edit::Patch("ServiceAccount", json!({"automountServiceAccountToken": false})),
        Edit::Patch("ServiceAccount", Value::Null),
        Edit::Patch("ConfigMap", Value::Null),
        Edit::Patch("ClusterRoleBinding", Value::Null),
    ]
}

impl Edit {
    fn kind(&self) -> &'static str {
        if let Self::Patch(kind, _) = self { kind } else { "ConfigMap" }
    }

    fn stored_in(&self, cluster: Cluster) -> Cluster {
        let Some(mut object) = find(&cluster, self.kind()) else { return cluster };
        match self {
            Self::Patch(kind, Value::Null) => return cluster.without(kind, "coredns"),
            Self::Patch(_, patch) => json_patch::merge(&mut object, patch),
            Self::Corefile(old, new) => {
                object["data"]["Corefile"] =
                    object["data"]["Corefile"].as_str().unwrap().replace(old, new).into();
            }
        }
        cluster.with(object)
    }
}

fn find(cluster: &Cluster, kind: &str) -> Option<Value> {
    cluster.objects().find(|it| it["kind"] == kind && it["metadata"]["name"] == "coredns").cloned()
}

/// Whether the Deployment's controller stops both Ready pods, worked out from the JSON alone.
fn stops_every_pod(cluster: &Cluster) -> bool {
    let spec = &cluster.get("Deployment", "coredns")["spec"];
    let unavailable = spec["strategy"]["rollingUpdate"]["maxUnavailable"].as_u64().unwrap_or(0);
    spec["paused"] != true
        && spec["template"] != cluster.get("ReplicaSet", "dns")["spec"]["template"]
        && (spec["strategy"]["type"] == "Recreate" || Some(unavailable) >= spec["replicas"].as_u64())
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_certain_fault_that_a_write_brings_in_or_sets_off_is_denied_unless_a_named_excuse_applies(
        stored in subsequence(edits(), 0..5),
        first in select(edits()),
        more in subsequence(edits(), 0..8),
    ) {
        let state = |edits: &[Edit]| edits.iter().fold(running(), |cluster, edit| edit.stored_in(cluster));
        let written: Vec<_> = more.into_iter().filter(|it| it.kind() == first.kind()).chain([first.clone()]).collect();
        let (before, after) = (state(&stored), state(&[stored.clone(), written].concat()));
        // Those pods would be gone already.
        prop_assume!(!stops_every_pod(&before));
        let [old, new] = [&before, &after].map(|it| find(it, first.kind()).map(|it| Arc::new(decode(&it))));
        let verdict = before.verdict(Change::Write { old, new }, |_| ());
        let [faults_before, faults_after] = [&before, &after].map(|it| it.standing(Source::Cluster).0);

        let is_excused = |fault: &Finding| {
            let mut alike = verdict.findings.iter().filter(|it| it.rule == fault.rule && it.cause == fault.cause);
            alike.any(|it| EXCUSES.iter().any(|excuse| Some(excuse.name) == it.excuse))
        };
        for fault in faults_after.iter().filter(|it| !it.revision.is_earlier) {
            let is_old = faults_before.iter().any(|old| old.rule == fault.rule && old.cause == fault.cause && old.summary == fault.summary || old.identity() == fault.identity());
            let is_brought_in = fault.severity() == Severity::Error && !is_old;
            let is_set_off = fault.timing == Timing::Restart && fault.certainty >= crate::rules::Certainty::Provisional && stops_every_pod(&after);
            prop_assert!(!is_set_off || verdict.is_denied(), "{} was set off: {:?}", fault.summary, verdict.findings);
            prop_assert!(!is_brought_in || verdict.is_denied() || is_excused(fault), "{} was brought in: {:?}", fault.summary, verdict.findings);
        }
        prop_assert!(!verdict.is_denied() || !faults_after.is_empty() || stops_every_pod(&after), "{:?}", verdict.findings);
    }
}

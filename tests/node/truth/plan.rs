//! Which writes are made, and in what order. Both follow from the seed alone.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::layout::is_provider;
use super::write::Write;
use super::{corefile, fields, schema, surroundings};
use crate::support::Api;

/// The families are spread evenly, so a recording that is cut short is still a fair sample.
pub fn writes(api: &Api, healthy: &[Value], seed: u64) -> Vec<Write> {
    let mut seen = HashSet::new();
    let mut placed = Vec::new();
    for (share, family) in families(api, healthy) {
        let tried = family.into_iter().filter_map(|write| write.tried(api, healthy));
        let is_new = |write: &Write| {
            seen.insert(
                json!([write.object["kind"], write.object["metadata"]["name"], write.patch]).to_string(),
            )
        };
        let sample: Vec<_> = shuffled(tried.filter(is_new).collect(), seed).take(share).collect();
        let count = sample.len();
        placed
            .extend(sample.into_iter().enumerate().map(|(at, write)| ((2 * at + 1) * 10_000 / count, write)));
    }
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, write)| write).collect()
}

/// Each family of writes, and how many of it to take.
fn families(api: &Api, healthy: &[Value]) -> Vec<(usize, Vec<Write>)> {
    let find = |kind: &str, name: &str| {
        healthy.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    };
    let provider = healthy.iter().find(|object| is_provider(object)).unwrap();
    let [config, account, role, binding] =
        ["ConfigMap", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"]
            .map(|kind| find(kind, "coredns"));
    let (service, authority) = (find("Service", "kube-dns"), find("ConfigMap", "kube-root-ca.crt"));
    let (priority, runtime) = (find("PriorityClass", "cluster-dns"), find("RuntimeClass", "standard"));
    let deletable = [provider, config, account, role, binding, service, authority, priority, runtime];
    let mut whole: Vec<_> = deletable.map(Write::delete).into();
    whole.extend(fields::edits(config));
    whole.push(surroundings::merge(account, json!({"automountServiceAccountToken": false})));
    whole.push(surroundings::merge(account, json!({"imagePullSecrets": [{"name": "absent"}]})));
    vec![
        (192, schema::additions(api, provider)),
        (75, fields::edits(provider)),
        (16, schema::additions(api, service)),
        (22, fields::edits(service)),
        (60, corefile::edits(config)),
        (180, corefile::directives(config)),
        (22, [role, binding].into_iter().flat_map(fields::edits).collect()),
        (14, whole),
        (16, surroundings::quotas()),
        (14, surroundings::limit_ranges()),
        (6, surroundings::pod_security(find("Namespace", "kube-system"))),
        (12, surroundings::node_changes(find("Node", "node"))),
        (7, surroundings::class_changes(priority, runtime)),
    ]
}

/// One write of each group, then a second of each, and so on. A write's lot is drawn from its own name, so
/// a new one does not reshuffle the rest.
fn shuffled(mut writes: Vec<Write>, seed: u64) -> impl Iterator<Item = Write> {
    let lot = |text: &str| {
        text.bytes().fold(seed, |lot, byte| fastrand::Rng::with_seed(lot ^ u64::from(byte)).u64(..))
    };
    writes.sort_by_cached_key(|write| lot(&write.name));
    let mut rounds = HashMap::<String, usize>::new();
    let mut ranked = Vec::new();
    for write in writes {
        let round = rounds.entry(write.group.clone()).or_default();
        *round += 1;
        ranked.push(((*round, lot(&format!("{round} {}", write.group))), write));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, write)| write)
}

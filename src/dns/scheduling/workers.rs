//! Whether keeping a pod off the control plane would strand it.

use foldhash::HashSet;

use super::demands::Demands;
use super::neighbours::{Domains, MAX_TERMS};
use crate::objects::node::{CONTROL_PLANE, Taint, is_control_plane};
use crate::objects::pod_spec::PodSpec;
use crate::objects::{Kind, Object, Store};

pub fn can_take(store: &Store, pod: &Object, spec: &PodSpec) -> bool {
    let terms = spec.anti_affinity().iter().take(MAX_TERMS);
    let rivals: Vec<_> = terms.map(|term| Domains::find(store, &pod.key.namespace, term, |_| true)).collect();
    // Placement takes these tolerations away.
    let tolerated = |taint: &Taint| !CONTROL_PLANE.contains(&taint.key.as_str()) && spec.tolerates(taint);
    // Rivals that are not yet scheduled will each take a place too.
    let tightest = rivals.iter().max_by_key(|rivals| rivals.waiting);
    let (demands, mut free_places) = (Demands::of(spec), HashSet::default());
    store.all(Kind::Node).any(|node| {
        if is_control_plane(&node.labels)
            || !demands.fit(node, tolerated)
            || rivals.iter().any(|it| it.hold(node))
        {
            return false;
        }
        let Some(tightest) = tightest else { return true };
        free_places.insert(node.labels.get(tightest.topology).unwrap_or(&node.key.name));
        free_places.len() > tightest.waiting
    })
}

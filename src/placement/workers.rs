//! Whether keeping a pod off the control plane would strand it.

use foldhash::HashSet;

use crate::dns::scheduling;
use crate::objects::affinity::PodTerm;
use crate::objects::node::{CONTROL_PLANE, Taint, is_control_plane};
use crate::objects::pod_spec::PodSpec;
use crate::objects::{Kind, Object, Store};

pub fn can_take(store: &Store, pod: &Object, spec: &PodSpec) -> bool {
    let rivals: Vec<_> = spec.anti_affinity().iter().map(|term| Rivals::find(store, pod, term)).collect();
    // The patch takes these tolerations away.
    let tolerated = |taint: &Taint| !CONTROL_PLANE.contains(&taint.key.as_str()) && spec.tolerates(taint);
    // Rivals that are not yet scheduled will each take a place too.
    let tightest = rivals.iter().max_by_key(|rivals| rivals.waiting);
    let mut free_places = HashSet::default();
    store.any_node(|node| {
        if is_control_plane(&node.labels)
            || !scheduling::fits(spec, node, tolerated)
            || rivals.iter().any(|it| it.hold(node))
        {
            return false;
        }
        let Some(tightest) = tightest else { return true };
        free_places.insert(node.labels.get(tightest.topology).unwrap_or(&node.key.name));
        free_places.len() > tightest.waiting
    })
}

/// The pods that one term of required anti-affinity keeps this pod away from.
struct Rivals<'a> {
    topology: &'a str,
    /// Values of the topology label.
    places: HashSet<&'a str>,
    waiting: usize,
}

impl<'a> Rivals<'a> {
    fn find(store: &'a Store, pod: &Object, term: &'a PodTerm) -> Self {
        let mut rivals = Self { topology: &term.topology_key, places: HashSet::default(), waiting: 0 };
        let Some(selector) = &term.label_selector else { return rivals };
        let own = term.namespaces.is_empty().then_some(&pod.key.namespace);
        let pods = term
            .namespaces
            .iter()
            .chain(own)
            .flat_map(|namespace| store.selected(Kind::Pod, namespace, selector));
        for rival in pods.filter_map(Object::live_pod) {
            rivals.waiting += usize::from(rival.node.is_empty() && rival.barred_from_control_plane);
            let node = store.named(Kind::Node, "", &rival.node);
            rivals.places.extend(node.and_then(|node| node.labels.get(&term.topology_key)));
        }
        rivals
    }

    fn hold(&self, node: &Object) -> bool {
        node.labels.get(self.topology).is_some_and(|place| self.places.contains(place))
    }
}

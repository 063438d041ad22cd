//! How much of a cluster a [`Store`] keeps. What does not fit is left out, and is then unknown.

use foldhash::HashMap;

use super::weight::MAX_OBJECT;
use super::{Key, Kind, Object, Scope, Store, Text};

const MAX_ALL: usize = 48 << 20;
/// Each kind has this much, however much the others take.
const RESERVED: usize = 1 << 20;
/// For a kind that anyone with a namespace can write: in one namespace that is not guarded, and in all of them.
const MAX_TENANT: usize = MAX_OBJECT;
const MAX_TENANTS: usize = 24 << 20;

/// The account of one store, all of whose changes must go through it.
#[derive(Default)]
pub struct Room {
    by_kind: [usize; Kind::ALL.len()],
    by_tenant: HashMap<Text, usize>,
}

impl Room {
    pub fn taken_by(&self, kind: Kind) -> usize {
        self.by_kind[kind as usize]
    }

    /// Puts `object` in the place of its earlier version, or leaves it out. Says whether it was kept.
    pub fn keep(&mut self, store: &mut Store, object: Object, is_guarded: bool) -> bool {
        self.release(store, &object.key);
        let (key, weight) = (&object.key, store.added_weight(&object));
        if object.is_too_large() || weight > MAX_OBJECT || !self.fits(key, weight, is_guarded) {
            store.leave_out(key);
            return false;
        }
        self.by_kind[key.kind as usize] += weight;
        if key.kind.scope() == Scope::AllNamespaces {
            *self.by_tenant.entry(key.namespace.clone()).or_default() += weight;
        }
        store.insert(object);
        true
    }

    pub fn release(&mut self, store: &mut Store, key: &Key) {
        let Some(removed) = store.remove(key) else { return };
        let weight = store.added_weight(&removed);
        self.by_kind[key.kind as usize] = self.taken_by(key.kind).saturating_sub(weight);
        if key.kind.scope() == Scope::AllNamespaces
            && let Some(taken) = self.by_tenant.remove(&key.namespace).filter(|taken| *taken > weight)
        {
            self.by_tenant.insert(key.namespace.clone(), taken - weight);
        }
    }

    fn fits(&self, key: &Key, weight: usize, is_guarded: bool) -> bool {
        let of_kind = self.taken_by(key.kind) + weight;
        let of_tenant = self.by_tenant.get(&key.namespace).unwrap_or(&0) + weight;
        let is_tenants = key.kind.scope() == Scope::AllNamespaces && !is_guarded;
        (of_kind <= RESERVED || self.by_kind.iter().sum::<usize>() + weight <= MAX_ALL)
            && (!is_tenants || (of_tenant <= MAX_TENANT && of_kind <= MAX_TENANTS))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{decode, merged, named, owned_by, workload};

    #[derive(Default)]
    struct Kept(Room, Store);

    impl Kept {
        fn keeps(&mut self, object: &Object, namespace: &str, name: &str) -> bool {
            let mut object = object.clone();
            object.key = Key::new(object.key.kind, namespace, name);
            self.0.keep(&mut self.1, object, namespace == "kube-system")
        }

        /// How many copies it keeps before it leaves one out.
        fn fill(&mut self, object: &Object, namespace: impl Fn(usize) -> String) -> usize {
            (0..1000).take_while(|n| self.keeps(object, &namespace(*n), &n.to_string())).count()
        }
    }

    fn policy(spec: Value) -> Object {
        decode(&merged(named("NetworkPolicy", "policy"), json!({"spec": spec})))
    }

    fn policy_of_1_mib() -> Object {
        policy(json!({"policyTypes": ["x".repeat((1 << 20) - 2000)]}))
    }

    #[test]
    fn an_object_with_too_many_items_or_too_much_text_is_unknown_until_it_shrinks() {
        let peers = policy(json!({"ingress": [{"from": vec![json!({"podSelector": {}}); 50_000]}]}));
        for large in [peers, policy(json!({"policyTypes": ["x".repeat(MAX_OBJECT)]}))] {
            let mut kept = Kept::default();
            assert!(kept.keeps(&policy(json!({})), "a", "p") && !kept.keeps(&large, "a", "p"));
            assert!(kept.1.named(Kind::NetworkPolicy, "a", "p").is_none());
            let knows = |kept: &Kept| ["a", "b"].map(|it| kept.1.knows_in(Kind::NetworkPolicy, it));
            assert_eq!((knows(&kept), kept.1.knows(Kind::NetworkPolicy)), ([false, true], false));
            assert!(kept.keeps(&policy(json!({})), "a", "p"));
            assert_eq!(knows(&kept), [true, true]);
        }
    }

    #[test]
    fn one_tenant_crowds_out_no_other_and_all_of_them_no_guarded_namespace() {
        let (mut kept, large) = (Kept::default(), policy_of_1_mib());
        assert_eq!(kept.fill(&large, |_| "greedy".to_owned()), 4);
        assert_eq!(kept.fill(&large, |n| format!("tenant-{n}")), 20);
        assert!(kept.keeps(&large, "kube-system", "fence"));
    }

    #[test]
    fn a_full_store_still_takes_a_little_of_every_other_kind() {
        let mut kept = Kept::default();
        assert_eq!(kept.fill(&policy_of_1_mib(), |_| "kube-system".to_owned()), MAX_ALL >> 20);
        let ballast = json!({"data": {"ballast": "x".repeat(400 << 10)}});
        assert_eq!(kept.fill(&decode(&merged(named("ConfigMap", "c"), ballast)), |_| "a".to_owned()), 2);
    }

    #[test]
    fn five_thousand_deployments_and_twenty_thousand_pods_of_daemon_sets_leave_room() {
        let mut kept = Kept::default();
        let pod = decode(&owned_by(workload("Pod", "pod", "app"), "DaemonSet", "agent"));
        for object in [decode(&workload("Deployment", "app", "app")), pod] {
            assert!((0..100).all(|n| kept.keeps(&object, "kube-system", &n.to_string())));
        }
        let taken = kept.0.taken_by(Kind::Deployment) * 50 + kept.0.taken_by(Kind::Pod) * 200;
        assert!(taken < MAX_ALL * 3 / 4, "{taken}");
    }

    #[test]
    fn the_names_of_what_is_left_out_are_bounded_too() {
        let mut store = Store::default();
        (0..5000).for_each(|n| store.leave_out(&Key::new(Kind::NetworkPolicy, "a", &n.to_string())));
        assert_eq!(store.left_out().count(), 1001);
        (0..1000).for_each(|n| drop(store.remove(&Key::new(Kind::NetworkPolicy, "a", &n.to_string()))));
        assert!(!store.knows_in(Kind::NetworkPolicy, "a") && store.knows_in(Kind::NetworkPolicy, "b"));
    }

    #[test]
    fn the_pods_of_a_revision_pay_for_one_spec_for_as_long_as_any_is_left() {
        let spec = json!({"spec": {"serviceAccountName": "x".repeat(100_000)}});
        let pod = decode(&owned_by(merged(workload("Pod", "pod", "app"), spec), "DaemonSet", "agent"));
        let mut kept = Kept::default();
        assert!(["a", "b", "c"].into_iter().all(|name| kept.keeps(&pod, "kube-system", name)));
        for name in ["a", "b", "c"] {
            assert_eq!(kept.0.taken_by(Kind::Pod) / 100_000, 1);
            kept.0.release(&mut kept.1, &Key::new(Kind::Pod, "kube-system", name));
        }
        assert_eq!(kept.0.taken_by(Kind::Pod), 0);
    }
}

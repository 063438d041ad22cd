//! How much of a cluster a [`Store`] keeps.
//!
//! Memory is split into pools, so that neither tenants nor the bulk of a large cluster can crowd out the DNS path.
//! An object that fits no pool is left out, and is then unknown.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::meter::{Charge, Pool};
use super::port::Protocol;
use super::program::Program;
use super::rbac::{Binding, Role};
use super::{Key, Kind, Labels, MAX_OBJECT, Object, Scope, Store, Text};

/// Each kind may take this much of [`Pool::Other`], however much the other kinds take.
const RESERVED: usize = 1 << 20;

/// What the DNS path is known to need. It is learnt from a store, and then decides what that store keeps first.
#[derive(Clone, Default, PartialEq)]
pub struct PathNeeds {
    pub keys: BTreeSet<Key>,
    /// The namespace and the selector of each DNS Service and node cache.
    pub selectors: Vec<(Text, Labels)>,
    /// The user and group names of the DNS pods' ServiceAccounts.
    pub subjects: BTreeSet<Text>,
}

impl PathNeeds {
    /// Whether the object is on the path, or looks as if it may be. The looks matter before any path is known.
    pub fn includes(&self, object: &Object) -> bool {
        let is_selected = |(namespace, selector): &(Text, Labels)| {
            object.key.kind.is_workload()
                && object.key.namespace == *namespace
                && object.pod_labels().includes(selector)
        };
        let mut containers = object.template().into_iter().flat_map(|template| &template.spec.containers);
        self.keys.contains(&object.key)
            || self.selectors.iter().any(is_selected)
            || containers
                .any(|it| it.image.name().contains("dns") || Program::ALL.iter().any(|one| one.runs_in(it)))
            || object.service().is_some_and(|service| service.dns_target(Protocol::Udp).is_some())
            || object
                .facts()
                .is_some_and(|it: &Binding| self.subjects.iter().any(|subject| it.names(subject)))
            || object.facts().is_some_and(Role::may_grant)
    }
}

/// Counts the memory of one store. Every change to that store must go through it.
pub struct CacheLimits {
    needs: PathNeeds,
    spare_text: usize,
    by_pool: [usize; 4],
    by_kind: [usize; Kind::ALL.len()],
    by_tenant: HashMap<Text, usize>,
}

impl CacheLimits {
    /// `spare_text` is how many bytes to keep of ConfigMaps that DNS does not use.
    pub fn new(spare_text: usize) -> Self {
        let ((needs, by_pool, by_tenant), by_kind) = (Default::default(), [0; Kind::ALL.len()]);
        Self { needs, spare_text, by_pool, by_kind, by_tenant }
    }

    /// Replaces the earlier version of `object`. Returns false if the object is left out.
    pub fn keep(&mut self, store: &mut Store, object: Object, is_guarded: bool) -> bool {
        self.release(store, &object.key);
        let (key, is_needed) = (object.key.clone(), self.needs.includes(&object));
        let is_kept = match key.kind {
            _ if object.is_too_large() => false,
            _ if is_needed => {
                [Pool::Path, Pool::Other].into_iter().any(|pool| self.add(store, object.clone(), pool))
            }
            Kind::ConfigMap => {
                self.add(store, object.clone(), Pool::SpareText)
                    || self.add(store, object.trimmed(), Pool::Other)
            }
            Kind::Pod => self.add(store, object.trimmed(), Pool::Other),
            kind if kind.scope() == Scope::AllNamespaces && !is_guarded => {
                self.add(store, object, Pool::Tenants)
            }
            _ => self.add(store, object, Pool::Other),
        };
        if !is_kept {
            store.leave_out(&key, is_needed || key.kind.matters_unnamed());
        }
        is_kept
    }

    pub fn release(&mut self, store: &mut Store, key: &Key) {
        let Some(Charge { pool, bytes }) = store.remove(key).map(|removed| removed.charge) else { return };
        self.count(key, pool, |taken| taken.saturating_sub(bytes as usize));
    }

    /// Takes up what the path needs now. Returns the objects to read again, which were kept in part or not at all.
    pub fn learn(&mut self, store: &Store, needs: PathNeeds) -> Vec<Key> {
        if needs == self.needs {
            return Vec::new();
        }
        let may_be_needed = |key: &&Key| {
            needs.keys.contains(key)
                || (key.kind.is_workload() && needs.selectors != self.needs.selectors)
                || (key.kind == Kind::ClusterRoleBinding && needs.subjects != self.needs.subjects)
        };
        let kept = store.all(Kind::ConfigMap).chain(store.all(Kind::Pod));
        let trimmed =
            kept.filter(|object| object.is_trimmed && needs.includes(object)).map(|object| &object.key);
        let wanted = store.left_out().filter(may_be_needed).chain(trimmed).cloned().collect();
        self.needs = needs;
        wanted
    }

    fn add(&mut self, store: &mut Store, object: Object, pool: Pool) -> bool {
        let mut object = store.compacted(Arc::new(object));
        let (key, bytes) = (object.key.clone(), Store::added_weight(&object));
        let taken = self.by_pool[pool as usize] + bytes;
        let fits = match pool {
            Pool::Path => taken <= 12 << 20,
            Pool::SpareText => taken <= self.spare_text,
            Pool::Tenants => {
                taken <= 24 << 20 && self.by_tenant.get(&key.namespace).unwrap_or(&0) + bytes <= MAX_OBJECT
            }
            Pool::Other => taken <= 36 << 20 || self.by_kind[key.kind as usize] + bytes <= RESERVED,
        };
        if fits {
            self.count(&key, pool, |taken| taken + bytes);
            Arc::make_mut(&mut object).charge = Charge { pool, bytes: bytes.try_into().unwrap_or(u32::MAX) };
            store.insert_compacted(object);
        }
        fits
    }

    fn count(&mut self, key: &Key, pool: Pool, change: impl Fn(usize) -> usize) {
        self.by_pool[pool as usize] = change(self.by_pool[pool as usize]);
        if pool == Pool::Other {
            self.by_kind[key.kind as usize] = change(self.by_kind[key.kind as usize]);
        } else if pool == Pool::Tenants {
            let taken = change(self.by_tenant.remove(&key.namespace).unwrap_or(0));
            self.by_tenant.extend((taken > 0).then(|| (key.namespace.clone(), taken)));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{decode, merged, named, owned_by, workload};

    struct Kept(CacheLimits, Store);

    impl Kept {
        fn new() -> Self {
            Self(CacheLimits::new(1 << 20), Store::default())
        }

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

    fn policy_of(bytes: usize) -> Object {
        policy(json!({"podSelector": {"matchLabels": {"a": "x".repeat(bytes)}}}))
    }

    fn policy_of_1_mib() -> Object {
        policy_of((1 << 20) - 2000)
    }

    #[test]
    fn an_object_with_too_many_items_or_too_much_text_is_unknown_until_it_shrinks() {
        let peers = policy(json!({"ingress": [{"from": vec![json!({"podSelector": {}}); 50_000]}]}));
        for large in [peers, policy_of(MAX_OBJECT)] {
            let mut kept = Kept::new();
            assert!(kept.keeps(&policy(json!({})), "a", "p") && !kept.keeps(&large, "a", "p"));
            assert!(kept.1.named(Kind::NetworkPolicy, "a", "p").is_none());
            let knows = |kept: &Kept| ["a", "b"].map(|it| kept.1.knows_all_in(Kind::NetworkPolicy, it));
            assert_eq!((knows(&kept), kept.1.knows(Kind::NetworkPolicy)), ([false, true], false));
            assert!(kept.keeps(&policy(json!({})), "a", "p"));
            assert_eq!(knows(&kept), [true, true]);
        }
    }

    #[test]
    fn one_tenant_crowds_out_no_other_and_all_of_them_no_guarded_namespace() {
        let (mut kept, large) = (Kept::new(), policy_of_1_mib());
        assert_eq!(kept.fill(&large, |_| "greedy".to_owned()), 4);
        assert_eq!(kept.fill(&large, |n| format!("tenant-{n}")), 20);
        assert_eq!(kept.fill(&large, |_| "kube-system".to_owned()), 36);
    }

    #[test]
    fn a_full_store_still_takes_the_path_and_a_little_of_every_other_kind() {
        let mut kept = Kept::new();
        kept.fill(&policy_of_1_mib(), |_| "kube-system".to_owned());
        let job = |app| {
            decode(&merged(
                workload("Job", "job", app),
                json!({"spec": {"template": {"spec": {"hostname": "x".repeat(400 << 10)}}}}),
            ))
        };
        assert_eq!(kept.fill(&job("app"), |_| "kube-system".to_owned()), 2);
        assert!(kept.1.knows(Kind::Job) && !kept.1.lacks(&Key::new(Kind::Job, "kube-system", "2")));

        let selectors = vec![("kube-system".into(), Labels::one("k8s-app", "resolver"))];
        let wanted = kept.0.learn(&kept.1, PathNeeds { selectors, ..PathNeeds::default() });
        assert_eq!(wanted, [Key::new(Kind::Job, "kube-system", "2")]);
        assert!(kept.keeps(&job("resolver"), "kube-system", "2"));
    }

    #[test]
    fn a_config_map_loses_its_text_until_the_path_needs_it() {
        let large =
            decode(&merged(named("ConfigMap", "large"), json!({"data": {"text": "x".repeat(2 << 20)}})));
        let mut kept = Kept::new();
        let has_text = |kept: &mut Kept| {
            assert!(kept.keeps(&large, "kube-system", "large"));
            kept.1.get(&large.key).unwrap().config_map().unwrap().text("text").is_some()
        };
        assert!(!has_text(&mut kept));
        let needs = PathNeeds { keys: [large.key.clone()].into(), ..PathNeeds::default() };
        assert_eq!(kept.0.learn(&kept.1, needs), std::slice::from_ref(&large.key));
        assert!(has_text(&mut kept));
    }

    #[test]
    fn five_thousand_nodes_with_a_static_pod_and_six_daemon_sets_each_leave_room() {
        let mut kept = Kept::new();
        for number in 0..100 {
            let container =
                json!({"name": "proxy", "args": [format!("--node={number}{}", "x".repeat(5000))]});
            let pod = merged(workload("Pod", "pod", "proxy"), json!({"spec": {"containers": [container]}}));
            let pod = decode(&owned_by(pod, "Node", &number.to_string()));
            assert!(kept.keeps(&pod, "kube-system", &number.to_string()));
        }
        let taken = kept.0.by_kind[Kind::Pod as usize] * 50 * 7;
        assert!(taken < 24 << 20, "{taken}");
        (0..100)
            .for_each(|n| kept.0.release(&mut kept.1, &Key::new(Kind::Pod, "kube-system", &n.to_string())));
        assert_eq!(kept.0.by_pool, [0; 4]);
    }

    #[test]
    fn the_names_of_tenants_objects_that_are_left_out_are_bounded_too() {
        let mut store = Store::default();
        (0..5000).for_each(|n| store.leave_out(&Key::new(Kind::NetworkPolicy, "a", &n.to_string()), true));
        assert_eq!(store.left_out().count(), 1001);
        (0..1000).for_each(|n| drop(store.remove(&Key::new(Kind::NetworkPolicy, "a", &n.to_string()))));
        assert!(
            !store.knows_all_in(Kind::NetworkPolicy, "a") && store.knows_all_in(Kind::NetworkPolicy, "b")
        );
    }
}

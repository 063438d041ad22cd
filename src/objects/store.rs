//! Holds the objects, indexed so that no question costs more in a large cluster than in a small one.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use imbl::OrdSet;
use parking_lot::Mutex;

use super::digest::{Digest, Digests};
use super::horizontal_pod_autoscaler::HorizontalPodAutoscaler;
use super::node::{Node, Taint};
use super::pod::Pod;
use super::pod_spec::PodSpec;
use super::port::Protocol;
use super::priority_class::PriorityClass;
use super::program::Program;
use super::rbac::{Binding, Role};
use super::workload::Workload;
use super::{Key, Kind, Labels, Object, Operator, Selector, Text, weight};

/// Past so many, an object that is left out is remembered only by its kind and namespace.
const MAX_LEFT_OUT: usize = 1_000;

/// Cloning it copies nothing, and a change to the clone copies only a path through its trees.
#[derive(Clone, Default)]
pub struct Store {
    objects: OrdSet<ByKey>,
    /// Terms are kept only as hashes, so what a look-up finds are candidates, to be checked. `None` sorts first,
    /// and is where a look-up starts.
    index: OrdSet<(u64, Option<ByKey>)>,
    digests: [Digests; Kind::ALL.len()],
    unknown: [bool; Kind::ALL.len()],
    /// What is there but was not kept. A key with no name stands for any number in its namespace.
    left_out: OrdSet<Key>,
    /// Where the last search for a node ended, and so where the next one starts.
    last_node: Arc<Mutex<Text>>,
    /// The address with which each Service of port 53/UDP was first seen. It outlives the Service.
    first_addresses: Arc<Vec<(Key, IpAddr)>>,
}

#[derive(Clone, Copy, Hash)]
enum Term<'a> {
    /// A Service with port 53/UDP, in any namespace.
    DnsPort,
    /// A possible provider, by namespace and one label of its pods.
    Provider(&'a str, &'a str),
    /// A pod, a Namespace, or a ClusterRole that may grant something, by its kind, its namespace and one of its labels.
    Label(Kind, &'a str, &'a str),
    /// A workload, by its kind, its namespace and a label that its pods must have and few others' do.
    Adopts(Kind, &'a str, &'a str),
    /// A ClusterRoleBinding, by one subject.
    Subject(&'a str),
    /// A Node whose control-plane taint has a value, which few have.
    ValuedTaint,
    /// A controlled pod, by the hash of what its revision is told by.
    Revision(u64),
    /// A workload with no owner, by a program that its pods run.
    Runs(Program),
    /// A Service, by one of its addresses.
    Address(IpAddr),
    /// A HorizontalPodAutoscaler, by its namespace and its target's name.
    Scales(&'a str, &'a str),
    /// A PriorityClass that is the global default.
    DefaultClass,
}

const MAX_FIRST_ADDRESSES: usize = 64;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
static NO_SPEC: LazyLock<Arc<PodSpec>> = LazyLock::new(Arc::default);

impl Store {
    pub fn insert(&mut self, object: impl Into<Arc<Object>>) {
        let object = self.compacted(object.into());
        if object.is_too_large() {
            return self.leave_out(&object.key);
        }
        self.remove(&object.key);
        if let Some(service) = object.service().filter(|service| service.dns_target(Protocol::Udp).is_some())
            && self.first_address(&object.key).is_none()
            && let Some(address) = service.addresses().next()
        {
            self.set_first_address(object.key.clone(), address);
        }
        // A few rivals are as good as none, and counting them all would make this quadratic.
        let rivals = |hashes: &Vec<u64>| hashes.iter().flat_map(|hash| self.under(*hash)).take(8).count();
        let adopts = ways_to_adopt(&object).into_iter().rev().min_by_key(rivals);
        for hash in hashes(&object).chain(adopts.into_iter().flatten()) {
            self.index.insert((hash, Some(ByKey(Arc::clone(&object)))));
        }
        self.digests[object.key.kind as usize] = Digests::default();
        self.objects.insert(ByKey(object));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        if self.left_out.contains(key) {
            self.left_out.remove(key);
        }
        let removed = self.objects.remove(key)?;
        self.digests[key.kind as usize] = Digests::default();
        for hash in hashes(&removed.0).chain(ways_to_adopt(&removed.0).into_iter().flatten()) {
            self.index.remove(&(hash, Some(removed.clone())));
        }
        Some(removed.0)
    }

    /// In the order in which they were seen.
    pub fn first_addresses(&self) -> &[(Key, IpAddr)] {
        &self.first_addresses
    }

    pub fn first_address(&self, service: &Key) -> Option<IpAddr> {
        self.first_addresses.iter().find(|(key, _)| key == service).map(|(_, address)| *address)
    }

    pub fn set_first_address(&mut self, service: Key, address: IpAddr) {
        let all = Arc::make_mut(&mut self.first_addresses);
        all.retain(|(key, _)| *key != service);
        all.push((service, address));
        all.truncate(MAX_FIRST_ADDRESSES);
    }

    /// Inserts the object, or with `None` removes it.
    pub fn set(&mut self, key: &Key, object: Option<Arc<Object>>) {
        match object {
            Some(object) => self.insert(object),
            None => drop(self.remove(key)),
        }
    }

    /// Most of a cluster's objects are pods and old ReplicaSets. One spec is kept for each revision that runs.
    fn compacted(&self, object: Arc<Object>) -> Arc<Object> {
        if object.workload().is_some() && object.is_owned() {
            return Arc::unwrap_or_clone(object)
                .edited(|it: &mut Workload| it.spec = Arc::clone(&NO_SPEC))
                .into();
        }
        let Some(revision) = revision(&object) else { return object };
        let shared =
            self.find(Term::Revision(revision)).find_map(Object::pod).map(|pod| Arc::clone(&pod.spec));
        let share = |pod: &mut Pod| match shared {
            Some(shared) => pod.spec = shared,
            None => Arc::make_mut(&mut pod.spec).generalize(),
        };
        Arc::unwrap_or_clone(object).edited(share).into()
    }

    /// Records whether objects of this kind could be read. If not, their absence proves nothing.
    pub fn set_known(&mut self, kind: Kind, is_known: bool) {
        self.unknown[kind as usize] = !is_known;
    }

    pub fn knows(&self, kind: Kind) -> bool {
        !self.unknown[kind as usize] && self.left_out_from(kind, "").is_none()
    }

    pub fn knows_in(&self, kind: Kind, namespace: &str) -> bool {
        !self.unknown[kind as usize]
            && self.left_out_from(kind, namespace).is_none_or(|it| it.namespace != namespace)
    }

    /// Records that an object is there which is not kept.
    pub fn leave_out(&mut self, key: &Key) {
        self.remove(key);
        let name = if self.left_out.len() < MAX_LEFT_OUT { key.name.as_str() } else { "" };
        self.left_out.insert(Key::new(key.kind, &key.namespace, name));
    }

    pub fn left_out(&self) -> impl Iterator<Item = &Key> {
        self.left_out.iter()
    }

    /// The first of this kind that is left out, in this namespace or a later one.
    fn left_out_from(&self, kind: Kind, namespace: &str) -> Option<&Key> {
        if self.left_out.is_empty() {
            return None;
        }
        self.left_out.get_next(&Key::new(kind, namespace, "")).filter(|key| key.kind == kind)
    }

    /// The bytes that it would take to keep `object`, which is not kept now.
    pub(super) fn added_weight(&self, object: &Object) -> usize {
        let kept = self.compacted(Arc::new(object.clone()));
        let is_shared = revision(object).is_some_and(|it| self.find(Term::Revision(it)).next().is_some());
        let spec = kept.pod().filter(|_| !is_shared).map_or(0, |pod| weight::of(&pod.spec));
        let index = hashes(object).count() * 2 * size_of::<(u64, ByKey)>();
        let placeholder = kept.pod().map_or(0, |_| weight::of(&*NO_SPEC));
        let rest = Arc::unwrap_or_clone(kept).edited(|pod: &mut Pod| pod.spec = Arc::clone(&NO_SPEC));
        rest.weight().saturating_sub(placeholder) + spec + index
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).map(|entry| &*entry.0)
    }

    pub fn named(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.get(&Key::new(kind, namespace, name))
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.starting_at(Key::new(kind, "", "")).map(Arc::as_ref)
    }

    pub fn in_namespace<'s>(&'s self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'s Object> {
        self.kept_in(kind, namespace).map(Arc::as_ref)
    }

    /// `None` if the namespace has no object of its kind.
    pub fn digest<T: Digest>(&self, namespace: &str) -> Option<Arc<T>> {
        self.digests[T::KIND as usize].get(namespace, || self.kept_in(T::KIND, namespace).collect())
    }

    /// At least every Service that has port 53/UDP.
    pub fn dns_candidates(&self) -> impl Iterator<Item = &Object> {
        self.find(Term::DnsPort)
    }

    /// At least every Service that has this address.
    pub fn services_at(&self, address: IpAddr) -> impl Iterator<Item = &Object> {
        self.find(Term::Address(address))
    }

    /// At least every HorizontalPodAutoscaler whose target this is.
    pub fn autoscalers_of<'s>(&'s self, target: &Key) -> impl Iterator<Item = &'s Object> + use<'s> {
        self.find(Term::Scales(&target.namespace, &target.name))
    }

    /// At least every PriorityClass that is the global default, in order of name.
    pub fn default_classes(&self) -> impl Iterator<Item = &Object> {
        self.find(Term::DefaultClass)
    }

    /// At least every workload that runs this program and has no owner, in order of key.
    pub fn running(&self, program: Program) -> impl Iterator<Item = &Object> {
        self.find(Term::Runs(program))
    }

    /// The workloads whose templates a Service with this selector selects.
    pub fn providers<'s>(&'s self, namespace: &str, selector: &Labels) -> impl Iterator<Item = &'s Object> {
        self.narrowest(selector, &|pair| Term::Provider(namespace, pair)).filter(move |object| {
            object.key.namespace == namespace
                && object.as_provider().is_some_and(|it| it.labels.includes(selector))
        })
    }

    /// The pods that have these labels, finished and terminating ones too. None, if there is no label.
    pub fn pods<'s>(&'s self, namespace: &str, labels: &Labels) -> impl Iterator<Item = &'s Object> {
        self.labelled(Kind::Pod, namespace, labels)
    }

    /// The pods, the Namespaces, or the ClusterRoles that may grant something, that a selector matches.
    pub fn selected<'s>(&'s self, kind: Kind, namespace: &str, selector: &Selector) -> Vec<&'s Object> {
        let mut candidates = self.candidates(kind, namespace, selector);
        candidates.retain(|object| selector.matches(&object.labels));
        candidates
    }

    /// At least those. A selector that names no value has every object for a candidate.
    pub fn candidates<'s>(&'s self, kind: Kind, namespace: &str, selector: &Selector) -> Vec<&'s Object> {
        let listed = selector.match_expressions.iter().find(|it| it.operator == Operator::In);
        if !selector.match_labels.is_empty() {
            self.labelled(kind, namespace, &selector.match_labels).collect()
        } else if let Some(listed) = listed {
            let mut labels: Vec<_> =
                listed.values.iter().map(|value| Labels::one(&listed.key, value)).collect();
            labels.dedup();
            labels.iter().flat_map(|label| self.labelled(kind, namespace, label)).collect()
        } else {
            self.in_namespace(kind, namespace).collect()
        }
    }

    /// At least the workloads of this kind whose selectors match `orphan`.
    pub fn adopters<'s>(&'s self, kind: Kind, orphan: &'s Object) -> impl Iterator<Item = &'s Object> {
        let pairs = orphan.labels.pairs().chain([""]);
        pairs.flat_map(move |pair| self.find(Term::Adopts(kind, &orphan.key.namespace, pair)))
    }

    /// The ClusterRoleBindings that name this user or group.
    pub fn bindings<'s>(&'s self, subject: &str) -> impl Iterator<Item = (&'s Object, &'s Binding)> {
        let bindings = self.find(Term::Subject(subject)).filter_map(|it| Some((it, it.facts::<Binding>()?)));
        bindings.filter(move |(_, binding)| binding.names(subject))
    }

    /// The control-plane taints that have a value.
    pub fn valued_taints(&self) -> impl Iterator<Item = &Taint> {
        self.find(Term::ValuedTaint).filter_map(Object::facts).flat_map(Node::valued_taints)
    }

    /// Whether any node passes `test`. The search starts at the node that passed last time, so it is as quick for
    /// the few control-plane nodes among thousands as for any worker.
    pub fn any_node<'s>(&'s self, mut test: impl FnMut(&'s Object) -> bool) -> bool {
        let start = Key::new(Kind::Node, "", &self.last_node.lock());
        let earlier =
            std::iter::once_with(|| self.all(Kind::Node)).flatten().take_while(|node| node.key < start);
        let Some(found) =
            self.starting_at(start.clone()).map(Arc::as_ref).chain(earlier).find(|node| test(node))
        else {
            return false;
        };
        self.last_node.lock().clone_from(&found.key.name);
        true
    }

    fn kept_in<'s>(&'s self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'s Arc<Object>> {
        self.starting_at(Key::new(kind, namespace, "")).take_while(move |it| it.key.namespace == namespace)
    }

    /// The objects of `start`'s kind, in order, from `start` on.
    fn starting_at(&self, start: Key) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        let kind = start.kind;
        self.objects.range(start..).map(|entry| &entry.0).take_while(move |object| object.key.kind == kind)
    }

    fn labelled<'s>(
        &'s self,
        kind: Kind,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = &'s Object> {
        self.narrowest(labels, &|pair| Term::Label(kind, namespace, pair)).filter(move |it| {
            it.key.kind == kind && it.key.namespace == namespace && it.labels.includes(labels)
        })
    }

    fn find<'s>(&'s self, term: Term<'_>) -> impl Iterator<Item = &'s Object> + use<'s> {
        self.under(HASHER.hash_one(term))
    }

    fn under(&self, hash: u64) -> impl Iterator<Item = &Object> {
        let entries = self.index.range((hash, None)..).take_while(move |(other, _)| *other == hash);
        entries.filter_map(|(_, object)| Some(&*object.as_ref()?.0))
    }

    /// The candidates under the rarest of `labels`, which is the one whose candidates run out first.
    fn narrowest<'s, 't>(
        &'s self,
        labels: &'t Labels,
        term: &dyn Fn(&'t str) -> Term<'t>,
    ) -> impl Iterator<Item = &'s Object> + use<'s> {
        let rarest = if labels.pairs().nth(1).is_none() {
            labels.pairs().next()
        } else {
            let mut rivals: Vec<_> = labels.pairs().map(|pair| (pair, self.find(term(pair)))).collect();
            std::iter::repeat_with(|| {
                rivals.iter_mut().find_map(|(pair, rest)| rest.next().is_none().then_some(*pair))
            })
            .find_map(|exhausted| exhausted)
        };
        rarest.map(|pair| self.find(term(pair))).into_iter().flatten()
    }
}

fn hashes(object: &Object) -> impl Iterator<Item = u64> {
    let (kind, namespace) = (object.key.kind, object.key.namespace.as_str());
    let service =
        object.service().and_then(|service| service.dns_target(Protocol::Udp)).map(|_| Term::DnsPort);
    let provider = object.as_provider().into_iter().flat_map(|template| template.labels.pairs());
    let is_selectable =
        matches!(kind, Kind::Pod | Kind::Namespace) || object.facts().is_some_and(Role::may_grant);
    let subjects = object.facts::<Binding>().into_iter().flat_map(|binding| &binding.subjects);
    let containers = object.workload().map_or(&[][..], |workload| &workload.spec.containers);
    let programs = Program::ALL.into_iter().filter(|program| containers.iter().any(|it| program.runs_in(it)));
    let scaled = object.facts().map(|it: &HorizontalPodAutoscaler| &it.scale_target_ref.name);
    service
        .into_iter()
        .chain(object.service().into_iter().flat_map(|it| it.addresses()).map(Term::Address))
        .chain(scaled.map(|name| Term::Scales(namespace, name)))
        .chain(object.facts().filter(|it: &&PriorityClass| it.is_global_default).map(|_| Term::DefaultClass))
        .chain(programs.map(Term::Runs))
        .chain(provider.map(move |pair| Term::Provider(namespace, pair)))
        .chain(
            object
                .labels
                .pairs()
                .take_while(move |_| is_selectable)
                .map(move |pair| Term::Label(kind, namespace, pair)),
        )
        .chain(subjects.map(|subject| Term::Subject(subject)))
        .chain(object.facts().and_then(|node: &Node| node.valued_taints().next()).map(|_| Term::ValuedTaint))
        .chain(revision(object).map(Term::Revision))
        .map(|term| HASHER.hash_one(term))
}

/// Each is a set of terms, under one of which any orphan that this workload would adopt is looked up.
fn ways_to_adopt(object: &Object) -> Vec<Vec<u64>> {
    let Some(selector) = object.workload().map(|it| &it.selector).filter(|it| !it.is_empty()) else {
        return Vec::new();
    };
    let term = |pair: &str| HASHER.hash_one(Term::Adopts(object.key.kind, &object.key.namespace, pair));
    let listed = selector.match_expressions.iter().filter(|it| it.operator == Operator::In);
    let listed =
        listed.map(|it| it.values.iter().map(|value| term(&[&it.key, "=", value].concat())).collect());
    let ways: Vec<_> = listed.chain(selector.match_labels.pairs().map(|pair| vec![term(pair)])).collect();
    if ways.is_empty() { vec![vec![term("")]] } else { ways }
}

/// Built-in controllers label each revision. For the others, the images and ConfigMaps have to tell.
fn revision(object: &Object) -> Option<u64> {
    let (spec, controller) = (&object.pod()?.spec, object.controller.as_ref()?);
    let labels = ["pod-template-hash", "controller-revision-hash"].map(|label| object.labels.get(label));
    let config_maps = spec.volumes.iter().filter_map(|volume| Some(&*volume.config_map.as_ref()?.name));
    let contents: Vec<_> =
        spec.containers.iter().map(|container| &*container.image).chain(config_maps).collect();
    Some(HASHER.hash_one((&object.key.namespace, &controller.kind, &controller.name, labels, contents)))
}

/// Of two objects with one key, the later is kept.
impl FromIterator<Object> for Store {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut store = Self::default();
        objects.into_iter().for_each(|object| store.insert(object));
        store
    }
}

/// Lets a set be searched by the key inside the object, which saves a copy of every key.
#[derive(Clone)]
struct ByKey(Arc<Object>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Stores `found` and then `moved` under one name. Only the first may come up.
    fn assert_follows(kind: Kind, [found, moved]: [Value; 2], count: impl Fn(&Store) -> usize) {
        let mut store = Store::default();
        for (mut object, expected) in [(found, 1), (moved, 0)] {
            object["metadata"] = json!({"name": "it", "namespace": "kube-system"});
            store.insert(Object::decode(kind, object).unwrap());
            assert_eq!(count(&store), expected, "{kind:?}");
        }
    }

    #[test]
    fn the_index_follows_a_service_an_autoscaler_and_a_class_as_they_change() {
        let services =
            ["10.96.0.9", "10.96.0.8"].map(|it| json!({"spec": {"clusterIP": it, "clusterIPs": [it]}}));
        assert_follows(Kind::Service, services, |store| store.services_at([10, 96, 0, 9].into()).count());

        let autoscalers = ["coredns", "web"].map(|it| json!({"spec": {"scaleTargetRef": {"name": it}}}));
        let target = Key::new(Kind::Deployment, "kube-system", "coredns");
        assert_follows(Kind::HorizontalPodAutoscaler, autoscalers, |store| {
            store.autoscalers_of(&target).count()
        });

        let classes = [true, false].map(|it| json!({"globalDefault": it}));
        assert_follows(Kind::PriorityClass, classes, |store| store.default_classes().count());
    }
}

//! Holds the objects, with an index for the look-ups that would otherwise be quadratic.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use get_size2::GetSize;
use imbl::{OrdMap, OrdSet};

use super::Undone;
use super::evidence::Evidence;
use super::pod::Pod;
use super::pod_spec::PodSpec;
use super::port::Protocol;
use super::program::Program;
use super::rbac::{Binding, Role};
use super::workload::Workload;
use super::{Key, Kind, Labels, Object, Operator, Scope, Selector};

/// Past this many, a tenant's object that is left out is remembered only by its kind and namespace.
const MAX_LEFT_OUT: usize = 1_000;

/// Cloning a store copies nothing, and a change to the clone copies only a path through its trees.
#[derive(Clone, Default)]
pub struct Store {
    objects: OrdSet<ByKey>,
    /// Terms are kept only as hashes, so what a look-up finds are candidates, to be checked. `None` sorts first,
    /// and is where a look-up starts.
    index: OrdSet<(u64, Option<ByKey>)>,
    /// One bit for each kind that could not be read.
    unknown: u64,
    /// The objects that exist but were not kept, and whether the DNS path may depend on each. A key with no name
    /// stands for any number of objects in its namespace.
    left_out: OrdMap<Key, bool>,
    /// The address with which each Service of port 53/UDP was first seen. It outlives the Service.
    first_addresses: Arc<Vec<(Key, IpAddr)>>,
    undone: Arc<Vec<Undone>>,
    /// `None` until it has been gathered.
    evidence: Option<Arc<Evidence>>,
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
    /// A pod, by a hash that the pods which can share its spec have too.
    SharedSpec(u64),
    /// A workload with no owner, by a program that its pods run.
    Runs(Program),
}

const MAX_FIRST_ADDRESSES: usize = 64;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
static NO_SPEC: LazyLock<Arc<PodSpec>> = LazyLock::new(Arc::default);

impl Store {
    pub fn insert(&mut self, object: impl Into<Arc<Object>>) {
        self.insert_compacted(self.compacted(object.into()));
    }

    pub(super) fn insert_compacted(&mut self, object: Arc<Object>) {
        if object.is_too_large() {
            return self.leave_out(&object.key, true);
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
        self.objects.insert(ByKey(object));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        self.left_out.remove(key);
        let removed = self.objects.remove(key)?;
        for hash in hashes(&removed.0).chain(ways_to_adopt(&removed.0).into_iter().flatten()) {
            self.index.remove(&(hash, Some(removed.clone())));
        }
        Some(removed.0)
    }

    pub fn has_evidence(&self) -> bool {
        self.evidence.is_some()
    }

    pub fn evidence(&self) -> &Evidence {
        static NONE: LazyLock<Evidence> = LazyLock::new(Evidence::default);
        self.evidence.as_deref().unwrap_or(&NONE)
    }

    pub fn set_evidence(&mut self, evidence: Evidence) {
        self.evidence = Some(Arc::new(evidence));
    }

    pub fn undone(&self) -> &[Undone] {
        &self.undone
    }

    pub fn set_undone(&mut self, undone: Vec<Undone>) {
        self.undone = Arc::new(undone);
    }

    /// The address that each DNS Service first had, in the order in which the Services were seen.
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

    /// Most of a cluster's objects are pods and old ReplicaSets, so pods share their specs and idle ReplicaSets have none.
    pub(super) fn compacted(&self, object: Arc<Object>) -> Arc<Object> {
        if object.is_owned()
            && object.workload().is_some_and(|it| it.replicas == 0 || object.key.kind == Kind::Job)
        {
            let without_spec = |workload: &mut Workload| workload.spec = Arc::clone(&NO_SPEC);
            return Arc::unwrap_or_clone(object).edited(without_spec).into();
        }
        let Some((hash, own)) = spec_hash(&object).zip(object.pod()) else { return object };
        let siblings = self.find(Term::SharedSpec(hash)).filter_map(Object::pod).take(8).map(|pod| &pod.spec);
        let shared = siblings.into_iter().find(|spec| !object.is_trimmed || **spec == own.spec).cloned();
        let share = |pod: &mut Pod| match shared {
            Some(shared) => pod.spec = shared,
            None => Arc::make_mut(&mut pod.spec).generalize(),
        };
        Arc::unwrap_or_clone(object).edited(share).into()
    }

    /// The bytes that keeping a compacted object adds to the store.
    pub(super) fn added_weight(object: &Object) -> usize {
        let spec = object.pod().map(|pod| &pod.spec).or(object.workload().map(|workload| &workload.spec));
        let shared = spec.filter(|spec| Arc::strong_count(spec) > 1).map_or(0, |spec| (**spec).get_size());
        object.weight().saturating_sub(shared) + (1 + hashes(object).count()) * 2 * size_of::<(u64, ByKey)>()
    }

    /// Records whether objects of this kind could be read. If not, their absence proves nothing.
    pub fn set_known(&mut self, kind: Kind, is_known: bool) {
        self.unknown = self.unknown & !(1 << kind as u32) | u64::from(!is_known) << kind as u32;
    }

    pub fn can_read(&self, kind: Kind) -> bool {
        self.unknown >> kind as u32 & 1 == 0
    }

    /// Whether the store has every object of this kind that the DNS path may depend on.
    pub fn knows(&self, kind: Kind) -> bool {
        self.can_read(kind) && self.missed().all(|key| key.kind != kind)
    }

    /// Whether the store has every object of this kind in a namespace.
    pub fn knows_all_in(&self, kind: Kind, namespace: &str) -> bool {
        let next = self.left_out.get_next(&Key::new(kind, namespace, ""));
        self.can_read(kind) && next.is_none_or(|(key, _)| key.kind != kind || key.namespace != namespace)
    }

    /// Whether the object is known not to exist.
    pub fn lacks(&self, key: &Key) -> bool {
        self.can_read(key.kind) && self.get(key).is_none() && !self.left_out.contains_key(key)
    }

    /// Records that an object exists but is not kept, and whether the DNS path may depend on it.
    pub fn leave_out(&mut self, key: &Key, may_matter: bool) {
        self.remove(key);
        let is_named = key.kind.scope() != Scope::AllNamespaces || self.left_out.len() < MAX_LEFT_OUT;
        self.left_out
            .insert(Key::new(key.kind, &key.namespace, if is_named { &key.name } else { "" }), may_matter);
    }

    pub fn left_out(&self) -> impl Iterator<Item = &Key> {
        self.left_out.keys()
    }

    /// The objects that are left out though the DNS path may depend on them.
    pub fn missed(&self) -> impl Iterator<Item = &Key> {
        self.left_out.iter().filter(|(_, may_matter)| **may_matter).map(|(key, _)| key)
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.objects.get(key).map(|entry| &*entry.0)
    }

    pub fn named(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        self.get(&Key::new(kind, namespace, name))
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.starting_at(Key::new(kind, "", ""))
    }

    pub fn in_namespace<'s>(&'s self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'s Object> {
        self.starting_at(Key::new(kind, namespace, "")).take_while(move |it| it.key.namespace == namespace)
    }

    /// Returns every Service that has port 53/UDP, and possibly other objects.
    pub fn dns_candidates(&self) -> impl Iterator<Item = &Object> {
        self.find(Term::DnsPort)
    }

    /// Returns every ownerless workload that runs this program, and possibly other objects, in order of key.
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

    /// Returns a superset of [`Self::selected`]. If the selector names no value, every object is a candidate.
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

    /// Returns the workloads of this kind whose selectors match `orphan`, and possibly other objects.
    pub fn adopters<'s>(&'s self, kind: Kind, orphan: &'s Object) -> impl Iterator<Item = &'s Object> {
        let pairs = orphan.labels.pairs().chain([""]);
        pairs.flat_map(move |pair| self.find(Term::Adopts(kind, &orphan.key.namespace, pair)))
    }

    /// The ClusterRoleBindings that name this user or group.
    pub fn bindings<'s>(&'s self, subject: &str) -> impl Iterator<Item = (&'s Object, &'s Binding)> {
        let bindings = self.find(Term::Subject(subject)).filter_map(|it| Some((it, it.facts::<Binding>()?)));
        bindings.filter(move |(_, binding)| binding.names(subject))
    }

    /// The objects of `start`'s kind, in order, from `start` on.
    fn starting_at(&self, start: Key) -> impl Iterator<Item = &Object> + use<'_> {
        let kind = start.kind;
        self.objects.range(start..).map(|entry| &*entry.0).take_while(move |object| object.key.kind == kind)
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

    /// Looks up the rarest of `labels`, so that many selectors which share one common label do not take quadratic time.
    fn narrowest<'s, 't>(
        &'s self,
        labels: &'t Labels,
        term: &dyn Fn(&'t str) -> Term<'t>,
    ) -> impl Iterator<Item = &'s Object> + use<'s> {
        let mut rivals: Vec<_> = labels.pairs().map(|pair| (pair, self.find(term(pair)))).collect();
        // Each round takes one candidate from each label, so the rarest label runs out first.
        let mut rarest = None;
        while rarest.is_none() && !rivals.is_empty() {
            rarest = rivals.iter_mut().find_map(|(pair, rest)| rest.next().is_none().then_some(*pair));
        }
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
    let containers = object
        .workload()
        .filter(|_| !object.is_owned())
        .map_or(&[][..], |workload| &workload.spec.containers);
    let programs = Program::ALL.into_iter().filter(|program| containers.iter().any(|it| program.runs_in(it)));
    service
        .into_iter()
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
        .chain(spec_hash(object).map(Term::SharedSpec))
        .map(|term| HASHER.hash_one(term))
}

/// Returns alternative sets of index terms. Any orphan that the workload would adopt has a term in each set.
fn ways_to_adopt(object: &Object) -> Vec<Vec<u64>> {
    let Some(selector) = object.workload().map(|it| &it.selector).filter(|it| !it.is_empty()) else {
        return Vec::new();
    };
    let term = |pair: &str| HASHER.hash_one(Term::Adopts(object.key.kind, &object.key.namespace, pair));
    let listed = selector.match_expressions.iter().filter(|it| it.operator == Operator::In);
    let listed =
        listed.map(|it| it.values.iter().map(|value| term(&format!("{}={value}", it.key))).collect());
    let ways: Vec<_> = listed.chain(selector.match_labels.pairs().map(|pair| vec![term(pair)])).collect();
    if ways.is_empty() { vec![vec![term("")]] } else { ways }
}

/// Trimmed pods share a spec if theirs are equal. Other pods share one if they are of one revision, which built-in
/// controllers give a label. For other controllers, the images and ConfigMaps have to tell.
fn spec_hash(object: &Object) -> Option<u64> {
    let spec = &object.pod()?.spec;
    if object.is_trimmed {
        let ports: Vec<_> = spec.ports().map(|port| port.container_port).collect();
        return Some(HASHER.hash_one((&spec.priority_class_name, spec.requests().0, spec.limits().0, ports)));
    }
    let controller = object.controller.as_ref()?;
    let labels = ["pod-template-hash", "controller-revision-hash"].map(|label| object.labels.get(label));
    let config_maps = spec.volumes.iter().filter_map(|volume| Some(&*volume.config_map.as_ref()?.name));
    let contents: Vec<_> =
        spec.containers.iter().map(|container| &*container.image).chain(config_maps).collect();
    Some(HASHER.hash_one((&object.key.namespace, &controller.kind, &controller.name, labels, contents)))
}

/// If two objects have the same key, the later is kept.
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

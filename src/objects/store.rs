//! Holds the objects, indexed so that no question costs more in a large cluster than in a small one.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use imbl::OrdSet;
use parking_lot::Mutex;

use super::node::{Node, Taint};
use super::pod::Pod;
use super::pod_spec::PodSpec;
use super::port::Protocol;
use super::program::Program;
use super::rbac::{Binding, Role};
use super::workload::Workload;
use super::{Key, Kind, Labels, Object, Operator, Selector, Text};

/// Cloning it copies nothing, and a change to the clone copies only a path through its trees.
#[derive(Clone, Default)]
pub struct Store {
    objects: OrdSet<ByKey>,
    /// Terms are kept only as hashes, so what a look-up finds are candidates, to be checked. `None` sorts first,
    /// and is where a look-up starts.
    index: OrdSet<(u64, Option<ByKey>)>,
    unknown: [bool; Kind::ALL.len()],
    /// Where the last search for a node ended, and so where the next one starts.
    last_node: Arc<Mutex<Text>>,
    /// The addresses of the Services with port 53/UDP that were removed or replaced, the latest last.
    former_addresses: Arc<Vec<(Key, IpAddr)>>,
}

#[derive(Clone, Copy, Hash)]
enum Term<'a> {
    /// A Service with port 53/UDP, in any namespace.
    DnsPort,
    /// A possible provider, by namespace and one label of its pods.
    Provider(&'a str, &'a str),
    /// A pod, or a ClusterRole that may grant something, by its kind, its namespace and one of its labels.
    Label(Kind, &'a str, &'a str),
    /// A workload, by its kind, its namespace and the label of its selector that is likeliest to be its own.
    Adopts(Kind, &'a str, &'a str),
    /// A ClusterRoleBinding, by one subject.
    Subject(&'a str),
    /// A Node whose control-plane taint has a value, which few have.
    ValuedTaint,
    /// A controlled pod, by the hash of what its revision is told by.
    Revision(u64),
    /// A workload with no owner, by a program that its pods run.
    Runs(Program),
}

const MAX_FORMER_ADDRESSES: usize = 64;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl Store {
    pub fn insert(&mut self, object: impl Into<Arc<Object>>) {
        let object = self.compacted(object.into());
        self.remove(&object.key);
        for hash in hashes(&object) {
            self.index.insert((hash, Some(ByKey(Arc::clone(&object)))));
        }
        self.objects.insert(ByKey(object));
    }

    pub fn remove(&mut self, key: &Key) {
        let Some(removed) = self.objects.remove(key) else { return };
        for hash in hashes(&removed.0) {
            self.index.remove(&(hash, Some(removed.clone())));
        }
        let service = removed.0.service().filter(|service| service.dns_target(Protocol::Udp).is_some());
        for entry in service.iter().flat_map(|service| service.addresses()).map(|it| (key.clone(), it)) {
            let former = Arc::make_mut(&mut self.former_addresses);
            former.retain(|other| *other != entry);
            former.push(entry);
            former.drain(..former.len().saturating_sub(MAX_FORMER_ADDRESSES));
        }
    }

    /// The addresses that a Service has had while this store has known it, the latest last.
    pub fn former_addresses(&self, service: &Key) -> impl Iterator<Item = IpAddr> {
        self.former_addresses.iter().filter(move |(key, _)| key == service).map(|(_, address)| *address)
    }

    /// Inserts the object, or with `None` removes it.
    pub fn set(&mut self, key: &Key, object: Option<Arc<Object>>) {
        match object {
            Some(object) => self.insert(object),
            None => self.remove(key),
        }
    }

    /// Most of a cluster's objects are pods and old ReplicaSets. One spec is kept for each revision that runs.
    fn compacted(&self, object: Arc<Object>) -> Arc<Object> {
        static NO_SPEC: LazyLock<Arc<PodSpec>> = LazyLock::new(Arc::default);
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
        !self.unknown[kind as usize]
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

    /// At least every Service that has port 53/UDP.
    pub fn dns_candidates(&self) -> impl Iterator<Item = &Object> {
        self.find(Term::DnsPort)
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

    /// The pods, or the ClusterRoles that may grant something, that a selector matches.
    pub fn selected<'s>(&'s self, kind: Kind, namespace: &str, selector: &Selector) -> Vec<&'s Object> {
        let matches = |object: &&Object| selector.matches(&object.labels);
        let listed = selector.match_expressions.iter().find(|it| it.operator == Operator::In);
        if !selector.match_labels.is_empty() {
            self.labelled(kind, namespace, &selector.match_labels).filter(matches).collect()
        } else if let Some(listed) = listed {
            let labels: Vec<_> = listed.values.iter().map(|value| Labels::one(&listed.key, value)).collect();
            labels.iter().flat_map(|label| self.labelled(kind, namespace, label)).filter(matches).collect()
        } else {
            self.in_namespace(kind, namespace).filter(matches).collect()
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
        bindings.filter(move |(_, binding)| binding.subjects.iter().any(|named| named == subject))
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
        let Some(found) = self.starting_at(start.clone()).chain(earlier).find(|node| test(node)) else {
            return false;
        };
        self.last_node.lock().clone_from(&found.key.name);
        true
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
        let hash = HASHER.hash_one(term);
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
    let is_selectable = kind == Kind::Pod || object.facts().is_some_and(Role::may_grant);
    let subjects = object.facts::<Binding>().into_iter().flat_map(|binding| &binding.subjects);
    let containers = object.workload().map_or(&[][..], |workload| &workload.spec.containers);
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
        .chain(object.workload().map(|it| Term::Adopts(kind, namespace, telling_label(&it.selector))))
        .chain(subjects.map(|subject| Term::Subject(subject)))
        .chain(object.facts().and_then(|node: &Node| node.valued_taints().next()).map(|_| Term::ValuedTaint))
        .chain(revision(object).map(Term::Revision))
        .map(|term| HASHER.hash_one(term))
}

/// Labels are in key order, and `pod-template-hash` comes after the usual ones. Empty if there is none.
fn telling_label(selector: &Selector) -> &str {
    selector.match_labels.pairs().last().unwrap_or_default()
}

/// Built-in controllers label each revision. For the others, the images and ConfigMaps have to tell.
fn revision(object: &Object) -> Option<u64> {
    let (spec, controller) = (&object.pod()?.spec, object.controller.as_ref()?);
    let labels = ["pod-template-hash", "controller-revision-hash"].map(|label| object.labels.get(label));
    let config_maps = spec.volumes.iter().filter_map(|volume| Some(&volume.config_map.as_ref()?.name));
    let contents: Vec<_> =
        spec.containers.iter().map(|container| &container.image).chain(config_maps).collect();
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

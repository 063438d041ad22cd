//! What the rules about the next pod share.

use crate::dns::{Provider, Server};
use crate::objects::node::Node;
use crate::objects::pod_spec::{Container, PodSpec};
use crate::objects::{Kind, Object, Store};
use crate::rules::{Certainty, Context, Source};

/// How many faults one rule reports for one provider. A spec can hold thousands of containers with the same fault.
pub const MAX_FAULTS: usize = 20;

/// The specs that running providers make pods from, unless the writes bear only on where pods run or what they reach.
pub fn templates<'a>(context: &Context<'a>) -> impl Iterator<Item = Server<'a>> + use<'a> {
    let is_moot = !context.writes.is_empty()
        && !context.writes_any(|kind| kind != Kind::Node && !kind.is_network_policy());
    context.pod_sources().filter(move |server| !is_moot && server.provider.is_running())
}

/// Whether to speak of what may well work, and cannot be checked. That is so when a provider changes, and when half
/// of its pods are not Ready. A first install is its distribution's own work, and Ready pods settle the doubt.
pub fn doubts(context: &Context<'_>, provider: &Provider<'_>) -> bool {
    if !context.writes.is_empty() {
        return context.before.is_none() || context.former(provider).is_some();
    }
    let ready = provider.object.workload().map_or(0, |it| it.status.ready).max(provider.ready());
    context.source == Source::Cluster && ready <= provider.wanted() / 2
}

/// The cluster's minor release, going by a few of its kubelets. With none to go by, it is taken to be the newest.
pub fn minor_release(store: &Store) -> u32 {
    some_nodes(store).filter_map(|node| node.minor_release).max().map_or(u32::MAX, u32::from)
}

/// How sure it is that a capability which is spelt with `CAP_` is not granted. CRI-O takes that spelling.
pub fn cap_prefix_is_ignored(store: &Store) -> Certainty {
    let runs_containerd = some_nodes(store).map(|node| node.runs_containerd).min() == Some(true);
    if runs_containerd { Certainty::Presumed } else { Certainty::Likely }
}

fn some_nodes(store: &Store) -> impl Iterator<Item = &Node> {
    const SAMPLED_NODES: usize = 64;
    store.all(Kind::Node).take(SAMPLED_NODES).filter_map(Object::facts)
}

/// Each container, paired with its path in the spec.
pub fn containers(spec: &PodSpec) -> impl Iterator<Item = (ContainerPath, &Container)> {
    let paths = |count, is_init| (0..count).map(move |index| ContainerPath { is_init, index });
    paths(spec.containers.len(), false)
        .chain(paths(spec.init_containers.len(), true))
        .zip(spec.all_containers())
}

#[derive(Clone, Copy)]
pub struct ContainerPath {
    pub is_init: bool,
    pub index: usize,
}

impl ContainerPath {
    pub fn field(self, name: &str) -> String {
        format!("{}.{}.{name}", if self.is_init { "initContainers" } else { "containers" }, self.index)
    }
}

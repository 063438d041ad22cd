//! Whom a policy's peers take in, at a cost that grows with the peers and the cluster, and not with their product.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::net::IpAddr;

use foldhash::HashSet;

use crate::dns::DnsService;
use crate::objects::namespace::NAME_LABEL;
use crate::objects::network_policy::{IpBlock, Peer};
use crate::objects::{Kind, Labels, Selector, Store};
use crate::rules::Context;

/// Selectors that name no value, or that overlap, are compared with namespaces this many times at most.
const MAX_COMPARISONS: usize = 100_000;

/// Whether `peer`, in a policy of the namespace `home`, takes in pods with these labels in `namespace`.
pub fn takes_in(context: &Context<'_>, peer: &Peer, home: &str, namespace: &str, labels: &Labels) -> bool {
    let selects_namespace = |selector: &Selector| selector.matches(&labels_of(context.store, namespace));
    selects_pods(peer, labels)
        && peer.namespace_selector.as_ref().map_or(home == namespace, selects_namespace)
}

fn selects_pods(peer: &Peer, labels: &Labels) -> bool {
    peer.ip_block.is_none() && peer.pod_selector.as_ref().is_none_or(|selector| selector.matches(labels))
}

fn labels_of<'s>(store: &'s Store, namespace: &str) -> Cow<'s, Labels> {
    match store.named(Kind::Namespace, "", namespace) {
        Some(stored) => Cow::Borrowed(&stored.labels),
        None => Cow::Owned(Labels::one(NAME_LABEL, namespace)),
    }
}

/// The namespaces whose pods none of `peers` takes in. `None` if that would take too long to tell.
pub fn shut_out<'a>(
    context: &Context<'a>,
    home: &'a str,
    peers: impl Iterator<Item = &'a Peer>,
) -> Option<BTreeSet<&'a str>> {
    let store = context.path.store;
    let names = store.all(Kind::Namespace).map(|namespace| namespace.key.name.as_str());
    let mut out: HashSet<_> = names.chain(["default", home]).collect();
    let mut comparisons = 0;
    // A state that is made of manifests may lack these two.
    let assumed = ["default", home].map(|name| (name, labels_of(store, name)));
    for peer in peers.filter(|peer| selects_pods(peer, &Labels::NONE)) {
        let Some(selector) = &peer.namespace_selector else {
            out.remove(home);
            continue;
        };
        for (name, _) in assumed.iter().filter(|(_, labels)| selector.matches(labels)) {
            out.remove(name);
        }
        let candidates = store.candidates(Kind::Namespace, "", selector);
        comparisons += candidates.len();
        for namespace in candidates.into_iter().filter(|it| selector.matches(&it.labels)) {
            out.remove(namespace.key.name.as_str());
        }
        if out.is_empty() {
            break;
        } else if comparisons > MAX_COMPARISONS {
            return None;
        }
    }
    Some(out.into_iter().collect())
}

/// The addresses of a Service and of its pods.
pub struct Addresses {
    service: Vec<IpAddr>,
    /// These are sorted, so that a block can search them.
    pods: Vec<IpAddr>,
}

impl Addresses {
    pub fn of<'a>(context: &Context<'a>, service: &DnsService<'a>) -> Self {
        let mut pods: Vec<_> = service.pods(context.path.store).filter_map(|it| it.pod()?.address).collect();
        pods.sort_unstable();
        Self { service: service.addresses().collect(), pods }
    }

    pub fn has_service_in(&self, block: &IpBlock) -> bool {
        self.service.iter().any(|address| block.holds_any(&[*address]))
    }

    /// Whether the peer is a block that holds the cluster's pods, going by the addresses that are known.
    pub fn has_pod_in(&self, peer: &Peer) -> bool {
        peer.ip_block.as_ref().is_some_and(|block| block.is_everything() || block.holds_any(&self.pods))
    }
}

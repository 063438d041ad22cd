//! What a rule is given.

use std::ops::Deref;

use crate::dns::{DnsPath, Provider, Server};
use crate::objects::workload::Rollout;
use crate::objects::{Key, Kind, Write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// A whole cluster, where what is absent is missing.
    Cluster,
    /// Files, which may be a part of the whole.
    Manifests,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub path: &'a DnsPath<'a>,
    pub source: Source,
    /// The writes being judged, in the state before them as in the state after. None in an audit.
    pub writes: &'a [Write],
    /// In the state after the writes, the path before them: for what is a fault only as a change.
    pub before: Option<&'a DnsPath<'a>>,
}

impl<'a> Deref for Context<'a> {
    type Target = DnsPath<'a>;

    fn deref(&self) -> &DnsPath<'a> {
        self.path
    }
}

impl<'a> Context<'a> {
    /// The servers in which the writes can cause a fault. No write to a workload changes a pod that runs, and
    /// pods that the same writes replace need nothing more.
    pub fn servers(&self) -> impl Iterator<Item = Server<'a>> + use<'a> {
        let spares_pods = !self.writes.is_empty() && !self.writes_any(|kind| !kind.is_workload());
        let context = *self;
        self.path.servers().filter(move |it| it.is_next || !(spares_pods || context.rolls_out(it.provider)))
    }

    /// The template of each provider.
    pub fn next_pods(&self) -> impl Iterator<Item = Server<'a>> + use<'a> {
        self.path.servers().filter(|server| server.is_next)
    }

    pub fn write_to(&self, key: &Key) -> Option<&'a Write> {
        self.writes.iter().find(|write| write.key == *key)
    }

    pub fn writes_any(&self, kind: impl Fn(Kind) -> bool) -> bool {
        self.writes.iter().any(|write| kind(write.key.kind))
    }

    /// This provider as it was before the writes.
    pub fn former(&self, provider: &Provider<'_>) -> Option<&'a Provider<'a>> {
        self.before?.providers().find(|former| former.identity == provider.identity)
    }

    /// Whether the writes start a rollout of this owner that leaves its Service without a Ready pod until a new one is.
    pub fn stops_every_pod(&self, owner: &Key) -> bool {
        self.services.iter().any(|service| {
            let provider = service.running().find(|provider| provider.identity == *owner);
            provider.is_some_and(|it| {
                self.rolls_out(it) && it.stops_old_pods_first() && it.ready() == service.endpoints()
            })
        })
    }

    /// Whether the writes make its controller replace pods that serve.
    pub fn rolls_out(&self, provider: &Provider<'_>) -> bool {
        let former = self.former(provider).and_then(|former| former.object.workload());
        former.zip(provider.object.workload()).is_some_and(|(old, new)| {
            let resumes = old.rollout == Rollout::Manual && !provider.earlier.is_empty();
            new.rollout != Rollout::Manual && provider.ready() > 0 && (resumes || !old.has_same_template(new))
        })
    }
}

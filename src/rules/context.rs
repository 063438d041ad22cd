//! What a rule is given.

use std::ops::Deref;

use crate::dns::{DnsPath, Provider, Server, Transition, Trigger};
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
    /// The path before the writes, for rules about a change. It is set only when the state after them is checked.
    pub before: Option<&'a DnsPath<'a>>,
    pub transition: &'a Transition,
}

impl<'a> Deref for Context<'a> {
    type Target = DnsPath<'a>;

    fn deref(&self) -> &DnsPath<'a> {
        self.path
    }
}

impl<'a> Context<'a> {
    /// The servers that bear on the writes. An earlier revision does not if the writes replace its pods, or if they are
    /// only to workloads, which changes no pod that runs.
    pub fn servers(&self) -> impl Iterator<Item = Server<'a>> + use<'a> {
        let only_workloads = !self.writes.is_empty() && !self.writes_any(|kind| !kind.is_workload());
        let context = *self;
        self.path.servers().filter(move |server| {
            let is_replaced = context
                .transition
                .stop_of(&server.provider.identity)
                .is_some_and(|it| it.trigger == Trigger::Rollout);
            server.is_next || context.is_started_again(*server) || !(only_workloads || is_replaced)
        })
    }

    /// The servers that new pods are made from: each template, and an earlier revision that is not being rolled out.
    pub fn pod_sources(&self) -> impl Iterator<Item = Server<'a>> + use<'a> {
        let context = *self;
        self.servers().filter(move |server| context.makes_pods(*server))
    }

    pub fn makes_pods(&self, server: Server<'_>) -> bool {
        server.is_next
            || self.is_started_again(server)
            || (server.outlasts_template && server.provider.is_held())
    }

    /// Whether the writes remove a pod that comes back with this earlier revision's spec.
    fn is_started_again(&self, server: Server<'_>) -> bool {
        let stop = self.transition.stop_of(&server.provider.identity);
        server.outlasts_template && stop.is_some_and(|stop| !stop.is_replaced_from_template)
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
}

//! Half of a move: a write that moves a reference where a mistake would remove it, and whose harm waits for a restart.
//!
//! The webhook cannot see the next write of a set. It lets these halves pass, and judges the restart in its turn.

use foldhash::HashSet;

use crate::dns::{DnsPath, Provider};
use crate::objects::rbac::{self, Binding};
use crate::objects::{Key, Kind, Object, Write};
use crate::rules::{Basis, Fault, missing_dependency, second_provider};

/// What is known of the other writes of the set that a request belongs to.
#[derive(Clone, Copy, Default)]
pub struct Set<'a> {
    /// The request is the dry run of one object of an apply, whose other objects are not stored yet.
    pub is_dry_run: bool,
    /// The same user's write to this object was refused a moment ago.
    pub refused: Option<&'a Key>,
    /// The dry runs of an apply have just shown that these accounts are about to be created.
    pub announced: &'a [Key],
}

pub(super) struct Moves<'a> {
    pub writes: &'a [Write],
    pub after: &'a DnsPath<'a>,
    pub set: Set<'a>,
    /// The providers whose next pod cannot serve after the writes.
    pub broken_templates: HashSet<Key>,
    /// The providers that were left in the middle of a move before the writes.
    pub unfinished: HashSet<Key>,
}

impl Moves<'_> {
    /// Whether the writes start a move that a later write to the provider has to finish.
    pub fn start(&self, fault: &Fault) -> bool {
        let writes_corefile = self.writes.iter().any(|it| it.key.kind == Kind::ConfigMap);
        self.writes.iter().all(|write| write.key != fault.subject)
            && ((fault.basis == Basis::NewerRelease && writes_corefile)
                || (fault.cause == missing_dependency::MISSING_RIGHTS
                    && self.writes.iter().all(|write| self.rebinds(write, &fault.subject.namespace))))
    }

    /// Whether the write gives a binding to an account in `namespace` that is there and that nothing else runs as.
    fn rebinds(&self, write: &Write, namespace: &str) -> bool {
        let [old, new] = [&write.old, &write.new].map(|it| it.as_deref().and_then(Object::facts::<Binding>));
        let Some((old, new)) = old.zip(new) else { return false };
        let store = self.after.store;
        let is_in_use = |account: &Key| {
            let workloads = [Kind::Deployment, Kind::DaemonSet, Kind::StatefulSet];
            let mut workloads = workloads.into_iter().flat_map(|kind| store.in_namespace(kind, namespace));
            workloads.any(|it| it.workload().is_some_and(|it| it.spec.service_account() == account.name))
        };
        let stored = store.in_namespace(Kind::ServiceAccount, namespace).map(|account| &account.key);
        let announced = self.set.announced.iter().filter(|account| account.namespace == namespace);
        stored.chain(announced).any(|account| {
            let subject = rbac::user_name(namespace, &account.name);
            new.names(&subject) && !old.names(&subject) && !is_in_use(account)
        })
    }

    /// Whether only the pods that a healthy rollout is replacing still need what the writes take away.
    pub fn leaves_behind(&self, fault: &Fault) -> bool {
        let is_rolling = |provider: &Provider<'_>| {
            provider.identity == fault.owner
                && provider.is_running()
                && !provider.is_held()
                && provider.object.workload().is_some_and(|workload| !workload.status.is_stalled)
        };
        fault.revision.is_earlier
            && fault.basis == Basis::Dependency
            && !self.broken_templates.contains(&fault.owner)
            && self.after.providers().any(is_rolling)
    }

    /// Whether the writes create a sound provider beside others that are all on their way out.
    pub fn succeeds(&self, fault: &Fault) -> bool {
        let [Write { key, old: None, .. }] = self.writes else { return false };
        let is_leaving = |provider: &Provider<'_>| {
            // `kubectl replace --force --cascade=orphan` leaves the parts of a workload of the same name.
            let part = &provider.object.key;
            let is_orphan = part.kind.owners().contains(&key.kind)
                && provider.object.controller.is_none()
                && part.name.starts_with(&format!("{}-", key.name));
            is_orphan || self.unfinished.contains(&provider.identity)
        };
        let joined =
            self.after.services.iter().filter(|it| it.providers.iter().any(|it| it.identity == *key));
        fault.rule == second_provider::ID
            && !self.broken_templates.contains(key)
            && joined.clone().next().is_some()
            && joined.flat_map(|it| &it.providers).all(|it| it.identity == *key || is_leaving(it))
    }
}

/// Whether a stored fault is of the sort that the first half of a move leaves.
pub(super) fn is_unfinished(fault: &Fault) -> bool {
    fault.basis == Basis::NewerRelease || fault.cause == missing_dependency::MISSING_RIGHTS
}

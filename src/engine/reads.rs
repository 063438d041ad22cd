//! What to read live, for a verdict that memory alone cannot give.

use std::collections::BTreeSet;

use super::change::{Change, states};
use super::verdict::Verdict;
use crate::dns::DnsPath;
use crate::objects::{Key, Kind, Store};
use crate::policy::Policy;
use crate::rules::missing_dependency::MISSING_RIGHTS;

/// How many objects of one kind are read live. A DaemonSet has a pod on every node, so the cache is trusted for more.
const MAX_OBJECTS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    Get(Key),
    /// `labels` is a selector, or empty.
    List {
        kind: Kind,
        namespace: String,
        labels: String,
    },
}

/// The path's objects by name, before the changes and after them, so that the cost does not grow with the cluster.
/// Only to deny for the lack of something that could have any name does it list. What these reads bring may name
/// further objects, so ask again until nothing is new.
pub fn reads(store: &Store, policy: &Policy, changes: &[Change], verdict: &Verdict) -> BTreeSet<Read> {
    let written = changes.iter().filter_map(Change::key).filter(|key| !key.name.is_empty());
    let mut reads: BTreeSet<_> = written.clone().cloned().map(Read::Get).collect();
    let list = |kind, namespace: &str, labels| Read::List { kind, namespace: namespace.to_owned(), labels };
    let writes: Vec<_> = changes.iter().filter_map(|change| change.resolve(store)).collect();
    let (before, after) = states(store, &writes);
    for path in [&before, &after].map(|state| DnsPath::around(state, policy, &writes)) {
        reads.extend(
            Kind::ALL
                .into_iter()
                .flat_map(|kind| path.members(kind).into_iter().take(MAX_OBJECTS))
                .map(Read::Get),
        );
        for service in path.services.iter().filter(|service| !service.selector.is_empty()) {
            let pods: Vec<_> = service.pods(path.store).take(MAX_OBJECTS + 1).collect();
            if pods.len() <= MAX_OBJECTS {
                reads.extend(pods.into_iter().map(|pod| Read::Get(pod.key.clone())));
                let lacks_pods = verdict.is_denied() && service.endpoints() == 0;
                reads.extend(
                    lacks_pods.then(|| list(Kind::Pod, &service.key.namespace, service.selector.to_string())),
                );
            }
        }
    }
    if verdict.denials().any(|finding| finding.cause == MISSING_RIGHTS) {
        reads.insert(list(Kind::ClusterRoleBinding, "", String::new()));
        // A binding may be moving to an account that was created a moment ago.
        let homes = verdict.denials().filter(|it| it.cause == MISSING_RIGHTS).map(|it| &it.subject.namespace);
        let rebinds = writes.iter().any(|write| write.key.kind == Kind::ClusterRoleBinding);
        reads.extend(homes.filter(|_| rebinds).map(|home| list(Kind::ServiceAccount, home, String::new())));
    }
    let policies = written.filter(|key| key.kind.is_network_policy() && verdict.is_denied());
    reads.extend(policies.map(|key| list(key.kind, &key.namespace, String::new())));
    reads.retain(
        |read| !matches!(read, Read::Get(key) if key.kind.is_optional() && !store.can_read(key.kind)),
    );
    reads
}

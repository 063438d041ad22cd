//! The rights that a server needs, and those that its account has.

use foldhash::HashMap;

use super::revision::Revision;
use crate::corefile::{Release, Watches};
use crate::objects::rbac::{Rights, Role, account_names};
use crate::objects::{Key, Kind, Object, Store};

#[derive(Default)]
pub struct Needs {
    pub certain: Rights,
    pub likely: Rights,
}

pub fn needed(revision: &Revision<'_>) -> Needs {
    let needs = |certain, likely| Needs { certain, likely };
    let Some(coredns) = revision.coredns() else {
        let mut images = revision.spec.containers.iter().map(|it| it.image.name());
        let is_kube_dns = images.any(|image| image.contains("k8s-dns-kube-dns"));
        return if is_kube_dns { needs(Rights::SERVICES, Rights::ENDPOINTS) } else { Needs::default() };
    };
    if coredns.cache.is_some() {
        return Needs::default();
    }
    // The usual rights are assumed while the Corefile is missing, so that creating it is not blamed for needing them.
    let Some(watches) = coredns.report.as_ref().map_or(Some(Watches::USUAL), |report| report.watches) else {
        return Needs::default();
    };
    let base = Rights::SERVICES | Rights::NAMESPACES | if watches.pods { Rights::PODS } else { Rights::NONE };
    let base = base | if watches.service_imports { Rights::SERVICE_IMPORTS } else { Rights::NONE };
    match coredns.release {
        _ if !watches.endpoints => needs(base, Rights::NONE),
        Some(release) if release < Release::new(1, 8, 1) => needs(base | Rights::ENDPOINTS, Rights::NONE),
        Some(_) => needs(base | Rights::ENDPOINT_SLICES, Rights::NONE),
        None => needs(base, Rights::ENDPOINT_SLICES),
    }
}

#[derive(Default)]
pub struct Grants {
    pub rights: Rights,
    /// The bindings and roles that give any of them, or would if the role were there.
    pub through: Vec<Key>,
}

/// The rights in effect, through every binding of the account and its groups.
pub fn granted(store: &Store, account: &Key) -> Grants {
    let mut roles = Roles { store, known: HashMap::default(), granting: Vec::new(), looked_at: 0 };
    let mut grants = Grants::default();
    for subject in &account_names(&account.namespace, &account.name) {
        for (object, binding) in store.bindings(subject) {
            let role = Key::new(Kind::ClusterRole, "", &binding.role);
            let rights = store.get(&role).map(|role| roles.rights(role, 0));
            if rights != Some(Rights::NONE) {
                grants.rights = grants.rights | rights.unwrap_or_default();
                grants.through.extend([object.key.clone(), role]);
            }
        }
    }
    grants.through.append(&mut roles.granting);
    grants
}

/// Looks at each role once, however many bindings and aggregations lead to it.
struct Roles<'a> {
    store: &'a Store,
    known: HashMap<&'a str, Rights>,
    granting: Vec<Key>,
    looked_at: usize,
}

impl<'a> Roles<'a> {
    /// Past either, the rules that the controller manager has written into the aggregated role are believed.
    const MAX_DEPTH: usize = 8;
    const MAX_LOOKS: usize = 50_000;

    fn rights(&mut self, object: &'a Object, depth: usize) -> Rights {
        let Some(role) = object.facts::<Role>().filter(|role| role.may_grant()) else { return Rights::NONE };
        if let Some(known) = self.known.get(object.key.name.as_str()) {
            return *known;
        }
        let mut rights = role.rights;
        if !role.aggregates.is_empty() && depth < Self::MAX_DEPTH {
            // A role may select itself.
            self.known.insert(&object.key.name, Rights::NONE);
            rights = self.aggregated(role, depth).unwrap_or(role.rights);
        }
        self.known.insert(&object.key.name, rights);
        self.granting.extend((rights != Rights::NONE).then(|| object.key.clone()));
        rights
    }

    fn aggregated(&mut self, role: &Role, depth: usize) -> Option<Rights> {
        role.aggregates.iter().try_fold(Rights::NONE, |all, selector| {
            let candidates = (self.looked_at < Self::MAX_LOOKS)
                .then(|| self.store.candidates(Kind::ClusterRole, "", selector))?;
            self.looked_at += candidates.len();
            let parts = candidates.into_iter().filter(|part| selector.matches(&part.labels));
            Some(parts.fold(all, |all, part| all | self.rights(part, depth + 1)))
        })
    }
}

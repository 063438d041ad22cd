//! The cluster that `--base` describes. Its DNS is taken to be running, so what that needs and the files lack is
//! kept somewhere else.

use crate::dns::{DnsPath, rights};
use crate::engine::running;
use crate::manifests::Input;
use crate::objects::rbac::{Binding, Rights, Role, account_names};
use crate::objects::workload::Workload;
use crate::objects::{Key, Kind, List, Object, Store};
use crate::policy::Policy;

/// The replicas of a workload whose manifest leaves them to an autoscaler, which is usually set to keep two.
const AUTOSCALED_REPLICAS: u32 = 2;

pub fn state_of(base: &Input, input: &Input, policy: &Policy, notes: &mut Vec<String>) -> Store {
    let mut store: Store = base.manifests.values().map(|manifest| running(&manifest.object)).collect();
    for kind in Kind::ALL.into_iter().filter(|kind| !kind.is_workload()) {
        store
            .set_known(kind, base.manifests.keys().chain(input.manifests.keys()).any(|key| key.kind == kind));
    }
    add_built_ins(&mut store);
    let written = store.clone();
    let path = DnsPath::new(&written, policy);
    for manifest in autoscaled(&path).filter_map(|key| base.manifests.get(&key)) {
        if !manifest.sets("spec.replicas") {
            let scaled =
                manifest.object.clone().edited(|it: &mut Workload| it.replicas = AUTOSCALED_REPLICAS);
            store.insert(running(&scaled));
        }
    }
    for server in path.servers().filter(|server| server.provider.is_running()) {
        let account = server.service_account();
        let upstream = server.coredns().and_then(|it| it.cache.as_ref()?.upstream.clone());
        let config_maps = server.spec.config_maps().zip(server.config_maps());
        let required = config_maps.filter(|(source, _)| !source.optional).map(|(_, key)| key);
        for key in required.chain(server.classes()).chain(upstream).chain([account.clone()]) {
            if written.lacks(&key) && !input.manifests.contains_key(&key) {
                store.leave_out(&key, false);
            }
        }
        let granted = rights::granted(&written, &account).rights;
        let lacking = rights::needed(&server).certain.without(granted);
        if lacking == Rights::NONE
            || !written.knows(Kind::ClusterRole)
            || !written.knows(Kind::ClusterRoleBinding)
        {
            continue;
        } else if granted == Rights::NONE {
            store.set_known(Kind::ClusterRole, false);
            notes.push(format!(
                "the base grants {account} nothing, so permissions were not checked: add --live to check them"
            ));
        } else {
            grant(&mut store, format!("kept elsewhere for {account}"), &account, lacking);
        }
    }
    store
}

fn autoscaled(path: &DnsPath<'_>) -> impl Iterator<Item = Key> {
    let horizontal = path.horizontal_autoscalers().into_iter().map(|(_, target)| target);
    path.autoscalers().into_iter().flat_map(|autoscaler| autoscaler.targets).chain(horizontal)
}

/// Every API server creates a role and a binding for kube-dns, so no manifest has them.
pub fn add_built_ins(store: &mut Store) {
    const NAME: &str = "system:kube-dns";
    if store.named(Kind::ClusterRoleBinding, "", NAME).is_none()
        && store.named(Kind::ClusterRole, "", NAME).is_none()
    {
        grant(
            store,
            NAME.to_owned(),
            &Key::new(Kind::ServiceAccount, "kube-system", "kube-dns"),
            Rights::SERVICES | Rights::ENDPOINTS,
        );
    }
}

/// Stands in for a role and a binding that add to those in the files.
fn grant(store: &mut Store, name: String, account: &Key, rights: Rights) {
    let subjects = account_names(&account.namespace, &account.name).into_iter().take(1).collect();
    store.insert(Object::bare(
        Key::new(Kind::ClusterRole, "", &name),
        Role { rights, aggregates: List::default() },
    ));
    store.insert(Object::bare(
        Key::new(Kind::ClusterRoleBinding, "", &name),
        Binding { role: name.into(), subjects },
    ));
}

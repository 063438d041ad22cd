mod unread;

use super::example::{Example, Step};
use super::{Basis, Context, Fault, Rule};
use crate::dns::{Server, rights};
use crate::objects::rbac::Rights;
use crate::objects::service_account::ServiceAccount;
use crate::objects::{FieldPath, Key, Kind, Object};

const ID: &str = "missing-dependency";
/// The cause of a fault that any ClusterRoleBinding, of whatever name, could disprove.
pub const MISSING_RIGHTS: &str = "missing-rights";
/// How many faults are reported about one server's ConfigMaps. A volume can name tens of thousands of keys.
const MAX_FAULTS: usize = 100;

const EXAMPLE: Example =
    Example::new(Step::Delete(Kind::ConfigMap, "coredns"), Step::Delete(Kind::ConfigMap, "coredns-old"))
        .given(&[Step::Create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: coredns-old}")]);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The DNS pods lose a ConfigMap, ServiceAccount, permission or class that they need",
    explanation: "\
Running pods keep working for a while without these objects, so the outage comes at the next restart, long after its cause.

This rule denies a write that removes one of the following, or makes a provider depend on one that does not exist:

- a ConfigMap or a key in it, unless it is marked optional
- the ServiceAccount, or its token
- the PriorityClass or RuntimeClass
- permission to list and watch Services, Namespaces, EndpointSlices (Endpoints before CoreDNS 1.8.1) and, with `pods verified`, Pods
- for NodeLocal DNSCache, the Service that `-upstreamsvc` names

Permissions are calculated from all the ClusterRoleBindings of the ServiceAccount and its groups, including wildcards and aggregated
roles. A ConfigMap counts as in use as long as a Ready pod mounts it, even if the template no longer does.

It warns when:

- a dependency has not been created yet, as during a first install
- a dependency is missing in the dry run of an apply, because another object in that apply may provide it
- the write is half of a move: a binding goes to a new account, or only the pods that a rollout is replacing need the object
- a provider starts to need a Secret, a PersistentVolumeClaim, other storage or a host path, which dnsguard does not read

To rename or replace a dependency, create the new one, update the provider, and then delete the old one. Grant
a new permission before you set the image that needs it.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for server in context.servers() {
        check_config_maps(context, server, faults);
        faults.extend(missing_account(context, server));
        faults.extend(missing_token(context, server));
        if context.makes_pods(server) {
            faults.extend(missing_classes(context, server));
        }
        if server.is_next {
            faults.extend(unread::faults(context, server));
        }
        if context.store.knows(Kind::ClusterRole) && context.store.knows(Kind::ClusterRoleBinding) {
            check_rights(context, server, faults);
        }
        faults.extend(missing_upstream(context, server));
    }
}

fn missing(server: Server<'_>, cause: &'static str, what: String, field: &str) -> Fault {
    Fault::at_start(ID, server, cause)
        .detail(what)
        .basis(Basis::Dependency)
        .at_field(server.provider.pod_field(field))
}

fn outcome(server: Server<'_>) -> &'static str {
    if server.is_next {
        "without it, new DNS pods cannot start"
    } else {
        "without it, those pods cannot restart"
    }
}

fn check_config_maps(context: &Context<'_>, server: Server<'_>, faults: &mut Vec<Fault>) {
    let missing_key = |config_map: &Key, key: &str| {
        missing(server, "missing-key", format!("key {key} of {config_map}"), "volumes").at(config_map, FieldPath::Field("data".into())).says(
            format!("{server} needs the key \"{key}\" of {config_map}: {}.", outcome(server)),
            "Keep or add that key. To rename it, add the new key, point the provider at it, then remove the old one.",
        )
    };
    let found_before = faults.len();
    for (source, key) in server.spec.config_maps().zip(server.config_maps()).filter(|(source, key)| {
        !source.optional && (context.store.lacks(key) || context.store.get(key).is_some())
    }) {
        if faults.len() - found_before >= MAX_FAULTS {
            break;
        }
        let Some(config_map) = context.store.get(&key).and_then(Object::config_map) else {
            faults.push(missing(server, "missing-config-map", key.to_string(), "volumes").says(
                format!("{server} needs {key}: {}.", outcome(server)),
                "Keep or create that ConfigMap. To rename it, create the new one, point the provider at it, then delete the old one.",
            ));
            continue;
        };
        let absent = source.named_keys().filter(|wanted| !config_map.data.contains_key(*wanted));
        faults.extend(absent.take(MAX_FAULTS).map(|wanted| missing_key(&key, wanted)));
    }
    let corefile =
        server.coredns().filter(|coredns| coredns.is_missing).and_then(|coredns| coredns.path.as_deref());
    faults.extend(
        corefile.and_then(|path| server.origin(path)).map(|(config_map, key)| missing_key(&config_map, &key)),
    );
}

/// The Service whose address a node cache takes from its environment.
fn missing_upstream(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let upstream = server.coredns()?.cache.as_ref()?.upstream.as_ref()?;
    if server.is_next && server.spec.enable_service_links == Some(false) {
        let fault =
            missing(server, "missing-service-links", "service links".to_owned(), "enableServiceLinks");
        return Some(fault.basis(Basis::Defect).says(
            format!("{server} is not told the address of {upstream}, which its Corefile forwards to, so its pods cannot start."),
            "Remove `enableServiceLinks: false`, or write the Service's address in the Corefile.",
        ));
    }
    context.store.lacks(upstream).then(|| {
        missing(server, "missing-service", upstream.to_string(), "containers").says(
            format!("{server} forwards the cluster's names to {upstream}: without it, no Service's name resolves."),
            "Keep or create that Service, or name another in `-upstreamsvc`. To remove the cache, delete its DaemonSet first.",
        )
    })
}

fn missing_account(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let account = server.service_account();
    // The controller manager puts `default` back by itself.
    (account.name != "default" && context.store.lacks(&account)).then(|| {
        missing(server, "missing-account", account.to_string(), "serviceAccountName").says(
            format!("{server} runs as {account}: without it, DNS pods cannot be created or reach the API server."),
            "Keep or create that account. To change it, create the new one and bind it, point the provider at it, then \
             delete the old one.",
        )
    })
}

fn missing_classes(context: &Context<'_>, server: Server<'_>) -> Vec<Fault> {
    let absent = server.classes().filter(|key| context.store.lacks(key));
    let fault = |key: Key| {
        let field = if key.kind == Kind::PriorityClass { "priorityClassName" } else { "runtimeClassName" };
        missing(server, "missing-class", key.to_string(), field).says(
            format!("{server} needs {key}: without it, the API server refuses new DNS pods."),
            "Keep or create that class. To change a class, create one with a new name, point the provider at it, then \
             delete the old one.",
        )
    };
    absent.map(fault).collect()
}

/// A running pod already has its token, so only new pods are affected.
fn missing_token(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let account = server.service_account();
    let mounts_it = context
        .store
        .get(&account)
        .and_then(Object::facts::<ServiceAccount>)
        .is_none_or(|it| it.mounts_token);
    if !server.is_next
        || !server.spec.lacks_token(mounts_it)
        || rights::needed(&server).certain == Rights::NONE
    {
        return None;
    }
    const FIELD: &str = "automountServiceAccountToken";
    let fault = missing(server, "missing-token", "token".to_owned(), FIELD);
    let (fault, holder) = match server.spec.lacks_token(true) {
        true => (fault.basis(Basis::Defect), "the pod template".to_owned()),
        false => (fault.at(&account, FieldPath::Field(FIELD.into())), account.to_string()),
    };
    Some(fault.says(
        format!("{server} has no token for the API server, so its pods cannot start."),
        format!("Remove `{FIELD}: false` from {holder}, or mount a projected token at /var/run/secrets/kubernetes.io/serviceaccount."),
    ))
}

fn check_rights(context: &Context<'_>, server: Server<'_>, faults: &mut Vec<Fault>) {
    let (needs, account) = (rights::needed(&server), server.service_account());
    let lacking = (needs.certain | needs.likely).without(rights::granted(context.store, &account).rights);
    // Each right gets its own fault, so that restoring some is no new fault. The faults read alike, and are shown once.
    faults.extend(lacking.split().map(|right| {
        missing(server, MISSING_RIGHTS, right.to_string(), "serviceAccountName").likely_if(!needs.certain.includes(right)).says(
            format!("{server} cannot serve cluster names unless its account \"{}\" may {lacking}.", account.name),
            "Grant that through a ClusterRole and a ClusterRoleBinding first; then change the image or the account, or \
             remove the old grant.",
        )
    }));
}

#[cfg(test)]
mod tests;

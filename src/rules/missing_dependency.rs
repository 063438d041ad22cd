use foldhash::HashSet;

use super::{DnsService, FieldPath, Finding, Provider, Rule, Scene, broken_config, service_or_workload};
use crate::corefile::{Release, Watches};
use crate::objects::rbac::{Rights, account_names};
use crate::objects::{Body, Key, Kind, Object, View};

pub const ID: &str = "missing-dependency";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The provider loses its ConfigMap, a mounted key, its ServiceAccount or a right that it needs",
    explanation: "\
Running pods carry on for a while without these, so the outage comes at the next restart, far from its cause.

A write is denied when it takes away, or makes the provider need without having, a ConfigMap or key that is not marked optional, its
ServiceAccount or that account's token, or the right to list and watch what its release reads: Services, Namespaces, EndpointSlices
(Endpoints before CoreDNS 1.8.1) and, with `pods verified`, Pods. Rights are those in effect, through every ClusterRoleBinding of the
account and its groups, wildcards and aggregated roles. What is merely not there yet, as in a first install, is a warning.

To rename or replace one of them, create the new one, point the provider at it, then delete the old one. Grant a new right before
setting the image that needs it.",
    reads: |kind| service_or_workload(kind) || is_dependency(kind),
    check,
};

fn is_dependency(kind: Kind) -> bool {
    matches!(kind, Kind::ConfigMap | Kind::ServiceAccount | Kind::ClusterRole | Kind::ClusterRoleBinding)
}

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    for (service, provider) in scene.providers() {
        if scene.view.knows(Kind::ConfigMap) {
            check_config_maps(scene, provider, findings);
        }
        if scene.view.knows(Kind::ServiceAccount) {
            findings.extend(missing_account(scene, provider));
        }
        findings.extend(missing_token(scene, service, provider));
        if scene.view.knows(Kind::ClusterRole) && scene.view.knows(Kind::ClusterRoleBinding) {
            check_rights(scene, service, provider, findings);
        }
    }
}

fn check_config_maps(scene: &Scene<'_>, provider: &Provider<'_>, findings: &mut Vec<Finding>) {
    let name = &provider.object.key;
    for source in provider.workload.spec.config_maps().filter(|source| !source.optional) {
        let key = Key::new(Kind::ConfigMap, &name.namespace, &source.name);
        let Some(config_map) = scene.view.get(&key).and_then(Object::config_map) else {
            let fault = provider
                .fault(ID, key.to_string())
                .absence_of("ConfigMap")
                .at_field(provider.pod_field("volumes"));
            findings.push(fault.says(
                format!("{name} needs {key}: without it, new DNS pods cannot start."),
                "Keep or create that ConfigMap. To rename it, create the new one, point the provider at it, then delete the old one.",
            ));
            continue;
        };
        for wanted in source.named_keys().filter(|wanted| !config_map.data.contains_key(*wanted)) {
            findings.push(missing_key(provider, &key, wanted));
        }
    }
}

pub(super) fn missing_key(provider: &Provider<'_>, config_map: &Key, key: &str) -> Finding {
    provider.fault(ID, format!("key {key} of {config_map}")).absence_of("key").at(config_map, FieldPath::Field("data".into())).says(
        format!("{} needs the key \"{key}\" of {config_map}: without it, new DNS pods cannot start.", provider.object.key),
        "Keep or add that key. To rename it, add the new key, point the provider at it, then remove the old one.",
    )
}

fn missing_account(scene: &Scene<'_>, provider: &Provider<'_>) -> Option<Finding> {
    let name = &provider.object.key;
    let account = Key::new(Kind::ServiceAccount, &name.namespace, provider.workload.spec.service_account());
    // The controller manager puts `default` back by itself.
    (account.name != "default" && scene.view.get(&account).is_none()).then(|| {
        provider.fault(ID, account.to_string()).absence_of("ServiceAccount").at_field(provider.pod_field("serviceAccountName")).says(
            format!("{name} runs as {account}: without it, DNS pods cannot be created or reach the API server."),
            "Keep or create that account. To change it, create the new one and bind it, point the provider at it, then \
             delete the old one.",
        )
    })
}

fn missing_token(scene: &Scene<'_>, service: &DnsService<'_>, provider: &Provider<'_>) -> Option<Finding> {
    (provider.workload.spec.lacks_token() && needs(scene, service, provider).0 != Rights::NONE).then(|| {
        provider
            .fault(ID, "token")
            .absence_of("token")
            .at_field(provider.pod_field("automountServiceAccountToken"))
            .says(
                format!("{} has no token for the API server, so its pods cannot start.", provider.object.key),
                "Remove `automountServiceAccountToken: false`, or mount a projected token at \
             /var/run/secrets/kubernetes.io/serviceaccount.",
            )
    })
}

/// The rights that a provider is certain to need, and those that it is likely to.
fn needs(scene: &Scene<'_>, service: &DnsService<'_>, provider: &Provider<'_>) -> (Rights, Rights) {
    let Some(coredns) = broken_config::coredns(scene, service, provider) else {
        let mut images = provider.workload.spec.containers.iter().map(|it| it.image_name_and_tag().0);
        let is_kube_dns = images.any(|image| image.contains("k8s-dns-kube-dns"));
        return if is_kube_dns {
            (Rights::SERVICES, Rights::ENDPOINTS)
        } else {
            (Rights::NONE, Rights::NONE)
        };
    };
    // Until the Corefile is there the usual rights are assumed, or its arrival would bring in the need.
    let Some(watches) = coredns.report.as_ref().map_or(Some(Watches::USUAL), |report| report.watches) else {
        return (Rights::NONE, Rights::NONE);
    };
    let base = Rights::SERVICES | Rights::NAMESPACES | if watches.pods { Rights::PODS } else { Rights::NONE };
    match coredns.release {
        _ if !watches.endpoints => (base, Rights::NONE),
        Some(release) if release < Release::new(1, 8, 1) => (base | Rights::ENDPOINTS, Rights::NONE),
        Some(_) => (base | Rights::ENDPOINT_SLICES, Rights::NONE),
        None => (base, Rights::ENDPOINT_SLICES),
    }
}

fn check_rights(
    scene: &Scene<'_>,
    service: &DnsService<'_>,
    provider: &Provider<'_>,
    findings: &mut Vec<Finding>,
) {
    let name = &provider.object.key;
    let account = provider.workload.spec.service_account();
    let (certain, likely) = needs(scene, service, provider);
    let mut lacking = certain | likely;
    for binding in scene.view.bindings(&account_names(&name.namespace, account)).filter_map(Object::binding) {
        if lacking == Rights::NONE {
            return;
        }
        let role = scene.view.named(Kind::ClusterRole, "", &binding.role);
        lacking = lacking.without(role.map_or(Rights::NONE, |role| rights_of(scene.view, role)));
    }
    // One finding for each right, so that giving some back is no new fault. They read alike, and are shown once.
    findings.extend(lacking.split().map(|right| {
        let fault = provider.fault(ID, right.to_string()).absence_of("rights").warning_if(!certain.includes(right));
        fault.at_field(provider.pod_field("serviceAccountName")).says(
            format!("{name} cannot serve cluster names unless its account \"{account}\" may {lacking}."),
            "Grant that through a ClusterRole and a ClusterRoleBinding first; then change the image or the account, or \
             remove the old grant.",
        )
    }));
}

fn rights_of(view: View<'_>, object: &Object) -> Rights {
    let (mut rights, mut pending, mut seen) = (Rights::NONE, vec![object], HashSet::default());
    while let Some(object) = pending.pop() {
        let Some(role) = object.role() else { continue };
        if role.aggregates.is_empty() {
            rights = rights | role.rights;
        } else {
            let is_part =
                |part: &&Object| role.aggregates.iter().any(|selector| selector.matches(&part.labels));
            pending.extend(view.all(Kind::ClusterRole).filter(is_part).filter(|part| seen.insert(&part.key)));
        }
    }
    rights
}

/// Whether the writes take away anything that a provider uses, even if something else makes up for
/// it. That something may be gone already, so such a write is not admitted from memory.
pub fn takes_something_used(before: &Scene<'_>) -> bool {
    before.writes.iter().filter(|write| is_dependency(write.key.kind)).any(|write| {
        let Some(old) = write.old.as_deref() else { return false };
        write.new.as_deref().is_none_or(|new| shrinks(old, new))
            && before.providers().any(|(_, provider)| uses(before.view, provider, old))
    })
}

fn shrinks(old: &Object, new: &Object) -> bool {
    match (&old.body, &new.body) {
        (Body::ConfigMap(old), Body::ConfigMap(new)) => {
            old.data.keys().any(|key| !new.data.contains_key(key))
        }
        (Body::Binding(old), Body::Binding(new)) => {
            old.subjects.iter().any(|subject| !new.subjects.contains(subject))
        }
        (Body::Role(was), Body::Role(is)) => {
            !is.rights.includes(was.rights)
                || was.aggregates != is.aggregates
                || !new.labels.includes(&old.labels)
        }
        _ => false,
    }
}

fn uses(view: View<'_>, provider: &Provider<'_>, object: &Object) -> bool {
    let (spec, key) = (&provider.workload.spec, &object.key);
    let is_near = key.namespace == provider.object.key.namespace;
    let names = account_names(&provider.object.key.namespace, spec.service_account());
    match &object.body {
        Body::ConfigMap(_) => is_near && spec.config_maps().any(|source| source.name == key.name),
        Body::Binding(binding) => binding.subjects.iter().any(|subject| names.contains(subject)),
        Body::Role(role) if role.rights == Rights::NONE => false,
        Body::Role(_) => view.bindings(&names).filter_map(Object::binding).any(|binding| {
            let bound = view.named(Kind::ClusterRole, "", &binding.role).and_then(Object::role);
            binding.role == key.name || bound.is_some_and(|bound| !bound.aggregates.is_empty())
        }),
        _ => is_near && spec.service_account() == key.name,
    }
}

#[cfg(test)]
mod tests;

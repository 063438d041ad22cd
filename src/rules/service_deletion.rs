use super::{Finding, Rule, Scene, Source};
use crate::snapshot::{Key, Kind};

pub const ID: &str = "service-deletion";

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The DNS Service is deleted",
    explanation: "\
Every pod's `/etc/resolv.conf` holds the cluster IP of the DNS Service. Once the Service is gone no name resolves, and any other
Service may take that address, after which the installer cannot put it back.

The deletion is denied by any road and from anyone: by name, in a bulk delete, by the garbage collector after an owner has gone,
and by deleting the Service's namespace. Once a namespace is terminating, emptying it is not held up. In `audit`, a cluster with
no DNS Service at all has this fault.

To change the Service, edit it in place. This is the one rule that still holds while every replica of dnsguard is down.",
    reads: |kind| matches!(kind, Kind::Service | Kind::Namespace),
    check,
};

fn check(scene: &Scene<'_>, findings: &mut Vec<Finding>) {
    let is_deleted =
        |key: &Key| scene.write_to(key).is_some_and(|it| it.new.is_none()) && scene.view.get(key).is_none();
    for service in scene.services.iter().filter(|service| service.spec.is_some()) {
        let (key, namespace) = (service.key, Key::new(Kind::Namespace, "", &service.key.namespace));
        if is_deleted(key) {
            findings.push(Finding::error(ID, key, "deleted").says(
                format!(
                    "{key} is the address of cluster DNS: once it is deleted, no pod can resolve a name."
                ),
                "Leave it in place, and edit it if it has to change: another Service could take its IP.",
            ));
        } else if is_deleted(&namespace) {
            findings.push(Finding::error(ID, key, "namespace").says(
                format!("Deleting {namespace} deletes {key}, the address of cluster DNS: no pod could resolve a name."),
                "Leave the namespace in place, and delete only what you no longer need from it.",
            ));
        }
    }
    if scene.writes.is_empty() && scene.source == Source::Cluster && scene.view.knows(Kind::Service) {
        findings.extend(missing(scene));
    }
}

fn missing<'a>(scene: &'a Scene<'_>) -> impl Iterator<Item = Finding> + 'a {
    let discovered =
        scene.policy.services.is_empty() && scene.services.iter().any(|service| service.spec.is_some());
    scene.policy.named_services().filter(move |key| !discovered && scene.view.get(key).is_none()).map(|key| {
        Finding::error(ID, key, "missing").says(
            format!("{key} does not exist, so pods that were given its address cannot resolve a name."),
            "Create it with the cluster IP in the kubelets' clusterDNS setting, or name the real one in the policy's `services`.",
        )
    })
}

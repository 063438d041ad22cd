use super::example::{Example, Step};
use super::{Context, Fault, Rule, Source};
use crate::objects::{Key, Kind};

pub const ID: &str = "service-deletion";

const EXAMPLE: Example =
    Example::new(Step::Delete(Kind::Service, "kube-dns"), Step::Delete(Kind::Service, "metrics")).given(&[
        Step::Create(
            "apiVersion: v1\nkind: Service\nmetadata: {name: metrics}\nspec: {ports: [{port: 443}]}",
        ),
    ]);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The DNS Service is deleted",
    explanation: "\
Every pod's `/etc/resolv.conf` has the cluster IP of the DNS Service. If the Service is deleted, no name resolves. Another
Service can then be given that IP, and the installer can no longer recreate the DNS Service.

This rule denies the deletion however it is made: by name, as part of a collection, by the garbage collector after the
Service's owner is deleted, or by deleting its namespace. It does not block a namespace that is already terminating. It is
the only rule that still applies while every replica of dnsguard is down.

`audit` reports this fault for a cluster that has no DNS Service, with the IP to restore if it is known.

To change the Service, edit it in place.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    let is_deleted = |key: &Key| {
        context.write_to(key).is_some_and(|it| it.new.is_none()) && context.store.get(key).is_none()
    };
    for service in context.services.iter().filter(|service| service.spec.is_some()) {
        let (key, namespace) = (service.key, Key::new(Kind::Namespace, "", &service.key.namespace));
        if is_deleted(key) {
            faults.push(Fault::new(ID, key, "deleted").says(
                format!("{key}, the address of cluster DNS, is gone, so no pod can resolve a name."),
                "Leave it in place, and edit it if it has to change: another Service could take its IP.",
            ));
        } else if is_deleted(&namespace) {
            faults.push(Fault::new(ID, key, "namespace-deleted").says(
                format!("{key}, the address of cluster DNS, goes with its namespace, so no pod can resolve a name."),
                "Leave the namespace in place, and delete only what you no longer need from it.",
            ));
        }
    }
    let is_audit = context.writes.is_empty() && context.source == Source::Cluster;
    if is_audit && context.store.knows(Kind::Service) && !crate::dns::is_dns_on_every_node(context.store) {
        faults.extend(missing(context));
    }
}

fn missing<'a>(context: &'a Context<'_>) -> impl Iterator<Item = Fault> + 'a {
    let discovered =
        context.policy.discovers_services() && context.services.iter().any(|service| service.spec.is_some());
    context.policy.named_services().filter(move |key| !discovered && context.store.get(key).is_none()).map(
        |key| {
            let (had, address) = match context.address_to_restore(key) {
                Some(address) => (format!(", {address},"), format!("`clusterIP: {address}`")),
                None => (String::new(), "the cluster IP in the kubelets' clusterDNS setting".to_owned()),
            };
            Fault::new(ID, key, "missing").says(
                format!(
                    "{key} does not exist, so pods that were given its address{had} cannot resolve a name."
                ),
                format!("Create it with {address}, or name the real one in the policy's `services`."),
            )
        },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, merged, named};

    fn lookalike(name: &str) -> serde_json::Value {
        merged(Cluster::healthy().get("Service", "kube-dns"), json!({"metadata": {"name": name}}))
    }

    #[test]
    fn the_usual_service_is_guarded_whatever_its_shape() {
        Cluster::empty().with(named("Service", "kube-dns")).delete("Service", "kube-dns").denied(ID);
    }

    #[test]
    fn another_service_is_guarded_when_it_has_the_shape_of_dns() {
        Cluster::empty().with(lookalike("resolver")).delete("Service", "resolver").denied(ID);
        for patch in [
            json!({"spec": {"clusterIP": "None"}}),
            json!({"spec": {"selector": null}}),
            json!({"spec": {"ports": [{"port": 53, "protocol": "TCP"}]}}),
            json!({"metadata": {"namespace": "team"}}),
        ] {
            Cluster::healthy()
                .with(merged(lookalike("resolver"), patch))
                .delete("Service", "resolver")
                .quiet();
        }
    }

    #[test]
    fn the_node_caches_upstream_service_may_go() {
        Cluster::healthy()
            .with(lookalike("kube-dns-upstream"))
            .delete("Service", "kube-dns-upstream")
            .quiet();
    }

    #[test]
    fn naming_services_in_the_policy_ends_discovery() {
        let cluster = Cluster::healthy().with(named("Service", "mine")).under("services: [kube-system/mine]");
        cluster.delete("Service", "mine").denied(ID);
        cluster.delete("Service", "kube-dns").quiet();
    }

    #[test]
    fn only_the_namespace_that_holds_the_service_is_guarded() {
        let cluster = Cluster::healthy()
            .with(named("Namespace", "kube-system"))
            .with(named("Namespace", "openshift-dns"));
        cluster.delete("Namespace", "kube-system").denied(ID);
        cluster.delete("Namespace", "openshift-dns").quiet();
    }

    #[test]
    fn a_terminating_namespace_can_be_emptied() {
        let terminating = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
        let cluster = Cluster::healthy().with(merged(named("Namespace", "kube-system"), terminating));
        cluster.delete("Service", "kube-dns").warned(ID);
        cluster.delete("Deployment", "coredns").warned("no-provider");
    }

    #[test]
    fn a_missing_service_is_a_fault_of_a_cluster_and_not_of_manifests() {
        let cluster = Cluster::healthy().without("Service", "kube-dns");
        cluster.standing(Source::Cluster).denied(ID);
        cluster.standing(Source::Manifests).quiet();
    }
}

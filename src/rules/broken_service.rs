use super::common::{coverage, unserved};
use super::example::{Example, Step};
use super::{Context, Fault, Rule, Source};
use crate::corefile::{self, Topic};
use crate::dns::{DnsService, Provider, Revision};
use crate::objects::Kind;
use crate::objects::port::{Port, Protocol};
use crate::objects::service::Service;

const ID: &str = "broken-service";

/// kube-proxy leaves alone a Service that has one of these.
const NOT_PROXIED: [&str; 2] = ["service.kubernetes.io/service-proxy-name", "service.kubernetes.io/headless"];

const EXAMPLE: Example = Example::new(
    Step::Set(Kind::Service, "kube-dns", "/spec/ports/0/targetPort", r#""domain""#),
    Step::Set(Kind::Service, "kube-dns", "/spec/ports/0/targetPort", r#""dns""#),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The DNS Service no longer reaches the DNS pods",
    explanation: "\
The Service still exists, but queries that are sent to it do not arrive.

This rule denies a write that leaves the Service with:

- a selector that matches no provider, or no Ready pod, as can happen during a paused rollout
- no port 53/UDP
- a target port that the pods do not have (`broken-config` checks that the Corefile listens on it)
- no cluster IP, as with `type: ExternalName`

It warns about:

- removing port 53/TCP, which only large responses need
- `internalTrafficPolicy: Local`, unless the provider is a DaemonSet that runs on every node
- a label that makes kube-proxy ignore the Service

The rule also covers the Service that NodeLocal DNSCache forwards to. If the cache uses `force_tcp`, that Service must keep 53/TCP.
Creating a Service is never denied, because it can be a repair.

To change the selector, add the new labels to the pods first. To change the port, make the pods listen on both ports, update the
Service, and then remove the old port.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    let upstreams = context.cache_upstreams();
    let services = context.services.iter().map(|it| (it, false)).chain(upstreams.iter().map(|it| (it, true)));
    for (service, is_upstream) in services {
        let Some((object, spec)) = service.object.zip(service.spec) else { continue };
        let key = service.key;
        if !spec.has_cluster_ip() {
            faults.push(Fault::new(ID, key, "no-cluster-ip").at_field("spec.type").says(
                format!("{key} has no cluster IP, which is the address that DNS queries are sent to."),
                "Keep `type: ClusterIP` and its address. To send queries elsewhere, use `forward` in the Corefile.",
            ));
        }
        // Where the DNS Service has no pods either, the fault is that of `no-provider`.
        let is_served = |it: &DnsService<'_>| {
            it.running().next().is_some() && (it.endpoints() > 0 || context.source == Source::Manifests)
        };
        if context.write_to(key).is_some() || (is_upstream && context.services.iter().any(is_served)) {
            let fix = "Keep a selector that matches the provider's pods. To change it, first add the new labels to the \
                       provider's pod template and wait for the rollout.";
            faults.extend(unserved::faults(ID, context, service, fix));
        }
        let mut clients = context.caches.iter().filter(|cache| cache.facts().is_some_and(|it| it.forces_tcp));
        let needs_tcp = clients.any(|cache| cache.forwards_to(object));
        for (protocol, is_vital) in [(Protocol::Udp, !(is_upstream && needs_tcp)), (Protocol::Tcp, needs_tcp)]
        {
            if is_vital || protocol == Protocol::Tcp {
                check_port(service, spec, protocol, !is_vital, faults);
            }
            if is_vital && is_upstream {
                faults.extend(no_listener(context, service, spec, protocol));
            }
        }
        for label in NOT_PROXIED
            .into_iter()
            .filter(|label| service.object.is_some_and(|it| it.labels.get(label).is_some()))
        {
            faults.push(
                Fault::new(ID, key, "not-proxied").detail(label).likely().at_field("metadata.labels").says(
                    format!(
                        "{key} has the label {label}, so kube-proxy ignores it and its address leads nowhere."
                    ),
                    "Take the label off, unless another proxy serves it.",
                ),
            );
        }
        if spec.internal_traffic_policy == "Local" {
            check_local_traffic(context, service, faults);
        }
    }
}

fn check_local_traffic(context: &Context<'_>, service: &DnsService<'_>, faults: &mut Vec<Fault>) {
    let key = service.key;
    let fault = || Fault::new(ID, key, "local-traffic").likely().at_field("spec.internalTrafficPolicy");
    let sets: Vec<_> =
        service.running().filter(|provider| provider.identity.kind == Kind::DaemonSet).collect();
    let Some(set) = sets.first() else {
        return faults.push(fault().says(
            format!(
                "{key} keeps traffic on its node, so pods on a node with no DNS pod cannot resolve a name."
            ),
            "Set `internalTrafficPolicy: Cluster`, or run the provider as a DaemonSet.",
        ));
    };
    faults.extend(coverage::missed_nodes(context, &sets, |nodes| {
        fault().says(
            format!("{key} keeps traffic on its node, and {set} has no pod on {nodes}, so pods there cannot resolve a name."),
            "Give the DaemonSet a node selector and tolerations that take in every node, or set `internalTrafficPolicy: Cluster`.",
        )
    }));
}

/// A cache's Service that leads to another port than the DNS Service, for which `broken-config` reads the Corefile.
fn no_listener(
    context: &Context<'_>,
    service: &DnsService<'_>,
    spec: &Service,
    protocol: Protocol,
) -> Option<Fault> {
    let (key, target) = (service.key, spec.dns_target(protocol)?);
    let provider = service.examined().find(|provider| {
        let number = |spec: &Service| provider.next.spec.port_number(spec.dns_target(protocol)?, protocol);
        let has_none = || {
            let report = provider.next.coredns().and_then(|coredns| coredns.report.as_ref());
            let fault = |it: &corefile::Fault| {
                it.topic == Topic::Port
                    && number(spec).is_some_and(|port| it.cause.ends_with(&format!(" {port}")))
            };
            report.is_some_and(|report| report.faults.iter().any(fault))
        };
        context.services.iter().filter_map(|it| it.spec).all(|main| number(main) != number(spec))
            && has_none()
    })?;
    Some(Fault::new(ID, key, "closed-port").detail(format!("no listener on {target}")).at_field("spec.ports").says(
        format!("{key} sends the node cache's queries to port {target}, where {provider} does not listen, so no Service's name resolves."),
        "Give it the same targetPort as the DNS Service.",
    ))
}

fn check_port(
    service: &DnsService<'_>,
    spec: &Service,
    protocol: Protocol,
    is_minor: bool,
    faults: &mut Vec<Fault>,
) {
    let key = service.key;
    let harm = if is_minor { "answers too large for UDP fail" } else { "no pod can resolve a name" };
    let fault = |cause, detail: String| {
        Fault::new(ID, key, cause).detail(detail).likely_if(is_minor).at_field("spec.ports")
    };
    let Some(target) = spec.dns_target(protocol) else {
        return faults.push(fault("no-port", format!("no {protocol} port")).says(
            format!("{key} has no port 53/{protocol}, so {harm}."),
            format!("Keep a port 53 with protocol {protocol}. If the pods listen elsewhere, change only its targetPort."),
        ));
    };
    let is_closed = |revision: &Revision<'_>| reach(revision, target, protocol) == Reach::Closed;
    let closed_next = service.running().all(|provider| is_closed(&provider.next));
    let closed_now =
        service.providers.iter().flat_map(Provider::revisions).all(|it| it.ready == 0 || is_closed(it));
    let revisions =
        service.examined_providers().flat_map(|provider| provider.revisions().map(move |it| (provider, it)));
    for (provider, revision) in
        revisions.filter(|(_, revision)| reach(revision, target, protocol) != Reach::Open)
    {
        let is_certain =
            (closed_next && revision.is_next && provider.is_running()) || (closed_now && revision.ready > 0);
        let outcome = if is_certain { harm } else { "they may get no queries" };
        let pods = if revision.is_next { "pods" } else { "running pods" };
        let detail = format!("{protocol} target {target} on {}", provider.identity);
        faults.push(fault("closed-port", detail).likely_if(!is_certain).says(
            format!("{key} sends 53/{protocol} to port {target}, which the {pods} of {provider} do not have, so {outcome}."),
            "Use a port that the pods have. To move, first add the new port to the pods beside the old one, then change \
             the Service's targetPort, then drop the old port.",
        ));
    }
}

#[derive(PartialEq)]
enum Reach {
    Open,
    Doubtful,
    Closed,
}

fn reach(revision: &Revision<'_>, target: &Port, protocol: Protocol) -> Reach {
    let pods = revision.spec;
    let Some(number) = pods.port_number(target, protocol) else { return Reach::Closed };
    let declared = || pods.ports().filter(|port| port.protocol == protocol);
    if declared().any(|port| port.container_port == number) || declared().next().is_none() {
        return Reach::Open;
    }
    // A container may listen on a port that it does not declare. CoreDNS's are in its Corefile, and
    // kube-dns has no others but those that its arguments name.
    let words =
        || pods.containers.iter().flat_map(|container| container.command.iter().chain(&container.args));
    let digits = number.to_string();
    let runs = |program: &str| pods.containers.iter().any(|it| it.image.name().contains(program));
    if revision.coredns().is_some() || words().any(|word| word.split(['=', ' ']).any(|part| part == digits)) {
        Reach::Open
    } else if runs("k8s-dns-") && number != 53 {
        Reach::Closed
    } else {
        Reach::Doubtful
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Cluster, Found, merged};

    fn change(cluster: &Cluster, spec: serde_json::Value) -> Found {
        cluster.patch("Service", "kube-dns", json!({"spec": spec}))
    }

    fn targeting(cluster: &Cluster, target: serde_json::Value) -> Found {
        cluster.edit("Service", "kube-dns", |service| service["spec"]["ports"][0]["targetPort"] = target)
    }

    fn running(image: &str) -> Cluster {
        let container = json!({"image": image, "ports": [{"containerPort": 53, "protocol": "UDP"}]});
        Cluster::healthy().patched(
            "Deployment",
            "coredns",
            json!({"spec": {"template": {"spec": {"containers": [container]}}}}),
        )
    }

    #[test]
    fn a_selector_that_loses_the_provider_is_one_finding() {
        for selector in [json!({"k8s-app": "typo"}), json!({"extra": "label"}), json!(null)] {
            assert_eq!(change(&Cluster::healthy(), json!({"selector": selector})).denied(ID).0.len(), 1);
        }
    }

    #[test]
    fn losing_udp_is_denied_and_losing_tcp_is_a_warning() {
        change(&Cluster::healthy(), json!({"ports": [{"port": 53, "protocol": "TCP"}]})).denied(ID);
        change(&Cluster::healthy(), json!({"ports": [{"port": 53, "protocol": "UDP"}]})).warned(ID);
    }

    #[test]
    fn a_service_cannot_escape_by_ceasing_to_be_discovered() {
        let renamed =
            merged(Cluster::healthy().get("Service", "kube-dns"), json!({"metadata": {"name": "resolver"}}));
        let cluster = Cluster::healthy().without("Service", "kube-dns").with(renamed);
        for spec in [
            json!({"ports": []}),
            json!({"selector": null}),
            json!({"type": "ExternalName", "clusterIP": null}),
        ] {
            cluster.patch("Service", "resolver", json!({"spec": spec})).denied(ID);
        }
    }

    #[test]
    fn a_named_target_must_exist_with_the_same_protocol() {
        targeting(&Cluster::healthy(), json!("dns")).quiet();
        targeting(&Cluster::healthy(), json!("dns-tcp")).denied(ID);
    }

    #[test]
    fn renaming_the_pods_port_is_denied_until_the_service_has_moved() {
        let ports = |name| json!({"spec": {"ports": [{"port": 53, "protocol": "UDP", "targetPort": name}, {"port": 53}]}});
        let with_ports = |cluster: &Cluster, names: &[&str]| {
            let mut deployment = cluster.get("Deployment", "coredns");
            let ports =
                names.iter().map(|name| json!({"name": name, "containerPort": 53, "protocol": "UDP"}));
            deployment["spec"]["template"]["spec"]["containers"][0]["ports"] = ports.collect();
            deployment
        };
        let cluster = Cluster::healthy().patched("Service", "kube-dns", ports("dns"));
        cluster.write(with_ports(&cluster, &["domain"])).denied(ID).saying("first add the new port");

        let both = with_ports(&cluster, &["dns", "domain"]);
        cluster.write(both.clone()).quiet();
        let cluster = cluster.with(both);
        cluster.patch("Service", "kube-dns", ports("domain")).quiet();
        let cluster = cluster.patched("Service", "kube-dns", ports("domain"));
        cluster.write(with_ports(&cluster, &["domain"])).quiet();
    }

    #[test]
    fn an_undeclared_number_is_certain_only_for_a_server_that_is_known() {
        targeting(&running("example.test/k8s-dns-dnsmasq-nanny:1"), json!(5353)).denied(ID);
        targeting(&running("example.test/resolver:1"), json!(5353)).warned(ID);
    }

    #[test]
    fn other_types_keep_their_cluster_ip() {
        change(&Cluster::healthy(), json!({"type": "NodePort"})).quiet();
        change(&Cluster::healthy(), json!({"internalTrafficPolicy": "Local"})).warned(ID);
    }

    #[test]
    fn a_label_that_takes_it_from_kube_proxy_is_a_warning() {
        for label in NOT_PROXIED {
            Cluster::healthy()
                .patch("Service", "kube-dns", json!({"metadata": {"labels": {label: ""}}}))
                .warned(ID);
        }
    }

    #[test]
    fn creating_the_service_is_never_denied() {
        let broken = merged(Cluster::healthy().get("Service", "kube-dns"), json!({"spec": {"ports": []}}));
        Cluster::healthy().without("Service", "kube-dns").write(broken).warned(ID);
    }

    #[test]
    fn a_caches_service_must_reach_the_provider_over_the_protocol_that_it_uses() {
        let cluster = Cluster::healthy().with_cache();
        let change = |spec| cluster.patch("Service", "dns-upstream", json!({"spec": spec}));
        change(json!({"selector": {"k8s-app": "typo"}})).denied(ID);
        change(json!({"ports": [{"port": 53, "protocol": "UDP"}]})).denied(ID);
        change(json!({"ports": [{"port": 53, "protocol": "TCP", "targetPort": 5353}]})).denied(ID);
        change(json!({"ports": [{"port": 53, "protocol": "TCP"}]})).quiet();
    }

    #[test]
    fn local_traffic_needs_a_daemon_set_on_every_node() {
        let set = merged(Cluster::healthy().get("Deployment", "coredns"), json!({"kind": "DaemonSet"}));
        let everywhere = || Cluster::healthy().without("Deployment", "coredns").with(set.clone());
        let local = json!({"spec": {"internalTrafficPolicy": "Local"}});
        let workers_only = json!({"spec": {"template": {"spec": {"tolerations": null}}}});
        everywhere().patch("Service", "kube-dns", local.clone()).quiet();
        let partial = everywhere().patched("DaemonSet", "coredns", workers_only.clone());
        partial.patch("Service", "kube-dns", local.clone()).warned(ID).saying("Node control-plane-1");

        let cluster = everywhere().patched("Service", "kube-dns", local);
        cluster.patch("DaemonSet", "coredns", workers_only).warned(ID);
        let taint = |effect| json!({"spec": {"taints": [{"key": "gpu", "effect": effect}]}});
        cluster.patch("Node", "worker-1", taint("NoExecute")).warned(ID).saying("Node worker-1");
        cluster.patch("Node", "worker-1", taint("NoSchedule")).quiet();
    }
}

//! Whether clients reach DNS.

use std::collections::BTreeSet;

use super::ends::{Ends, PROTOCOLS};
use super::messages::{self, Blocked};
use crate::network::{End, Place, Pod, some_pod_of};
use crate::objects::network_policy::{Action, Direction, Spec};
use crate::objects::port::Protocol;
use crate::objects::{Key, Kind, Labels, Object, Text};
use crate::rules::{Certainty, Fault};

/// How many kinds of pod are tried in one namespace.
const MAX_CLIENTS: usize = 32;
/// Every cluster has these, though a set of manifests may not.
const USUAL_NAMESPACES: [&str; 2] = ["default", "kube-system"];

pub fn check_everywhere(ends: &Ends<'_>, faults: &mut Vec<Fault>) {
    let (context, store) = (ends.context, ends.context.path.store);
    let Some(service) = context.services.first() else { return };
    let policies = Kind::ALL
        .into_iter()
        .filter(|kind| kind.is_network_policy() && kind.is_namespaced())
        .flat_map(|kind| store.all(kind));
    let named = store
        .all(Kind::Namespace)
        .map(|it| it.key.name.as_str())
        .chain(policies.map(|it| it.key.namespace.as_str()));
    let namespaces: BTreeSet<_> =
        named.chain(USUAL_NAMESPACES).chain([service.key.namespace.as_str()]).collect();
    if let Some(fault) = whole_cluster(ends, &namespaces) {
        return faults.push(fault);
    }
    host_clients(ends, faults);
    let restricts_servers = context.services.iter().any(|it| ends.network.may_restrict(&it.key.namespace));
    for namespace in namespaces.into_iter().filter(|it| restricts_servers || ends.network.may_restrict(it)) {
        check_in(ends, namespace, faults);
    }
}

/// The fault if no pod of any application's namespace, whatever its labels, gets an answer over UDP.
fn whole_cluster(ends: &Ends<'_>, namespaces: &BTreeSet<&str>) -> Option<Fault> {
    let context = ends.context;
    let is_home = |namespace: &str| context.services.iter().any(|service| service.key.namespace == namespace);
    let is_platform = |name: &str| {
        is_home(name)
            || name.ends_with("-system")
            || ["kube-", "calico-", "tigera-"].iter().any(|it| name.starts_with(it))
    };
    let block_in = |namespace: &&str, protocol| {
        ends.block_of(ends.queries(Pod { is_any: true, ..ends.pod_in(namespace) }, protocol))
    };
    let applications = || namespaces.iter().filter(|name| !is_platform(name));
    let blocks: Vec<_> = applications().map(|name| block_in(name, Protocol::Udp)).collect::<Option<_>>()?;
    // If each team has shut itself off, that is each team's own matter.
    let (block, port) = blocks.into_iter().find(|(block, _)| {
        block.policy.is_none_or(|key| key.namespace.is_empty() || is_home(&key.namespace))
    })?;
    let has_tcp = applications().any(|name| block_in(name, Protocol::Tcp).is_none());
    let blocked = Blocked { block, port, protocols: PROTOCOLS[..2 - usize::from(has_tcp)].to_vec() };
    // Somebody needed the policy that let queries in, so whatever the plugin is, it enforces policies.
    let removes_allow =
        context.writes.iter().any(|it| it.key.kind == Kind::NetworkPolicy && it.old.is_some());
    let is_certain = ends.network.agent.is_certain
        || (!ends.network.agent.is_known() && removes_allow && block.direction == Direction::Ingress);
    let subject = context.services.first()?.key;
    let mut fault =
        messages::queries(ends, subject, "the cluster's pods", &blocked).pop()?.detail("every namespace");
    fault.certainty = if is_certain { Certainty::Certain } else { Certainty::Likely };
    Some(fault)
}

/// No pod selector and no namespace selector matches a client on the host's network.
fn host_clients(ends: &Ends<'_>, faults: &mut Vec<Fault>) {
    let store = ends.context.path.store;
    let is_client = |it: &&Object| {
        it.as_provider()
            .is_some_and(|it| it.spec.host_network && it.spec.dns_policy == "ClusterFirstWithHostNet")
    };
    let workloads = || {
        [Kind::DaemonSet, Kind::Deployment, Kind::StatefulSet].into_iter().flat_map(|kind| store.all(kind))
    };
    let client =
        ends.cache.as_ref().map(|(key, _)| *key).or_else(|| workloads().find(is_client).map(|it| &it.key));
    let blocked = || {
        Blocked::of(|protocol| ends.block_of(ends.to_servers(End::Host(Place::OtherNode, None), protocol)))
    };
    if let Some(client) = client
        && let Some(blocked) = blocked()
    {
        faults.extend(messages::host_clients(ends, client, &blocked));
    }
}

pub fn check_in(ends: &Ends<'_>, namespace: &str, faults: &mut Vec<Fault>) {
    if ends.network.is_exhausted() {
        return;
    }
    let (plain, subject) = (ends.pod_in(namespace), Key::new(Kind::Namespace, "", namespace));
    let blocked = |pod| Blocked::of(|protocol| ends.block_of(ends.queries(pod, protocol)));
    let specs: Vec<_> =
        [namespace, ""].into_iter().flat_map(|place| ends.network.specs(place, Direction::Egress)).collect();
    let known = workloads_in(ends, namespace);
    // Where the pods are not known, each policy for a few pods says what those look like.
    let imagined =
        || specs.iter().map(|spec| some_pod_of(&spec.subject)).filter(|it| *it != Default::default());
    let clients: indexmap::IndexSet<_> = if known.is_empty() {
        imagined().take(MAX_CLIENTS).collect()
    } else {
        known.iter().cloned().collect()
    };
    let pods = clients.iter().map(|(labels, account)| Pod {
        labels,
        account: account.as_deref().unwrap_or("default"),
        ..plain
    });
    let outcomes: Vec<_> = pods.map(|pod| (pod, blocked(pod))).collect();

    let by_default = blocked(plain);
    let is_met = |it: &Blocked<'_>| match known.is_empty() {
        // A team that allows DNS for each application has not lost it.
        true => {
            it.block.direction == Direction::Ingress || outcomes.iter().all(|(_, blocked)| blocked.is_some())
        }
        false => outcomes.iter().any(|(_, blocked)| blocked.is_some()),
    };
    if let Some(blocked) = by_default.filter(is_met) {
        let is_own = blocked.block.policy.is_some_and(|key| key.namespace == namespace)
            && blocked.block.direction == Direction::Egress;
        // Thousands of namespaces may be shut out, and faults that read alike are shown once.
        let whom = if is_own {
            "the pods of its namespace".to_owned()
        } else if faults.len() < 6 {
            format!("the pods of the namespace {namespace}")
        } else {
            "the pods of further namespaces".to_owned()
        };
        return faults.extend(messages::queries(ends, &subject, &whom, &blocked));
    }
    for (pod, blocked) in outcomes.iter().filter_map(|(pod, blocked)| Some((*pod, blocked.as_ref()?))) {
        let flows = ends.queries(pod, Protocol::Udp);
        let selects =
            |spec: &Spec, pod| flows.first().is_some_and(|flow| ends.network.selects(spec, flow, pod));
        let tries = |spec: &&Spec| {
            spec.rules
                .iter()
                .any(|it| it.action == Action::Allow && (it.peer.mentions_dns() || !it.names.is_empty()))
        };
        if blocked.block.direction == Direction::Ingress
            || specs.iter().any(|spec| tries(spec) && selects(spec, pod))
        {
            let named = if pod.labels.is_empty() {
                format!("of the account {}", pod.account)
            } else {
                pod.labels.to_string()
            };
            let found = messages::queries(
                ends,
                &subject,
                &format!("the pods {}", crate::text::shorten(named.as_str(), 200)),
                blocked,
            );
            faults.extend(found.into_iter().map(|fault| {
                let detail = format!("{} {named}", fault.identity().2);
                fault.detail(detail)
            }));
        }
    }
}

/// The labels and accounts of the namespace's pods that ask cluster DNS, where its workloads are among the files.
fn workloads_in(ends: &Ends<'_>, namespace: &str) -> Vec<(Labels, Option<Text>)> {
    let context = ends.context;
    let kinds = [Kind::Deployment, Kind::DaemonSet, Kind::StatefulSet, Kind::CronJob];
    let templates = kinds
        .into_iter()
        .flat_map(|kind| context.store.in_namespace(kind, namespace))
        .filter_map(Object::as_provider);
    let is_server =
        |labels: &Labels| context.services.iter().any(|service| labels.includes(service.selector));
    let clients = templates
        .filter(|it| !it.spec.host_network && it.spec.dns_policy != "Default" && !is_server(it.labels));
    clients.take(MAX_CLIENTS).map(|it| (it.labels.clone(), Some(it.spec.service_account().into()))).collect()
}

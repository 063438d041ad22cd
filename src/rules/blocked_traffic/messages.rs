//! What to say of a blocked flow, with the rule that would let it through in the blocking policy's own dialect.

use super::ends::{Ends, PROTOCOLS};
use crate::dns::Provider;
use crate::network::Block;
use crate::objects::network_policy::Direction;
use crate::objects::port::Protocol;
use crate::objects::{FieldPath, Key, Labels};
use crate::rules::{Basis, Certainty, Fault};

pub const ID: &str = "blocked-traffic";

pub struct Blocked<'a> {
    pub block: Block<'a>,
    pub port: u16,
    pub protocols: Vec<Protocol>,
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Kubernetes,
    Cilium,
    Calico,
    Admin,
    Cluster,
}

/// The other end of the rule to add.
#[derive(Clone, Copy)]
enum Peer<'a> {
    Anyone,
    Pods(&'a str, &'a Labels),
}

impl<'a> Blocked<'a> {
    pub fn of(block_over: impl Fn(Protocol) -> Option<(Block<'a>, u16)>) -> Option<Self> {
        let blocks: Vec<_> =
            PROTOCOLS.into_iter().filter_map(|protocol| Some((protocol, block_over(protocol)?))).collect();
        let (_, (block, port)) = *blocks.first()?;
        Some(Self { block, port, protocols: blocks.iter().map(|(protocol, _)| *protocol).collect() })
    }

    fn culprit(&self) -> String {
        self.block.policy.map_or_else(|| "Cilium's `enable-policy: always`".to_owned(), Key::to_string)
    }

    fn over(&self) -> String {
        self.protocols.iter().map(Protocol::to_string).collect::<Vec<_>>().join(" and ")
    }

    fn fault(&self, subject: &Key, detail: String, summary: &str, fix: &str) -> Fault {
        let fault =
            Fault::new(ID, subject, "isolated").detail(detail).basis(Basis::Mismatch).says(summary, fix);
        fault.at(self.block.policy.unwrap_or(subject), FieldPath::Field("spec".into()))
    }

    /// One for each protocol. They read alike, and are shown once.
    fn warnings(&self, subject: &Key, what: &str, summary: &str, fix: &str) -> Vec<Fault> {
        self.protocols
            .iter()
            .map(|protocol| self.fault(subject, format!("{what} {protocol}"), summary, fix).likely())
            .collect()
    }

    fn fix(&self, peer: Peer<'_>, protocols: &[&str]) -> String {
        let dialect =
            self.block.policy.map_or(Dialect::Cilium, |key| match (key.kind.group(), key.kind.version()) {
                ("cilium.io", _) => Dialect::Cilium,
                ("networking.k8s.io", _) => Dialect::Kubernetes,
                (_, "v1alpha1") => Dialect::Admin,
                (_, "v1alpha2") => Dialect::Cluster,
                _ => Dialect::Calico,
            });
        let (port, is_egress) = (self.port, self.block.direction == Direction::Egress);
        let each = |write: &dyn Fn(&str) -> String| {
            protocols.iter().map(|it| write(it)).collect::<Vec<_>>().join(", ")
        };
        let (to, list) = if is_egress { ("to", "egress") } else { ("from", "ingress") };
        let pods = if let Peer::Pods(namespace, labels) = peer { Some((namespace, labels)) } else { None };
        let labels = |labels: &Labels| {
            labels.pairs().map(|pair| pair.replacen('=', ": ", 1)).collect::<Vec<_>>().join(", ")
        };
        let selectors = |(namespace, pods)| {
            format!(
                "namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}, podSelector: {{matchLabels: {{{}}}}}",
                labels(pods)
            )
        };
        let admin_peer = match pods {
            Some(pods) => format!("{{pods: {{{}}}}}", selectors(pods)),
            None if is_egress => "{networks: [0.0.0.0/0]}".to_owned(),
            None => "{namespaces: {}}".to_owned(),
        };
        let rule = match dialect {
            Dialect::Kubernetes => {
                let peer = pods.map(|pods| format!("{to}: [{{{}}}], ", selectors(pods))).unwrap_or_default();
                format!("{{{peer}ports: [{}]}}", each(&|it| format!("{{port: {port}, protocol: {it}}}")))
            }
            Dialect::Cilium => {
                let peer = pods.map(|(namespace, pods)| format!("{to}Endpoints: [{{matchLabels: {{io.kubernetes.pod.namespace: {namespace}, {}}}}}], ", labels(pods)));
                format!(
                    "{{{}toPorts: [{{ports: [{{port: \"{port}\", protocol: ANY}}]}}]}}",
                    peer.unwrap_or_default()
                )
            }
            Dialect::Calico => {
                let peer = pods.map(|(namespace, pods)| {
                    let selector = pods.pairs().map(|pair| format!("{}'", pair.replacen('=', " == '", 1))).collect::<Vec<_>>().join(" && ");
                    format!("namespaceSelector: \"projectcalico.org/name == '{namespace}'\", selector: \"{selector}\", ")
                });
                each(&|it| {
                    format!(
                        "{{action: Allow, protocol: {it}, destination: {{{}ports: [{port}]}}}}",
                        peer.as_deref().unwrap_or_default()
                    )
                })
            }
            Dialect::Admin => format!(
                "{{action: Allow, {to}: [{admin_peer}], ports: [{}]}}",
                each(&|it| format!("{{portNumber: {{protocol: {it}, port: {port}}}}}"))
            ),
            Dialect::Cluster => {
                let ports =
                    each(&|it| format!("{{{}: {{destinationPort: {{number: {port}}}}}}}", it.to_lowercase()));
                format!("{{action: Accept, {to}: [{admin_peer}], protocols: [{ports}]}}")
            }
        };
        let order = match dialect {
            Dialect::Kubernetes => "",
            Dialect::Cilium => ", and keep it out of every deny rule",
            _ => ", before any rule that denies it",
        };
        format!("First allow port {port} with this {list} rule{order}: {rule}")
    }
}

/// `whom` are the clients, as in "the pods of its namespace".
pub fn queries(ends: &Ends<'_>, subject: &Key, whom: &str, blocked: &Blocked<'_>) -> Vec<Fault> {
    let (culprit, over, both) = (blocked.culprit(), blocked.over(), ["UDP", "TCP"]);
    let servers =
        ends.context.services.first().map_or(Peer::Anyone, |it| Peer::Pods(&it.key.namespace, it.selector));
    let (summary, fix) = match &ends.cache {
        _ if blocked.block.is_by_name => (
            format!("{culprit} lets {whom} look up no Service: a `*` in a pattern stands for one label."),
            format!(
                "Add `matchPattern: \"*.*.svc.{}\"` to its `rules.dns`, or allow every name with `\"*\"`.",
                ends.context.domain()
            ),
        ),
        Some((cache, addresses)) => {
            let blocks: Vec<_> = addresses.iter().map(|it| ipnet::IpNet::from(*it).to_string()).collect();
            (
                format!("{culprit} keeps {whom} from reaching the node cache, {cache}, over {over}."),
                format!(
                    "No pod selector matches the cache, which is on the host's network at {}. {}",
                    blocks.join(" and "),
                    blocked.fix(Peer::Anyone, &both)
                ),
            )
        }
        None if blocked.block.direction == Direction::Ingress => (
            format!("{culprit} keeps DNS queries over {over} from reaching the DNS pods, for {whom}."),
            blocked.fix(Peer::Anyone, &both),
        ),
        None => (
            format!("{culprit} keeps {whom} from reaching cluster DNS over {over}."),
            blocked.fix(servers, &both),
        ),
    };
    blocked.warnings(subject, "queries", &summary, &fix)
}

pub fn host_clients(ends: &Ends<'_>, client: &Key, blocked: &Blocked<'_>) -> Vec<Fault> {
    let summary = format!(
        "{} keeps clients on the host's network, such as {client}, from reaching the DNS pods over {}.",
        blocked.culprit(),
        blocked.over()
    );
    let fix = format!(
        "No pod or namespace selector matches such a client. {}",
        blocked.fix(Peer::Anyone, &["UDP", "TCP"])
    );
    blocked.warnings(
        ends.context.services.first().map_or(client, |it| it.key),
        "host clients",
        &summary,
        &fix,
    )
}

pub fn api_server(service: &Key, provider: &Provider<'_>, blocked: &Blocked<'_>) -> Fault {
    let summary = format!(
        "{} keeps the pods of {provider} from reaching the API server, so the cluster's names stop resolving.",
        blocked.culprit()
    );
    blocked.fault(service, "the API server".to_owned(), &summary, &blocked.fix(Peer::Anyone, &["TCP"]))
}

pub fn upstream(service: &Key, provider: &Provider<'_>, blocked: &Blocked<'_>) -> Vec<Fault> {
    let summary = format!(
        "{} keeps the pods of {provider} from reaching upstream resolvers over {}, so outside names fail.",
        blocked.culprit(),
        blocked.over()
    );
    blocked.warnings(service, "upstream", &summary, &blocked.fix(Peer::Anyone, &["UDP", "TCP"]))
}

pub fn unchecked(service: &Key) -> Fault {
    Fault::new(ID, service, "unchecked").at_most(Certainty::Remark).says(
        format!("Whether every namespace reaches {service} was not checked: the network policies have too many selectors."),
        "Let namespaces in by `matchLabels` or `In`, or all at once with an empty selector.",
    )
}

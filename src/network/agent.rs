//! Which agent enforces policies, and which kinds it reads.

use crate::objects::pod_spec::Container;
use crate::objects::{Kind, Object, Store};

pub const CILIUM_CONFIG: &str = "cilium-config";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plugin {
    Cilium,
    Calico,
    KubeNetworkPolicies,
}

/// Each plugin's agent, by the name of its container or the end of its image's repository.
const AGENTS: [(Plugin, &str, &str); 3] = [
    (Plugin::Cilium, "cilium-agent", "cilium/cilium"),
    (Plugin::Calico, "calico-node", "calico/node"),
    (Plugin::KubeNetworkPolicies, "kube-network-policies", "/kube-network-policies"),
];

/// Each kind that Cilium reads, with the setting that decides that and the setting's default.
const CILIUM_KINDS: [(Kind, &str, bool); 4] = [
    (Kind::NetworkPolicy, "enable-k8s-networkpolicy", true),
    (Kind::CiliumNetworkPolicy, "enable-cilium-network-policy", true),
    (Kind::CiliumClusterwideNetworkPolicy, "enable-cilium-clusterwide-network-policy", true),
    (Kind::ClusterNetworkPolicy, "enable-k8s-cluster-network-policy", false),
];

/// The minor releases of Calico 3 that read each admin kind.
const CALICO_KINDS: [(Kind, std::ops::Range<u32>); 3] = [
    (Kind::AdminNetworkPolicy, 29..32),
    (Kind::BaselineAdminNetworkPolicy, 30..32),
    (Kind::ClusterNetworkPolicy, 32..u32::MAX),
];

#[derive(Default)]
pub struct Agent {
    /// `None` if no agent is found. Every kind then counts, and nothing is certain.
    pub(super) plugin: Option<Plugin>,
    pub(super) kinds: Vec<Kind>,
    /// A known agent is Ready, and dnsguard sees the policies that it reads.
    pub is_certain: bool,
    /// Cilium's `enable-policy: always`.
    pub(super) isolates_every_pod: bool,
    /// Cilium can be set to ignore `enableDefaultDeny: false`, and to match blocks against nodes and pods.
    pub(super) always_denies_by_default: bool,
    pub(super) matches_blocks_inside: bool,
}

impl Agent {
    pub fn find(store: &Store) -> Self {
        let mut found = store.all(Kind::DaemonSet).filter_map(|set| {
            let mut containers = set.workload()?.spec.containers.iter();
            containers.find_map(|container| {
                let is_it = |(_, name, image): &&(_, &str, &str)| {
                    container.name == *name || container.image.repository().ends_with(image)
                };
                Some((AGENTS.iter().find(is_it)?.0, set, container))
            })
        });
        let Some((plugin, set, container)) =
            found.next().filter(|first| found.all(|other| other.0 == first.0))
        else {
            return Self {
                kinds: Kind::ALL.into_iter().filter(|kind| kind.is_network_policy()).collect(),
                ..Self::default()
            };
        };
        let mut agent = match plugin {
            Plugin::Cilium => cilium(store, set),
            Plugin::Calico => calico(container),
            Plugin::KubeNetworkPolicies => kube_network_policies(container),
        };
        // The plugin's own kinds are always installed with it, so one that cannot be read is hidden.
        let is_hidden = |kind: &Kind| {
            !store.can_read(*kind)
                && ["networking.k8s.io", "cilium.io", "crd.projectcalico.org"].contains(&kind.group())
        };
        agent.is_certain &=
            set.workload().is_some_and(|it| it.status.ready > 0) && !agent.kinds.iter().any(is_hidden);
        Self { plugin: Some(plugin), ..agent }
    }

    pub fn is_known(&self) -> bool {
        self.plugin.is_some()
    }

    pub fn reads(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }
}

fn cilium(store: &Store, set: &Object) -> Agent {
    let config = store.named(Kind::ConfigMap, &set.key.namespace, CILIUM_CONFIG).filter(|it| !it.is_trimmed);
    let setting =
        |key| config.and_then(Object::config_map).and_then(|it| it.text(key)).unwrap_or_default().trim();
    let is_on = |key, by_default| setting(key).parse().unwrap_or(by_default);
    let enforces = setting("enable-policy") != "never" && !is_on("policy-audit-mode", false);
    Agent {
        kinds: CILIUM_KINDS
            .into_iter()
            .filter(|(_, key, default)| enforces && is_on(key, *default))
            .map(|(kind, ..)| kind)
            .collect(),
        // `labels` changes which labels a selector sees, and without the proxy some policies are invalid.
        is_certain: config.is_some() && setting("labels").is_empty() && is_on("enable-l7-proxy", true),
        isolates_every_pod: enforces && setting("enable-policy") == "always",
        always_denies_by_default: !is_on("enable-non-default-deny-policies", true),
        matches_blocks_inside: !setting("policy-cidr-match-mode").is_empty(),
        plugin: None,
    }
}

fn calico(container: &Container) -> Agent {
    let minor = container.image.tag().split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    let admin = CALICO_KINDS
        .into_iter()
        .filter(|(_, minors)| minor.is_none_or(|it| minors.contains(&it)))
        .map(|(kind, _)| kind);
    let own = Kind::ALL.into_iter().filter(|kind| kind.group().ends_with("projectcalico.org"));
    // With any other datastore, its own policies are in etcd.
    let is_certain = container.env.iter().any(|it| it.name == "DATASTORE_TYPE" && it.value == "kubernetes");
    Agent { kinds: own.chain(admin).chain([Kind::NetworkPolicy]).collect(), is_certain, ..Agent::default() }
}

fn kube_network_policies(container: &Container) -> Agent {
    let has_flag =
        |flag| container.command.iter().chain(&container.args).any(|it| it.trim_end_matches("=true") == flag);
    let is_built_for = |version| container.image.tag().ends_with(version);
    let kinds = [
        (Kind::NetworkPolicy, true),
        (Kind::AdminNetworkPolicy, has_flag("--admin-network-policy") || is_built_for("npa-v1alpha1")),
        (
            Kind::BaselineAdminNetworkPolicy,
            has_flag("--baseline-admin-network-policy") || is_built_for("npa-v1alpha1"),
        ),
        (Kind::ClusterNetworkPolicy, is_built_for("npa-v1alpha2")),
    ];
    Agent {
        kinds: kinds.into_iter().filter_map(|(kind, reads)| reads.then_some(kind)).collect(),
        is_certain: true,
        ..Agent::default()
    }
}

//! The network plugins' own kinds of policy. No rule reads them, and a report that meets one says so.

#[derive(PartialEq, Eq, Hash)]
pub struct PluginPolicy {
    pub group: &'static str,
    pub kind: &'static str,
}

const fn row(group: &'static str, kind: &'static str) -> PluginPolicy {
    PluginPolicy { group, kind }
}

pub static PLUGIN_POLICIES: &[PluginPolicy] = &[
    row("cilium.io", "CiliumNetworkPolicy"),
    row("cilium.io", "CiliumClusterwideNetworkPolicy"),
    row("projectcalico.org", "NetworkPolicy"),
    row("projectcalico.org", "GlobalNetworkPolicy"),
    row("crd.projectcalico.org", "NetworkPolicy"),
    row("crd.projectcalico.org", "GlobalNetworkPolicy"),
    row("crd.antrea.io", "NetworkPolicy"),
    row("crd.antrea.io", "ClusterNetworkPolicy"),
    row("policy.networking.k8s.io", "AdminNetworkPolicy"),
    row("policy.networking.k8s.io", "BaselineAdminNetworkPolicy"),
    row("policy.networking.k8s.io", "ClusterNetworkPolicy"),
];

impl PluginPolicy {
    pub fn find(group: &str, kind: &str) -> Option<&'static Self> {
        PLUGIN_POLICIES.iter().find(|it| it.group == group && it.kind == kind)
    }

    /// `holder` starts the sentence: it names what has the policies, and includes the verb.
    pub fn note(&self, holder: &str) -> String {
        format!(
            "{holder} policies of the kind {} ({}), which are not judged: a network plugin's own policies may block DNS, or let it through",
            self.kind, self.group
        )
    }
}

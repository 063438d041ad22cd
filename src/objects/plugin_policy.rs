//! Kinds of network policy that no rule reads. A report that meets one says so.

#[derive(PartialEq, Eq, Hash)]
pub struct PluginPolicy {
    pub group: &'static str,
    pub kind: &'static str,
}

const fn row(group: &'static str, kind: &'static str) -> PluginPolicy {
    PluginPolicy { group, kind }
}

pub static PLUGIN_POLICIES: &[PluginPolicy] =
    &[row("crd.antrea.io", "NetworkPolicy"), row("crd.antrea.io", "ClusterNetworkPolicy")];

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

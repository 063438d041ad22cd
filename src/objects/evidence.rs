//! What a cluster's running pods prove. It outranks dnsguard's model, and holds for the state after a write too.

use super::affinity::Toleration;
use super::pod_spec::Resources;
use super::{Key, Labels, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub builds: Vec<Build>,
    pub additions: Vec<Additions>,
    /// Services of port 53 that are not cluster DNS, such as one for the LAN.
    pub other_services: Vec<Key>,
}

/// An image that is not the CoreDNS project's own, and that a Ready pod runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Build {
    pub image: String,
    pub repository: String,
    /// The plugins that it has besides the stock ones.
    pub plugins: Vec<String>,
    /// Whether the Corefile has the `kubernetes` plugin as well.
    pub has_kubernetes: bool,
    /// The causes of other faults in spite of which it has loaded its Corefile.
    pub tolerated: Vec<String>,
}

/// What admission made of a template with these labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Additions {
    pub namespace: Text,
    pub labels: Labels,
    pub tolerations: Vec<Toleration>,
    /// By container: what mutating webhooks and policies added.
    pub resources: Vec<(Text, Resources)>,
    /// By container, where a pod has to stand in for its template: what it has besides a LimitRange's defaults.
    pub written: Vec<(Text, Resources)>,
}

//! What the kubelets write into each pod's `/etc/resolv.conf`.

use std::net::IpAddr;

use serde::Deserialize;

use crate::objects::{Key, Kind, Store, Text};

pub const USUAL_DOMAIN: &str = "cluster.local";
/// Where kubeadm keeps the kubelets' configuration.
pub static KUBELET_CONFIG: Key = Key {
    kind: Kind::ConfigMap,
    namespace: Text::const_new("kube-system"),
    name: Text::const_new("kubelet-config"),
};
/// A larger configuration is not parsed, because YAML is slow to parse. A real one is many times smaller.
const MAX_SIZE: usize = 64 << 10;
/// The kubelet drops any further name servers.
const MAX_NAME_SERVERS: usize = 3;

/// Either part is empty where the cluster does not say.
#[derive(Default)]
pub struct PodResolvConf {
    /// The name servers, in the order in which a pod tries them.
    pub addresses: Vec<IpAddr>,
    /// The cluster's domain, in lower case and with no final dot.
    pub domain: Option<String>,
}

impl PodResolvConf {
    pub(super) fn read(store: &Store) -> Option<Self> {
        #[derive(Deserialize)]
        struct Configuration {
            #[serde(rename = "clusterDNS")]
            addresses: Option<Vec<String>>,
            #[serde(rename = "clusterDomain")]
            domain: Option<String>,
        }
        let text =
            store.get(&KUBELET_CONFIG)?.config_map()?.text("kubelet").filter(|it| it.len() <= MAX_SIZE)?;
        let Configuration { addresses, domain } = serde_saphyr::from_str(text).ok()?;
        let addresses = addresses.iter().flatten().filter_map(|address| address.parse().ok());
        Some(Self {
            addresses: addresses.take(MAX_NAME_SERVERS).collect(),
            domain: domain.as_deref().map(zone_name).filter(|domain| !domain.is_empty()),
        })
    }
}

/// Spells a zone's name as the Corefile checker's reports do.
pub(super) fn zone_name(written: &str) -> String {
    written.trim_end_matches('.').to_ascii_lowercase()
}

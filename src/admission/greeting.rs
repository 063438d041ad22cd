//! What `dnsguard audit` asks a running guard, by creating a ConfigMap in a dry run, and what the guard answers.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::objects::{Object, Store, Text};

/// The ConfigMap's name, and the warning that shows that the API server reaches the guard. Guards of every version
/// give this answer, so neither ever changes.
pub const PROBE_NAME: &str = "dnsguard-probe";
pub const PROBE_ANSWER: &str = "dnsguard is reachable";

/// What only a running guard knows. Each item is sent as JSON, in a warning of its own.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GuardNews {
    /// A Service is gone or has moved, and had this address when the guard first saw it.
    FirstAddress { namespace: Text, service: Text, address: IpAddr },
    /// The guard may not read a namespace that it is meant to guard.
    UnreadableNamespace(String),
    /// The guard could not tell that this review came from the API server.
    UnverifiedCaller {},
}

impl GuardNews {
    pub fn lost_addresses(store: &Store) -> impl Iterator<Item = Self> {
        store.first_addresses().iter().filter_map(|(key, first)| {
            let address =
                store.get(key).and_then(Object::service).and_then(|service| service.addresses().next());
            let (namespace, service) = (key.namespace.clone(), key.name.clone());
            (address != Some(*first)).then_some(Self::FirstAddress { namespace, service, address: *first })
        })
    }

    pub fn warning(self) -> String {
        serde_json::to_string(&self).unwrap_or_default()
    }
}

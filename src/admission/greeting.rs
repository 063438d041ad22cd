//! What `dnsguard audit` asks a running guard, by creating a ConfigMap in a dry run, and what the guard answers.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::objects::{Object, Store, Text};

/// The ConfigMap's name, and the warning that shows that the API server reaches the guard. Guards of every version
/// give this answer, so neither ever changes.
pub const PROBE_NAME: &str = "dnsguard-probe";
pub const PROBE_ANSWER: &str = "dnsguard is reachable";

/// The address that a Service had when the guard first saw it. Each is sent as JSON, in a warning of its own.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FirstAddress {
    pub namespace: Text,
    pub service: Text,
    pub first_address: IpAddr,
}

impl FirstAddress {
    /// The warnings for the Services that are gone, or have another address now.
    pub fn lost_in(store: &Store) -> impl Iterator<Item = String> {
        store.first_addresses().iter().filter_map(|(key, first)| {
            let address =
                store.get(key).and_then(Object::service).and_then(|service| service.addresses().next());
            let lost =
                Self { namespace: key.namespace.clone(), service: key.name.clone(), first_address: *first };
            serde_json::to_string(&lost).ok().filter(|_| address != Some(*first))
        })
    }
}

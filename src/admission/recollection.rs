//! What only a running guard knows: the address that a Service had before it went. It tells `dnsguard audit`, in
//! further warnings to the probe.

use std::net::IpAddr;

use crate::objects::{Key, Kind, Object, Store};

const OPENING: &str = "dnsguard first saw the Service ";

pub fn recollections(store: &Store) -> impl Iterator<Item = String> {
    let is_outdated = |(key, first): &&(Key, IpAddr)| {
        store.get(key).and_then(Object::service).and_then(|it| it.addresses().next()) != Some(*first)
    };
    let outdated = store.first_addresses().iter().filter(is_outdated);
    outdated.map(|(Key { namespace, name, .. }, address)| format!("{OPENING}{namespace}/{name} at {address}"))
}

/// From a warning, in its quotes or not.
pub fn read_recollection(warning: &str) -> Option<(Key, IpAddr)> {
    let (service, address) = warning.trim_end_matches('"').split_once(OPENING)?.1.split_once(" at ")?;
    let (namespace, name) = service.split_once('/')?;
    Some((Key::new(Kind::Service, namespace, name), address.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Cluster;

    #[test]
    fn a_service_is_recalled_once_it_is_gone() {
        let (mut store, key) =
            (Cluster::healthy().store(), Key::new(Kind::Service, "kube-system", "kube-dns"));
        assert_eq!(recollections(&store).count(), 0);
        store.remove(&key);
        let read: Vec<_> =
            recollections(&store).map(|it| read_recollection(&format!("299 - \"{it}\""))).collect();
        assert_eq!(read, [Some((key, [10, 96, 0, 10].into()))]);
        assert_eq!(read_recollection(crate::admission::PROBE_ANSWER), None);
    }
}

//! Where one pod beside the live ones would not show what the change does.

use anyhow::{Result, bail, ensure};

use super::failure::Failed;
use super::overlay::Overlay;
use crate::dns::{DnsPath, Server, rights, routes};
use crate::objects::port::DNS_PORT;
use crate::objects::{Key, Kind};

const RESOLV_CONF: &str = "/etc/resolv.conf";

/// A trial cannot have its own copy of these, and with the live ones its verdict would be about another change.
pub fn ensure_dependencies_are_live(server: Server<'_>, overlay: &Overlay) -> Result<()> {
    let advice = "which a trial cannot stand in for: judge that with `dnsguard check --live`, apply it, and try the rest";
    let account = server.service_account();
    for key in server.classes().chain([account.clone()]) {
        ensure!(!is_altered(overlay, &key), "the change writes {key}, {advice}");
    }
    let [old, new] = [&overlay.before, &overlay.after].map(|store| rights::granted(store, &account).rights);
    ensure!(old == new, "the change alters the rights of {account}, {advice}");
    Ok(())
}

/// The live pods would answer what the trial pod forwards to the Service, and so hide the loop that comes once
/// they are replaced.
pub fn ensure_no_live_pod_is_upstream(server: Server<'_>) -> Result<()> {
    let (service, spec) = (server.service, server.spec);
    let is_service = |upstream: &str| {
        routes::endpoint(upstream)
            .is_some_and(|it| it.port() == DNS_PORT && service.addresses().any(|own| own == it.ip()))
    };
    let is_own_file = server.coredns_container().is_some_and(|it| server.files(it).is_mounted(RESOLV_CONF));
    // For each upstream server, whether it is the Service.
    let mut upstreams = Vec::new();
    for upstream in server.routes().iter().flat_map(|routes| routes.upstreams()) {
        if upstream == RESOLV_CONF && !is_own_file {
            upstreams.extend(
                (&*spec.dns_policy != "None").then_some(spec.is_cluster_first() && !service.is_auxiliary),
            );
            upstreams.extend(spec.dns_config.nameservers.iter().map(|it| is_service(it)));
        } else {
            upstreams.push(is_service(upstream));
        }
    }
    let fault = format!("the pods would forward outside names to themselves, through {}", service.key);
    match (upstreams.contains(&true), upstreams.contains(&false)) {
        (false, _) => Ok(()),
        (true, false) => bail!(Failed(fault)),
        (true, true) => bail!("at times {fault}, and a trial cannot show that loop"),
    }
}

/// What the trial leaves out in this cluster, as notes.
pub fn gaps(after: &DnsPath<'_>, overlay: &Overlay, namespace: &str) -> Vec<String> {
    let keys = |kind| overlay.after.in_namespace(kind, namespace).map(|object| &object.key);
    let policies =
        Kind::ALL.into_iter().filter(|kind| kind.is_network_policy()).flat_map(&keys).take(1).map(|_| {
            "NetworkPolicies are not covered: the trial pod lacks labels that they may select".to_owned()
        });
    let caches = after.caches.iter().map(|cache| format!("the node cache {} is not covered", cache.key()));
    let limits = [Kind::ResourceQuota, Kind::LimitRange].into_iter().flat_map(keys);
    let limits =
        limits.filter(|key| is_altered(overlay, key)).map(|key| format!("the write to {key} is not covered"));
    policies.chain(caches).chain(limits).collect()
}

/// Labels do not count, since a chart changes them with every release.
fn is_altered(overlay: &Overlay, key: &Key) -> bool {
    match (overlay.before.get(key), overlay.after.get(key)) {
        (Some(old), Some(new)) => {
            let mut relabelled = new.clone();
            relabelled.labels.clone_from(&old.labels);
            !old.is_equivalent(&relabelled)
        }
        (_, new) => new.is_some(),
    }
}

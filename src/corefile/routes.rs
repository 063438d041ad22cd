//! The zones that a Corefile answers for, and where it sends their queries.

use super::block::{Block, Forward};
use super::zone::Zone;

/// The domains that the `kubernetes` plugin answers for, if all are known.
pub fn domains(blocks: &[Block]) -> Vec<String> {
    if blocks.iter().any(|block| block.kubernetes.as_ref().map_or(block.opaque, |plugin| plugin.opaque)) {
        return Vec::new();
    }
    let zones = blocks.iter().flat_map(Block::cluster_zones).filter(|zone| zone.is_domain());
    let mut domains: Vec<_> = zones.map(Zone::name).collect();
    domains.sort_unstable();
    domains.dedup();
    domains
}

/// Each zone that a plugin other than `kubernetes` answers for, with the servers that it is forwarded to.
pub fn forwards(blocks: &[Block]) -> Vec<(String, Vec<String>)> {
    let mut routes: Vec<(&Zone, Option<&Forward>)> = Vec::new();
    for block in blocks {
        for forward in block.reachable_forwards() {
            let zones = forward.from.iter().flat_map(|from| block.narrowed_to(from));
            routes.extend(zones.filter(|zone| !block.keeps(zone)).map(|zone| (zone, Some(forward))));
        }
        for source in &block.sources {
            let own = source.zones.iter().flat_map(|zone| block.narrowed_to(zone));
            let keys = block.keys.iter().map(|key| &key.zone).filter(|_| source.zones.is_empty());
            routes.extend(own.chain(keys).filter(|zone| !block.keeps(zone)).map(|zone| (zone, None)));
        }
    }
    let written = |forward: Option<&Forward>| {
        forward.iter().flat_map(|forward| &forward.written).map(|server| server.to_string()).collect()
    };
    let mut routes: Vec<(String, Vec<String>)> =
        routes.into_iter().map(|(zone, forward)| (zone.name(), written(forward))).collect();
    routes.sort_by(|one, other| one.0.cmp(&other.0));
    routes.dedup_by(|later, earlier| {
        let is_same = later.0 == earlier.0;
        for server in later.1.iter().filter(|_| is_same) {
            if earlier.1.len() < MAX_SERVERS && !earlier.1.contains(server) {
                earlier.1.push(server.clone());
            }
        }
        is_same
    });
    routes
}

/// For one zone, over all the blocks that serve it.
const MAX_SERVERS: usize = 64;

pub fn zones(forwards: &[(String, Vec<String>)]) -> Vec<String> {
    let names = forwards.iter().map(|(name, _)| name);
    names.filter(|name| *name != "." && Zone((*name).into()).is_domain()).cloned().collect()
}

pub fn upstreams(forwards: &[(String, Vec<String>)]) -> Vec<String> {
    let servers = forwards.iter().filter(|(name, _)| name == ".").flat_map(|(_, servers)| servers);
    servers.filter(|server| !server.starts_with(['/', '.']) && !server.ends_with(".conf")).cloned().collect()
}

//! The zones that a Corefile answers for, and where it sends their queries.

use super::block::Block;
use super::chain::{Action, Step};
use super::pattern::Pattern;
use super::zone::{MAX_COMPARED, Zone};

/// The most bytes that the list of routes may take. Zones times servers can be far larger than the file.
const MAX_SIZE: usize = 3 << 20;
/// The most servers listed for one zone. Each is compared with those before it, so this keeps the time linear.
const MAX_SERVERS: usize = 64;

/// The domains that the `kubernetes` plugin answers for, if all are known.
pub fn domains(blocks: &[Block]) -> Vec<String> {
    if blocks.iter().any(|block| {
        block.kubernetes.as_ref().map_or(block.has_unknown_part, |plugin| plugin.has_unknown_zone)
    }) {
        return Vec::new();
    }
    let zones = blocks.iter().flat_map(Block::cluster_zones).filter(|zone| zone.is_domain());
    let mut domains: Vec<_> = zones.map(Zone::name).collect();
    domains.sort_unstable();
    domains.dedup();
    domains
}

/// Each zone that a plugin other than `kubernetes` answers for, with the servers that it is forwarded to; and
/// whether that is all of them.
pub fn forwards(blocks: &[Block]) -> (Vec<(String, Vec<String>)>, bool) {
    let (mut routes, mut size) = (Vec::<(String, Vec<String>)>::with_capacity(blocks.len()), 0);
    'blocks: for block in blocks {
        let forwarded = block.reachable_forwards().iter().flat_map(|forward| {
            forward
                .from
                .iter()
                .flat_map(|from| block.narrowed_to(from))
                .map(|zone| (zone, &forward.servers[..]))
        });
        let others = block.zone_sources.iter().flat_map(|source| {
            let keys = if source.zones.is_empty() { &block.keys[..] } else { &[] };
            source
                .zones
                .iter()
                .flat_map(|zone| block.narrowed_to(zone))
                .chain(keys.iter().map(|key| &key.zone))
        });
        for (zone, servers) in forwarded.chain(others.map(|zone| (zone, &[][..]))) {
            let texts = servers.iter().map(|server| size_of::<String>() + server.text.len());
            size += size_of::<(String, Vec<String>)>() + zone.0.len() + texts.sum::<usize>();
            if size > MAX_SIZE {
                break 'blocks;
            } else if !block.is_cluster_domain(zone) {
                let mut servers: Vec<_> = servers.iter().map(|server| server.text.to_string()).collect();
                servers.dedup();
                routes.push((zone.name(), servers));
            }
        }
    }
    routes.sort_by(|one, other| one.0.cmp(&other.0));
    routes.dedup_by(|(zone, servers), (merged_zone, merged_servers)| {
        let is_same = zone == merged_zone;
        for server in servers.iter().filter(|_| is_same) {
            if merged_servers.len() < MAX_SERVERS && !merged_servers.contains(server) {
                merged_servers.push(server.clone());
            }
        }
        is_same
    });
    let is_known = |block: &Block| {
        !block.has_unknown_part && !block.has_unknown_route && block.keys.len() <= MAX_COMPARED
    };
    (routes, size <= MAX_SIZE && blocks.iter().all(is_known))
}

pub fn rewrites_domains(blocks: &[Block]) -> bool {
    let is_wide = |step: &Step| {
        matches!(step.action, Action::Rename(..)) && !matches!(step.filter.names, Pattern::Narrow)
    };
    blocks.iter().flat_map(|block| &block.steps).any(is_wide)
}

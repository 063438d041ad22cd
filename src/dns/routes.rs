//! Where a server sends the names that are not the cluster's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use serde::de::DeserializeOwned;

use super::files::Files;
use super::resolv_conf::zone_name;
use crate::corefile::{Container as _, Lookup, resolve_path};
use crate::objects::port::DNS_PORT;

pub const ROOT: &str = ".";

/// Each zone with the servers that it is forwarded to, in order of zone. A zone that is answered locally has none.
pub struct Routes<'a> {
    pub zones: Cow<'a, [(String, Vec<String>)]>,
    /// Something could not be read, so a zone may be missing.
    pub is_partial: bool,
}

impl Routes<'_> {
    /// The longest zone that holds `name`, and its servers.
    pub fn of(&self, name: &str) -> Option<(&str, &[String])> {
        let parents = std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1));
        parents.chain([ROOT]).find_map(|wanted| {
            let (zone, servers) =
                &self.zones[self.zones.binary_search_by(|(zone, _)| (**zone).cmp(wanted)).ok()?];
            Some((&**zone, &servers[..]))
        })
    }

    /// Every zone except the root and the tops of the reverse trees.
    pub fn stub_zones(&self) -> impl Iterator<Item = (&str, &[String])> {
        let zones = self.zones.iter().map(|(zone, servers)| (&**zone, &servers[..]));
        zones.filter(|(zone, _)| ![ROOT, "in-addr.arpa", "ip6.arpa"].contains(zone))
    }

    /// The servers of all other names, files such as `/etc/resolv.conf` among them.
    pub fn upstreams(&self) -> &[String] {
        self.of(ROOT).map_or(&[], |(_, servers)| servers)
    }

    pub fn servers(&self) -> impl Iterator<Item = &String> {
        self.zones.iter().flat_map(|(_, servers)| servers)
    }
}

/// Parses the address of a server, written as `forward` or kube-dns takes it.
pub fn address(server: &str) -> Option<IpAddr> {
    endpoint(server).map(|endpoint| endpoint.ip())
}

/// Parses the address and port of a server. The port defaults to 53.
pub fn endpoint(server: &str) -> Option<SocketAddr> {
    let server = server.split_once("://").map_or(server, |(_, rest)| rest);
    server.parse().ok().or_else(|| Some(SocketAddr::new(server.parse().ok()?, DNS_PORT)))
}

/// Whether `server` names a file of servers, such as the node's `/etc/resolv.conf`.
pub fn is_file(server: &str) -> bool {
    server.starts_with(['/', '.']) || server.ends_with(".conf")
}

/// kube-dns's `stubDomains` and `upstreamNameservers` in `folder`, which the node cache reads too.
pub(super) fn from_settings(files: &Files<'_>, folder: &str) -> Routes<'static> {
    fn read<T: DeserializeOwned + Default>(files: &Files<'_>, folder: &str, name: &str) -> Option<T> {
        match files.entry(&resolve_path(&resolve_path(files.working_directory(), folder), name)) {
            Lookup::File(text) => serde_json::from_str::<Option<T>>(text).ok().map(Option::unwrap_or_default),
            Lookup::Missing | Lookup::Directory => Some(T::default()),
            Lookup::Unknown => None,
        }
    }
    let stubs = read::<BTreeMap<String, Vec<String>>>(files, folder, "stubDomains");
    let Some((stubs, upstreams)) = stubs.zip(read::<Vec<String>>(files, folder, "upstreamNameservers"))
    else {
        return Routes { zones: Cow::default(), is_partial: true };
    };
    let stubs = stubs.into_iter().map(|(zone, servers)| (zone_name(&zone), servers));
    let root = (!upstreams.is_empty()).then(|| (ROOT.to_owned(), upstreams));
    Routes { zones: stubs.chain(root).collect::<BTreeMap<_, _>>().into_iter().collect(), is_partial: false }
}

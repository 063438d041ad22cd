mod arguments;
#[cfg(test)]
mod fixtures;
mod kube_dns;
mod node_cache;
#[cfg(test)]
mod tests;

use super::common::corefile::{self, BROKEN_CONFIG as ID};
use super::common::next_pod;
use super::example::{Example, Step};
use super::{Basis, Context, Fault, Rule};
use crate::corefile::{Quoted, Release};
use crate::dns::{Server, image};

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("loadbalance", "loadbalanse"),
    Step::EditCorefile("cache 30", "cache 60"),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The Corefile or the kube-dns configuration does not load, or does not serve the cluster",
    explanation: "\
A Corefile that does not load causes a delayed outage: the `reload` plugin keeps the old configuration until the pods restart,
perhaps days later. A Corefile that loads but is wrong takes effect on every replica at once.

dnsguard reads the Corefile as the DNS pods would, with their image, arguments, environment variables and imports. It does so
whether you change the ConfigMap, the workload or the Service. This rule denies a write after which:

- the Corefile does not load, or the arguments of the official CoreDNS image are invalid
- nothing listens on the Service's target port, or nothing answers a probe
- the `kubernetes` plugin is missing or hides `kubernetes.default`, or a `view` or another plugin keeps the pods' queries from it
- CoreDNS listens on an address that is not its pod's
- names outside the cluster, which were resolved before, no longer are
- the official image of CoreDNS 1.11 or later lacks `NET_BIND_SERVICE`, or the node cache lacks `NET_ADMIN` or the host's network
- CoreDNS forwards to itself, directly or through NodeLocal DNSCache
- the `stubDomains` or `upstreamNameservers` of kube-dns are invalid

It warns when:

- nothing resolves names outside the cluster, as is usual in a cluster that is cut off
- an `acl` or a `view` seems to shut the pods out, or a plugin needs a service outside CoreDNS. `dnsguard try` settles these
- AAAA queries get an error, which makes some clients drop the A record too
- the image moves to a release with a known fault
- the node cache bypasses one of CoreDNS's stub zones
- a capability is spelled with `CAP_`, which containerd ignores. On containerd that is denied if the rollout stops the old pods first
- CoreDNS is given an undocumented flag
- the ConfigMap uses a plugin or option of a newer CoreDNS version, as it does in the first half of an upgrade
- the fault depends on the version, and the image is a custom build or newer than dnsguard knows. Set `coredns.version` and
  `coredns.extraPlugins` in the policy to have these denied

The Corefile of NodeLocal DNSCache is checked in the same way, with its placeholders, flags and plugins.

To change the Corefile together with the pods or the Service, as for a new port, run `dnsguard approve` first.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, faults: &mut Vec<Fault>) {
    for server in context.servers() {
        if server.coredns().is_none() {
            kube_dns::check(server, faults);
            continue;
        }
        faults.extend(corefile::faults(ID, *context, server));
        if server.is_next {
            faults.extend(
                [
                    arguments::check(server),
                    no_corefile(server),
                    lacks_capability(context, server),
                    faulty_release(context, server),
                ]
                .into_iter()
                .flatten(),
            );
        }
    }
    node_cache::check(context, faults);
}

/// Where a ConfigMap would supply the file, the fault is that of `missing-dependency`.
fn no_corefile(server: Server<'_>) -> Option<Fault> {
    let path = server.coredns().filter(|coredns| coredns.is_missing)?.path.as_deref()?;
    // With no volume at all, one may be still to come.
    let basis =
        if server.coredns_container()?.volume_mounts.is_empty() { Basis::Absence } else { Basis::Defect };
    server.origin(path).is_none().then(|| {
        Fault::at_start(ID, server, "no-corefile").basis(basis).at_field(server.container_field("args")).says(
            format!("{server} reads its Corefile from {}, and no volume puts a file there, so it cannot serve DNS.", Quoted(path)),
            "Make the `-conf` argument, the volume's mountPath and the ConfigMap item's path agree.",
        )
    })
}

/// From 1.11 the binary carries the capability, and the kernel will not run it in a container that lacks it.
fn lacks_capability(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let (coredns, container) = (server.coredns()?, server.coredns_container()?);
    // Of the vendors' builds, Amazon's is known to be made the same way.
    let release = coredns.upstream.or(coredns.release.filter(|_| container.image.contains("-eksbuild")))?;
    let security = &container.security_context;
    if release < Release::new(1, 11, 0) || security.keeps("NET_BIND_SERVICE") {
        return None;
    }
    let has_prefix = security.adds_with_prefix("NET_BIND_SERVICE");
    let problem = if has_prefix {
        "adds CAP_NET_BIND_SERVICE, a spelling that containerd ignores"
    } else {
        "drops NET_BIND_SERVICE"
    };
    let fault = Fault::at_start(ID, server, "no-capability")
        .at_field(server.container_field("securityContext.capabilities"));
    // A copy in another registry may have been built anew.
    let fault = if image::is_official(container) { fault } else { fault.provisional() };
    Some(if has_prefix { fault.at_most(next_pod::cap_prefix_is_ignored(context.store)) } else { fault }.says(
        format!("{server} {problem}, and CoreDNS 1.11 and later does not start without that capability."),
        "Add NET_BIND_SERVICE to the container's `securityContext.capabilities.add`, whatever port it listens on.",
    ))
}

/// Only a move to the release is reported, since a cluster that runs it may not be hit.
fn faulty_release(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let release = server.coredns()?.release?;
    let known = release.known_fault()?;
    (context.former(server.provider)?.next.coredns()?.release != Some(release)).then(|| {
        Fault::of(ID, server, "faulty-release").likely().at_field(server.container_field("image")).says(
            format!("{server} moves to CoreDNS {release}, which {}.", known.problem),
            format!("Run {} or later. See {}.", known.fixed_in, known.source),
        )
    })
}

mod arguments;
#[cfg(test)]
mod fixtures;
mod kube_dns;
mod node_cache;
#[cfg(test)]
mod tests;

use super::common::corefile::{self, BROKEN_CONFIG as ID};
use super::example::{Example, Step};
use super::{Basis, Context, Finding, Rule};
use crate::corefile::{Quoted, Release};
use crate::dns::Server;

const EXAMPLE: Example = Example::new(
    Step::EditCorefile("loadbalance", "loadbalanse"),
    Step::EditCorefile("cache 30", "cache 60"),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "The Corefile, or kube-dns's JSON, will not load or will not serve the cluster",
    explanation: "\
A Corefile that does not load is a delayed outage: `reload` keeps the old one serving until the pods restart, perhaps days later.
One that loads but is wrong goes live on every replica at once.

The file is read as the provider's pods would read it, with their image, arguments, variables and imports, whichever of the
ConfigMap, the workload and the Service is written. A write is denied when the file will not load, when nothing listens on the
Service's target port, when the `kubernetes` plugin is missing or hidden, when a probe goes unanswered, or when CoreDNS would
forward to itself. Stock CoreDNS's command line is checked too, as are kube-dns's `stubDomains` and `upstreamNameservers`.

NodeLocal DNSCache is read the same way, with the placeholders that its pod fills, its flags and the plugins of its image. A loop
between it and CoreDNS counts too.

These are warnings: nothing answers outside names; a stub zone of CoreDNS that the node cache passes by; CoreDNS 1.11 or later lacks
`NET_BIND_SERVICE`; CoreDNS is given a flag that it does not document; a ConfigMap write names a plugin or option of a newer release,
as the first half of an upgrade does; and whatever depends on the release, when the image is a custom build or newer than dnsguard
knows. The policy's `coredns.version` and `coredns.extraPlugins` say what such an image is.

To move DNS to another port, give the server block both keys (`.:53 .:5353`), change the Service's `targetPort`, then drop the old
key. To change the Corefile and the pods together, put the new text in a new ConfigMap, and switch the volume in the same write as
the image or the probe.",
    example: EXAMPLE,
    check,
};

fn check(context: &Context<'_>, findings: &mut Vec<Finding>) {
    for server in context.servers() {
        if server.coredns().is_none() {
            kube_dns::check(server, findings);
            continue;
        }
        findings.extend(corefile::findings(ID, *context, server));
        if server.is_next {
            findings.extend(
                [arguments::check(server), no_corefile(server), lacks_capability(server)]
                    .into_iter()
                    .flatten(),
            );
        }
    }
    node_cache::check(context, findings);
}

/// Where a ConfigMap would supply the file, the fault is that of `missing-dependency`.
fn no_corefile(server: Server<'_>) -> Option<Finding> {
    let path = server.coredns().filter(|coredns| coredns.is_missing)?.path.as_deref()?;
    // With no volume at all, one may be still to come.
    let basis =
        if server.coredns_container()?.volume_mounts.is_empty() { Basis::Absence } else { Basis::Defect };
    server.origin(path).is_none().then(|| {
        Finding::at_start(ID, server, "no-corefile").basis(basis).at_field(server.container_field("args")).says(
            format!("{server} reads its Corefile from {}, and no volume puts a file there, so it cannot serve DNS.", Quoted(path)),
            "Make the `-conf` argument, the volume's mountPath and the ConfigMap item's path agree.",
        )
    })
}

/// From 1.11 the binary carries the capability, and the kernel will not run it in a container that lacks it.
fn lacks_capability(server: Server<'_>) -> Option<Finding> {
    let (coredns, container) = (server.coredns()?, server.coredns_container()?);
    // Of the vendors' builds, Amazon's is known to be made the same way.
    let release = coredns.upstream.or(coredns.release.filter(|_| container.image.contains("-eksbuild")))?;
    (release >= Release::new(1, 11, 0) && !container.security_context.keeps("NET_BIND_SERVICE")).then(|| {
        Finding::at_start(ID, server, "no-capability").warning().at_field(server.container_field("securityContext.capabilities")).says(
            format!("{server} drops NET_BIND_SERVICE, and CoreDNS 1.11 and later does not start without it."),
            "Add NET_BIND_SERVICE to the container's `securityContext.capabilities.add`, whatever port it listens on.",
        )
    })
}

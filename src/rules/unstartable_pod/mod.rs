mod identity;
mod image;
mod probes;
mod runtime;
#[cfg(test)]
mod tests;

use super::common::next_pod::{self, ContainerPath, MAX_FAULTS};
use super::example::{Example, Step};
use super::{Context, Fault, Rule};
use crate::corefile::Release;
use crate::dns::{Server, image as images};
use crate::objects::Kind;
use crate::objects::pod_spec::Container;

const ID: &str = "unstartable-pod";

const RESOURCES: &str = "/spec/template/spec/containers/0/resources";
const EXAMPLE: Example = Example::new(
    Step::Set(Kind::Deployment, "coredns", RESOURCES, r#"{"limits": {"memory": "170m"}}"#),
    Step::Set(Kind::Deployment, "coredns", RESOURCES, r#"{"limits": {"memory": "170Mi"}}"#),
);

pub static RULE: Rule = Rule {
    id: ID,
    summary: "New DNS pods would be scheduled but never become Ready",
    explanation: "\
This rule denies a write after which the kubelet or the container runtime is certain to fail a new DNS pod:

- `runAsNonRoot` with user 0, or with the official image and no `runAsUser` (that image runs as root before CoreDNS 1.11, and has
  a non-numeric user before 1.14.7)
- a command, exec probe or `postStart` hook that runs a program which is not in the official image (it has `/coredns` and no shell)
- a readiness or startup probe on a port name that the container does not have, or an HTTPS or gRPC probe of CoreDNS
- a memory limit below 6Mi, such as `170m`, which means 0.17 bytes
- a file mode that stops CoreDNS from reading its Corefile, or a volume that hides the program or the ServiceAccount token

It warns when a failure is likely: a memory limit below 25Mi, an image that is no longer a DNS server, a probe that waits for more
than two minutes, or an image whose name is malformed or not one that the official registry uses. Such a name is denied if the
rollout stops the old pods first.

It also warns when a write adds a setting that works on some clusters and fails on others: an unsafe sysctl, a readiness gate, an
init container, a low port without `NET_BIND_SERVICE`, a seccomp profile on the node, or an environment variable that changes the
API server's address. `audit` reports these only while half of the provider's pods are not Ready.",
    example: EXAMPLE,
    check,
};

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Certain,
    Presumed,
    Likely,
    /// It depends on the node, or on something else that dnsguard does not read.
    Unchecked,
}

/// Collects the faults of one template.
struct TemplateFaults<'a> {
    server: Server<'a>,
    doubts: bool,
    found: Vec<Fault>,
}

impl TemplateFaults<'_> {
    /// `problem` follows the provider's name. With the cause, `detail` tells one fault from another.
    fn add(
        &mut self,
        certainty: Certainty,
        (cause, detail): (&'static str, &str),
        field: &str,
        problem: &str,
        fix: &str,
    ) {
        if self.found.len() >= MAX_FAULTS || (certainty == Certainty::Unchecked && !self.doubts) {
            return;
        }
        let outcome = match certainty {
            Certainty::Certain => "New DNS pods cannot become Ready.",
            Certainty::Presumed | Certainty::Likely => "New DNS pods are not likely to become Ready.",
            Certainty::Unchecked => {
                "dnsguard cannot check whether new DNS pods will become Ready. `dnsguard try` finds out."
            }
        };
        let fault = Fault::at_start(ID, self.server, cause).detail(format!("{cause} {detail}"));
        let fault = fault.at_field(self.server.provider.pod_field(field)).at_most(match certainty {
            Certainty::Certain => super::Certainty::Certain,
            Certainty::Presumed => super::Certainty::Presumed,
            Certainty::Likely | Certainty::Unchecked => super::Certainty::Likely,
        });
        self.found.push(fault.says(format!("{} {problem}. {outcome}", self.server), fix));
    }
}

/// One container of the template.
#[derive(Clone, Copy)]
struct Part<'a> {
    path: ContainerPath,
    container: &'a Container,
    /// Whether this is the container that answers queries.
    is_server: bool,
    /// The release, if its image is the CoreDNS project's own or a copy.
    upstream: Option<Release>,
}

impl Part<'_> {
    /// Whether the container must keep running for the pod to be Ready.
    fn is_lasting(&self) -> bool {
        !self.path.is_init || self.container.is_sidecar()
    }

    /// Of a fault that rests on what is in the image. A copy in another registry may have been built anew.
    fn by_image(&self) -> Certainty {
        let is_known = images::is_official(self.container) && self.upstream.is_some_and(Release::is_in_table);
        if is_known { Certainty::Certain } else { Certainty::Likely }
    }
}

fn check(context: &Context<'_>, all: &mut Vec<Fault>) {
    for server in next_pod::templates(context) {
        let mut faults =
            TemplateFaults { server, doubts: next_pod::doubts(context, server.provider), found: Vec::new() };
        let spec = server.admitted();
        let server_index =
            server.coredns().map(|it| it.container).or((spec.containers.len() == 1).then_some(0));
        for (path, container) in next_pod::containers(spec) {
            let is_server = !path.is_init && Some(path.index) == server_index;
            let part = Part { path, container, is_server, upstream: images::upstream_release(container) };
            image::check(part, &mut faults);
            identity::check(part, &mut faults);
            probes::check(part, &mut faults);
            runtime::check_container(part, &mut faults);
        }
        image::check_change(context, &mut faults);
        runtime::check_pod(next_pod::minor_release(context.store), &mut faults);
        all.append(&mut faults.found);
    }
}

//! Who a container runs as, and what that user may do.

use super::Certainty::{Certain, Unchecked};
use super::{Part, TemplateFaults};
use crate::dns::image::{self, User};
use crate::objects::pod_spec::PodSpec;
use crate::objects::port::Protocol;

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
const DEFAULT_MODE: u32 = 0o644;

pub fn check(part: Part<'_>, faults: &mut TemplateFaults<'_>) {
    let (own, pod) = (&part.container.security_context, &faults.server.spec.security_context);
    let (name, field) = (part.container.name.as_str(), || part.path.field("securityContext"));
    let (stated, of_image) = (own.run_as_user.or(pod.run_as_user), part.upstream.map(image::user));
    if own.run_as_non_root.or(pod.run_as_non_root) == Some(true) {
        let fault = match (stated, of_image) {
            (Some(0), _) => Some((Certain, "`runAsUser` is 0")),
            (None, Some(User::Root)) => Some((part.by_image(), "its image runs as root")),
            (None, Some(User::Named)) => {
                Some((part.by_image(), "its image's user is a name, which the kubelet cannot check"))
            }
            _ => None,
        };
        if let Some((certainty, why)) = fault {
            let problem = format!("sets `runAsNonRoot` for container \"{name}\", and {why}");
            let fix = format!("Set `runAsUser: {}` beside it, or remove `runAsNonRoot`.", image::NON_ROOT_ID);
            faults.add(certainty, ("runs-as-root", name), &field(), &problem, &fix);
        }
    }
    let Some(user) = stated.or(of_image.map(User::id)).filter(|_| part.is_server) else { return };
    if of_image == Some(User::Root) && (user != 0 || !own.keeps("NET_BIND_SERVICE")) {
        check_port(&field(), faults);
    }
    // A user that the image does not list is in group 0.
    let group =
        own.run_as_group.or(pod.run_as_group).unwrap_or(if user == image::NON_ROOT_ID { user } else { 0 });
    let may_read = match user {
        // The kubelet makes the files readable for `fsGroup`.
        _ if pod.fs_group.is_some() => return,
        0 if own.keeps("DAC_OVERRIDE") => return,
        0 => 0o400,
        _ if group == 0 || pod.supplemental_groups.contains(&0) => 0o040,
        _ => 0o004,
    };
    if let Some(mode) = corefile_mode(faults).filter(|mode| mode & may_read == 0) {
        let problem = format!("mounts its Corefile with mode {mode:04o}, which user {user} may not read");
        let certainty = if stated.is_some() { Certain } else { part.by_image() };
        let fix = "Remove the volume's `defaultMode` or the item's `mode`, or make it 0644 (420 in JSON).";
        faults.add(certainty, ("unreadable-corefile", ""), "volumes", &problem, fix);
    }
}

/// Before 1.11, the CoreDNS binary has no capability of its own. Newer runtimes open the low ports to every user.
fn check_port(field: &str, faults: &mut TemplateFaults<'_>) {
    let server = faults.server;
    let target = server.service.spec.and_then(|service| service.dns_target(Protocol::Udp));
    let port = target.and_then(|target| server.spec.port_number(target, Protocol::Udp));
    if let Some(port) = port.filter(|port| *port < first_unprivileged_port(server.spec)) {
        let problem = format!(
            "listens on port {port}, which on many runtimes takes root and NET_BIND_SERVICE before CoreDNS 1.11"
        );
        let fix = "Run it as root with that capability, or set the sysctl `net.ipv4.ip_unprivileged_port_start` to 0.";
        faults.add(Unchecked, ("cannot-bind", ""), field, &problem, fix);
    }
}

fn first_unprivileged_port(spec: &PodSpec) -> u16 {
    let sysctl =
        spec.security_context.sysctls.iter().find(|it| it.name == "net.ipv4.ip_unprivileged_port_start");
    sysctl.and_then(|it| it.value.parse().ok()).unwrap_or(FIRST_UNPRIVILEGED_PORT)
}

fn corefile_mode(faults: &TemplateFaults<'_>) -> Option<u32> {
    let server = faults.server;
    let path = server.coredns()?.path.as_deref()?;
    let (volume, inner) = server.files(server.coredns_container()?).volume(path)?;
    let (config_map, _) = server.origin(path)?;
    let source = volume.config_maps().find(|source| source.name == config_map.name)?;
    let item = source.items.iter().find(|item| item.path == *inner);
    let default = source.default_mode.or(volume.projected.as_ref().and_then(|it| it.default_mode));
    Some(item.and_then(|item| item.mode).or(default).unwrap_or(DEFAULT_MODE))
}

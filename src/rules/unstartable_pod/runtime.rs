//! What the kubelet and the container runtime give a pod: memory, mounts, variables and kernel settings.

use std::path::Path;

use super::Certainty::{Certain, Likely, Unchecked};
use super::{Part, TemplateFaults};
use crate::corefile::{Quoted, Release};
use crate::dns::{flags, rights};
use crate::objects::pod_spec::{ProfileType, Resources, SAFE_SYSCTLS, SecurityContext, TOKEN_FOLDER};
use crate::objects::quantity::Quantity;
use crate::objects::rbac::Rights;

/// A resource, the limit under which a DNS server cannot start, and that under which it is not likely to last.
const SERVER_NEEDS: &[(&str, Quantity, Quantity)] = &[
    ("memory", Quantity::mebibytes(6), Quantity::mebibytes(25)),
    ("cpu", Quantity::ZERO, Quantity::thousandths(10)),
    ("ephemeral-storage", Quantity::ZERO, Quantity::mebibytes(1)),
];
/// The same for any container.
const CONTAINER_NEEDS: &[(&str, Quantity, Quantity)] =
    &[("memory", Quantity::mebibytes(1), Quantity::mebibytes(6))];
/// The longest host name that Linux takes.
const MAX_HOSTNAME: usize = 64;

pub fn check_container(part: Part<'_>, faults: &mut TemplateFaults<'_>) {
    let Part { path, container, .. } = part;
    let (server, holder) = (faults.server, format!("container \"{}\"", container.name));
    let needs = if part.is_server { SERVER_NEEDS } else { CONTAINER_NEEDS };
    check_limits(needs, &container.resources, &holder, &path.field("resources"), faults);
    check_profiles(&container.security_context, &path.field("securityContext"), faults);
    if !part.is_server {
        return;
    }
    let reads_api = rights::needed(&server).certain != Rights::NONE;
    for mount in &container.volume_mounts {
        let at = Path::new(&mount.mount_path);
        let volume = || server.spec.volumes.iter().find(|volume| volume.name == mount.name);
        let (certainty, hidden) = if at == Path::new("/") || at == Path::new("/proc") {
            (Certain, "what the runtime puts there")
        } else if part.upstream.is_some() && at == Path::new("/coredns") {
            (Likely, "the program")
        } else if reads_api
            && at == Path::new(TOKEN_FOLDER)
            && volume().is_some_and(|it| it.projected.is_none() && it.secret.is_none())
        {
            (Likely, "the ServiceAccount's token")
        } else {
            continue;
        };
        let problem = format!("mounts a volume at {}, which hides {hidden}", Quoted(&mount.mount_path));
        faults.add(
            certainty,
            ("hiding-mount", hidden),
            &path.field("volumeMounts"),
            &problem,
            "Mount it elsewhere.",
        );
    }
    let variable = |name| flags::variable(container, name);
    let proxies = ["HTTPS_PROXY", "https_proxy"]
        .into_iter()
        .filter(|_| variable("NO_PROXY").or(variable("no_proxy")).is_none());
    for name in ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"]
        .into_iter()
        .chain(proxies)
        .filter(|_| reads_api)
    {
        let Some(value) = variable(name) else { continue };
        let problem = format!("sets {name}, which changes how it reaches the API server");
        let fix = "Make sure that the API server answers there, with a certificate for that address, and that the way needs no cluster DNS.";
        faults.add(
            Unchecked,
            ("moved-api-server", &format!("{name}={}", value.unwrap_or_default())),
            &path.field("env"),
            &problem,
            fix,
        );
    }
    // Go reads it from 1.19 on.
    let limit = variable("GOMEMLIMIT").flatten().filter(|_| part.upstream >= Some(Release::new(1, 10, 1)));
    if limit.is_some_and(|limit| !is_go_memory_limit(limit)) {
        let problem = "sets GOMEMLIMIT to a value that Go's runtime refuses";
        faults.add(
            Certain,
            ("bad-memory-variable", ""),
            &path.field("env"),
            problem,
            "Write it as Go does, such as `150MiB`.",
        );
    }
}

fn is_go_memory_limit(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    matches!(text, "" | "off") || (unit != text && matches!(unit, "" | "B" | "KiB" | "MiB" | "GiB" | "TiB"))
}

fn check_limits(
    needs: &[(&str, Quantity, Quantity)],
    resources: &Resources,
    holder: &str,
    field: &str,
    faults: &mut TemplateFaults<'_>,
) {
    for &(resource, to_start, to_last) in needs {
        // A limit of zero is no limit.
        let Some(limit) = resources.limits.get(resource).filter(|it| Quantity::ZERO < *it && *it < to_last)
        else {
            continue;
        };
        let is_typo = resource != "cpu" && limit < Quantity::whole(1000);
        let hint = if is_typo {
            " A plain number is bytes, `m` is thousandths of a byte, and `Mi` is mebibytes."
        } else {
            ""
        };
        faults.add(
            if limit < to_start { Certain } else { Likely },
            ("limit-too-low", &format!("{holder} {resource}")),
            field,
            &format!("limits {holder} to {limit} of {resource}, which is too little"),
            &format!("Raise the limit, or the LimitRange's default if it comes from there, to well above {to_last}.{hint}"),
        );
    }
}

fn check_profiles(context: &SecurityContext, field: &str, faults: &mut TemplateFaults<'_>) {
    for (name, profile) in [("seccomp", context.seccomp_profile), ("AppArmor", context.app_armor_profile)] {
        if profile.is_some_and(|profile| profile.r#type == ProfileType::Localhost) {
            let problem = format!("needs a {name} profile that is kept on the node");
            faults.add(
                Unchecked,
                ("local-profile", name),
                field,
                &problem,
                "Put it on every node first, or use `RuntimeDefault`.",
            );
        }
    }
}

pub fn check_pod(minor_release: u32, faults: &mut TemplateFaults<'_>) {
    let (spec, key) = (faults.server.spec, &faults.server.provider.object.key);
    let security = &spec.security_context;
    check_limits(SERVER_NEEDS, &spec.resources, "the pod", "resources", faults);
    check_profiles(security, "securityContext", faults);
    for name in security.sysctls.iter().map(|sysctl| sysctl.name.replace('/', ".")) {
        let (certainty, why, fix) = if spec.host_network && name.starts_with("net.") {
            (Certain, "which no pod on the host's network may set", "Remove the sysctl, or `hostNetwork`.")
        } else if SAFE_SYSCTLS.iter().any(|(safe, since)| *safe == name && *since <= minor_release) {
            continue;
        } else {
            (
                Unchecked,
                "which a kubelet refuses by default",
                "Remove it, or first add it to every kubelet's `allowedUnsafeSysctls`.",
            )
        };
        let problem = format!("sets the sysctl {}, {why}", Quoted(&name));
        faults.add(certainty, ("forbidden-sysctl", &name), "securityContext.sysctls", &problem, fix);
    }
    for gate in &spec.readiness_gates {
        let problem = format!(
            "has the readiness gate {}, which some controller must set on each pod",
            Quoted(&gate.name)
        );
        let fix = "Remove the gate, unless that controller runs and needs no cluster DNS.";
        faults.add(Unchecked, ("readiness-gate", &gate.name), "readinessGates", &problem, fix);
    }
    if security.run_as_group.is_some() && security.run_as_user.is_none() {
        let problem = "sets the pod's `runAsGroup` without `runAsUser`, which containerd 1.6 refuses";
        faults.add(
            Unchecked,
            ("group-without-user", ""),
            "securityContext",
            problem,
            "Set both, or neither.",
        );
    }
    if spec.host_users == Some(false) {
        let problem = "sets `hostUsers: false`, which needs a recent kernel and runtime";
        faults.add(
            Unchecked,
            ("user-namespace", ""),
            "hostUsers",
            problem,
            "Try it with another pod on every kind of node first.",
        );
    }
    // A Deployment's pod is named after it, with two suffixes of up to 17 characters in all.
    let host = if spec.hostname.is_empty() { key.name.len() + 17 } else { spec.hostname.len() };
    let length = host + spec.subdomain.len() + key.namespace.len() + "...svc.cluster.local".len();
    if spec.set_hostname_as_fqdn && !spec.subdomain.is_empty() && length > MAX_HOSTNAME {
        let problem = format!("has a host name of about {length} characters, and Linux takes {MAX_HOSTNAME}");
        faults.add(
            Likely,
            ("long-hostname", ""),
            "setHostnameAsFQDN",
            &problem,
            "Remove `setHostnameAsFQDN`.",
        );
    }
}

//! The Pod Security Standards, as a table.

use super::refusal;
use crate::dns::Server;
use crate::objects::pod_spec::{PodSpec, ProcMount, ProfileType, SAFE_SYSCTLS, SecurityContext};
use crate::objects::{FieldPath, Kind};
use crate::rules::common::next_pod;
use crate::rules::{Context, Fault};

const LEVEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION: &str = "pod-security.kubernetes.io/enforce-version";

const BASELINE_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const SELINUX_TYPES: &[&str] =
    &["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];

/// The minor release from which on it holds, what the pod does, and whether a spec does that at a release.
type Check = (u32, &'static str, fn(&PodSpec, u32) -> bool);

const BASELINE: &[Check] = &[
    (0, "shares a namespace of the host", |pod, _| pod.host_network || pod.host_pid || pod.host_ipc),
    (0, "has a host port", |pod, _| pod.ports().any(|port| port.host_port != 0)),
    (0, "has a hostPath volume", |pod, _| pod.volumes.iter().any(|volume| volume.host_path.is_some())),
    (0, "is privileged", |pod, _| containers(pod).any(|it| it.privileged)),
    (0, "adds a capability that is not a default one", |pod, _| {
        let mut added = containers(pod).flat_map(|it| &it.capabilities.add);
        added.any(|name| !BASELINE_CAPABILITIES.split(' ').any(|allowed| allowed == name))
    }),
    (0, "has an Unconfined seccomp or AppArmor profile", |pod, _| {
        let profiles = contexts(pod).flat_map(|it| [it.seccomp_profile, it.app_armor_profile]);
        profiles.flatten().any(|profile| profile.r#type == ProfileType::Unconfined)
    }),
    (0, "sets a SELinux user, role or type", |pod, _| {
        let mut options = contexts(pod).filter_map(|it| it.se_linux_options.as_ref());
        options.any(|it| !it.user.is_empty() || !it.role.is_empty() || !SELINUX_TYPES.contains(&&*it.r#type))
    }),
    (0, "unmasks /proc", |pod, _| {
        pod.host_users != Some(false) && containers(pod).any(|it| it.proc_mount == ProcMount::Unmasked)
    }),
    (34, "has a probe with a `host`", |pod, _| {
        let mut probes = pod.all_containers().flat_map(|container| container.probes());
        probes.any(|(_, probe)| probe.target().is_some_and(|target| !target.host.is_empty()))
    }),
    (0, "sets an unsafe sysctl", |pod, minor| {
        let is_safe = |name| SAFE_SYSCTLS.iter().any(|(safe, since)| *safe == name && *since <= minor);
        pod.security_context.sysctls.iter().any(|sysctl| !is_safe(sysctl.name.as_str()))
    }),
];

const RESTRICTED: &[Check] = &[
    (0, "has a volume of a restricted type", |pod, _| pod.volumes.iter().any(|volume| volume.nfs.is_some())),
    (0, "does not set runAsNonRoot to true", |pod, minor| {
        let inherited = pod.security_context.run_as_non_root;
        !may_be_root(pod, minor)
            && (inherited == Some(false)
                || containers(pod).any(|it| it.run_as_non_root.or(inherited) != Some(true)))
    }),
    (8, "does not set allowPrivilegeEscalation to false", |pod, _| {
        containers(pod).any(|it| it.allow_privilege_escalation != Some(false))
    }),
    (19, "sets no seccompProfile", |pod, _| {
        pod.security_context.seccomp_profile.is_none()
            && containers(pod).any(|it| it.seccomp_profile.is_none())
    }),
    (22, "does not drop ALL capabilities, or adds any but NET_BIND_SERVICE", |pod, _| {
        let mut all = containers(pod).map(|it| &it.capabilities);
        all.any(|it| {
            !it.drop.iter().any(|name| name == "ALL") || it.add.iter().any(|name| name != "NET_BIND_SERVICE")
        })
    }),
    (23, "sets runAsUser to 0", |pod, minor| {
        !may_be_root(pod, minor) && contexts(pod).any(|it| it.run_as_user == Some(0))
    }),
];

/// Root in a user namespace is not root on the node.
fn may_be_root(pod: &PodSpec, minor: u32) -> bool {
    minor >= 35 && pod.host_users == Some(false)
}

fn containers(pod: &PodSpec) -> impl Iterator<Item = &SecurityContext> {
    pod.all_containers().map(|container| &container.security_context)
}

fn contexts(pod: &PodSpec) -> impl Iterator<Item = &SecurityContext> {
    containers(pod).chain([&pod.security_context])
}

pub fn check(context: &Context<'_>, server: Server<'_>) -> Option<Fault> {
    let namespace = context.store.named(Kind::Namespace, "", &server.provider.object.key.namespace)?;
    let level = namespace.labels.get(LEVEL).filter(|level| *level != "privileged")?;
    let minor =
        namespace.labels.get(VERSION).and_then(|it| it.strip_prefix("v1.")?.parse().ok()).unwrap_or(u32::MAX);
    let minor = minor.min(next_pod::minor_release(context.store));
    let checks = BASELINE.iter().chain(if level == "baseline" { &[] } else { RESTRICTED });
    let broken: Vec<_> = checks
        .filter(|(since, _, does)| *since <= minor && does(server.spec, minor))
        .map(|(_, what, _)| *what)
        .collect();
    (!broken.is_empty()).then(|| {
        let problem = format!("it enforces Pod Security \"{level}\", and the pod {}", broken.join("; "));
        let fix = "Change the pod template first, or enforce a lower level. Nothing is wrong if the API server exempts the namespace.";
        let fault = refusal(server, "pod-security", &namespace.key, &problem, fix);
        fault.at(&namespace.key, FieldPath::Field("metadata.labels".into())).provisional()
    })
}

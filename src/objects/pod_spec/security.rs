//! A security context. A pod's and a container's have most fields in common, so one type reads both.

use get_size2::GetSize;
use serde::Deserialize;

use crate::objects::{List, Text};

/// The sysctls that a kubelet allows by default, and Pod Security with it, each with the minor release of
/// Kubernetes from which on.
pub const SAFE_SYSCTLS: &[(&str, u32)] = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
    ("net.ipv4.tcp_notsent_lowat", 37),
];

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    pub run_as_user: Option<u32>,
    pub run_as_group: Option<u32>,
    pub run_as_non_root: Option<bool>,
    pub seccomp_profile: Option<Profile>,
    pub app_armor_profile: Option<Profile>,
    pub se_linux_options: Option<Box<SeLinuxOptions>>,
    // Only a container has these fields.
    pub capabilities: Capabilities,
    pub privileged: bool,
    pub allow_privilege_escalation: Option<bool>,
    pub proc_mount: ProcMount,
    // Only a pod has these fields.
    pub fs_group: Option<u32>,
    pub supplemental_groups: List<u32>,
    pub sysctls: List<Sysctl>,
}

impl SecurityContext {
    /// Whether the container has a capability that runtimes give by default. They apply `ALL` first and drops last.
    /// As in containerd, a name that starts with `CAP_` has no effect.
    pub fn keeps(&self, capability: &str) -> bool {
        let has = |names: &[Text], wanted: &str| names.iter().any(|name| name.eq_ignore_ascii_case(wanted));
        let Capabilities { add, drop } = &self.capabilities;
        self.privileged || (!has(drop, capability) && (has(add, capability) || !has(drop, "ALL")))
    }

    /// Whether the capability is added with `CAP_` before its name, which CRI-O takes and containerd ignores.
    pub fn adds_with_prefix(&self, capability: &str) -> bool {
        self.capabilities
            .add
            .iter()
            .any(|name| name.to_ascii_uppercase().strip_prefix("CAP_") == Some(capability))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Capabilities {
    pub add: List<Text>,
    pub drop: List<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Profile {
    pub r#type: ProfileType,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, GetSize)]
pub enum ProfileType {
    Localhost,
    Unconfined,
    #[default]
    #[serde(other)]
    RuntimeDefault,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, GetSize)]
pub enum ProcMount {
    Unmasked,
    #[default]
    #[serde(other)]
    Default,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct SeLinuxOptions {
    pub user: Text,
    pub role: Text,
    pub r#type: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, GetSize)]
#[serde(default)]
pub struct Sysctl {
    pub name: Text,
    pub value: Text,
}

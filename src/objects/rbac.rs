//! Cluster-wide RBAC, reduced to the rights that a DNS server can need. It lists across all
//! namespaces, so a Role or a RoleBinding gives it nothing.

use std::fmt;
use std::ops::BitOr;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};

use super::metadata::Metadata;
use super::{List, Selector, Text};

pub(super) fn decode_role<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, Role), D::Error> {
    let Parts { metadata, rules, aggregation_rule, .. } = Parts::deserialize(source)?;
    Ok((
        metadata,
        Role { rights: Rights::granted_by(&rules), aggregates: aggregation_rule.cluster_role_selectors },
    ))
}

pub(super) fn decode_binding<'de, D: Deserializer<'de>>(source: D) -> Result<(Metadata, Binding), D::Error> {
    let Parts { metadata, role_ref, subjects, .. } = Parts::deserialize(source)?;
    let mut subjects: List<_> = subjects.iter().filter_map(Subject::account_name).collect();
    subjects.sort_unstable();
    Ok((metadata, Binding { role: role_ref.name, subjects }))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parts {
    metadata: Metadata,
    rules: List<PolicyRule>,
    aggregation_rule: AggregationRule,
    role_ref: RoleRef,
    subjects: List<Subject>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AggregationRule {
    cluster_role_selectors: List<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RoleRef {
    name: Text,
}

const RESOURCES: [(&str, &str); 6] = [
    ("", "services"),
    ("", "namespaces"),
    ("", "pods"),
    ("", "endpoints"),
    ("discovery.k8s.io", "endpointslices"),
    ("multicluster.x-k8s.io", "serviceimports"),
];
const VERBS: [&str; 2] = ["list", "watch"];

/// One bit for each resource and verb.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, GetSize)]
pub struct Rights(u16);

impl Rights {
    pub const NONE: Self = Self(0);
    pub const SERVICES: Self = Self(0b11);
    pub const NAMESPACES: Self = Self(0b11 << 2);
    pub const PODS: Self = Self(0b11 << 4);
    pub const ENDPOINTS: Self = Self(0b11 << 6);
    pub const ENDPOINT_SLICES: Self = Self(0b11 << 8);
    pub const SERVICE_IMPORTS: Self = Self(0b11 << 10);

    fn each() -> impl Iterator<Item = (Self, &'static str, &'static str, &'static str)> {
        let rights =
            RESOURCES.into_iter().flat_map(|(group, resource)| VERBS.map(|verb| (group, resource, verb)));
        rights.enumerate().map(|(bit, (group, resource, verb))| (Self(1 << bit), group, resource, verb))
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn includes(self, other: Self) -> bool {
        other.without(self) == Self::NONE
    }

    /// Yields each of these rights on its own.
    pub fn split(self) -> impl Iterator<Item = Self> {
        Self::each().map(|(right, ..)| right).filter(move |right| self.includes(*right))
    }

    fn granted_by(rules: &[PolicyRule]) -> Self {
        let covers = |listed: &[Text], wanted: &str| listed.iter().any(|item| item == wanted || item == "*");
        let granted = Self::each().filter(|(_, group, resource, verb)| {
            rules.iter().any(|rule| {
                rule.resource_names.is_empty()
                    && covers(&rule.api_groups, group)
                    && covers(&rule.resources, resource)
                    && covers(&rule.verbs, verb)
            })
        });
        granted.fold(Self::NONE, |all, (right, ..)| all | right)
    }
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named =
            Self::each().filter(|(right, ..)| self.includes(*right)).map(|(_, group, resource, verb)| {
                let dot = if group.is_empty() { "" } else { "." };
                format!("{verb} {resource}{dot}{group}")
            });
        f.write_str(&named.collect::<Vec<_>>().join(", "))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyRule {
    api_groups: List<Text>,
    resources: List<Text>,
    verbs: List<Text>,
    resource_names: List<Text>,
}

#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct Role {
    pub rights: Rights,
    /// If a role has such selectors, the controller manager overwrites its rules with those of the selected roles.
    pub aggregates: List<Selector>,
}

impl Role {
    /// Whether the role can grant a DNS server anything.
    pub fn may_grant(&self) -> bool {
        self.rights != Rights::NONE || !self.aggregates.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, GetSize)]
pub struct Binding {
    pub role: Text,
    /// The user and group names that a ServiceAccount can have, in order; people are left out.
    pub subjects: List<Text>,
}

impl Binding {
    pub fn names(&self, subject: &str) -> bool {
        self.subjects.binary_search_by(|named| named.as_str().cmp(subject)).is_ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    kind: Text,
    namespace: Text,
    name: Text,
}

impl Subject {
    fn account_name(&self) -> Option<Text> {
        let name = &self.name;
        match self.kind.as_str() {
            "ServiceAccount" => Some(user_name(&self.namespace, name)),
            "User" if name.starts_with("system:serviceaccount:") => Some(name.clone()),
            "Group" if name.starts_with("system:serviceaccounts") || name == "system:authenticated" => {
                Some(name.clone())
            }
            _ => None,
        }
    }
}

pub fn user_name(namespace: &str, account: &str) -> Text {
    format!("system:serviceaccount:{namespace}:{account}").into()
}

/// The user name and the groups of a ServiceAccount.
pub fn account_names(namespace: &str, account: &str) -> [Text; 4] {
    [
        user_name(namespace, account),
        format!("system:serviceaccounts:{namespace}").into(),
        Text::const_new("system:serviceaccounts"),
        Text::const_new("system:authenticated"),
    ]
}

//! The policy file: what is guarded, how strictly, and who is let through.

mod exemption;
mod names;
mod probe;
#[cfg(test)]
mod tests;
mod values;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use exemption::Exemption;
pub use exemption::User;
pub use names::NamespaceName;
use names::{ProviderName, RuleId, ServiceName};
use probe::Probe;

use crate::corefile::Release;
use crate::objects::port::Protocol;
use crate::objects::{Key, Kind, Labels, Object, Text};
use crate::text::printable;

/// The largest policy file, which is the most that a ConfigMap can hold.
pub const MAX_BYTES: usize = 1 << 20;

/// The rule whose mode says whether `placement` is carried out.
pub const PLACEMENT_RULE: &str = "misplaced-pod";

/// The DNS Service of nearly every cluster.
static USUAL_SERVICE: Key =
    Key { kind: Kind::Service, namespace: Text::const_new("kube-system"), name: Text::const_new("kube-dns") };

/// What dnsguard guards, and how strictly. Every field is optional.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    api_version: ApiVersion,
    kind: PolicyKind,
    /// Every rule's default.
    mode: DefaultMode,
    /// The mode of single rules, over that default.
    #[serde(deserialize_with = "names::or_default")]
    rules: BTreeMap<RuleId, Mode>,
    /// Where DNS Services are discovered.
    #[serde(deserialize_with = "namespaces")]
    namespaces: Vec<NamespaceName>,
    /// The DNS Services, as namespace/name. Empty means discover them.
    #[serde(deserialize_with = "names::or_default")]
    services: Vec<ServiceName>,
    /// Workloads that may serve DNS side by side, as namespace/name.
    #[serde(deserialize_with = "names::or_default")]
    providers: Vec<ProviderName>,
    #[serde(deserialize_with = "names::or_default")]
    pub placement: Placement,
    #[serde(deserialize_with = "names::or_default")]
    pub coredns: CoreDns,
    #[serde(deserialize_with = "names::or_default")]
    pub probe: Probe,
    /// Whether the annotation dnsguard.dev/allow lifts a denial.
    pub allow_annotation: bool,
    #[serde(deserialize_with = "names::or_default")]
    exemptions: Vec<Exemption>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "dnsguard.dev/v1")]
    V1,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
enum PolicyKind {
    Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
enum DefaultMode {
    /// As Enforce, and deny warnings too.
    Strict,
    /// Deny and patch.
    Enforce,
    /// Report, and neither deny nor patch.
    Audit,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    /// As Enforce, and deny warnings too.
    Strict,
    /// Deny and patch.
    Enforce,
    /// Report, and neither deny nor patch.
    Audit,
    /// Do not check.
    Disabled,
}

impl Mode {
    pub fn enforces(self) -> bool {
        matches!(self, Self::Strict | Self::Enforce)
    }
}

/// Where DNS pods run.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Placement {
    pub control_plane: ControlPlane,
    /// The labels of other pods that are placed as DNS pods are.
    #[serde(deserialize_with = "companions")]
    #[schemars(with = "Vec<BTreeMap<String, String>>")]
    pub companions: Vec<Labels>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum ControlPlane {
    /// Leave pods as they are.
    Unchanged,
    /// Tolerate the control plane.
    Allow,
    /// Keep off the control plane while a worker can take the pod.
    Forbid,
    /// Tolerate the control plane, but prefer workers.
    Fallback,
}

/// What the CoreDNS image is, where its name and tag do not tell.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CoreDns {
    /// The release, such as 1.12.1.
    #[serde(deserialize_with = "names::release")]
    #[schemars(with = "Option<String>")]
    pub version: Option<Release>,
    /// Plugins compiled in beyond the stock ones.
    #[serde(deserialize_with = "names::or_default")]
    pub extra_plugins: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            api_version: ApiVersion::V1,
            kind: PolicyKind::Policy,
            mode: DefaultMode::Enforce,
            rules: BTreeMap::new(),
            namespaces: ["kube-system", "openshift-dns"].map(|name| NamespaceName(name.into())).into(),
            services: Vec::new(),
            providers: Vec::new(),
            placement: Placement::default(),
            coredns: CoreDns::default(),
            probe: Probe::default(),
            allow_annotation: true,
            exemptions: Vec::new(),
        }
    }
}

impl Default for Placement {
    fn default() -> Self {
        let autoscalers = ["kube-dns-autoscaler", "coredns-autoscaler", "dns-autoscaler"];
        Self {
            control_plane: ControlPlane::Unchanged,
            companions: autoscalers.map(|name| Labels::one("k8s-app", name)).into(),
        }
    }
}

fn namespaces<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<NamespaceName>, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_else(|| Policy::default().namespaces))
}

fn companions<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Labels>, D::Error> {
    let selectors = Option::deserialize(source)?.unwrap_or_else(|| Placement::default().companions);
    if selectors.iter().any(Labels::is_empty) {
        return Err(de::Error::custom(
            "a companion with no labels would match every pod, expected at least one",
        ));
    }
    Ok(selectors)
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a policy may be at most {MAX_BYTES} bytes")]
    TooLarge,
    #[error("it holds {0} YAML documents, and a policy is one")]
    SeveralDocuments(usize),
    #[error("{}", printable(&.0.without_snippet().render_with_formatter(&wording::PlainErrors)))]
    Invalid(Box<serde_saphyr::Error>),
    #[error("unknown rule `{}`, expected one of {known} at line {line}", printable(.id))]
    UnknownRule { id: String, known: String, line: u64 },
    #[error("it reads as a values file of the Helm chart, which has no value `{}`", printable(.0))]
    UnknownValue(String),
}

fn one_document<T: de::DeserializeOwned + Default>(text: &str) -> Result<T, Error> {
    let mut documents = serde_saphyr::from_multiple(text).map_err(|error| Error::Invalid(error.into()))?;
    if documents.len() > 1 {
        return Err(Error::SeveralDocuments(documents.len()));
    }
    Ok(documents.pop().unwrap_or_default())
}

impl Policy {
    /// Reads a policy, or the one in the chart's values. `known` are the ids of the rules.
    pub fn parse(text: &str, known: &[&str]) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let policy = values::policy_in(text)?.map_or_else(|| one_document(text), Ok)?;
        let exempted = policy.exemptions.iter().flat_map(Exemption::named_rules);
        if let Some(rule) =
            policy.rules.keys().chain(exempted).find(|rule| !known.contains(&rule.id.as_str()))
        {
            return Err(Error::UnknownRule { id: rule.id.clone(), known: known.join(", "), line: rule.line });
        }
        Ok(policy)
    }

    /// This policy with the default modes and no exemptions, so that it describes the cluster but softens no error.
    pub fn without_leniency(&self) -> Self {
        let Self { mode, rules, allow_annotation, exemptions, placement, .. } = Self::default();
        let placement =
            if self.mode(PLACEMENT_RULE) == Mode::Disabled { placement } else { self.placement.clone() };
        Self { mode, rules, allow_annotation, exemptions, placement, ..self.clone() }
    }

    /// The reason of an exemption that lets this user past this rule.
    pub fn exemption(&self, rule: &str, user: &User, now: Timestamp) -> Option<&str> {
        self.exemptions.iter().find(|it| it.covers(rule, user, now)).map(|it| it.reason.as_str())
    }

    pub fn lists_provider(&self, namespace: &str, name: &str) -> bool {
        self.providers.iter().any(|listed| listed.namespace == namespace && listed.name == name)
    }

    /// Whether new DNS pods are patched to tolerate the control plane.
    pub fn adds_tolerations(&self) -> bool {
        matches!(self.placement.control_plane, ControlPlane::Allow | ControlPlane::Fallback)
            && self.mode(PLACEMENT_RULE).enforces()
    }

    /// Whether DNS Services are found by their shape, as none is named.
    pub fn discovers_services(&self) -> bool {
        self.services.is_empty()
    }

    pub fn mode(&self, rule: &str) -> Mode {
        self.rules.get(rule).copied().unwrap_or(self.default_mode())
    }

    pub fn default_mode(&self) -> Mode {
        match self.mode {
            DefaultMode::Strict => Mode::Strict,
            DefaultMode::Enforce => Mode::Enforce,
            DefaultMode::Audit => Mode::Audit,
        }
    }

    fn namespaces(&self) -> impl Iterator<Item = &str> {
        let of_services = self.named_services().map(|service| service.namespace.as_str());
        self.namespaces.iter().map(|name| name.0.as_str()).chain(of_services)
    }

    pub fn guarded_namespaces(&self) -> BTreeSet<&str> {
        self.namespaces().collect()
    }

    pub fn guards(&self, namespace: &str) -> bool {
        self.namespaces().any(|guarded| guarded == namespace)
    }

    /// The Services that count as DNS Services by name alone, whatever their ports and selector.
    pub fn named_services(&self) -> impl Iterator<Item = &Key> {
        self.services
            .iter()
            .map(|service| &service.0)
            .chain(self.services.is_empty().then_some(&USUAL_SERVICE))
    }

    pub fn is_dns_service(&self, object: &Object) -> bool {
        let Some(service) = object.service() else { return false };
        let is_discovered = || {
            self.services.is_empty()
                && self.namespaces.iter().any(|name| name.0 == object.key.namespace)
                // NodeLocal DNSCache adds an `-upstream` Service as a second route to the same pods.
                && !object.key.name.ends_with("-upstream")
                && service.has_cluster_ip()
                && !service.selector.is_empty()
                && service.dns_target(Protocol::Udp).is_some()
        };
        self.names_service(&object.key) || is_discovered()
    }

    pub fn names_service(&self, key: &Key) -> bool {
        self.named_services().any(|named| named == key)
    }
}

//! Tools that keep an object as their own source has it, and so would take an undo back.

use serde_json::Value;

use self::Mark::{Annotation, Label, LabelValue, Manager};
use super::content::{Content, Stored};
use super::record::Record;

enum Mark {
    Label(&'static str),
    LabelValue(&'static str, &'static str),
    Annotation(&'static str),
    Manager(&'static str),
}

/// Helm is last, because other tools install through Helm.
const TOOLS: &[(&str, &[Mark])] = &[
    (
        "Argo CD",
        &[
            Annotation("argocd.argoproj.io/tracking-id"),
            Label("argocd.argoproj.io/instance"),
            Manager("argocd-controller"),
        ],
    ),
    (
        "Flux",
        &[
            Label("kustomize.toolkit.fluxcd.io/name"),
            Label("helm.toolkit.fluxcd.io/name"),
            Manager("kustomize-controller"),
        ],
    ),
    ("Config Sync", &[Annotation("configmanagement.gke.io/managed")]),
    ("the add-on manager", &[LabelValue("addonmanager.kubernetes.io/mode", "Reconcile")]),
    ("the EKS add-on", &[Manager("eks")]),
    ("Gardener", &[Annotation("resources.gardener.cloud/origin")]),
    ("kOps", &[Label("addon.kops.k8s.io/name")]),
    ("k0s", &[Label("k0s.k0sproject.io/stack")]),
    ("K3s or Fleet", &[Label("objectset.rio.cattle.io/hash")]),
    ("Helm", &[Annotation("meta.helm.sh/release-name")]),
];

/// The name of what manages the object, by its content as `change` found or left it, and as it is now.
pub fn owner(change: &Record, content: &Content, current: Option<&Stored>) -> Option<String> {
    let label = |name| content.at(&["metadata", "labels", name]);
    let managers = || {
        let entries = current.into_iter().flat_map(|it| &it.metadata.managed_fields);
        entries.map(|entry| &entry.manager).chain(&change.manager)
    };
    let has = |mark: &Mark| match *mark {
        Label(name) => label(name).is_some(),
        LabelValue(name, value) => label(name).is_some_and(|it| it == value),
        Annotation(name) => content.annotation(name).is_some(),
        Manager(name) => managers().any(|it| it == name),
    };
    let controller = || {
        let owners = content.at(&["metadata", "ownerReferences"]).and_then(Value::as_array)?;
        let owner = owners.iter().find(|owner| owner["controller"] == true)?;
        Some(format!("the controller of {} {}", owner["kind"].as_str()?, owner["name"].as_str()?))
    };
    TOOLS
        .iter()
        .find(|(_, marks)| marks.iter().any(has))
        .map(|(name, _)| (*name).to_owned())
        .or_else(controller)
}

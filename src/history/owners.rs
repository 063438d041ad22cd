//! Tools that keep an object as their own source has it, and so would take an undo back.

use serde_json::Value;

use self::Mark::{Annotation, Label, LabelValue, Manager};
use super::content::Content;
use super::undo::Undo;
use crate::text::shell_word;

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

pub struct Owner {
    pub name: String,
    /// The command that keeps it from writing for now.
    pub suspend_command: Option<String>,
}

/// What manages the object, by its content and by who has written it.
pub fn owner(undo: &Undo) -> Option<Owner> {
    let content = undo.from().or(undo.to.as_ref())?;
    let label = |name| content.at(&["metadata", "labels", name]);
    let managers = || {
        let entries = undo.current.iter().flat_map(|it| &it.metadata.managed_fields);
        entries.map(|entry| &entry.manager).chain(undo.changes.iter().flat_map(|it| &it.manager))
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
    let tool = TOOLS.iter().find(|(_, marks)| marks.iter().any(has)).map(|(name, _)| (*name).to_owned());
    let name = tool.or_else(controller)?;
    Some(Owner { suspend_command: suspend_command(&name, content), name })
}

fn suspend_command(tool: &str, content: &Content) -> Option<String> {
    let label = |name: &str| content.at(&["metadata", "labels", name])?.as_str();
    if tool == "Argo CD" {
        let tracked = content
            .annotation("argocd.argoproj.io/tracking-id")
            .and_then(|id| id.as_str()?.split(':').next());
        let app = tracked.or(label("argocd.argoproj.io/instance")).or(label("app.kubernetes.io/instance"))?;
        // An application outside Argo CD's own namespace is tracked as NAMESPACE_NAME.
        return Some(format!("argocd app set {} --sync-policy none", shell_word(&app.replacen('_', "/", 1))));
    }
    [("helm", "helmrelease"), ("kustomize", "kustomization")].into_iter().find_map(|(controller, kind)| {
        let [name, namespace] =
            ["name", "namespace"].map(|it| label(&format!("{controller}.toolkit.fluxcd.io/{it}")));
        Some(format!(
            "flux suspend {kind} {} --namespace {}",
            shell_word(name?),
            shell_word(namespace.unwrap_or("flux-system"))
        ))
    })
}

//! The fields that the API server does not update. A tool that is to change one deletes the object and creates it again.

use self::Comparison::{Facts, Frozen, Written};
use crate::manifests::Manifest;
use crate::objects::Kind::{
    ClusterRoleBinding, ConfigMap, DaemonSet, Deployment, Job, Pod, PriorityClass, ReplicaSet, ResourceQuota,
    RuntimeClass, Service, StatefulSet,
};
use crate::objects::rbac::Binding;
use crate::objects::{Kind, Object};

enum Comparison {
    /// Tells whether the stored object and the new one differ, which works against a live cluster too.
    Facts(fn(&Object, &Object) -> bool),
    /// The two manifests are compared. This is the field's default, if it has one.
    Written(Option<&'static str>),
    /// The two manifests are compared if the former one says `immutable: true`.
    Frozen,
}

const FIELDS: &[(&[Kind], &str, Comparison)] = &[
    (&[Service], "spec.clusterIP", Facts(has_other_address)),
    (&[Deployment, DaemonSet, StatefulSet, ReplicaSet], "spec.selector", Facts(has_other_selector)),
    (&[StatefulSet], "spec.serviceName", Written(None)),
    (&[StatefulSet], "spec.podManagementPolicy", Written(Some("OrderedReady"))),
    (&[StatefulSet], "spec.volumeClaimTemplates", Written(None)),
    (&[Job], "spec.template", Written(None)),
    (&[Pod], "spec.volumes", Written(None)),
    (&[Pod], "spec.nodeSelector", Written(None)),
    (&[Pod], "spec.serviceAccountName", Written(Some("default"))),
    (&[ConfigMap], "data", Frozen),
    (&[ConfigMap], "binaryData", Frozen),
    (&[ConfigMap], "immutable", Frozen),
    (&[ClusterRoleBinding], "roleRef", Facts(has_other_role)),
    (&[PriorityClass], "value", Written(None)),
    (&[PriorityClass], "preemptionPolicy", Written(Some("PreemptLowerPriority"))),
    (&[RuntimeClass], "handler", Written(None)),
    (&[ResourceQuota], "spec.scopes", Written(None)),
];

/// The path of the first immutable field that `manifest` changes.
pub fn changed_field(
    stored: &Object,
    former: Option<&Manifest>,
    manifest: &Manifest,
) -> Option<&'static str> {
    let is_changed = |path: &str, comparison: &Comparison| match (comparison, former) {
        (Facts(differ), _) => differ(stored, &manifest.object),
        (Written(default), Some(former)) => {
            let value = |it: &Manifest| it.value(path).or(default.map(Into::into));
            value(former) != value(manifest)
        }
        (Frozen, Some(former)) => {
            former.value("immutable") == Some(true.into()) && former.value(path) != manifest.value(path)
        }
        (_, None) => false,
    };
    let mut fields = FIELDS.iter().filter(|(kinds, ..)| kinds.contains(&stored.key.kind));
    fields.find(|(_, path, comparison)| is_changed(path, comparison)).map(|(_, path, _)| *path)
}

/// A manifest that names no address keeps the one that the API server chose.
fn has_other_address(old: &Object, new: &Object) -> bool {
    let address = |object: &Object| {
        let service = object.service()?;
        let is_headless = service.cluster_ip == "None";
        service.addresses().next().map(Some).or(is_headless.then_some(None))
    };
    address(old).zip(address(new)).is_some_and(|(old, new)| old != new)
}

fn has_other_selector(old: &Object, new: &Object) -> bool {
    old.workload().zip(new.workload()).is_some_and(|(old, new)| old.selector != new.selector)
}

fn has_other_role(old: &Object, new: &Object) -> bool {
    old.facts::<Binding>().zip(new.facts::<Binding>()).is_some_and(|(old, new)| old.role != new.role)
}

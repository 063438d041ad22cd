//! A Deployment, DaemonSet, StatefulSet, ReplicaSet, Job or CronJob: something that makes pods from a template.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use get_size2::GetSize;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::metadata::{Condition, Metadata, Parts, condition};
use super::pod_spec::{PodSpec, Profile, ProfileType};
use super::{Labels, List, Selector, Text};

#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub struct Workload {
    /// This is 1 for a DaemonSet, which has no such field.
    pub replicas: u32,
    pub selector: Selector,
    pub pod_labels: Labels,
    /// Covers the template's annotations and every field of its spec, since a change to any of them restarts the pods.
    pub template_digest: u64,
    pub spec: Arc<PodSpec>,
    pub rollout: Rollout,
    pub status: Status,
}

/// What a workload's controller does with the pods when the template changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, GetSize)]
pub enum Rollout {
    /// The pods are left alone: the workload is paused or `OnDelete`, or its kind has no rollout.
    #[default]
    Manual,
    Recreate,
    Rolling {
        max_unavailable: Share,
        max_surge: Share,
        /// A StatefulSet's pods with a lower ordinal keep the old template, even when they are deleted.
        partition: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, GetSize)]
pub enum Share {
    Pods(u32),
    Percent(u32),
}

impl Share {
    pub fn of(self, pods: u32, round_up: bool) -> u32 {
        match self {
            Self::Pods(count) => count,
            Self::Percent(percent) => {
                percent.saturating_mul(pods).saturating_add(if round_up { 99 } else { 0 }) / 100
            }
        }
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
        Ok(match IntOrString::deserialize(source)? {
            IntOrString::Int(count) => Self::Pods(count.try_into().unwrap_or(0)),
            IntOrString::String(text) => Self::Percent(text.trim_end_matches('%').parse().unwrap_or(0)),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub struct Status {
    pub ready: u32,
    /// The nodes that a DaemonSet should run on.
    pub desired: u32,
    /// Whether this is a Job that has ended.
    pub finished: bool,
    /// Why its controller could not create a pod.
    pub replica_failure: Option<Text>,
    /// Whether a Deployment's rollout is past its progress deadline.
    pub is_stalled: bool,
    pub progress: Progress,
}

/// How to tell which pods were made from the present template.
#[derive(Clone, Debug, Default, PartialEq, GetSize)]
pub enum Progress {
    #[default]
    Unknown,
    /// The write that is being judged changes the template, so no pod has it.
    NotStarted,
    /// The up-to-date pods of a DaemonSet or a StatefulSet have this label.
    Labelled(Labels),
    /// The controller reports that every pod is up to date.
    Complete,
}

impl Workload {
    /// Compares two versions of a workload, or a Deployment with one of its ReplicaSets.
    pub fn has_same_template(&self, other: &Self) -> bool {
        let is_own = |pair: &&str| !pair.starts_with("pod-template-hash=");
        self.template_digest == other.template_digest
            && self.pod_labels.pairs().filter(is_own).eq(other.pod_labels.pairs().filter(is_own))
    }
}

/// Hashes the template as it is written in `json`. The API server always writes one template the same way.
pub(super) fn template_digest(json: &str) -> u64 {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Node<'a> {
        #[serde(borrow)]
        spec: Option<Box<Node<'a>>>,
        template: Option<RawTemplate<'a>>,
    }
    #[derive(Deserialize)]
    struct RawTemplate<'a> {
        #[serde(borrow)]
        metadata: Option<RawMetadata<'a>>,
        spec: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct RawMetadata<'a> {
        #[serde(borrow)]
        annotations: Option<&'a RawValue>,
    }
    let template = serde_json::from_str::<Node<'_>>(json).ok().and_then(|object| object.spec?.template);
    let parts = template.map(|it| [it.metadata.and_then(|metadata| metadata.annotations), it.spec]);
    foldhash::quality::FixedState::default()
        .hash_one(parts.map(|parts| parts.map(|it| it.map(RawValue::get))))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(alias = "parallelism")]
    replicas: Option<u32>,
    selector: Option<Selector>,
    template: Template,
    strategy: Option<Strategy>,
    update_strategy: Option<Strategy>,
    paused: bool,
    suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: TemplateMetadata,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    labels: Labels,
    annotations: Option<BTreeMap<Text, serde_json::Value>>,
}

impl Template {
    /// An annotation is the older way to set a container's AppArmor profile, and Pod Security reads both.
    fn apply_app_armor_annotations(&mut self) {
        let Some(annotations) = &self.metadata.annotations else { return };
        for container in self.spec.containers.iter_mut().chain(self.spec.init_containers.iter_mut()) {
            let key = format!("container.apparmor.security.beta.kubernetes.io/{}", container.name);
            if annotations.get(key.as_str()).is_some_and(|profile| profile == "unconfined") {
                container.security_context.app_armor_profile =
                    Some(Profile { r#type: ProfileType::Unconfined });
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: Text,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_unavailable: Option<Share>,
    max_surge: Option<Share>,
    partition: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenStatus {
    #[serde(alias = "numberReady", alias = "ready")]
    ready_replicas: u32,
    desired_number_scheduled: u32,
    replicas: u32,
    updated_replicas: u32,
    update_revision: Option<Text>,
    conditions: List<Condition>,
}

type Decoded<E> = Result<(Metadata, Workload), E>;

pub(super) fn decode_deployment<'de, D: Deserializer<'de>>(source: D) -> Decoded<D::Error> {
    Parts::deserialize(source).map(|parts| distil(parts, Some([Share::Percent(25); 2])))
}

/// A DaemonSet or a StatefulSet, which replace one pod at a time.
pub(super) fn decode_set<'de, D: Deserializer<'de>>(source: D) -> Decoded<D::Error> {
    Parts::deserialize(source).map(|parts| distil(parts, Some([Share::Pods(1), Share::Pods(0)])))
}

/// Decodes a ReplicaSet or a Job. Neither has a rollout.
pub(super) fn decode<'de, D: Deserializer<'de>>(source: D) -> Decoded<D::Error> {
    Parts::deserialize(source).map(|parts| distil(parts, None))
}

pub(super) fn decode_cron_job<'de, D: Deserializer<'de>>(source: D) -> Decoded<D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct CronSpec {
        job_template: JobTemplate,
        suspend: bool,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct JobTemplate {
        spec: Spec,
    }
    let Parts { metadata, spec, .. } = Parts::<CronSpec>::deserialize(source)?;
    let spec = Spec { suspend: spec.suspend, ..spec.job_template.spec };
    Ok(distil(Parts { metadata, spec, status: WrittenStatus::default() }, None))
}

/// `defaults` are the kind's own `maxUnavailable` and `maxSurge`.
fn distil(
    Parts { metadata, mut spec, status }: Parts<Spec, WrittenStatus>,
    defaults: Option<[Share; 2]>,
) -> (Metadata, Workload) {
    spec.template.apply_app_armor_annotations();
    let Strategy { r#type, rolling_update } = spec.strategy.or(spec.update_strategy).unwrap_or_default();
    let rollout = match defaults.filter(|_| !spec.paused && r#type != "OnDelete") {
        None => Rollout::Manual,
        Some(_) if r#type == "Recreate" => Rollout::Recreate,
        Some([max_unavailable, max_surge]) => Rollout::Rolling {
            max_unavailable: rolling_update.max_unavailable.unwrap_or(max_unavailable),
            max_surge: rolling_update.max_surge.unwrap_or(max_surge),
            partition: rolling_update.partition,
        },
    };
    let holds = |name| condition(&status.conditions, name, "True");
    let generation = metadata.annotations.as_ref().and_then(|it| it.template_generation.as_ref());
    let progress = match (generation, &status.update_revision) {
        (Some(generation), _) => Progress::Labelled(Labels::one("pod-template-generation", generation)),
        (_, Some(revision)) => Progress::Labelled(Labels::one("controller-revision-hash", revision)),
        _ if status.replicas > 0 && status.updated_replicas == status.replicas => Progress::Complete,
        _ => Progress::Unknown,
    };
    let workload = Workload {
        replicas: if spec.suspend { 0 } else { spec.replicas.unwrap_or(1) },
        selector: spec.selector.unwrap_or_default(),
        pod_labels: spec.template.metadata.labels,
        template_digest: 0,
        spec: Arc::new(spec.template.spec),
        rollout,
        status: Status {
            ready: status.ready_replicas,
            desired: status.desired_number_scheduled,
            finished: holds("Complete").or(holds("Failed")).is_some(),
            replica_failure: holds("ReplicaFailure").map(|condition| condition.message.clone()),
            is_stalled: condition(&status.conditions, "Progressing", "False").is_some(),
            progress,
        },
    };
    (metadata, workload)
}

//! What is kept of a change. These types are a stored format: add optional fields, and change none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::content::Content;
use crate::objects::Key;
use crate::text::shell_word;

/// Kubernetes' own controllers that write to objects of the path, as ServiceAccounts in kube-system.
const CONTROLLERS: [&str; 13] = [
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "daemon-set-controller",
    "deployment-controller",
    "generic-garbage-collector",
    "job-controller",
    "namespace-controller",
    "pod-garbage-collector",
    "replicaset-controller",
    "service-account-controller",
    "service-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
];
const CONTROLLER_MANAGERS: [&str; 2] = ["kube-controller-manager", "cloud-controller-manager"];
/// An autoscaler has one of these in the name of its account, or of its program.
const AUTOSCALERS: [&str; 2] = ["autoscaler", "keda"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: String,
    pub time: Timestamp,
    /// `None` for a copy.
    pub operation: Option<Operation>,
    pub object: Key,
    pub uid: String,
    pub resource_version: u64,
    /// The digest of the content after the change, or `None` for a deletion.
    pub digest: Option<String>,
    /// The field manager that made the change.
    pub manager: Option<String>,
    /// The object is a pod or a ReplicaSet that its controller replaces.
    pub is_part: bool,
    /// The length and digest of its [`Objects`], as JSON.
    pub bytes: usize,
    pub checksum: String,
    /// Stored apart, since only one replica knows it, and the other may write the record first.
    #[serde(skip)]
    pub review: Option<Review>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// What admission knew of a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub time: Timestamp,
    pub user: String,
    pub findings: Vec<LetThrough>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LetThrough {
    pub rule: String,
    pub cause: String,
    /// The outcome, named as in the metrics: `audited`, `annotated`, `exempted` or `warned`.
    pub outcome: String,
    pub message: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Objects {
    pub before: Option<Content>,
    pub after: Option<Content>,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

impl Record {
    pub fn is_change(&self) -> bool {
        self.operation.is_some()
    }

    pub fn user(&self) -> &str {
        self.review
            .as_ref()
            .map(|review| &review.user)
            .or(self.manager.as_ref())
            .map_or("unknown", |name| name)
    }

    pub fn findings(&self) -> &[LetThrough] {
        self.review.as_ref().map_or(&[], |review| &review.findings)
    }

    /// Whether an autoscaler or a controller of Kubernetes made it.
    pub fn is_automatic(&self) -> bool {
        let user = self.review.as_ref().map_or("", |review| &review.user);
        let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let mut programs =
            [account.map(|(_, name)| name), user.strip_prefix("system:"), self.manager.as_deref()]
                .into_iter()
                .flatten()
                .map(|name| name.rsplit(':').next().unwrap_or(name));
        account.is_some_and(|(namespace, name)| namespace == "kube-system" && CONTROLLERS.contains(&name))
            || programs.any(|name| {
                CONTROLLER_MANAGERS.contains(&name) || AUTOSCALERS.iter().any(|it| name.contains(it))
            })
    }

    /// The command that undoes the change, unless a controller has done so already.
    pub fn undo_command(&self) -> Option<String> {
        (!self.is_part).then(|| format!("dnsguard undo {}", shell_word(&self.id)))
    }

    /// Describes the change, as in `UPDATE of ConfigMap kube-system/coredns by ana at 2030-01-01T09:00:00Z`.
    pub fn described(&self) -> String {
        let operation = self.operation.map_or("Copy", Operation::name);
        format!("{operation} of {} by {} at {:.0}", self.object, self.user(), self.time)
    }
}

/// Within a second the resourceVersion is the better clock: each kind has a watch of its own.
pub fn newest_first(records: &mut [Record]) {
    records.sort_by_key(|record| std::cmp::Reverse((record.time.as_second(), record.resource_version)));
}

/// The change that `undo` takes by default, of records that are in order.
pub fn latest_by_hand<'a>(records: impl IntoIterator<Item = &'a Record>) -> Option<&'a Record> {
    records.into_iter().find(|record| record.is_change() && !record.is_automatic() && !record.is_part)
}

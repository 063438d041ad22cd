//! What is kept of a change. These types are a stored format: add optional fields, and change none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::content::Content;
use crate::admission::UNDO_MANAGER;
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
/// The names of autoscalers' accounts and programs. Charts put the release's name before `dns-autoscaler`.
const AUTOSCALERS: [&str; 5] = [
    "horizontal-pod-autoscaler",
    "cluster-proportional-autoscaler",
    "dns-autoscaler",
    "keda",
    "keda-operator",
];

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
    /// The fields that changed, in a few words. This and the next four are not in the records of release 0.2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// No query depends on what changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_incidental: bool,
    /// The digest of the content before the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_digest: Option<String>,
    /// When the object's last change that mattered was made. It tells whether history still has that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<Timestamp>,
    /// Whether the probe was answered just before the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dns_before: Option<bool>,
    /// The same in the minutes after it. It is stored apart, since it is known only later.
    #[serde(skip)]
    pub dns_after: Option<bool>,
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
    /// The field manager that the request named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LetThrough {
    pub rule: String,
    pub cause: String,
    /// The outcome, named as in the metrics: `audited`, `annotated`, `approved`, `exempted` or `warned`.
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
    /// A copy of the object that has nothing but its name.
    pub fn of(object: Key, time: Timestamp) -> Self {
        let (id, operation, uid, resource_version, digest, manager, is_part, bytes, checksum) =
            Default::default();
        let (summary, is_incidental, previous_digest, follows, dns_before, dns_after, review) =
            Default::default();
        Self {
            id,
            time,
            operation,
            object,
            uid,
            resource_version,
            digest,
            manager,
            is_part,
            bytes,
            checksum,
            summary,
            is_incidental,
            previous_digest,
            follows,
            dns_before,
            dns_after,
            review,
        }
    }

    fn full_manager(&self) -> Option<&str> {
        self.review.as_ref().and_then(|review| review.manager.as_deref()).or(self.manager.as_deref())
    }

    /// The field manager, without the ids that an undo adds to its name.
    pub fn program(&self) -> Option<&str> {
        self.full_manager().map(|name| if self.is_undo() { UNDO_MANAGER } else { name })
    }

    pub fn is_undo(&self) -> bool {
        self.undone_ids().is_some()
    }

    /// For an undo, the changes that it names. A deletion cannot name any, and release 0.2 did not.
    pub fn undone_ids(&self) -> Option<Vec<&str>> {
        Some(self.full_manager()?.strip_prefix(UNDO_MANAGER)?.split(':').skip(1).collect())
    }

    /// Whether someone made it on purpose, and a query may depend on it.
    pub fn matters(&self) -> bool {
        self.is_change() && !self.is_incidental && !self.is_automatic() && !self.is_part
    }

    pub fn is_change(&self) -> bool {
        self.operation.is_some()
    }

    pub fn user(&self) -> &str {
        self.review.as_ref().map(|review| review.user.as_str()).or(self.program()).unwrap_or("unknown")
    }

    pub fn findings(&self) -> &[LetThrough] {
        self.review.as_ref().map_or(&[], |review| &review.findings)
    }

    /// Whether an autoscaler or a controller of Kubernetes made it.
    pub fn is_automatic(&self) -> bool {
        let user = self.review.as_ref().map_or("", |review| &review.user);
        let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        let mut programs = [account.map(|(_, name)| name), user.strip_prefix("system:"), self.program()]
            .into_iter()
            .flatten()
            .map(|name| name.rsplit(':').next().unwrap_or(name));
        account.is_some_and(|(namespace, name)| namespace == "kube-system" && CONTROLLERS.contains(&name))
            || programs.any(|name| {
                CONTROLLER_MANAGERS.contains(&name)
                    || AUTOSCALERS.contains(&name)
                    || name.ends_with("dns-autoscaler")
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

//! Makes one write of a plan, and leaves no trace in who owns the object's fields.

use anyhow::anyhow;
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use kube::core::Status;
use serde_json::{Value, json};

use super::plan::{Plan, read};
use crate::admission::{UNDO_GRACE_PERIOD, UNDO_MANAGER};
use crate::cluster::raw_objects::{self, Sender};
use crate::cluster::rehearse;
use crate::history::{Stored, Undo};
use crate::objects::{Key, Kind, Object, approval};
use crate::text::printable;

/// A controller may write the object's status between a read and a write.
const TRIES: usize = 5;
const APPROVAL_LIFETIME: SignedDuration = SignedDuration::from_mins(2);

pub enum Failure {
    Refused(String),
    /// The write may have been stored.
    Unknown(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Unknown(error.into())
    }
}

struct Writer<'a> {
    client: &'a Client,
    undo: &'a Undo,
    plan: &'a Plan,
    is_dry_run: bool,
}

pub async fn undo(client: &Client, undo: &Undo, plan: &Plan, is_dry_run: bool) -> Result<(), Failure> {
    let (writer, key) = (Writer { client, undo, plan, is_dry_run }, &undo.key);
    let mut refusal = writer.write(undo.from(), undo.to.is_some()).await?;
    // An immutable field differs, such as a Service's address, so the object has to be created again.
    if refusal.as_ref().is_some_and(|it| it.code == 422 && is_about_immutable_field(it))
        && undo.current.is_some()
    {
        if key.kind == Kind::Service {
            writer.check_address_is_free().await?;
        }
        refusal = writer.write(undo.from(), false).await?;
        if refusal.is_none() && !is_dry_run {
            refusal = writer.write(None, true).await?;
        }
    }
    if let Some(status) = refusal {
        return Err(Failure::Refused(status.message));
    }
    if !is_dry_run && let Err(error) = disown(client, key).await {
        eprintln!(
            "Warning: the next server-side apply of {key} may need --force-conflicts: {}",
            printable(&error.to_string())
        );
    }
    Ok(())
}

fn is_about_immutable_field(status: &Status) -> bool {
    ["immutable", "may not change", "cannot change"].iter().any(|words| status.message.contains(words))
}

impl Writer<'_> {
    /// Writes the undo's content or, unless it `keeps` the object, deletes it, provided that it is still as `expected`.
    async fn write(
        &self,
        expected: Option<&crate::history::Content>,
        keeps: bool,
    ) -> Result<Option<Status>, Failure> {
        let Self { client, undo, .. } = *self;
        let (key, manager, mut is_approved) = (&undo.key, undo.manager(), false);
        let is_as = |stored: &Option<Stored>, wanted: Option<&crate::history::Content>| {
            stored.as_ref().map(|it| it.content.without_approval()) == wanted.map(|it| it.without_approval())
        };
        for _ in 0..TRIES {
            let current = read(client, key).await?;
            if !is_as(&current, expected) {
                return Err(Failure::Refused(format!(
                    "{key} has changed since it was read. Run the command again"
                )));
            }
            let manifest = undo.manifest(current.as_ref()).filter(|_| keeps);
            let version = current.as_ref().map(|it| it.metadata.resource_version.as_str());
            // A deletion has no field manager to mark it, and only a pod heeds the grace period.
            let grace_period = (key.kind != Kind::Pod).then_some(UNDO_GRACE_PERIOD);
            let sender = Sender { manager: &manager, grace_period, dry_run: self.is_dry_run };
            let written = raw_objects::write(client, key, version, manifest.as_ref(), sender).await?;
            written.warnings.iter().for_each(|warning| eprintln!("Warning: {}", printable(warning)));
            match written.answer {
                Ok(_) => return Ok(None),
                Err(status) if status.code >= 500 => {
                    let is_stored = !self.is_dry_run
                        && is_as(&read(client, key).await?, undo.to.as_ref().filter(|_| keeps));
                    return if is_stored {
                        Ok(None)
                    } else {
                        Err(anyhow!("the API server answered {}: {}", status.code, status.message).into())
                    };
                }
                Err(status) if status.code == 409 && current.is_some() => {}
                Err(status)
                    if status.message.contains("dnsguard.dev\" denied")
                        && self.plan.may_approve
                        && !is_approved =>
                {
                    is_approved = self.is_dry_run || self.approve(version, manifest).await?;
                    if self.is_dry_run || !is_approved {
                        return Ok((!is_approved).then_some(status));
                    }
                }
                Err(status) => return Ok(Some(status)),
            }
        }
        Err(Failure::Refused(format!("{key} keeps changing. Run the command again")))
    }

    /// Returns false if the caller may not approve the write.
    async fn approve(&self, version: Option<&str>, manifest: Option<Value>) -> Result<bool, Failure> {
        let key = &self.undo.key;
        let digest = match manifest {
            None => approval::digest(key, None),
            Some(manifest) => {
                let Ok(json) = self.try_overridden(version, manifest).await? else { return Ok(false) };
                approval::digest(key, Some((&Object::from_json(key.kind, &json)?, &json)))
            }
        };
        let Some(holder) = version.map_or(self.plan.service.as_ref(), |_| Some(key)) else {
            return Ok(false);
        };
        let patch = approval::patch(Timestamp::now().checked_add(APPROVAL_LIFETIME)?, [digest.as_str()]);
        Ok(raw_objects::merge(self.client, holder, &patch, (approval::MANAGER, false)).await.is_ok())
    }

    /// A dry run that dnsguard does not refuse.
    async fn try_overridden(
        &self,
        version: Option<&str>,
        mut manifest: Value,
    ) -> Result<Result<String, Status>, Failure> {
        rehearse::override_rules(&mut manifest, &crate::rules::ids());
        let sender = Sender { manager: approval::MANAGER, grace_period: None, dry_run: true };
        Ok(raw_objects::write(self.client, &self.undo.key, version, Some(&manifest), sender).await?.answer)
    }

    /// If another Service has taken the old address, deleting this one would leave none at all.
    async fn check_address_is_free(&self) -> Result<(), Failure> {
        let mut manifest = self.undo.manifest(None).unwrap_or_default();
        json_patch::merge(&mut manifest, &json!({"metadata": {"name": null, "generateName": "dnsguard-"}}));
        self.try_overridden(None, manifest)
            .await?
            .map(drop)
            .map_err(|status| Failure::Refused(status.message))
    }
}

/// Leaves the fields that an undo has set without an owner, so that any manager's next apply may set them.
async fn disown(client: &Client, key: &Key) -> anyhow::Result<()> {
    for _ in 0..TRIES {
        let Some(json) = raw_objects::get(client, key).await? else { return Ok(()) };
        let metadata = serde_json::from_str::<Value>(&json)?["metadata"].take();
        let entries = metadata["managedFields"].as_array().into_iter().flatten();
        let is_ours =
            |entry: &&Value| entry["manager"].as_str().is_some_and(|name| name.starts_with(UNDO_MANAGER));
        let (ours, mut kept): (Vec<_>, Vec<_>) = entries.partition(is_ours);
        let Some(first) = ours.first() else { return Ok(()) };
        // If an object has no manager at all, the API server invents one that owns every field.
        let placeholder = json!({
            "manager": "dnsguard", "operation": "Update", "apiVersion": first["apiVersion"], "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:annotations": {"f:dnsguard.dev/none": {}}}},
        });
        kept.extend(kept.is_empty().then_some(&placeholder));
        let patch =
            json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "managedFields": kept}});
        match raw_objects::merge(client, key, &patch, ("dnsguard", false)).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            patched => return Ok(patched.map(drop)?),
        }
    }
    Err(anyhow!("it keeps changing"))
}

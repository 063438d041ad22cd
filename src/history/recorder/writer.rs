//! Brings history into line with one look at one object. Doing so twice, or in two replicas at once, is harmless.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use kube::Client;

use crate::cluster::raw_objects;
use crate::history::content::{Content, Stored, digest};
use crate::history::record::{Objects, Operation, Record, Review};
use crate::history::storage::{History, Listing};
use crate::history::{author, fields, retention};
use crate::objects::Key;
use crate::text::shorten;

/// How far the API server's clock may be behind ours, or a watch behind the API server.
const SLACK: SignedDuration = SignedDuration::from_secs(5);
const MAX_MANAGER: usize = 128;

pub struct Observation {
    pub key: Key,
    /// A watch shows a deleted object as it last was, and a read finds none.
    pub stored: Option<Stored>,
    /// The digest of the object's content, or `None` if it is deleted.
    pub digest: Option<String>,
    pub time: Timestamp,
    pub review: Option<Review>,
    pub origin: Origin,
    pub dns_before: Option<bool>,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Watch {
        operation: Operation,
        is_part: bool,
        keeps_copy: bool,
    },
    /// An object that was created after `gap_began` was created unseen.
    Read {
        gap_began: Option<Timestamp>,
    },
}

pub struct Writer {
    pub client: Client,
    pub history: History,
}

impl Writer {
    pub async fn write(&self, seen: &Observation) -> Result<()> {
        let listing = self.history.list().await?;
        let own: Vec<_> = listing.records.iter().filter(|it| it.object == seen.key).collect();
        let (uid, version) = match (&seen.stored, own.iter().find(|it| !it.is_change())) {
            (Some(stored), _) => (stored.metadata.uid.clone(), stored.version()),
            (None, Some(copy)) => {
                let versions = own.iter().filter(|it| it.uid == copy.uid).map(|it| it.resource_version);
                (copy.uid.clone(), versions.max().unwrap_or(0) + 1)
            }
            (None, None) => return Ok(()),
        };
        let (mut earlier, later): (Vec<&Record>, Vec<_>) =
            own.iter().partition(|it| it.uid != uid || it.resource_version < version);
        earlier.sort_by_key(|it| (it.uid == uid, it.resource_version));
        let draft = Record {
            uid,
            resource_version: version,
            digest: seen.digest.clone(),
            is_part: matches!(seen.origin, Origin::Watch { is_part: true, .. }),
            ..Record::of(seen.key.clone(), seen.time)
        };
        let is_known = earlier.last().is_some_and(|it| it.digest == draft.digest && it.uid == draft.uid);
        if !is_known && !later.iter().any(|it| it.is_change()) {
            self.add_change(&listing, &earlier, seen, draft.clone()).await?;
        }
        let is_current = |it: &&Record| !it.is_change() && it.digest == draft.digest && it.uid == draft.uid;
        let keeps_copy = !matches!(seen.origin, Origin::Watch { keeps_copy: false, .. });
        let is_overtaken = later.iter().any(|it| it.resource_version > version);
        if let Some(stored) = seen.stored.as_ref().filter(|_| draft.digest.is_some() && keeps_copy)
            && !is_overtaken
            && !own.iter().any(is_current)
        {
            let id = format!("copy-{:.12}", digest(&format!("{} {version}", draft.uid)));
            let (copy, json) = sealed(Record { id, ..draft.clone() }, None, Some(stored.content.clone()))?;
            if retention::has_room_for_copy(&listing.records, &copy) {
                self.history.add(&copy, &json).await?;
            }
        }
        // A write that changed nothing has a review too.
        self.finish(&draft, seen.review.as_ref().filter(|_| !is_known || draft.digest.is_none())).await
    }

    /// `earlier` are the object's records, oldest first.
    async fn add_change(
        &self,
        listing: &Listing,
        earlier: &[&Record],
        seen: &Observation,
        draft: Record,
    ) -> Result<()> {
        // Without a copy the object was not being followed, and its last record may be long out of date.
        let base = earlier.last().filter(|_| earlier.iter().any(|it| !it.is_change()));
        let content = || seen.stored.as_ref().map(|it| it.content.clone());
        let created = seen.stored.as_ref().and_then(|it| it.metadata.creation_timestamp);
        let before = match (seen.origin, base) {
            (Origin::Watch { operation: Operation::Create, .. }, _) => None,
            (Origin::Watch { operation: Operation::Delete, .. }, _) => content(),
            (_, Some(base)) => self.history.objects(listing, base).await?.after,
            (Origin::Watch { .. }, None) => {
                let found = raw_objects::get_before(&self.client, &seen.key, draft.resource_version).await?;
                found.map(|it| Stored::parse(seen.key.kind, &it)).transpose()?.map(|it| it.content)
            }
            (Origin::Read { gap_began }, None) if gap_began.is_some() && created > gap_began => None,
            (Origin::Read { .. }, None) => return Ok(()),
        };
        let after = content().filter(|_| draft.digest.is_some());
        let operation = match (&before, &after) {
            _ if before == after => return Ok(()),
            (None, _) => Operation::Create,
            (_, None) => Operation::Delete,
            _ => Operation::Update,
        };
        let is_late = matches!(seen.origin, Origin::Read { .. });
        let since = if is_late { base.map_or(Timestamp::UNIX_EPOCH, |it| it.time) } else { seen.time };
        let written = seen.stored.as_ref().filter(|_| after.is_some());
        let manager = written.and_then(|stored| author::manager(before.as_ref(), stored, since - SLACK));
        // Never before the record that it follows, which has our clock's time.
        let time =
            manager.and_then(|(_, time)| time).filter(|_| is_late).map_or(seen.time, |time| time.max(since));
        // Replicas that catch up apart see other resourceVersions, if only the status has moved on between.
        let previous = earlier.iter().rfind(|it| it.is_change()).map_or("", |it| &it.id);
        let id = digest(&[&draft.uid, previous, draft.digest.as_deref().unwrap_or_default()].join(" "));
        let paths = before.as_ref().zip(after.as_ref()).map(|(before, after)| fields::changed(before, after));
        let change = Record {
            id: format!("{id:.10}"),
            time,
            operation: Some(operation),
            manager: manager.map(|(name, _)| shorten(name, MAX_MANAGER).into_owned()),
            review: seen.review.clone(),
            summary: paths.as_deref().map(fields::summary),
            is_incidental: paths
                .is_some_and(|paths| !paths.iter().any(|it| fields::bears_on_queries(seen.key.kind, it))),
            previous_digest: before.as_ref().map(Content::digest),
            follows: earlier.iter().filter(|it| it.matters()).map(|it| it.time).max(),
            dns_before: seen.dns_before,
            ..draft
        };
        let (change, json) = sealed(change, before, after)?;
        self.history.add(&change, &json).await
    }

    /// Adds the review to the change, whichever replica wrote that, and deletes what is no longer needed.
    async fn finish(&self, draft: &Record, review: Option<&Review>) -> Result<()> {
        let listing = self.history.list().await?;
        let own = || listing.records.iter().filter(|it| it.object == draft.object);
        // A replica that was catching up has recorded it under the resourceVersion that it found, or for a deletion guessed.
        let is_this = |it: &&Record| {
            (it.is_change() && it.uid == draft.uid && it.digest == draft.digest)
                && (it.resource_version >= draft.resource_version || it.digest.is_none())
        };
        // Of two deletions that were admitted, the first was refused by something else.
        if let Some((change, review)) = own().rfind(is_this).zip(review)
            && change.review.as_ref().is_none_or(|known| known.time < review.time)
        {
            self.history.attribute(&listing, change, review).await?;
        }
        let is_outdated = |copy: &&Record| match copy.uid == draft.uid {
            true => copy.resource_version < draft.resource_version && copy.digest != draft.digest,
            false => own().any(|it| !it.is_change() && it.time > copy.time),
        };
        let outdated = own().filter(|it| !it.is_change()).filter(is_outdated);
        let unwanted = outdated.chain(retention::surplus(&listing.records)).collect();
        Ok(self.history.remove(&listing, unwanted).await?)
    }

    pub async fn drop_copies(&self, key: &Key) -> Result<()> {
        let listing = self.history.list().await?;
        let copies = listing.records.iter().filter(|it| !it.is_change() && it.object == *key).collect();
        Ok(self.history.remove(&listing, copies).await?)
    }
}

/// The record, and the JSON of its objects.
fn sealed(record: Record, before: Option<Content>, after: Option<Content>) -> Result<(Record, String)> {
    let json = serde_json::to_string(&Objects { before, after })?;
    Ok((Record { bytes: json.len(), checksum: digest(&json), ..record }, json))
}

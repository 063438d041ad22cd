//! What follows a change: whether DNS still answers, and whether the change is undone.

use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::history::content::Content;
use crate::history::sets::Timeline;
use crate::history::storage::{History, Listing};
use crate::objects::{Object, Undone};

/// A change takes at least the first of these times to reach the pods, and at most the second.
pub const EFFECT: [SignedDuration; 2] = [SignedDuration::from_secs(10), SignedDuration::from_mins(5)];
const MAX_UNDONE: usize = 32;
const MAX_UNDONE_BYTES: usize = 4 << 20;

/// Marks the newest set with the probe's result. Returns false if it is too early for that.
pub async fn note_probe(history: &History, listing: &Listing, is_up: bool) -> Result<bool> {
    let timeline = Timeline::of(&listing.records);
    let newest = timeline.sets.iter().find(|set| set.0.iter().any(|it| !it.is_incidental && !it.is_part));
    for record in newest.into_iter().flat_map(|set| &set.0).filter(|it| it.dns_after != Some(is_up)) {
        match Timestamp::now().duration_since(record.time) {
            age if age < EFFECT[0] => return Ok(false),
            age if age < EFFECT[1] => history.note_probe(listing, record, is_up).await?,
            _ => {}
        }
    }
    Ok(true)
}

/// The changes that were undone lately, newest first. Those in `known` are not read again.
pub async fn undone(history: &History, listing: &Listing, known: &[Undone]) -> Result<Vec<Undone>> {
    let (timeline, mut found, mut bytes) = (Timeline::of(&listing.records), Vec::new(), 0);
    for change in listing.changes().filter(|it| !it.is_incidental && !timeline.undid.contains_key(&*it.id)) {
        let Some(time) = timeline.undone_by.get(&*change.id).map(|undo| undo.time) else { continue };
        if Timestamp::now().duration_since(time) > Undone::LIFETIME
            || found.len() == MAX_UNDONE
            || bytes + change.bytes > MAX_UNDONE_BYTES
        {
            continue;
        }
        bytes += change.bytes;
        if let Some(known) = known.iter().find(|it| it.id == change.id) {
            found.push(Undone { time, ..known.clone() });
            continue;
        }
        let objects = history.objects(listing, change).await?;
        let decode = |it: Option<Content>| {
            Object::from_json(change.object.kind, &it?.to_value().to_string()).ok().map(Arc::new)
        };
        let (key, id) = (change.object.clone(), change.id.clone());
        found.push(Undone {
            key,
            id,
            time,
            restored: decode(objects.before),
            taken_away: decode(objects.after),
        });
    }
    Ok(found)
}

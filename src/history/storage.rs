//! History in the API server: ControllerRevisions in the guard's own namespace.
//!
//! Layout 1. A record is the revision `NAME-ID`. Its annotations hold all that a list needs, so a list reads metadata
//! alone. Its objects are JSON, cut into pieces that etcd will store: the first is its own `data.base64`, and the
//! others are that of `NAME-ID-CHECKSUM-1` and so on, which are written before it. As plain text, a `<` would be
//! escaped anew by a patch of the annotations, which the API server then refuses as a change to `data`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::json;

use super::content::digest;
use super::record::{Objects, Record, Review, newest_first};

/// The value of this label is the version of the storage layout.
const LAYOUT_LABEL: &str = "dnsguard.dev/history";
const LAYOUT: &str = "1";
const RECORD: &str = "dnsguard.dev/record";
const REVIEW: &str = "dnsguard.dev/review";
const PROBE: &str = "dnsguard.dev/dns-after";
/// The size of one piece before it is encoded. etcd stores objects of up to 1.5 MiB.
const PIECE_BYTES: usize = 512 << 10;
/// A piece that is still without its record after this long was left by a replica that died.
const ABANDONED: SignedDuration = SignedDuration::from_mins(10);
const USUAL_NAME: &str = "dnsguard";

#[derive(Clone)]
pub struct History {
    api: Api<ControllerRevision>,
    pub namespace: String,
    name: String,
}

#[derive(Default)]
pub struct Listing {
    /// The records, newest first.
    pub records: Vec<Record>,
    /// How many revisions are of a layout or a kind that this release does not know. They are left alone.
    pub unreadable: usize,
    /// The names of each record's revisions, its own first, by its id.
    names: BTreeMap<String, Vec<String>>,
    abandoned: Vec<String>,
}

impl History {
    pub fn of_guard(client: &Client, name: &str) -> Self {
        Self::new(client, client.default_namespace(), name)
    }

    /// Finds the history in `namespace`, or else where dnsguard is installed. Other namespaces are never searched,
    /// because a tenant could plant history there, and `undo` would write it with its caller's rights.
    pub async fn find(client: &Client, namespace: Option<&str>) -> Self {
        let installed = async {
            let api = Api::<ValidatingWebhookConfiguration>::all(client.clone());
            let found = api.list(&ListParams::default().labels(crate::cluster::probe::LABEL)).await.ok()?;
            let mut webhooks = found.items.into_iter().flat_map(|it| it.webhooks.unwrap_or_default());
            webhooks.find_map(|webhook| Some(webhook.client_config.service?.namespace))
        };
        match namespace {
            Some(namespace) => Self::new(client, namespace, USUAL_NAME),
            None => Self::new(client, installed.await.as_deref().unwrap_or(USUAL_NAME), USUAL_NAME),
        }
    }

    fn new(client: &Client, namespace: &str, name: &str) -> Self {
        Self {
            api: Api::namespaced(client.clone(), namespace),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    pub async fn list(&self) -> kube::Result<Listing> {
        let revisions = self.api.list_metadata(&ListParams::default().labels(LAYOUT_LABEL)).await?;
        Ok(Listing::of(revisions.items.into_iter().map(|it| it.metadata).collect(), Timestamp::now()))
    }

    pub async fn objects(&self, listing: &Listing, record: &Record) -> Result<Objects> {
        let mut json = Vec::new();
        for name in listing.names_of(record) {
            json.extend(piece_of(&self.api.get(name).await?));
        }
        open(record, json)
    }

    /// `objects` is their JSON. It is no error if another replica was first.
    pub async fn add(&self, record: &Record, objects: &str) -> Result<()> {
        for revision in revisions(&self.name, record, objects) {
            match self.api.create(&PostParams::default(), &revision).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                created => drop(created?),
            }
        }
        Ok(())
    }

    pub async fn attribute(&self, listing: &Listing, record: &Record, review: &Review) -> Result<()> {
        self.annotate(listing, record, REVIEW, serde_json::to_string(review)?).await
    }

    pub async fn note_probe(&self, listing: &Listing, record: &Record, is_up: bool) -> Result<()> {
        self.annotate(listing, record, PROBE, is_up.to_string()).await
    }

    async fn annotate(
        &self,
        listing: &Listing,
        record: &Record,
        annotation: &str,
        value: String,
    ) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {annotation: value}}});
        if let Some(name) = listing.names_of(record).first() {
            self.api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        }
        Ok(())
    }

    /// Deletes these records, and any abandoned pieces.
    pub async fn remove(&self, listing: &Listing, records: Vec<&Record>) -> kube::Result<()> {
        let names: Vec<_> =
            records.into_iter().flat_map(|it| listing.names_of(it)).chain(&listing.abandoned).collect();
        for name in names {
            match self.api.delete(name, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                deleted => drop(deleted?),
            }
        }
        Ok(())
    }
}

impl Listing {
    fn of(revisions: Vec<ObjectMeta>, now: Timestamp) -> Self {
        let annotation = |it: &ObjectMeta, name| it.annotations.as_ref()?.get(name).cloned();
        let name = |it: &ObjectMeta| it.name.clone().unwrap_or_default();
        let (known, unknown): (Vec<_>, Vec<_>) = revisions.iter().partition(|it| {
            it.labels
                .as_ref()
                .and_then(|labels| labels.get(LAYOUT_LABEL))
                .is_some_and(|layout| layout == LAYOUT)
        });
        let (heads, pieces): (Vec<&ObjectMeta>, Vec<_>) =
            known.into_iter().partition(|it| annotation(it, RECORD).is_some());
        let mut listing = Self { unreadable: unknown.len(), ..Self::default() };
        let mut foreign = Vec::new();
        for head in heads {
            let Some(record) =
                annotation(head, RECORD).and_then(|json| serde_json::from_str::<Record>(&json).ok())
            else {
                listing.unreadable += 1;
                foreign.push(name(head));
                continue;
            };
            let numbered = (1..).map(|number| piece_name(&name(head), &record, number));
            let rest =
                numbered.take_while(|wanted| pieces.iter().any(|piece| piece.name.as_ref() == Some(wanted)));
            // Two releases in one namespace would both record a change.
            if listing
                .names
                .insert(record.id.clone(), std::iter::once(name(head)).chain(rest).collect())
                .is_none()
            {
                let review = annotation(head, REVIEW).and_then(|json| serde_json::from_str(&json).ok());
                let dns_after = annotation(head, PROBE).and_then(|text| text.parse().ok());
                listing.records.push(Record { review, dns_after, ..record });
            }
        }
        let is_old = |it: &&ObjectMeta| {
            it.creation_timestamp.as_ref().is_some_and(|made| now.duration_since(made.0) > ABANDONED)
        };
        let is_loose = |piece: &String| {
            !listing.names.values().flatten().any(|it| it == piece)
                && !foreign.iter().any(|head| piece.starts_with(head))
        };
        listing.abandoned = pieces.into_iter().filter(is_old).map(name).filter(is_loose).collect();
        newest_first(&mut listing.records);
        listing
    }

    pub fn changes(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| record.is_change())
    }

    fn names_of(&self, record: &Record) -> &[String] {
        self.names.get(&record.id).map_or(&[], |names| names)
    }
}

fn piece_name(head: &str, record: &Record, number: usize) -> String {
    format!("{head}-{:.8}-{number}", record.checksum)
}

/// The record's own revision comes last, so that a record which is listed is whole.
fn revisions(name: &str, record: &Record, objects: &str) -> impl Iterator<Item = ControllerRevision> {
    let head = format!("{name}-{}", record.id);
    objects.as_bytes().chunks(PIECE_BYTES).enumerate().rev().map(move |(number, piece)| {
        let review = record.review.as_ref().map(|review| (REVIEW.to_owned(), json!(review).to_string()));
        let annotations = [(RECORD.to_owned(), json!(record).to_string())].into_iter().chain(review);
        let labels = [("app.kubernetes.io/name", "dnsguard"), (LAYOUT_LABEL, LAYOUT)];
        ControllerRevision {
            metadata: ObjectMeta {
                name: Some(if number == 0 { head.clone() } else { piece_name(&head, record, number) }),
                labels: Some(labels.map(|(label, value)| (label.to_owned(), value.to_owned())).into()),
                annotations: (number == 0).then(|| annotations.collect()),
                ..ObjectMeta::default()
            },
            data: Some(RawExtension(json!({"base64": BASE64_STANDARD.encode(piece)}))),
            revision: 1,
        }
    })
}

/// Returns no bytes for a damaged piece, which then fails the checksum.
fn piece_of(revision: &ControllerRevision) -> Vec<u8> {
    let encoded = revision.data.as_ref().and_then(|data| data.0["base64"].as_str());
    BASE64_STANDARD.decode(encoded.unwrap_or_default()).unwrap_or_default()
}

fn open(record: &Record, json: Vec<u8>) -> Result<Objects> {
    let json = String::from_utf8(json).unwrap_or_default();
    ensure!(
        digest(&json) == record.checksum,
        "the record {} is damaged: a part of it is missing or altered",
        record.id
    );
    serde_json::from_str(&json).with_context(|| format!("the record {} cannot be read", record.id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::NOW;
    use crate::history::Operation;

    /// As a cluster holds it. Every later release has to open it, so it is never edited.
    fn frozen() -> ControllerRevision {
        serde_json::from_str(include_str!("layout-1.json")).unwrap()
    }

    fn listed(revisions: &[ControllerRevision]) -> Listing {
        Listing::of(revisions.iter().map(|it| it.metadata.clone()).collect(), NOW)
    }

    #[test]
    fn a_record_of_the_first_layout_opens() {
        let listing = listed(&[frozen()]);
        let [record] = &listing.records[..] else { panic!("it was not listed") };
        assert_eq!((record.operation, record.user()), (Some(Operation::Update), "admin"));
        assert_eq!(record.object.to_string(), "ConfigMap kube-system/coredns");
        assert_eq!(
            (&*record.findings()[0].rule, &*record.findings()[0].outcome),
            ("broken-config", "audited")
        );
        let Objects { before, after } = open(record, piece_of(&frozen())).unwrap();
        assert!(
            before.unwrap().fields()["data"]["Corefile"]
                .as_str()
                .unwrap()
                .contains("kubernetes cluster.local")
        );
        assert_eq!(after.map(|it| it.digest()), record.digest);
    }

    #[test]
    fn a_record_of_the_first_layout_is_what_a_plain_undo_takes_back_whole() {
        let records = listed(&[frozen()]).records;
        let set = crate::history::Timeline::of(&records).undoable().next().unwrap();
        let objects = open(set.0[0], piece_of(&frozen())).unwrap();
        let (before, key) = (objects.before.clone(), &records[0].object);
        let current = crate::history::Stored::parse(key.kind, &json!(objects.after).to_string()).unwrap();
        let undo = crate::history::Undo::of(
            key,
            &[(set.0[0], objects)],
            Some(current),
            &records,
            crate::history::OnConflict::Refuse,
        );
        assert_eq!(undo.unwrap().to, before);
    }

    #[test]
    fn a_record_is_written_in_the_first_layout() {
        let record = listed(&[frozen()]).records.remove(0);
        let objects = serde_json::to_string(&open(&record, piece_of(&frozen())).unwrap()).unwrap();
        let mut expected = frozen();
        expected.metadata.creation_timestamp = None;
        assert_eq!(revisions("dnsguard", &record, &objects).collect::<Vec<_>>(), [expected]);
    }

    #[test]
    fn large_objects_are_cut_into_pieces_and_a_lost_piece_is_noticed() {
        let objects =
            json!({"before": null, "after": {"data": {"Corefile": "é€".repeat(300_000)}}}).to_string();
        let record = Record { checksum: digest(&objects), ..listed(&[frozen()]).records.remove(0) };
        let stored: Vec<_> = revisions("dnsguard", &record, &objects).collect();
        let read = |stored: &[ControllerRevision]| {
            let named =
                |name: &String| stored.iter().find(|it| it.metadata.name.as_ref() == Some(name)).unwrap();
            open(
                &record,
                listed(stored).names_of(&record).iter().flat_map(|name| piece_of(named(name))).collect(),
            )
        };
        assert_eq!((stored.len(), &listed(&stored).records), (3, &vec![record.clone()]));
        assert_eq!(json!(read(&stored).unwrap()).to_string(), objects);
        assert!(read(&stored[1..]).unwrap_err().to_string().contains("damaged"));
    }

    #[test]
    fn a_later_layout_is_counted_and_left_alone_and_a_piece_without_a_record_is_not() {
        let (mut later, mut piece) = (frozen(), frozen());
        later.metadata.labels = Some([(LAYOUT_LABEL.to_owned(), "2".to_owned())].into());
        (piece.metadata.name, piece.metadata.annotations) = (Some("dnsguard-1-2-1".to_owned()), None);
        let listing = listed(&[later, piece]);
        assert_eq!((listing.records.len(), listing.unreadable), (0, 1));
        assert_eq!(listing.abandoned, ["dnsguard-1-2-1"]);
    }
}

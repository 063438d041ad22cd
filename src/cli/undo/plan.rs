//! Which changes to take back, and in what order.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use kube::Client;

use crate::cli::audit::Installed;
use crate::cli::history::Opened;
use crate::cli::options::{read_cluster, read_object};
use crate::dns::DnsPath;
use crate::engine::{self, Change, Rehearsal, Request, Severity};
use crate::history::{Content, OnConflict, Record, Stored, Timeline, Undo};
use crate::objects::{Key, Object};
use crate::policy::User;
use crate::rules::service_deletion;

#[derive(Clone, Copy)]
pub enum Choice<'a> {
    Latest,
    Ids(&'a [String]),
    To(Timestamp),
}

#[derive(Default)]
pub struct Plan {
    /// In the order in which to write them.
    pub undos: Vec<Undo>,
    /// The result has no new error, so a write that admission refuses on the way may be approved.
    pub may_approve: bool,
    /// The DNS Service, which holds the approval of a creation.
    pub service: Option<Key>,
    /// The providers whose pods the plan does not replace.
    pub to_restart: Vec<Key>,
}

/// The inner error is a refusal: the command could run, and there is a reason not to write.
type Refusable<T> = Result<Result<T, String>>;

impl Plan {
    pub async fn of(client: &Client, opened: &Opened, choice: Choice<'_>) -> Refusable<Self> {
        let undos = match chosen(client, opened, choice).await? {
            Ok(undos) if undos.is_empty() => return Ok(Ok(Self::default())),
            Ok(undos) => undos,
            Err(why) => return Ok(Err(why)),
        };
        let policy = Installed::policy_unless(client, None).await;
        let (store, _) = read_cluster(client, &policy).await;
        let object = |undo: &Undo, content: Option<&Content>| {
            Object::from_json(undo.key.kind, &content?.to_value().to_string()).ok().map(Arc::new)
        };
        let change =
            |undo| Change::Write { old: object(undo, undo.from()), new: object(undo, undo.to.as_ref()) };
        let (changes, user, now) =
            (undos.iter().map(change).collect::<Vec<_>>(), User::default(), Timestamp::now());
        let whole = engine::evaluate(&store, &policy, &Request::new(&changes, &user, now));
        let rehearsal = Rehearsal::of(&store, &policy, &whole.writes, &user, now);
        // Pods that are not Ready now may be so once the change is gone.
        let error = rehearsal
            .lasting_errors(&whole.findings)
            .into_iter()
            .find(|it| it.severity() == Severity::Error && it.cause != "no-ready-pod");
        // Going back to an earlier Service undoes a wrong address, which only the guard may remember.
        let error = error.filter(|it| {
            it.rule != service_deletion::ID
                || undos.iter().any(|undo| undo.key == it.subject && undo.to.is_none())
        });
        if let Some(error) = error.as_ref().filter(|_| !matches!(choice, Choice::Ids(_))) {
            let ids: Vec<_> = undos.iter().flat_map(|undo| &undo.changes).map(|it| it.id.as_str()).collect();
            return Ok(Err(format!(
                "going back would leave DNS with an error: [{}] {}\nTo try it all the same, run: dnsguard undo {}",
                error.rule,
                error.summary,
                ids.join(" ")
            )));
        }
        let (mut undos, order) = (undos, rehearsal.keys().collect::<Vec<_>>());
        undos.sort_by_key(|undo| order.iter().position(|key| **key == undo.key));
        let path = DnsPath::new(&store, &policy);
        let restarts = |key: &Key| {
            let write = whole.writes.iter().find(|write| write.key == *key);
            let sides =
                write.map(|it| [&it.old, &it.new].map(|side| side.as_deref().and_then(Object::workload)));
            sides.is_some_and(|[old, new]| old.zip(new).is_none_or(|(old, new)| !old.has_same_template(new)))
        };
        let providers = path.providers().map(|provider| &provider.object.key);
        Ok(Ok(Self {
            may_approve: error.is_none() && policy.allow_annotation,
            service: engine::holder_of_creations(&store, &policy).map(|service| service.key.clone()),
            to_restart: providers.filter(|key| !restarts(key)).cloned().collect(),
            undos,
        }))
    }
}

async fn chosen(client: &Client, opened: &Opened, choice: Choice<'_>) -> Refusable<Vec<Undo>> {
    let records = &opened.listing.records;
    match choice {
        Choice::Ids(ids) => {
            ids.iter().try_for_each(|id| opened.change(id).map(drop))?;
            let changes = opened.listing.changes().filter(|change| ids.contains(&change.id));
            undos(client, opened, changes, OnConflict::Refuse).await
        }
        Choice::To(time) => match crate::history::since(records, time) {
            Ok(changes) => undos(client, opened, changes, OnConflict::Overwrite).await,
            Err(start) => Ok(Err(match start {
                Some(start) => format!("history is complete only from {start:.0} on"),
                None => format!("there is no history {}", opened.whereabouts()),
            })),
        },
        Choice::Latest => {
            for set in Timeline::of(records).undoable() {
                // History may not show yet that a set is undone, or was taken back by other means.
                let found = undos(client, opened, set.0, OnConflict::YieldToAutomation).await?;
                if !found.as_ref().is_ok_and(Vec::is_empty) {
                    return Ok(found);
                }
            }
            Err(anyhow!("there is no change to undo {}", opened.whereabouts()))
        }
    }
}

/// One for each object that is not yet as it should be. `changes` are newest first.
async fn undos(
    client: &Client,
    opened: &Opened,
    changes: impl IntoIterator<Item = &Record>,
    on_conflict: OnConflict,
) -> Refusable<Vec<Undo>> {
    let mut by_object = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        by_object.entry(&change.object).or_default().push((change, opened.objects(change).await?));
    }
    let mut undos = Vec::new();
    for (key, changes) in by_object {
        match Undo::of(key, &changes, read(client, key).await?, &opened.listing.records, on_conflict) {
            Ok(undo) => undos.extend(Some(undo).filter(|undo| !undo.is_done())),
            Err(refusal) => return Ok(Err(refusal.to_string())),
        }
    }
    Ok(Ok(undos))
}

pub async fn read(client: &Client, key: &Key) -> Result<Option<Stored>> {
    let json = read_object(client, key).await?;
    json.map(|json| Stored::parse(key.kind, &json)).transpose().with_context(|| format!("cannot read {key}"))
}

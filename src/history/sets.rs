//! Which writes were one change, and which were taken back.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::record::{Operation, Record};

/// An installer sends the writes of one release closer together than this.
const MAX_GAP: SignedDuration = SignedDuration::from_secs(5);

/// Writes to different objects by one user and field manager, seconds apart. The newest is first.
pub struct Set<'a>(pub Vec<&'a Record>);

impl<'a> Set<'a> {
    /// That of its first write, which stays the same as the set grows.
    pub fn id(&self) -> &'a str {
        self.0.last().map_or("", |first| &first.id)
    }

    /// The write that says most about it.
    pub fn main(&self) -> Option<&'a Record> {
        self.0.iter().rfind(|it| !it.is_incidental).or(self.0.last()).copied()
    }

    pub fn undo_command(&self) -> String {
        let ids: Vec<_> = self.0.iter().map(|it| crate::text::shell_word(&it.id)).collect();
        format!("dnsguard undo {}", ids.join(" "))
    }

    fn takes(&self, next: &Record) -> bool {
        let is_alike = |other: &&Record| {
            let is_same_manager = other.program().zip(next.program()).is_none_or(|(a, b)| a == b);
            // `kubectl replace --force` deletes an object and creates it again.
            let is_replaced =
                other.operation == Some(Operation::Delete) && next.operation == Some(Operation::Create);
            other.user() == next.user()
                && is_same_manager
                && (other.is_undo(), other.is_part) == (next.is_undo(), next.is_part)
                && (other.object != next.object || is_replaced)
        };
        self.0.first().is_some_and(|last| next.time.duration_since(last.time) <= MAX_GAP)
            && self.0.iter().all(is_alike)
    }
}

pub struct Timeline<'a> {
    /// Newest first.
    pub sets: Vec<Set<'a>>,
    /// For the id of each change that is undone, the undo.
    pub undone_by: BTreeMap<&'a str, &'a Record>,
    /// For the id of each undo, the ids of what it undid.
    pub undid: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> Timeline<'a> {
    /// `records` are newest first.
    pub fn of(records: &'a [Record]) -> Self {
        let mut this = Self { sets: Vec::new(), undone_by: BTreeMap::new(), undid: BTreeMap::new() };
        let mut earlier: Vec<&Record> = Vec::new();
        for record in records.iter().rev().filter(|record| record.is_change()) {
            this.note_undo(record, &earlier);
            earlier.push(record);
            let own = this.sets.iter().position(|set| set.0.iter().any(|it| it.user() == record.user()));
            let mut set = own
                .filter(|at| this.sets[*at].takes(record))
                .map_or(Set(Vec::new()), |at| this.sets.remove(at));
            set.0.insert(0, record);
            this.sets.insert(0, set);
        }
        this
    }

    /// `earlier` are the changes before `record`, oldest first.
    fn note_undo(&mut self, record: &'a Record, earlier: &[&'a Record]) {
        let own = || earlier.iter().rev().copied().filter(|it| it.object == record.object);
        let standing =
            || own().filter(|it| !self.undone_by.contains_key(&*it.id) && !self.undid.contains_key(&*it.id));
        let targets: Vec<_> = match record.undone_ids() {
            Some(ids) if !ids.is_empty() => own().filter(|it| ids.contains(&&*it.id)).collect(),
            Some(_) if record.operation == Some(Operation::Delete) => {
                standing().filter(|it| it.uid == record.uid).collect()
            }
            Some(_) => standing().take(1).collect(),
            // An undo that no replica saw has left no mark, but it brings back exactly the content before.
            None if record.review.is_none() => {
                let is_restored =
                    |it: &&Record| it.previous_digest.is_some() && it.previous_digest == record.digest;
                let newer = standing().position(|it| is_restored(&it));
                let Some(count) = newer else { return };
                standing().take(count + 1).collect()
            }
            None => return,
        };
        for target in &targets {
            // To undo an undo makes the change stand again.
            self.undone_by.retain(|_, undo| undo.id != target.id);
            self.undone_by.insert(&target.id, record);
        }
        self.undid.insert(&record.id, targets.iter().map(|it| it.id.as_str()).collect());
    }

    /// What a plain `undo` may take back, newest first: the writes of each set by hand that bears on a query, less
    /// those that are undone.
    pub fn undoable(&self) -> impl Iterator<Item = Set<'a>> {
        let is_by_hand =
            |it: &&Record| !it.is_automatic() && !it.is_part && !self.undid.contains_key(&*it.id);
        let sets = self
            .sets
            .iter()
            .filter(move |set| set.0.iter().all(is_by_hand) && set.0.iter().any(|it| !it.is_incidental));
        let standing = |set: &Set<'a>| {
            Set(set.0.iter().copied().filter(|it| !self.undone_by.contains_key(&*it.id)).collect())
        };
        sets.map(standing).filter(|set| !set.0.is_empty())
    }
}
